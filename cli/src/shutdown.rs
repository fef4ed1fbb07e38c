//! Clean stops on SIGTERM and Ctrl-C.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

const DEADLINE: Duration = Duration::from_secs(25);

/// A token that the first SIGTERM or Ctrl-C cancels. A second signal ends the process at once.
pub fn on_signal() -> anyhow::Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = CancellationToken::new();
    let token = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if stop.is_cancelled() {
                std::process::exit(130);
            }
            tracing::info!("stopping");
            stop.cancel();
        }
    });
    Ok(token)
}

/// As `on_signal`, for work that is safe to cut short and may be waiting for a server that is away.
pub fn on_signal_with_deadline() -> anyhow::Result<CancellationToken> {
    let stop = on_signal()?;
    let stopped = stop.clone().cancelled_owned();
    tokio::spawn(async move {
        stopped.await;
        tokio::time::sleep(DEADLINE).await;
        tracing::error!("gave up on the work in hand; the next run will do it again");
        std::process::exit(1);
    });
    Ok(stop)
}
