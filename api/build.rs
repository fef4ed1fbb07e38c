//! The page is built by npm, not here. This only keeps a release from going out without it.

use std::path::Path;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("PROFILE").is_ok_and(|profile| profile == "release") {
        println!("cargo::rerun-if-changed=web/dist");
        if !Path::new("web/dist/index.html").exists() {
            println!("cargo::error=the map page is not built: run `make web` first");
        }
    }
}
