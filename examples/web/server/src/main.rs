//! Builds the skirmish client for a browser, serves it, and hosts its matches.

mod args;
mod matches;
mod site;
mod umpire;

use std::error::Error;
use std::process::ExitCode;

use lockstep_net::{Host, Listener, ServerError};

use args::{Args, USAGE};
use matches::Matches;

#[tokio::main]
async fn main() -> ExitCode {
    match run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run() -> Result<(), Box<dyn Error>> {
    let args = Args::parse(lexopt::Parser::from_env());
    let Some(args) = args.map_err(|error| format!("{error}\n\n{USAGE}"))? else {
        println!("{USAGE}");
        return Ok(());
    };
    let (config, host) = (args.server_config()?, Host::default());
    let matches = Matches::new(host.clone(), args.rules());
    let routes = site::routes(matches).merge(web_bundle::build("skirmish-wasm")?);
    let server = Listener::bind(config).await.map_err(advise)?.serve(&host, routes).await;
    println!("Open {} to play.", args.url(server.local_addr()));
    std::future::pending().await
}

/// The library's advice names its own settings, and not this program's flags.
fn advise(error: ServerError) -> String {
    match error {
        ServerError::PlainText(address) => format!(
            "tickets would cross the network unencrypted from {address}; \
             give --cert and --key, --behind-proxy, or --allow-plain-text"
        ),
        ServerError::Bind { .. } => format!("{error}; try another --port or --listen"),
        _ => error.to_string(),
    }
}
