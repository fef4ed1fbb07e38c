//! The rules of X's filtered stream. They persist at X, so starling tags its own and keeps to those.

use anyhow::{anyhow, ensure};
use reqwest::Client;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::live::filter::{Area, Filter};
use crate::live::http;
use crate::live::reconnect::Interruption;

const TAG: &str = "starling";
/// Just under the 25 miles that X allows for a side of a box, in degrees of latitude.
const MAX_SIDE: f64 = 0.36;

/// A rule for each keyword, narrowed by language and place, since X charges for each post sent.
pub fn from_filter(filter: &Filter, has_other_rules: bool) -> anyhow::Result<Vec<String>> {
    let langs: Vec<String> = filter.langs.iter().map(|lang| format!("lang:{lang}")).collect();
    let langs = (!langs.is_empty()).then(|| format!("({})", langs.join(" OR ")));
    let small_box = filter.area.filter(is_small).map(|Area { west, south, east, north }| {
        format!("bounding_box:[{west} {south} {east} {north}]")
    });
    let rule =
        |parts: &[Option<String>]| parts.iter().flatten().cloned().collect::<Vec<_>>().join(" ");
    if filter.keywords.is_empty() {
        ensure!(
            small_box.is_some() || filter.area.is_none() || has_other_rules,
            "X takes a box alone only if its sides are under 25 miles: add a --keyword, \
             or a --rule such as place_country:US"
        );
        return Ok(Vec::from_iter(small_box.map(|area| rule(&[Some(area), langs]))));
    }
    let place = small_box.or(filter.area.map(|_| "has:geo".to_owned()));
    let keywords = filter.keywords.iter().map(|keyword| quote(&keyword.written));
    Ok(keywords.map(|keyword| rule(&[Some(keyword), place.clone(), langs.clone()])).collect())
}

fn is_small(area: &Area) -> bool {
    let widest = 0.0_f64.clamp(area.south, area.north).to_radians().cos();
    (0.0..MAX_SIDE).contains(&((area.east - area.west) * widest))
        && area.north - area.south < MAX_SIDE
}

/// A keyword is text, never an operator.
fn quote(keyword: &str) -> String {
    match keyword.strip_prefix(['#', '@']) {
        Some(name) if name.chars().all(|it| it.is_alphanumeric() || it == '_') => {
            keyword.to_owned()
        }
        _ => format!("\"{}\"", keyword.replace('\\', " ").replace('"', "\\\"")),
    }
}

#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    data: Vec<Rule>,
    #[serde(default)]
    errors: Vec<Value>,
}

#[derive(Deserialize)]
struct Rule {
    id: String,
    value: String,
    tag: Option<String>,
}

/// Makes `wanted` starling's rules. With none wanted, it leaves the rules at X as they are.
pub async fn set(client: &Client, url: &Url, wanted: &[String]) -> Result<(), Interruption> {
    let present = http::json::<Answer>(client.get(url.clone())).await?.data;
    if wanted.is_empty() {
        let nothing =
            anyhow!("the filtered stream has no rules: give a --keyword, --box or --rule");
        return if present.is_empty() { Err(Interruption::Fatal(nothing)) } else { Ok(()) };
    }
    let is_stale = |rule: &&Rule| rule.tag.as_deref() == Some(TAG) && !wanted.contains(&rule.value);
    let stale: Vec<&str> = present.iter().filter(is_stale).map(|rule| &*rule.id).collect();
    let missing: std::collections::BTreeSet<&String> =
        wanted.iter().filter(|value| present.iter().all(|rule| rule.value != **value)).collect();
    if !stale.is_empty() {
        change(client, url, json!({"delete": {"ids": stale}})).await?;
    }
    if !missing.is_empty() {
        let rules: Vec<Value> = missing.iter().map(|it| json!({"value": it, "tag": TAG})).collect();
        change(client, url, json!({"add": rules})).await?;
    }
    Ok(())
}

async fn change(client: &Client, url: &Url, request: Value) -> Result<(), Interruption> {
    match http::json::<Answer>(client.post(url.clone()).json(&request)).await?.errors.first() {
        Some(error) => Err(Interruption::Fatal(anyhow!("X refused a rule: {error}"))),
        None => Ok(()),
    }
}
