//! Hands boundaries to `starling.load_regions`, by way of a temporary table.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use tokio_postgres::{Client, Transaction};

use super::feature::{Feature, FeatureSet, Labels};
use super::source;

/// Natural Earth's coasts are a few kilometres out in places.
const COUNTRIES_TOLERANCE_M: f64 = 10_000.0;
const STAGING: &str = "pg_temp.boundaries";
/// GeoJSON sent in one statement.
const BATCH_BYTES: usize = 8 << 20;

#[derive(clap::Args, Default)]
pub struct Options {
    /// GeoJSON (plain or gzipped) or shapefiles (zipped too); together they make one layer
    #[arg(value_name = "FILE", required_unless_present = "table", conflicts_with = "table")]
    files: Vec<PathBuf>,
    /// A PostGIS table or view to take the regions from
    #[arg(long, requires = "code")]
    table: Option<String>,
    /// The layer to make or replace [default: the file's or the table's name]
    #[arg(long)]
    layer: Option<String>,
    /// The property that holds each region's code; features that share one are merged
    #[arg(long, value_name = "PROPERTY")]
    code: Option<String>,
    /// The property that holds each region's name
    #[arg(long, value_name = "PROPERTY")]
    name: Option<String>,
    /// The table's geometry column, if it has several
    #[arg(long, value_name = "COLUMN", requires = "table")]
    geometry: Option<String>,
    /// The layer that this one subdivides, such as countries
    #[arg(long, value_name = "LAYER")]
    parent: Option<String>,
    /// A point in no region gets the nearest, if that is at most this far
    #[arg(long, value_name = "METRES", default_value_t = 0.0)]
    tolerance: f64,
    /// The files' EPSG code, where they state none or a wrong one
    #[arg(long, conflicts_with = "table")]
    srid: Option<u32>,
}

/// What a load did; it displays as a report for the user.
pub struct Loaded {
    layer: String,
    is_replacement: bool,
    /// Regions stored, and features repaired, merged and skipped.
    counts: [i64; 4],
    labels: Option<String>,
}

impl fmt::Display for Loaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [regions, repaired, merged, skipped] = self.counts;
        let verb = if self.is_replacement { "Replaced" } else { "Loaded" };
        write!(f, "{verb} layer {}: {regions} regions", self.layer)?;
        for (count, what) in [
            (repaired, "repaired"),
            (merged, "merged with another of the same code"),
            (skipped, "skipped for having no polygon"),
        ] {
            if count > 0 {
                write!(f, ", {count} {what}")?;
            }
        }
        write!(f, ".{}", self.labels.as_ref().map_or(String::new(), |labels| format!(" {labels}")))
    }
}

/// Makes or replaces a layer, all or nothing. Stored posts are left to [`crate::reenrich`].
pub async fn load(client: &mut Client, options: &Options) -> Result<Loaded> {
    let sets: Vec<FeatureSet> =
        options.files.iter().map(|path| source::read(path)).collect::<Result<_>>()?;
    let transaction = begin(client).await?;
    let loaded = if let Some(table) = &options.table {
        let layer = layer_name(options, table.rsplit('.').next().unwrap_or(table));
        let columns = [&options.code, &options.name, &options.geometry].map(Option::as_deref);
        store(&transaction, layer, table, columns, options).await?
    } else {
        let features: Vec<&Feature> = sets.iter().flat_map(|set| &set.features).collect();
        let labels = Labels::choose(&features, options.code.as_deref(), options.name.as_deref())?;
        let mut before = 0;
        for (path, set) in options.files.iter().zip(&sets) {
            let crs = options.srid.map(|srid| format!("EPSG:{srid}")).or_else(|| set.crs.clone());
            (stage(&transaction, &set.features, before, &labels, crs.as_deref()).await)
                .with_context(|| format!("cannot use {}", path.display()))?;
            before += set.features.len();
        }
        let file = options.files.first().and_then(|path| path.file_prefix()).unwrap_or_default();
        let layer = layer_name(options, &file.to_string_lossy());
        let stored = store(&transaction, layer, STAGING, STAGED_COLUMNS, options).await?;
        Loaded { labels: Some(labels.describe(&features)), ..stored }
    };
    transaction.commit().await?;
    Ok(loaded)
}

/// Loads the built-in countries into a database that has no layer.
pub async fn load_countries(client: &mut Client) -> Result<()> {
    let transaction = begin(client).await?;
    if transaction.query("SELECT FROM starling.region_layers", &[]).await?.is_empty() {
        let statement = "INSERT INTO pg_temp.boundaries
             SELECT field[1], field[2], ST_GeomFromTWKB(decode(field[3], 'base64'))
             FROM string_to_table($1, E'\\n') AS line, string_to_array(line, E'\\t') AS field
             WHERE line <> ''";
        transaction.execute(statement, &[&include_str!("../../data/countries.tsv")]).await?;
        let options = Options { tolerance: COUNTRIES_TOLERANCE_M, ..Options::default() };
        store(&transaction, "countries".to_owned(), STAGING, STAGED_COLUMNS, &options).await?;
    }
    Ok(transaction.commit().await?)
}

const STAGED_COLUMNS: [Option<&str>; 3] = [Some("code"), Some("name"), Some("geom")];

async fn begin(client: &mut Client) -> Result<Transaction<'_>> {
    let transaction = client.transaction().await?;
    let prepare = "SELECT set_config('search_path',
             concat_ws(', ', nullif(current_setting('search_path'), ''), extnamespace::regnamespace), true)
         FROM pg_extension WHERE extname = 'postgis';
         CREATE TEMP TABLE boundaries (code text, name text, geom geometry) ON COMMIT DROP;
         ALTER TABLE pg_temp.boundaries ALTER geom SET STORAGE EXTERNAL";
    transaction.batch_execute(prepare).await?;
    Ok(transaction)
}

fn layer_name(options: &Options, source: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let derived =
        || starling_text::fold(source.trim_matches('"')).chars().map(plain).take(63).collect();
    options.layer.clone().unwrap_or_else(derived)
}

/// `before` is how many features came in earlier files.
async fn stage(
    transaction: &Transaction<'_>,
    features: &[Feature],
    before: usize,
    labels: &Labels,
    crs: Option<&str>,
) -> Result<()> {
    let statement = "INSERT INTO pg_temp.boundaries
         SELECT code, name, CASE WHEN $4::text IS NULL THEN geom ELSE ST_Transform(geom, $4, 4326) END
         FROM unnest($1::text[], $2::text[], $3::text[]) AS feature (code, name, json),
             ST_GeomFromGeoJSON(nullif(json, 'null')) AS geom";
    let (mut codes, mut names, mut geometries, mut bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for (feature, number) in features.iter().zip(1..) {
        let code = labels.code(feature, before + number);
        let name = labels.name.as_ref().and_then(|name| feature.get(name));
        ensure!(
            !code.as_deref().into_iter().chain(name).any(|text| text.contains('\u{fffd}')),
            "feature {number} has garbled text: a shapefile needs a .cpg file that names its encoding, such as 1252"
        );
        names.push(name.map(str::to_owned).or_else(|| code.clone()));
        codes.push(code);
        geometries.push(&feature.geometry);
        bytes += feature.geometry.len();
        if bytes >= BATCH_BYTES || number == features.len() {
            transaction.execute(statement, &[&codes, &names, &geometries, &crs]).await?;
            (codes, names, geometries, bytes) = Default::default();
        }
    }
    Ok(())
}

async fn store(
    transaction: &Transaction<'_>,
    layer: String,
    table: &str,
    [code, name, geometry]: [Option<&str>; 3],
    options: &Options,
) -> Result<Loaded> {
    let existing =
        transaction.query("SELECT FROM starling.region_layers WHERE name = $1", &[&layer]).await?;
    let statement =
        "SELECT * FROM starling.load_regions($1, $2::text::regclass, $3, $4, $5, $6, $7)";
    let row = (transaction)
        .query_one(
            statement,
            &[&layer, &table, &code, &name, &geometry, &options.parent, &options.tolerance],
        )
        .await
        .with_context(|| format!("cannot load layer {layer}"))?;
    let counts = std::array::from_fn(|column| row.get(column));
    Ok(Loaded { layer, is_replacement: !existing.is_empty(), counts, labels: None })
}
