//! Enriches new posts, with the crates that the extension uses, and copies them into the table.

use chrono::{DateTime, Utc};
use starling_text::{entities, sentiment};
use tokio_postgres::Transaction;

use super::copy::{Fields, copy_in};
use crate::post::Post;
use crate::regions::{Tagging, Tags};

const COLUMNS: [&str; 16] = [
    "created_at",
    "edited_at",
    "source",
    "id",
    "author",
    "author_id",
    "text",
    "lang",
    "hashtags",
    "mentions",
    "sentiment",
    "sentiment_model",
    "geom",
    "geo_source",
    "geo_error_m",
    "regions",
];

pub struct NewRow<'a> {
    pub post: &'a Post,
    pub created_at: DateTime<Utc>,
    /// The author has asked for this post's location to be forgotten.
    pub scrubbed: bool,
}

pub async fn insert(
    transaction: &Transaction<'_>,
    tagging: &Tagging,
    rows: &[NewRow<'_>],
) -> anyhow::Result<()> {
    let posts: Vec<&Post> = rows.iter().map(|row| row.post).collect();
    let tagged: Vec<_> = rows.iter().zip(tagging.tag(transaction, &posts).await?).collect();
    Ok(copy_in(transaction, "social.posts", &COLUMNS, &tagged, write_row).await?)
}

fn write_row((row, regions): &(&NewRow<'_>, Tags), fields: &mut Fields) {
    let post = row.post;
    let (score, model) = match &post.sentiment {
        Some(given) => (Some(given.score), &*given.model),
        None => (sentiment::score(&post.text, post.lang.as_deref()), sentiment::MODEL_VERSION),
    };
    let location = post.location.filter(|_| !row.scrubbed);
    fields
        .time(Some(row.created_at))
        .time(post.edited_at)
        .text(Some(&post.source))
        .text(Some(&post.id))
        .text(post.author.as_deref())
        .text(post.author_id.as_deref())
        .text(Some(&post.text))
        .text(post.lang.as_deref())
        .texts(Some(&entities::hashtags(&post.text)))
        .texts(Some(&entities::mentions(&post.text)))
        .real(score)
        .text(Some(model))
        .point(location.map(|location| (location.lon, location.lat)))
        .text(location.map(|location| location.source.as_str()))
        .real(location.and_then(|location| location.error_m))
        .texts(location.map(|_| &regions[..]));
}
