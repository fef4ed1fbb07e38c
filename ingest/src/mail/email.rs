//! A message as it is stored. Parsing never fails: what cannot be understood is left empty.

use std::sync::LazyLock;

use chrono::{DateTime, Utc};
use mail_parser::{Address, HeaderName, Message, MessageParser, PartType};

use crate::formats::{clean, time};

/// The parser frees enclosed messages by recursion, so thousands of them would exhaust the stack.
const MAX_ENCLOSURES: usize = 200;

static PARSER: LazyLock<MessageParser> = LazyLock::new(|| {
    MessageParser::new()
        .with_mime_headers()
        .with_address_headers()
        .header_id(HeaderName::MessageId)
        .header_text(HeaderName::Subject)
        .header_date(HeaderName::Date)
        .default_header_ignore()
});

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Email {
    /// Without its angle brackets.
    pub message_id: Option<String>,
    pub sent_at: Option<DateTime<Utc>>,
    pub from: Option<String>,
    pub to: Vec<String>,
    pub cc: Vec<String>,
    pub bcc: Vec<String>,
    pub reply_to: Vec<String>,
    pub subject: Option<String>,
    pub body: Option<String>,
    /// A digest of the attachments, which may be all that tells two messages without ids apart.
    attachments: Option<u128>,
}

impl Email {
    /// `delivered` is the mailbox's own time for the message, used when its headers give none.
    pub fn parse(raw: &[u8], delivered: Option<DateTime<Utc>>) -> Self {
        let unparsed = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let plain = enclosures(raw) <= MAX_ENCLOSURES;
        let message = if plain { PARSER.parse(raw) } else { PARSER.parse_headers(raw) };
        let Some(message) = message.filter(|message| !message.parts.is_empty()) else {
            return Self { sent_at: delivered, body: Some(unparsed(raw)), ..Self::default() }
                .tidy();
        };
        Self {
            message_id: message.message_id().map(str::to_owned),
            attachments: (message.message_id().is_none() && message.attachment_count() > 0)
                .then(|| clean::digest(message.attachments().map(|part| part.contents()))),
            sent_at: written(&message).or_else(|| received(&message, raw)).or(delivered),
            from: addresses(message.from()).into_iter().next(),
            to: addresses(message.all_to()),
            cc: addresses(message.all_cc()),
            bcc: addresses(message.all_bcc()),
            reply_to: addresses(message.reply_to()),
            subject: message.subject().map(str::to_owned),
            body: Some(if plain { body(&message) } else { unparsed(raw) }),
        }
        .tidy()
    }

    /// Makes copies of a message equal, whatever their line ends, and fit for PostgreSQL.
    pub(super) fn tidy(mut self) -> Self {
        self.sent_at = self.sent_at.filter(|time| time::in_range(*time).is_ok());
        for field in [&mut self.message_id, &mut self.from, &mut self.subject, &mut self.body] {
            if let Some(text) = field {
                clean::remove_nul(text);
                if text.contains('\r') {
                    *text = text.replace("\r\n", "\n");
                }
                text.truncate(text.trim_end().len());
            }
            field.take_if(|text| text.is_empty());
        }
        for list in [&mut self.to, &mut self.cc, &mut self.bcc, &mut self.reply_to] {
            list.iter_mut().for_each(|address| address.retain(|c| !c.is_control()));
            list.retain(|address| !address.is_empty());
        }
        self
    }

    /// Roughly the bytes that it holds.
    pub fn size(&self) -> usize {
        let texts = [&self.message_id, &self.from, &self.subject, &self.body].into_iter().flatten();
        let lists = [&self.to, &self.cc, &self.bcc, &self.reply_to].into_iter().flatten();
        texts.chain(lists).map(String::len).sum()
    }

    /// With the time, what makes two copies one message. Only the sender's copy has a Bcc.
    pub(super) fn digest(&self) -> Vec<u8> {
        let texts = [&self.message_id, &self.from, &self.subject, &self.body];
        let texts = texts.into_iter().map(|text| text.as_deref().unwrap_or(""));
        let parts = texts.chain(self.to.iter().chain(&self.cc).map(String::as_str));
        (clean::digest(parts) ^ self.attachments.unwrap_or(0)).to_be_bytes().to_vec()
    }
}

/// At least as many as there are messages inside the message.
fn enclosures(raw: &[u8]) -> usize {
    let is_enclosure = |slash: &usize| {
        let (before, after) = (&raw[slash.saturating_sub(7)..*slash], &raw[slash + 1..]);
        before.eq_ignore_ascii_case(b"message")
            || after.get(..6).is_some_and(|subtype| subtype.eq_ignore_ascii_case(b"digest"))
    };
    memchr::memchr_iter(b'/', raw).filter(is_enclosure).count()
}

fn plausible(date: &mail_parser::DateTime) -> Option<DateTime<Utc>> {
    let time = DateTime::from_timestamp(date.is_valid().then(|| date.to_timestamp())?, 0)?;
    time::in_range(time).ok().filter(|time| *time != DateTime::UNIX_EPOCH)
}

fn written(message: &Message<'_>) -> Option<DateTime<Utc>> {
    let as_people_write = || time::parse_utc(message.header_raw(HeaderName::Date)?).ok();
    message.date().and_then(plausible).or_else(as_people_write)
}

/// The time at which the first server took the message, whose header is the last.
fn received(message: &Message<'_>, raw: &[u8]) -> Option<DateTime<Utc>> {
    let mut hops = message.headers().iter().rev().filter(|h| h.name == HeaderName::Received);
    hops.find_map(|hop| {
        let value = raw.get(hop.offset_start as usize..hop.offset_end as usize)?;
        let date = str::from_utf8(value).ok()?.rsplit_once(';')?.1;
        plausible(&mail_parser::DateTime::parse_rfc822(date)?)
    })
}

fn addresses<'a>(headers: impl IntoIterator<Item = &'a Address<'a>>) -> Vec<String> {
    let mailboxes = headers.into_iter().flat_map(Address::iter);
    let mut addresses = Vec::new();
    for text in mailboxes.filter_map(|mailbox| mailbox.address()) {
        // `Ada Lovelace ada@a.example` lacks its angle brackets, and `a@b c@d` its comma.
        if text.contains('@') && !text.contains('"') {
            addresses.extend(
                text.split_whitespace().filter(|word| word.contains('@')).map(String::from),
            );
        } else {
            addresses.push(text.trim().to_owned());
        }
    }
    addresses
}

fn body(message: &Message<'_>) -> String {
    let texts = message.text_bodies().filter_map(|part| match &part.body {
        PartType::Text(text) => Some(text.to_string()),
        PartType::Html(html) => Some(clean::html_text(html)),
        _ => None,
    });
    texts.reduce(|all, text| all + "\n" + &text).unwrap_or_default()
}

/// The address in `Name <address>`.
pub(super) fn addresses_in(text: &str) -> Vec<String> {
    if !text.contains(['<', ',', '(']) {
        return vec![text.trim().to_owned()];
    }
    let header = format!("{}\n", text.replace(['\r', '\n'], " "));
    addresses(
        mail_parser::parsers::MessageStream::new(header.as_bytes()).parse_address().as_address(),
    )
}
