//! A boundary as a file gives it, and which of its properties are its code and its name.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

/// The usual names, best first. `ADM0_A3` comes late, since provinces have it too.
const CODE_PROPERTIES: &str = "geoid geoid20 geoid10 code iso_3166_2 iso_a2_eh iso_a2 iso_a3 \
                               nuts_id shapeid adm1_code fips adm0_a3 id";
const NAME_PROPERTIES: &str = "namelsad namelsad20 namelsad10 name name_en shapename name_3 name_2 \
                               name_1 nuts_name admin nom nombre nome naam";

pub struct Feature {
    pub properties: BTreeMap<String, String>,
    /// GeoJSON; `null` if it has none.
    pub geometry: String,
}

/// The features of one file.
pub struct FeatureSet {
    pub features: Vec<Feature>,
    /// The file's coordinate system, in any form that PROJ reads; none for WGS 84.
    pub crs: Option<String>,
}

impl Feature {
    /// Natural Earth writes -99 where it has no value.
    pub fn get(&self, property: &str) -> Option<&str> {
        let value = self.properties.get(property)?.trim();
        Some(value).filter(|&value| !value.is_empty() && value != "-99")
    }
}

/// Where codes and names are taken from.
pub struct Labels {
    /// The property that the user asked for.
    pub asked_code: Option<String>,
    /// A property that tells all features apart. Without one, they are numbered.
    pub found_code: Option<String>,
    pub name: Option<String>,
}

impl Labels {
    pub fn choose(features: &[&Feature], code: Option<&str>, name: Option<&str>) -> Result<Self> {
        let all: BTreeSet<&String> =
            features.iter().flat_map(|one| one.properties.keys()).collect();
        let find = |wanted: &str| {
            let exact = all.iter().find(|known| **known == wanted);
            exact.or(all.iter().find(|known| known.eq_ignore_ascii_case(wanted))).copied()
        };
        let require = |wanted: &str| {
            find(wanted).cloned().with_context(|| {
                let known = Vec::from_iter(all.iter().take(100).map(|known| known.as_str()));
                format!("no feature has a property {wanted:?}; they have: {}", known.join(", "))
            })
        };
        let ending_in = |endings: &'static [&str]| {
            let ends = move |known: &&String| {
                endings.iter().any(|end| known.to_lowercase().ends_with(end))
            };
            all.iter().copied().filter(ends)
        };
        let name = match name {
            Some(name) => Some(require(name)?),
            None => (NAME_PROPERTIES.split(' ').filter_map(find))
                .chain(ending_in(&["name", "nm"]))
                .next()
                .cloned(),
        };
        let tells_apart = |property: &&String| {
            let mut seen = BTreeSet::new();
            features.iter().all(|one| one.get(property).is_some_and(|value| seen.insert(value)))
        };
        let found_code = (CODE_PROPERTIES.split(' ').filter_map(find))
            .chain(ending_in(&["code", "cd", "id"]))
            .chain(&name)
            .find(tells_apart)
            .cloned();
        Ok(Self { asked_code: code.map(require).transpose()?, found_code, name })
    }

    /// `number` is the feature's place among all, from 1.
    pub fn code(&self, feature: &Feature, number: usize) -> Option<String> {
        match self.asked_code.iter().chain(&self.found_code).find_map(|code| feature.get(code)) {
            Some(code) => Some(code.to_owned()),
            None => self.asked_code.is_none().then(|| number.to_string()),
        }
    }

    /// What the user should know of the choice.
    pub fn describe(&self, features: &[&Feature]) -> String {
        let codes = match (&self.asked_code, &self.found_code) {
            (None, None) => "the features' numbers (see --code)".to_owned(),
            (Some(asked), Some(found)) => {
                match features.iter().filter(|one| one.get(asked).is_none()).count() {
                    0 => asked.clone(),
                    lacking => format!("{asked} ({found} for the {lacking} features without one)"),
                }
            }
            (Some(only), None) | (None, Some(only)) => only.clone(),
        };
        format!(
            "Codes are from {codes}, names from {}.",
            self.name.as_deref().unwrap_or("the codes")
        )
    }
}
