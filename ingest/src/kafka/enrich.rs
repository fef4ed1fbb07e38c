//! A raw topic into an archive topic of enriched posts.
//!
//! Offsets are committed only after the archive has the records before them. A kill can therefore
//! repeat records in the archive, which the writer drops, but cannot lose one.

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Offset, TopicPartitionList};
use starling_text::sentiment;
use tokio_util::sync::CancellationToken;

use super::group::Member;
use super::reader::{self, Advance, ReadOptions, Rejoin, Saved, Stage, Topic};
use super::{Keep, Options, Publisher, REQUEST_TIMEOUT, record};
use crate::post::{Event, Sentiment};
use crate::writer::Counts;

/// Runs until `stop`.
pub fn enrich(
    options: &ReadOptions,
    archive: &str,
    stop: &CancellationToken,
) -> anyhow::Result<Counts> {
    anyhow::ensure!(archive != options.kafka.topic, "--archive-topic must differ from --topic");
    let output = Options { topic: archive.to_owned(), ..options.kafka.clone() };
    let mut stage = Enrich(Publisher::connect(&output, Keep::Forever)?);
    reader::read(options, &format!("starling-enrich-{archive}"), &mut stage, stop)?;
    Ok(stage.0.counts)
}

struct Enrich(Publisher);

impl Stage for Enrich {
    fn claim(
        &mut self,
        member: &Member,
        topic: &Topic,
        partition: i32,
    ) -> anyhow::Result<Option<Saved>> {
        let mut list = TopicPartitionList::new();
        list.add_partition(&topic.name, partition);
        let committed = (member.committed_offsets(list, REQUEST_TIMEOUT))
            .map_err(|error| Rejoin(error.to_string()))?;
        Ok(committed.elements().iter().find_map(|saved| match saved.offset() {
            Offset::Offset(offset) => {
                let topic_id = Some(saved.metadata().to_owned()).filter(|id| !id.is_empty());
                Some(Saved { offset, topic_id })
            }
            _ => None,
        }))
    }

    fn start(&mut self, member: &Member, topic: &Topic, start: Advance) -> anyhow::Result<()> {
        self.send(member, topic, vec![start])
    }

    fn take(&mut self, message: &BorrowedMessage<'_>) -> anyhow::Result<bool> {
        let (origin, raw, mut decoded) = record::decode(message);
        for event in decoded.iter_mut().flatten() {
            if let Event::Post(post) | Event::Edit(post) = event
                && post.sentiment.is_none()
            {
                post.sentiment = sentiment::score(&post.text, post.lang.as_deref())
                    .map(|score| Sentiment { score, model: sentiment::MODEL_VERSION.into() });
            }
        }
        self.0.forward(origin, raw, decoded).map(|()| false)
    }

    fn send(
        &mut self,
        member: &Member,
        topic: &Topic,
        advances: Vec<Advance>,
    ) -> anyhow::Result<()> {
        if advances.is_empty() {
            return Ok(());
        }
        self.0.flush()?;
        let mut list = TopicPartitionList::new();
        for advance in advances {
            let mut next = list.add_partition(&topic.name, advance.partition);
            next.set_offset(Offset::Offset(advance.to))?;
            next.set_metadata(&topic.id);
        }
        if let Err(error) = member.commit(&list, CommitMode::Sync) {
            tracing::warn!("some records may be archived twice: {error}");
        }
        Ok(())
    }

    fn drain(&mut self) -> anyhow::Result<()> {
        self.0.flush()
    }
}
