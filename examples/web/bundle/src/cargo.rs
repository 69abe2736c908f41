//! Runs cargo for wasm32.

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

const TARGET: &str = "wasm32-unknown-unknown";

/// A line of cargo's JSON output.
#[derive(Deserialize)]
struct Artifact {
    #[serde(default)]
    filenames: Vec<PathBuf>,
}

/// Compiles a package's library, and returns the module's path.
pub fn build(package: &str) -> Result<PathBuf, Box<dyn Error>> {
    if !has_target()? {
        let advice = format!("add it with `rustup target add {TARGET}`");
        return Err(format!("this Rust toolchain has no {TARGET} target; {advice}").into());
    }
    let cargo = tool("CARGO", "cargo")
        .args(["build", "--release", "--lib", "--package", package, "--target", TARGET])
        .arg("--message-format=json-render-diagnostics")
        .output()
        .map_err(|error| format!("could not run cargo: {error}"))?;
    if !cargo.status.success() {
        return Err(format!("{package} did not build").into());
    }
    let module = serde_json::Deserializer::from_slice(&cargo.stdout)
        .into_iter::<Artifact>()
        .map_while(Result::ok)
        .flat_map(|artifact| artifact.filenames)
        .find(|file| file.extension().is_some_and(|extension| extension == "wasm"))
        .ok_or("cargo built no .wasm file")?;
    Ok(module)
}

fn has_target() -> Result<bool, Box<dyn Error>> {
    let rustc = tool("RUSTC", "rustc")
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()
        .map_err(|error| format!("could not run rustc: {error}"))?;
    Ok(Path::new(String::from_utf8(rustc.stdout)?.trim()).is_dir())
}

/// The program that an environment variable names, run in the workspace.
fn tool(variable: &str, default: &str) -> Command {
    let mut command = Command::new(env::var_os(variable).unwrap_or(default.into()));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).stderr(Stdio::inherit());
    command
}
