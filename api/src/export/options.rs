//! What a user can choose about an export.

use std::path::Path;

use clap::ValueEnum;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::pseudonyms::Pseudonyms;
use super::rows::Subset;
use crate::problem::Problem;
use crate::values::Bounded;

#[derive(Clone, Copy, Deserialize, ToSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Csv,
    Jsonl,
    Geojson,
    Parquet,
}

impl Format {
    /// The format that a file's name stands for.
    pub fn of_file(path: &Path) -> Option<Self> {
        Self::from_str(path.extension()?.to_str()?, true).ok()
    }

    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Jsonl => "jsonl",
            Self::Geojson => "geojson",
            Self::Parquet => "parquet",
        }
    }

    pub(crate) const fn media_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::Jsonl => "application/jsonl",
            Self::Geojson => "application/geo+json",
            Self::Parquet => "application/vnd.apache.parquet",
        }
    }
}

type Limit = Bounded<1, { u32::MAX }>;
type SampleSize = Bounded<1, 10_000_000>;
type Seed = Bounded<0, { u32::MAX }>;

// The comments are both `--help` and OpenAPI.
#[derive(Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
#[group(id = "export")]
pub struct Options {
    /// The file's format; CSV by default
    #[arg(long)]
    #[param(inline)]
    pub format: Option<Format>,

    /// Only the newest so many posts
    #[arg(long, value_name = "N")]
    #[param(inline)]
    limit: Option<Limit>,

    /// So many posts, drawn at random
    #[arg(long, value_name = "N")]
    #[param(inline)]
    sample: Option<SampleSize>,

    /// The same seed draws the same sample; 0 by default
    #[arg(long, value_name = "N")]
    #[param(inline)]
    seed: Option<Seed>,

    /// Write only each post's source and id
    #[arg(long)]
    #[serde(default)]
    pub(super) ids_only: bool,

    /// Replace authors, mentions, e-mail addresses, links and post ids with keyed hashes
    #[arg(long, alias = "pseudonymize")]
    #[serde(default, alias = "pseudonymize")]
    pseudonymise: bool,

    /// Pseudonymise with this secret, so that exports share their pseudonyms; random by default
    #[arg(long, value_name = "KEY")]
    pseudonym_key: Option<String>,
}

impl Options {
    pub(super) fn subset(&self) -> Result<Subset, Problem> {
        if self.seed.is_some() && self.sample.is_none() {
            return Err(Problem::invalid("seed", "a seed needs a sample size"));
        }
        Ok(Subset {
            newest: self.limit.map(|limit| limit.0),
            sample: self.sample.map(|size| size.0),
            seed: self.seed.map_or(0, |seed| seed.0),
        })
    }

    /// A key alone turns pseudonyms on: whoever gives one does not expect real names.
    pub(super) fn pseudonyms(&self) -> Result<Option<Pseudonyms>, Problem> {
        let key = self.pseudonym_key.as_deref().filter(|key| !key.is_empty());
        match (self.pseudonymise || self.pseudonym_key.is_some(), key) {
            (false, _) => Ok(None),
            _ if self.ids_only => Err(Problem::invalid(
                "ids_only",
                "ids lead back to their authors, so a list of ids cannot be pseudonymised",
            )),
            (true, Some(key)) => Ok(Some(Pseudonyms::new(key.as_bytes()))),
            (true, None) => Pseudonyms::random().map(Some).map_err(Problem::internal),
        }
    }
}
