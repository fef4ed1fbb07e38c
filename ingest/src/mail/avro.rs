//! Reads a record of mail in any of the Avro schemas that people use for it: addresses as
//! strings, as lists, or as records of name and address.

use std::fmt;

use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::email::{Email, addresses_in};
use crate::formats::{MAX_RECORD_BYTES, Reason, time};

/// What any value counts for, since a few bytes of Avro can stand for a billion nulls.
const VALUE_COST: usize = 32;

/// `None` if the record has neither a subject, a sender nor a message id among its fields.
pub struct Record(pub Option<Email>);

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Record(None))
    }
}

impl<'de> Visitor<'de> for Record {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a record of mail")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let (mut email, mut is_mail) = (Email::default(), false);
        let mut strings = Strings { found: Vec::new(), budget: MAX_RECORD_BYTES };
        while let Some(field) = map.next_key::<String>()? {
            map.next_value_seed(&mut strings)?;
            let mut found = std::mem::take(&mut strings.found);
            let addresses = || found.iter().flat_map(|text| addresses_in(text)).collect::<Vec<_>>();
            is_mail |= matches!(field.as_str(), "message_id" | "from" | "subject");
            match field.as_str() {
                "from" | "froms" => email.from = addresses().into_iter().next(),
                "to" | "tos" => email.to = addresses(),
                "cc" | "ccs" => email.cc = addresses(),
                "bcc" | "bccs" => email.bcc = addresses(),
                "reply_to" | "reply_tos" => email.reply_to = addresses(),
                "subject" => email.subject = found.pop(),
                "body" => email.body = found.pop(),
                "date" => email.sent_at = found.pop().and_then(|date| time::parse_utc(&date).ok()),
                "message_id" => {
                    let bare = |id: String| id.trim().trim_matches(['<', '>']).to_owned();
                    email.message_id = found.pop().map(bare);
                }
                _ => {}
            }
        }
        Ok(Self(is_mail.then(|| email.tidy())))
    }
}

/// Gathers the strings in a value of any shape; from a record, only its address.
struct Strings {
    found: Vec<String>,
    budget: usize,
}

impl Strings {
    fn spend<E: Error>(&mut self, bytes: usize) -> Result<(), E> {
        let left = self.budget.checked_sub(bytes + VALUE_COST);
        self.budget = left.ok_or_else(|| E::custom(Reason::too_large()))?;
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Strings {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.spend(0)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Strings {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a field of mail")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.spend(text.len())?;
        self.found.push(text.to_owned());
        Ok(())
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<(), E> {
        self.visit_str(&String::from_utf8_lossy(bytes))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<(), E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<(), E> {
        self.visit_str(&number.to_string())
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<(), A::Error> {
        while seq.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(field) = map.next_key::<String>()? {
            let before = self.found.len();
            map.next_value_seed(&mut *self)?;
            if field != "address" && field != "email" {
                self.found.truncate(before);
            }
        }
        Ok(())
    }
}
