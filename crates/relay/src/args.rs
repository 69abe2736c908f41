//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Parser, ValueEnum, value_parser};
use lockstep_net::fleet::FleetConfig;
use lockstep_net::{HostConfig, Identity, ServerConfig, ServerError};

use crate::token::Token;

const YEAR: u64 = 365 * 24 * 3600;

/// Relays the matches of any lockstep-room game, over WebSocket and QUIC.
///
/// Create a match with `POST /matches`. That and the other routes for your backend need `Authorization: Bearer`
/// with the token in LOCKSTEP_TOKEN. If none is set, one is made and printed.
#[derive(Parser)]
#[command(version)]
pub struct Args {
    /// For HTTP and WebSocket, and for QUIC on the same UDP port
    #[arg(long, default_value = "127.0.0.1:7777", value_name = "IP:PORT")]
    listen: SocketAddr,
    /// Where players reach this server, such as https://play.example.com [default: the --listen address]
    #[arg(long, value_name = "URL")]
    #[expect(rustdoc::bare_urls, reason = "it is for --help")]
    public_url: Option<String>,
    /// A certificate chain in PEM form, for https and wss
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// A proxy ends TLS, and sets X-Forwarded-For
    #[arg(long)]
    behind_proxy: bool,
    /// Offer only WebSocket
    #[arg(long)]
    no_quic: bool,

    /// How many matches may run here at once
    #[arg(long, default_value_t = 5000, value_name = "N", help_heading = "Limits")]
    pub max_matches: u32,
    /// How many connections may be open [default: 50000]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_connections: Option<usize>,
    /// How many one address may have open, and open in a second [default: 128, and no limit for loopback]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_connections_per_address: Option<usize>,
    /// End a match that has had no player for this long, unless it sets abandon_after_ms
    #[arg(long, default_value_t = 300, value_name = "SECONDS", help_heading = "Limits")]
    #[arg(value_parser = value_parser!(u64).range(1..=YEAR))]
    pub abandon_after: u64,
    /// How long a finished match's result is kept
    #[arg(long, default_value_t = 86_400, value_name = "SECONDS", help_heading = "Limits")]
    #[arg(value_parser = value_parser!(u64).range(1..=YEAR))]
    pub keep: u64,

    /// Where replays are kept [default: a temporary folder, removed at exit]
    #[arg(long, value_name = "DIR", help_heading = "Replays", conflicts_with = "valkey")]
    pub replay_dir: Option<PathBuf>,
    /// The most disk that they take. The oldest make way
    #[arg(
        long,
        default_value_t = 1024,
        value_name = "MIB",
        help_heading = "Replays",
        conflicts_with = "valkey"
    )]
    pub replay_disk_mib: u32,

    /// Join the fleet in this Valkey or Redis, such as redis://10.0.0.5:6379. What it holds is encrypted with a key
    /// that is derived from LOCKSTEP_FLEET_SECRET, or else from the token
    #[arg(
        long,
        env = "LOCKSTEP_VALKEY",
        hide_env_values = true,
        value_name = "URL",
        help_heading = "Fleet"
    )]
    valkey: Option<String>,
    /// Starts each key, so that fleets can share a store
    #[arg(
        long,
        default_value = "lockstep",
        value_name = "NAME",
        help_heading = "Fleet",
        requires = "valkey"
    )]
    fleet_name: String,
    /// The most of the store's memory that one match's replay takes
    #[arg(
        long,
        default_value_t = 16,
        value_name = "MIB",
        help_heading = "Fleet",
        requires = "valkey"
    )]
    replay_store_mib: u32,

    /// The form of the log, on standard error
    #[arg(long, value_enum, default_value = "json", help_heading = "Log")]
    pub log_format: LogFormat,
    /// off, error, warn, info or debug
    #[arg(long, default_value = "info", value_name = "LEVEL", help_heading = "Log")]
    pub log_level: tracing::level_filters::LevelFilter,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

impl Args {
    pub fn host(&self) -> HostConfig {
        let config = self
            .max_connections
            .into_iter()
            .fold(HostConfig::default(), HostConfig::max_connections);
        self.max_connections_per_address
            .into_iter()
            .fold(config, HostConfig::max_connections_per_address)
    }

    /// `None` for a relay that runs alone.
    pub fn fleet(&self, token: Option<&Token>) -> Result<Option<FleetConfig>> {
        let Some(url) = &self.valkey else {
            return Ok(None);
        };
        ensure!(self.keep >= 60, "a fleet needs a --keep of at least 60 seconds");
        let token = token.context("the nodes of a fleet must share a token: set LOCKSTEP_TOKEN")?;
        let secret = std::env::var_os("LOCKSTEP_FLEET_SECRET").unwrap_or_default();
        let secret =
            Some(secret.as_encoded_bytes().trim_ascii()).filter(|secret| !secret.is_empty());
        let config = FleetConfig::new(url, secret.unwrap_or(token.secret().as_bytes()))
            .name(&self.fleet_name)
            .max_matches(self.max_matches)
            .max_replay_bytes(u64::from(self.replay_store_mib) << 20)
            .keep(Duration::from_secs(self.keep));
        Ok(Some(config))
    }

    pub fn server(&self) -> Result<ServerConfig> {
        let config =
            ServerConfig::new(self.listen).behind_proxy(self.behind_proxy).quic(!self.no_quic);
        let config = self.public_url.iter().fold(config, ServerConfig::public_url);
        Ok(match self.tls_cert.as_ref().zip(self.tls_key.as_ref()) {
            Some((chain, key)) => config.tls(Identity::from_pem_files(chain, key)?),
            None => config,
        })
    }
}

/// Names the flags that put it right.
pub fn advise(error: ServerError) -> anyhow::Error {
    match error {
        ServerError::PlainText(_) => {
            anyhow!("{error}; give --tls-cert and --tls-key, or --behind-proxy if a proxy ends TLS")
        }
        ServerError::NoPublicUrl(_) | ServerError::BadPublicUrl(_) => {
            anyhow!("{error}; see --public-url")
        }
        _ => error.into(),
    }
}
