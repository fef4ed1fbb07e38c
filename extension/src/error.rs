//! Errors in PostgreSQL's voice.

use pgrx::pg_sys::panic::ErrorReport;
use pgrx::{PgLogLevel, PgSqlErrorCode as Code};
use starling_index::Error;

/// Ends the statement with an error.
pub fn fail(code: Code, message: impl Into<String>, hint: Option<&str>) -> ! {
    let mut report = ErrorReport::new(code, message.into(), "starling");
    if let Some(hint) = hint {
        report = report.set_hint(hint);
    }
    report.report(PgLogLevel::ERROR);
    unreachable!("an error does not return")
}

pub fn raise(error: Error) -> ! {
    let (code, hint) = match error {
        Error::Syntax { .. } | Error::Invalid(_) => (Code::ERRCODE_INVALID_PARAMETER_VALUE, None),
        Error::Limit(_) => (Code::ERRCODE_PROGRAM_LIMIT_EXCEEDED, None),
        Error::Corrupt(_) => (Code::ERRCODE_INDEX_CORRUPTED, Some("The table is unharmed.")),
    };
    let remedy = if hint.is_some() { "; rebuild the index with starling.reindex()" } else { "" };
    fail(code, format!("{error}{remedy}"), hint)
}
