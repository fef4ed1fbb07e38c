//! Receives a Facebook Page's webhooks.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::get;
use hmac::{Hmac, Mac};
use sha2::Sha256;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::filter::Filter;
use super::outlet::Record;
use super::{Outlet, Secret, required};
use crate::formats;

const SOURCE: &str = "facebook";
/// A delivery holds up to 1,000 updates.
const MAX_BODY_BYTES: usize = 16 << 20;
/// After this long without a commit, Facebook is told to deliver again later.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Options {
    /// Where to receive webhooks, behind a proxy that provides HTTPS
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8081")]
    webhook_listen: SocketAddr,

    /// The app secret, which signs deliveries; best set by its variable or in the settings file
    #[arg(long, value_name = "SECRET")]
    facebook_app_secret: Option<Secret>,

    /// The verify token that you gave Facebook for the handshake
    #[arg(long, value_name = "TOKEN")]
    facebook_verify_token: Option<Secret>,

    #[command(flatten)]
    filter: Filter,
}

struct Receiver {
    signer: Hmac<Sha256>,
    verify_token: String,
    filter: Filter,
    outlet: Outlet,
}

/// Serves until `stop`, and then answers the deliveries in hand.
pub async fn harvest(
    options: &Options,
    outlet: &Outlet,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    options.filter.without_box("Facebook")?;
    let secret = required(&options.facebook_app_secret, "facebook_app_secret")?;
    let receiver = Receiver {
        signer: Hmac::new_from_slice(secret.as_bytes())?,
        verify_token: required(&options.facebook_verify_token, "facebook_verify_token")?.to_owned(),
        filter: options.filter.clone(),
        outlet: outlet.clone(),
    };
    let address = options.webhook_listen;
    let listener = (TcpListener::bind(address).await)
        .with_context(|| format!("cannot listen on {address}: choose another --webhook-listen"))?;
    tracing::info!("{SOURCE}: listening on http://{}", listener.local_addr()?);
    let router = Router::new()
        .fallback(get(handshake).post(delivery))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(Arc::new(receiver));
    Ok(axum::serve(listener, router).with_graceful_shutdown(stop.cancelled_owned()).await?)
}

async fn handshake(
    State(receiver): State<Arc<Receiver>>,
    Query(query): Query<HashMap<String, String>>,
) -> Result<String, StatusCode> {
    let parameter = |name: &str| query.get(name).map_or("", String::as_str);
    let knows_token =
        parameter("hub.verify_token").as_bytes().ct_eq(receiver.verify_token.as_bytes());
    match parameter("hub.mode") == "subscribe" && bool::from(knows_token) {
        true => Ok(parameter("hub.challenge").to_owned()),
        false => Err(StatusCode::FORBIDDEN),
    }
}

async fn delivery(
    State(receiver): State<Arc<Receiver>>,
    headers: HeaderMap,
    body: Bytes,
) -> StatusCode {
    let signature = (headers.get("x-hub-signature-256"))
        .and_then(|value| hex::decode(value.as_bytes().strip_prefix(b"sha256=")?).ok());
    let signer = receiver.signer.clone().chain_update(&body);
    // `verify_slice` compares in constant time.
    if signature.is_none_or(|signature| signer.verify_slice(&signature).is_err()) {
        tracing::warn!("{SOURCE}: refused a delivery that the app secret has not signed");
        return StatusCode::FORBIDDEN;
    }
    let record = Record::new(SOURCE, &body, formats::decode(&body), &receiver.filter);
    match tokio::time::timeout(PATIENCE, receiver.outlet.store(record)).await {
        Ok(Ok(())) => StatusCode::OK,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    }
}
