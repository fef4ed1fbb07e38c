//! A WebSocket that notices when its server has gone silent.

use std::time::Duration;

use anyhow::anyhow;
use bytes::Bytes;
use futures::StreamExt;
use reqwest::header::HeaderMap;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config};
use url::Url;

use super::reconnect::Interruption;
use crate::formats::MAX_RECORD_BYTES;

pub struct Socket {
    stream: WebSocketStream<MaybeTlsStream<TcpStream>>,
    silence: Duration,
}

impl Socket {
    pub async fn open(
        url: &Url,
        headers: HeaderMap,
        silence: Duration,
    ) -> Result<Self, Interruption> {
        let mut request = url.as_str().into_client_request().map_err(interruption)?;
        request.headers_mut().extend(headers);
        let config = WebSocketConfig::default().max_message_size(Some(MAX_RECORD_BYTES));
        let opening = timeout(silence, connect_async_with_config(request, Some(config), false));
        let (stream, _) = opening.await.map_err(Interruption::network)?.map_err(interruption)?;
        Ok(Self { stream, silence })
    }

    /// The next message. Pings are answered on the way, and count as signs of life.
    pub async fn next(&mut self) -> Result<Bytes, Interruption> {
        loop {
            let Ok(message) = timeout(self.silence, self.stream.next()).await else {
                return Err(Interruption::Network(anyhow!("nothing came for {:?}", self.silence)));
            };
            match message.transpose().map_err(interruption)? {
                Some(data @ (Message::Text(_) | Message::Binary(_))) => return Ok(data.into_data()),
                Some(Message::Close(_)) | None => {
                    return Err(Interruption::Network(anyhow!("the server closed the connection")));
                }
                Some(_) => {}
            }
        }
    }
}

fn interruption(error: Error) -> Interruption {
    match error {
        Error::Http(answer) => {
            let body = answer.body().as_deref().unwrap_or_default();
            Interruption::answer(answer.status(), answer.headers(), body)
        }
        Error::Url(_) => Interruption::Fatal(anyhow!("{error}: it should begin with wss://")),
        _ => Interruption::Network(anyhow!("{error}")),
    }
}
