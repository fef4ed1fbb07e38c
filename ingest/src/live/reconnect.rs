//! When to connect again. The waits are those that X asks for, and suit the other services too.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;

/// A connection that lasted this long was a success, and the waits start afresh.
const HEALTHY_AFTER: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_secs(16 * 60);

/// Why a connection ended.
pub enum Interruption {
    Network(anyhow::Error),
    Server(anyhow::Error),
    /// With the wait that the server named, if it did.
    RateLimit(Option<Duration>),
    /// Trying again cannot help.
    Fatal(anyhow::Error),
}

impl Interruption {
    pub fn network(error: impl Into<anyhow::Error>) -> Self {
        Self::Network(error.into())
    }

    /// An HTTP answer other than the one hoped for.
    pub fn answer(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let error = anyhow::anyhow!("the server answered {status}: {:?}", excerpt(body));
        match status.as_u16() {
            420 | 429 => Self::RateLimit(named_wait(headers)),
            408 | 409 | 500.. => Self::Server(error),
            401 | 403 => {
                Self::Fatal(error.context("access was refused: check the token and its rights"))
            }
            _ => Self::Fatal(error),
        }
    }
}

pub fn excerpt(answer: &[u8]) -> String {
    String::from_utf8_lossy(&answer[..answer.len().min(300)]).into_owned()
}

fn named_wait(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let on_x = || DateTime::from_timestamp(header("x-rate-limit-reset")?.parse().ok()?, 0);
    let on_mastodon = || header("x-ratelimit-reset")?.parse::<DateTime<Utc>>().ok();
    match header("retry-after").and_then(|seconds| seconds.parse().ok()) {
        Some(seconds) => Some(Duration::from_secs(seconds)),
        None => (on_x().or_else(on_mastodon)? - Utc::now()).to_std().ok(),
    }
}

pub struct Backoff {
    source: &'static str,
    connected: Instant,
    network: u32,
    server: u32,
    rate_limit: u32,
}

impl Backoff {
    pub fn new(source: &'static str) -> Self {
        Self { source, connected: Instant::now(), network: 0, server: 0, rate_limit: 0 }
    }

    /// Waits as long as the interruption calls for, or hands a fatal one back.
    pub async fn wait(&mut self, interruption: Interruption) -> anyhow::Result<()> {
        if self.connected.elapsed() >= HEALTHY_AFTER {
            *self = Self::new(self.source);
        }
        let (pause, cause) = self.next(interruption)?;
        tracing::warn!("{}: {cause}; connecting again in {pause:.1?}", self.source);
        tokio::time::sleep(pause).await;
        self.connected = Instant::now();
        Ok(())
    }

    fn next(&mut self, interruption: Interruption) -> anyhow::Result<(Duration, String)> {
        let count = |tries: &mut u32| std::mem::replace(tries, tries.saturating_add(1));
        Ok(match interruption {
            Interruption::Network(error) => (
                Duration::from_millis(250) * count(&mut self.network).min(64),
                format!("{error:#}"),
            ),
            Interruption::Server(error) => {
                (Duration::from_secs(5 << count(&mut self.server).min(6)), format!("{error:#}"))
            }
            Interruption::RateLimit(named) => {
                let doubling = Duration::from_secs(60 << count(&mut self.rate_limit).min(4));
                let named = named.map(|wait| wait.clamp(Duration::from_secs(1), LONGEST_WAIT));
                (named.unwrap_or(doubling), "too many requests".to_owned())
            }
            Interruption::Fatal(error) => return Err(error),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(count: usize, interruption: impl Fn() -> Interruption) -> Vec<f64> {
        let mut backoff = Backoff::new("test");
        (0..count).map(|_| backoff.next(interruption()).unwrap().0.as_secs_f64()).collect()
    }

    #[test]
    fn waits_grow_as_x_asks() {
        let answer = |status| move || Interruption::answer(status, &HeaderMap::new(), b"");
        let network = waits(100, || Interruption::Network(anyhow::anyhow!("cut")));
        assert_eq!((&network[..3], network[99]), (&[0.0, 0.25, 0.5][..], 16.0));
        let server = waits(8, answer(StatusCode::SERVICE_UNAVAILABLE));
        assert_eq!(server, [5.0, 10.0, 20.0, 40.0, 80.0, 160.0, 320.0, 320.0]);
        assert_eq!(waits(3, answer(StatusCode::TOO_MANY_REQUESTS)), [60.0, 120.0, 240.0]);
    }
}
