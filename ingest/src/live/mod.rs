//! Live sources, into Kafka or straight into PostgreSQL.

pub mod bluesky;
mod destination;
pub mod facebook;
mod filter;
mod http;
pub mod mastodon;
mod outlet;
mod reconnect;
mod socket;
pub mod x;

use std::convert::Infallible;
use std::str::FromStr;

pub use destination::Destination;
pub use outlet::{Outlet, Requests};

/// A token or key. It has no `Debug` or `Display`, so that it cannot reach a log by accident.
#[derive(Clone)]
pub struct Secret(String);

impl FromStr for Secret {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.trim().to_owned()))
    }
}

/// The text of a secret that a source cannot do without.
fn required<'a>(secret: &'a Option<Secret>, option: &str) -> anyhow::Result<&'a str> {
    match secret {
        Some(Secret(text)) if !text.is_empty() => Ok(text),
        _ => anyhow::bail!(
            "set STARLING_{}, or `{option}` in the settings file",
            option.to_uppercase()
        ),
    }
}
