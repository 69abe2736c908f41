//! Builds the browser's half of a program when its server starts, so that one command does everything.

mod cargo;

use std::error::Error;
use std::fs;

use axum::Router;
use axum::body::Bytes;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::routing::{MethodRouter, get};
use wasm_bindgen_cli_support::Bindgen;

/// Compiles a package of this workspace, and gives routes for `/module.js` and `/module_bg.wasm`.
///
/// # Errors
/// When the toolchain has no wasm32 target, or the package does not build.
pub fn build(package: &str) -> Result<Router, Box<dyn Error>> {
    let out = tempfile::tempdir()?;
    let mut bindgen = Bindgen::new();
    bindgen.input_path(cargo::build(package)?).out_name("module").remove_name_section(true);
    bindgen.omit_default_module_path(false).web(true)?.generate(&out)?;
    let read = |name| fs::read(out.path().join(name));
    Ok(Router::new()
        .route("/module.js", file("text/javascript", read("module.js")?))
        .route("/module_bg.wasm", file("application/wasm", read("module_bg.wasm")?)))
}

/// Serves fixed bytes. They are never cached, since the next start of the server may have others.
pub fn file(media_type: &'static str, bytes: impl Into<Bytes>) -> MethodRouter {
    get(([(CONTENT_TYPE, media_type), (CACHE_CONTROL, "no-cache")], bytes.into()))
}
