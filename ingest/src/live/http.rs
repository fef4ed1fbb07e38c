//! HTTP requests to a service, whose failures say when to try again.

use std::time::Duration;

use anyhow::{Context, anyhow};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Client, RequestBuilder, Response};
use serde::de::DeserializeOwned;

use super::reconnect::Interruption;
use crate::formats::MAX_RECORD_BYTES;

pub fn bearer(token: &str) -> anyhow::Result<HeaderMap> {
    let mut value = HeaderValue::from_str(&format!("Bearer {token}"))
        .context("the token holds a character that no token has")?;
    value.set_sensitive(true);
    Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
}

/// `silence` is how long a connection may send nothing before it counts as dead.
pub fn client(headers: HeaderMap, silence: Duration) -> anyhow::Result<Client> {
    let builder = Client::builder().user_agent(concat!("starling/", env!("CARGO_PKG_VERSION")));
    Ok(builder.default_headers(headers).connect_timeout(silence).read_timeout(silence).build()?)
}

pub async fn send(request: RequestBuilder) -> Result<Response, Interruption> {
    let response = request.send().await.map_err(Interruption::network)?;
    let (status, headers) = (response.status(), response.headers().clone());
    if status.is_success() {
        return Ok(response);
    }
    Err(Interruption::answer(status, &headers, &body(response).await.unwrap_or_default()))
}

pub async fn json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Interruption> {
    let body = body(send(request).await?).await?;
    serde_json::from_slice(&body).context("unexpected answer").map_err(Interruption::Server)
}

async fn body(mut response: Response) -> Result<Vec<u8>, Interruption> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(Interruption::network)? {
        body.extend(chunk);
        if body.len() > MAX_RECORD_BYTES {
            return Err(Interruption::Server(anyhow!("the answer is too large")));
        }
    }
    Ok(body)
}
