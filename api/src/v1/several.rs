//! `POST /v1/facets`: several questions, one snapshot and one round trip.

use std::collections::BTreeMap;

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::extract::rejection::BytesRejection;
use axum::http::StatusCode;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::openapi::{RefOr, Required, Schema};
use utoipa::{IntoParams, PartialSchema, ToSchema};

use super::counts::{CountQuestion, StatsQuestion};
use super::heatmap::HeatmapQuestion;
use super::posts::PostsQuestion;
use super::question::Question;
use super::regions::RegionsQuestion;
use super::timeline::TimelineQuestion;
use super::top::{TopQuestion, TrendingQuestion};
use crate::facets::{Answers, Request};
use crate::filter::Filter;
use crate::params::{Nothing, Params};
use crate::problem::Problem;
use crate::server::App;

const MAX_FACETS: usize = 16;

type Object = Map<String, Value>;

/// Writes a facet's answer, once the database has given it.
type Reply = Box<dyn FnOnce(&Answers) -> Result<Box<RawValue>, Problem> + Send>;

/// A facet's `type`.
struct Kind {
    name: &'static str,
    add: fn(&mut Request, Params) -> Result<Reply, Problem>,
    parameters: fn() -> Vec<Parameter>,
}

const KINDS: [Kind; 8] = [
    kind::<CountQuestion>("count"),
    kind::<StatsQuestion>("stats"),
    kind::<PostsQuestion>("posts"),
    kind::<HeatmapQuestion>("heatmap"),
    kind::<TimelineQuestion>("timeline"),
    kind::<TopQuestion>("top"),
    kind::<TrendingQuestion>("trending"),
    kind::<RegionsQuestion>("regions"),
];

const fn kind<Q: Question>(name: &'static str) -> Kind {
    Kind { name, add: add::<Q>, parameters: parameters::<Q> }
}

fn add<Q: Question>(request: &mut Request, mut params: Params) -> Result<Reply, Problem> {
    let filter: Filter = params.take()?;
    let facet = params.finish::<Q>()?.facet(&filter)?;
    let ticket = request.add_over(&filter.selection()?, facet);
    let complete: fn(&mut Q::Answer, &Filter) = Q::complete;
    Ok(Box::new(move |answers| {
        let mut answer = answers.get(&ticket)?;
        complete(&mut answer, &filter);
        serde_json::value::to_raw_value(&answer).map_err(Problem::internal)
    }))
}

fn add_facet(request: &mut Request, filters: &Object, mut facet: Object) -> Result<Reply, Problem> {
    let name = facet.remove("type").unwrap_or_default();
    let kind = KINDS.iter().find(|kind| name == kind.name).ok_or_else(|| {
        let names = KINDS.map(|kind| kind.name).join(", ");
        Problem::invalid("type", format!("a facet's type is one of {names}"))
    })?;
    let mut merged = filters.clone();
    merged.extend(facet);
    (kind.add)(request, Params::from_json(&merged)?)
}

/// Several answers from one snapshot
#[utoipa::path(post, path = "/v1/facets", tag = "v1", operation_id = "facets",
    request_body = FacetsRequest,
    responses(
        (status = OK, description = "Each facet's answer, as its own route gives it, under its name", body = BTreeMap<String, Value>),
    ),
)]
pub async fn several(
    State(app): State<App>,
    params: Params,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<BTreeMap<String, Box<RawValue>>>, Problem> {
    params.finish::<Nothing>()?;
    let body = body.map_err(|error| Problem::new(error.status(), error))?;
    let mut filters: Object = serde_json::from_slice(&body).map_err(|error| {
        Problem::new(StatusCode::BAD_REQUEST, format!("the body is not a JSON object: {error}"))
    })?;
    let facets: BTreeMap<String, Object> = filters
        .remove("facets")
        .and_then(|facets| serde_json::from_value(facets).ok())
        .filter(|facets: &BTreeMap<_, _>| (1..=MAX_FACETS).contains(&facets.len()))
        .ok_or_else(|| {
            Problem::invalid(
                "facets",
                format!("facets must map 1 to {MAX_FACETS} names to objects"),
            )
        })?;

    let mut request = Request::new(&Params::from_json(&filters)?.finish::<Filter>()?.selection()?);
    let mut replies = Vec::new();
    for (name, facet) in facets {
        let reply = add_facet(&mut request, &filters, facet)
            .map_err(|problem| problem.renamed(|parameter| format!("facets.{name}.{parameter}")))?;
        replies.push((name, reply));
    }
    let answers = request.send(&app.database).await?;
    let named = replies.into_iter().map(|(name, reply)| Ok((name, reply(&answers)?)));
    named.collect::<Result<_, _>>().map(Json)
}

/// Stands for the body in OpenAPI. Its schema is made from the routes' own parameters.
struct FacetsRequest;

impl ToSchema for FacetsRequest {}

impl PartialSchema for FacetsRequest {
    fn schema() -> RefOr<Schema> {
        let kinds = KINDS.map(|kind| {
            let name = json!({"type": "string", "enum": [kind.name]});
            object_schema(("type", name), (kind.parameters)())
        });
        let facets = json!({
            "type": "object",
            "additionalProperties": {"oneOf": kinds},
            "minProperties": 1,
            "maxProperties": MAX_FACETS,
        });
        let mut body = object_schema(("facets", facets), Vec::new());
        body["examples"] = json!([{"q": "coffee", "facets": {"total": {"type": "count"}, "tags": {"type": "top"}}}]);
        serde_json::from_value(body).expect("the schema is valid")
    }
}

fn parameters<T: IntoParams>() -> Vec<Parameter> {
    T::into_params(|| Some(ParameterIn::Query))
}

/// An object of one required property, the filters, and further parameters.
fn object_schema((key, schema): (&str, Value), options: Vec<Parameter>) -> Value {
    let mut required = vec![key.to_owned()];
    let mut properties = Map::from_iter([(key.to_owned(), schema)]);
    for parameter in parameters::<Filter>().into_iter().chain(options) {
        let mut schema = json!(parameter.schema);
        schema["description"] = parameter.description.unwrap_or_default().into();
        let other_form = match parameter.name.as_str() {
            "bbox" | "near" => Some(json!({"type": "array", "items": {"type": "number"}})),
            "area" => Some(json!({"type": "object"})),
            _ => None,
        };
        if parameter.required == Required::True {
            required.push(parameter.name.clone());
        } else {
            let forms = [Some(schema), other_form, Some(json!({"type": "null"}))];
            schema = json!({"oneOf": Vec::from_iter(forms.into_iter().flatten())});
        }
        properties.insert(parameter.name, schema);
    }
    json!({
        "type": "object",
        "required": required,
        "properties": properties,
        "additionalProperties": false,
    })
}
