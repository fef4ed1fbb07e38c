//! A server that a test drives by hand, one request at a time.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;
use starling_tests::{PATIENCE, wait_for};
use tokio_tungstenite::tungstenite::WebSocket;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;
use url::Url;

pub struct Mock(TcpListener);

impl Mock {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://{}", self.0.local_addr().unwrap())
    }

    /// Waits for the next request, which must be for `path`.
    #[track_caller]
    pub fn expect(&self, path: &str) -> Request {
        let request = self.next();
        assert_eq!(request.path, path);
        request
    }

    #[track_caller]
    pub fn next(&self) -> Request {
        let (mut stream, _) = wait_for("a request", || self.0.accept().ok());
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            let mut byte = [0];
            stream.read_exact(&mut byte).unwrap();
            head.extend(byte);
        }
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).unwrap();
        let url = Url::parse(&(self.url("http") + parsed.path.unwrap())).unwrap();
        let headers: HashMap<String, String> = (parsed.headers.iter())
            .map(|it| (it.name.to_lowercase(), String::from_utf8_lossy(it.value).into()))
            .collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
        stream.read_exact(&mut body).unwrap();
        Request {
            path: url.path().into(),
            query: url.query_pairs().into_owned().collect(),
            body: serde_json::from_slice(&body).unwrap_or_default(),
            headers,
            stream,
        }
    }
}

/// Dropping it cuts the connection.
pub struct Request {
    pub path: String,
    pub query: HashMap<String, String>,
    pub headers: HashMap<String, String>,
    pub body: Value,
    stream: TcpStream,
}

impl Request {
    /// `head` is a status, and any headers on further lines.
    pub fn answer(mut self, head: &str, body: Value) {
        let (head, body) = (head.replace('\n', "\r\n"), body.to_string());
        let length = body.len();
        write!(
            self.stream,
            "HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
        )
        .unwrap();
    }

    /// Begins an endless body, which `chunk` adds to.
    pub fn stream(mut self) -> Self {
        write!(
            self.stream,
            "HTTP/1.1 200 OK\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n"
        )
        .unwrap();
        self
    }

    pub fn chunk(&mut self, text: &str) {
        self.stream.write_all(format!("{:x}\r\n{text}\r\n", text.len()).as_bytes()).unwrap();
    }

    pub fn upgrade(mut self) -> Socket {
        let accept = derive_accept_key(self.headers["sec-websocket-key"].as_bytes());
        let headers =
            format!("connection: Upgrade\r\nupgrade: websocket\r\nsec-websocket-accept: {accept}");
        write!(self.stream, "HTTP/1.1 101 Switching Protocols\r\n{headers}\r\n\r\n").unwrap();
        Socket(WebSocket::from_raw_socket(self.stream, Role::Server, None))
    }
}

pub struct Socket(pub WebSocket<TcpStream>);

impl Socket {
    pub fn send(&mut self, messages: impl IntoIterator<Item = Value>) {
        for message in messages {
            self.0.send(message.to_string().into()).unwrap();
        }
    }
}
