//! Who may read: the API key, and the Host check for a server that has none.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use subtle::ConstantTimeEq;

use crate::problem::Problem;

/// For clients that cannot set a header: EventSource, download links and GIS tools.
pub const KEY_PARAMETER: &str = "key";

pub async fn require_key(
    State(key): State<Arc<str>>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let is_key = |offered: &str| bool::from(offered.as_bytes().ct_eq(key.as_bytes()));
    let in_header = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '))
        .is_some_and(|(scheme, offered)| scheme.eq_ignore_ascii_case("bearer") && is_key(offered));
    let in_query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes())
        .any(|(name, offered)| name == KEY_PARAMETER && is_key(&offered));
    if !in_header && !in_query {
        return Err(Problem::new(
            StatusCode::UNAUTHORIZED,
            "this server wants its API key: send `Authorization: Bearer KEY` or the parameter key=KEY",
        ));
    }
    Ok(next.run(request).await)
}

/// A web page can point its own DNS name at 127.0.0.1 and read the answers as its own. The browser
/// still sends that name as the Host.
pub async fn require_known_host(
    State(allowed): State<Arc<[String]>>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    if request.headers().get(header::HOST).is_some_and(|host| !is_known(host, &allowed)) {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "the server does not answer to this host name: use localhost, or start it with \
             --allow-host NAME",
        ));
    }
    Ok(next.run(request).await)
}

fn is_known(host: &HeaderValue, allowed: &[String]) -> bool {
    let Ok(authority) = Authority::try_from(host.as_bytes()) else { return false };
    let name = authority.host();
    name.eq_ignore_ascii_case("localhost")
        || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || allowed.iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// Keeps other sites from embedding an answer, and browsers from reading posts as markup.
pub async fn add_protective_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert("cross-origin-resource-policy", HeaderValue::from_static("same-origin"));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_local_and_listed_names_are_known() {
        let known = |host| is_known(&HeaderValue::from_static(host), &["maps.example".to_owned()]);
        for host in ["localhost", "LOCALHOST:80", "127.0.0.1:8080", "[::1]:8080", "Maps.example"] {
            assert!(known(host), "{host}");
        }
        for host in ["other.example", "localhost.other.example", "127.0.0.1.other.example", ""] {
            assert!(!known(host), "{host}");
        }
    }
}
