//! Running a statement as a table's owner.
//!
//! Maintenance sets off code that the owner wrote: triggers and index expressions. When a
//! superuser calls it, that code must not get the superuser's rights. `SET ROLE` would not do,
//! because that code could undo it.

use pgrx::prelude::*;

/// Runs a query as `role`, and returns its first value if that is a text array.
#[pg_extern]
fn as_role(role: pg_sys::Oid, statement: &str) -> Option<Vec<String>> {
    let (mut caller, mut context) = (pg_sys::Oid::INVALID, 0);
    // SAFETY: this is a backend inside a transaction, and both pointers are to live variables.
    let allowed = unsafe {
        pg_sys::GetUserIdAndSecContext(&raw mut caller, &raw mut context);
        pg_sys::has_privs_of_role(caller, role)
    };
    if !allowed {
        ereport!(
            ERROR,
            PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE,
            "must have the privileges of the table's owner"
        );
    }
    if role == caller {
        return first_text_array(statement);
    }

    let restricted = context | pg_sys::SECURITY_RESTRICTED_OPERATION.cast_signed();
    // SAFETY: the same sequence as VACUUM's. After an error, the abort of the transaction or
    // subtransaction restores both the user and the settings.
    unsafe {
        pg_sys::SetUserIdAndSecContext(role, restricted);
        let settings_level = pg_sys::NewGUCNestLevel();
        let result = first_text_array(statement);
        pg_sys::AtEOXact_GUC(false, settings_level);
        pg_sys::SetUserIdAndSecContext(caller, context);
        result
    }
}

fn first_text_array(statement: &str) -> Option<Vec<String>> {
    Spi::connect_mut(|client| client.update(statement, None, &[]).ok()?.first().get_one().ok()?)
}
