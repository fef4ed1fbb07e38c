//! A request's parameters, read into typed structs with errors that name the parameter.

use std::collections::BTreeMap;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::access::KEY_PARAMETER;
use crate::problem::Problem;

/// The parameters not yet taken. Empty values count as absent, as a form sends them.
#[derive(Clone, Default)]
pub struct Params(BTreeMap<String, String>);

impl Params {
    pub fn from_query(query: &str) -> Result<Self, Problem> {
        let mut params = Self::default();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            params.insert(&name, value.into_owned())?;
        }
        Ok(params)
    }

    /// Reads a JSON object as if its values stood in a query string.
    pub fn from_json(object: &Map<String, Value>) -> Result<Self, Problem> {
        let mut params = Self::default();
        for (name, value) in object {
            let text = match value {
                Value::Null => continue,
                Value::String(text) => text.clone(),
                Value::Array(items) => {
                    items.iter().map(Value::to_string).collect::<Vec<_>>().join(",")
                }
                other => other.to_string(),
            };
            params.insert(name, text)?;
        }
        Ok(params)
    }

    fn insert(&mut self, name: &str, value: String) -> Result<(), Problem> {
        if value.contains('\0') {
            return Err(Problem::invalid(name, format!("{name} holds a NUL character")));
        }
        if !value.trim().is_empty() && self.0.insert(name.to_owned(), value).is_some() {
            return Err(Problem::invalid(name, format!("{name} is given twice")));
        }
        Ok(())
    }

    /// Removes the parameters that `T` has fields for.
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<T, Problem> {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish();
        let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
        let mut rest = BTreeMap::new();
        let mut keep = |name: serde_ignored::Path<'_>| {
            rest.extend(self.0.remove_entry(&name.to_string()));
        };
        let taken =
            serde_path_to_error::deserialize(serde_ignored::Deserializer::new(pairs, &mut keep));
        self.0 = rest;
        taken.map_err(|error| {
            let cause = error.inner().to_string();
            match cause.strip_prefix("missing field ").map(|name| name.trim_matches('`')) {
                Some(name) => Problem::invalid(name, format!("{name} is required")),
                None => {
                    let name = error.path().to_string();
                    Problem::invalid(&name, format!("invalid {name}: {cause}"))
                }
            }
        })
    }

    /// Takes `T` and refuses whatever is left: a misspelt filter must not widen an answer.
    pub fn finish<T: DeserializeOwned>(mut self) -> Result<T, Problem> {
        let taken = self.take()?;
        match self.0.keys().find(|name| *name != KEY_PARAMETER) {
            Some(name) => {
                Err(Problem::invalid(name, format!("unknown parameter {name}: see /docs")))
            }
            None => Ok(taken),
        }
    }
}

/// For a route that has no parameters of its own.
#[derive(serde::Deserialize)]
pub struct Nothing {}

impl<State: Sync> FromRequestParts<State> for Params {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &State) -> Result<Self, Problem> {
        Self::from_query(parts.uri.query().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Page {
        limit: u8,
        #[serde(rename = "q.text")]
        text: Option<String>,
    }

    fn read(query: &str) -> Result<Page, Problem> {
        Params::from_query(query)?.finish()
    }

    #[test]
    fn empty_values_are_absent() {
        assert_eq!(read("limit=&limit=3&q.text=+&other=").unwrap(), Page { limit: 3, text: None });
    }

    #[test]
    fn errors_name_the_parameter() {
        for (query, name) in [
            ("limit=x", "limit"),
            ("", "limit"),
            ("limit=1&limit=2", "limit"),
            ("limit=1&q.text=a%00", "q.text"),
            ("limit=1&limt=2", "limt"),
        ] {
            assert_eq!(read(query).unwrap_err().parameter.as_deref(), Some(name), "{query}");
        }
    }
}
