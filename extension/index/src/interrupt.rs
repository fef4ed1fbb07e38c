//! Lets the host cancel long loops.

use std::sync::OnceLock;

static CHECK: OnceLock<fn()> = OnceLock::new();

/// Installs a function that long loops call often. It cancels the work by unwinding.
pub fn install(check: fn()) {
    CHECK.get_or_init(|| check);
}

pub(crate) fn check() {
    if let Some(check) = CHECK.get() {
        check();
    }
}

/// [`check`], for loops whose steps are too short to pay for a call each.
#[inline]
pub(crate) fn check_at(step: usize) {
    if step.is_multiple_of(4096) {
        check();
    }
}
