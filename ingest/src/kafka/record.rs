//! What a Kafka record holds.
//!
//! An earlier stage marks a record that it has rejected with two headers. Such a record is not read
//! again: a row of a table means nothing without its header, and a page's good parts came apart.

use std::fmt::{self, Display};

use rdkafka::Message;
use rdkafka::message::{BorrowedMessage, Header, Headers, OwnedHeaders};

use crate::formats::{self, Decoded, Reason};
use crate::post::Event;

const ORIGIN: &str = "starling-origin";
const REASON: &str = "starling-rejected";

pub fn rejection(origin: &str, reason: &str) -> OwnedHeaders {
    OwnedHeaders::new()
        .insert(Header { key: ORIGIN, value: Some(origin) })
        .insert(Header { key: REASON, value: Some(reason) })
}

fn header<'a>(message: &'a BorrowedMessage<'_>, key: &str) -> Option<&'a str> {
    let header = message.headers()?.iter().find(|header| header.key == key)?;
    str::from_utf8(header.value?).ok()
}

pub fn decode<'a>(message: &'a BorrowedMessage<'_>) -> (Origin<'a>, &'a [u8], Decoded) {
    let reason = header(message, REASON);
    let origin = match reason.and_then(|_| header(message, ORIGIN)) {
        Some(earlier) => Origin::Earlier(earlier),
        None => Origin::Kafka(message.topic(), message.partition(), message.offset()),
    };
    let decoded = match (reason, message.payload()) {
        (Some(reason), _) => Err(Reason::new(reason)),
        (None, Some(raw)) => formats::decode(raw),
        (None, None) => Ok(vec![Event::skip("record without a value")]),
    };
    (origin, message.payload().unwrap_or_default(), decoded)
}

pub enum Origin<'a> {
    Kafka(&'a str, i32, i64),
    Earlier(&'a str),
}

impl Display for Origin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kafka(topic, partition, offset) => {
                write!(f, "kafka:{topic}/{partition}@{offset}")
            }
            Self::Earlier(origin) => f.write_str(origin),
        }
    }
}
