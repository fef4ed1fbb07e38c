//! npm builds the page, and this crate embeds it. Work on the rest needs no page; a release does.

use std::path::Path;

fn main() {
    println!("cargo::rerun-if-changed=web/dist");
    if !Path::new("web/dist/index.html").exists() {
        let is_release = std::env::var("PROFILE").is_ok_and(|profile| profile == "release");
        let level = if is_release { "error" } else { "warning" };
        println!("cargo::{level}=the map page is not built: run `make web` first");
    }
}
