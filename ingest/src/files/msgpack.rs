//! A file of MessagePack maps, one after another, as a dump of a Kafka topic is.

use std::io::ErrorKind::UnexpectedEof;

use rmp_serde::decode::Error::{InvalidDataRead, InvalidMarkerRead};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::window::Window;
use super::{Origin, Output, Stop};
use crate::formats::{self, MAX_DEPTH, MAX_RECORD_BYTES, Reason};

pub fn read(mut window: Window<'_>, file: &str, output: &mut Output<'_>) -> Result<(), Stop> {
    let mut origin = Origin { file, line: 1 };
    // kcat ends each value with a line feed.
    while window.skip_while(|byte| byte == b'\n').is_some() {
        let mut rest = window.held();
        let mut reader = rmp_serde::Deserializer::new(&mut rest);
        reader.set_max_depth(MAX_DEPTH);
        match IgnoredAny::deserialize(&mut reader) {
            Ok(_) if formats::is_msgpack(window.held()) => {
                let length = window.held().len() - rest.len();
                let raw = &window.held()[..length];
                output.record(origin, raw, formats::decode(raw))?;
                window.consume(length);
                origin.line += 1;
            }
            Err(InvalidMarkerRead(error) | InvalidDataRead(error))
                if error.kind() == UnexpectedEof =>
            {
                if window.held().len() > MAX_RECORD_BYTES {
                    return Err(lost_at(origin, &Reason::too_large().to_string()));
                } else if !window.grow() {
                    let reason = Reason::new("the MessagePack is cut off");
                    output.record(origin, window.held(), Err(reason))?;
                    break;
                }
            }
            Ok(_) => return Err(lost_at(origin, "it is not a MessagePack map")),
            Err(error) => return Err(lost_at(origin, &error.to_string())),
        }
    }
    Ok(window.finish()?)
}

/// MessagePack has no mark by which to find the next record after a bad one.
fn lost_at(origin: Origin<'_>, fault: &str) -> Stop {
    Stop::Unreadable(format!("nothing can be read from record {} on: {fault}", origin.line))
}
