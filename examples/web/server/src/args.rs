//! The command line.

use std::error::Error;
use std::fmt::Display;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use lexopt::prelude::*;
use lockstep_net::{Identity, ServerConfig};

use crate::matches::Rules;

pub const USAGE: &str = "\
usage: skirmish-web [OPTIONS]

  --port PORT          default 8080; 0 picks a free one
  --listen IP          default 127.0.0.1; 0.0.0.0 lets other machines in, with one of the next three
  --cert PEM --key PEM serve https
  --behind-proxy       a proxy serves https, and nobody else can reach this port
  --allow-plain-text   serve http, in a network that you trust
  --length SECONDS     how long a match lasts; default 180
  --hold SECONDS       how long a dropped player's seat is held; default 120";

pub struct Args {
    listen: SocketAddr,
    cert: Option<PathBuf>,
    key: Option<PathBuf>,
    behind_proxy: bool,
    allow_plain_text: bool,
    rules: Rules,
}

impl Args {
    /// `None` if help was asked for.
    pub fn parse(mut parser: lexopt::Parser) -> Result<Option<Self>, lexopt::Error> {
        let mut args = Self {
            listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            cert: None,
            key: None,
            behind_proxy: false,
            allow_plain_text: false,
            rules: Rules::default(),
        };
        while let Some(arg) = parser.next()? {
            match arg {
                Long("port") => args.listen.set_port(value(&mut parser, "--port")?),
                Long("listen") => args.listen.set_ip(value(&mut parser, "--listen")?),
                Long("cert") => args.cert = Some(parser.value()?.into()),
                Long("key") => args.key = Some(parser.value()?.into()),
                Long("behind-proxy") => args.behind_proxy = true,
                Long("allow-plain-text") => args.allow_plain_text = true,
                Long("length") => args.rules.set_length(value(&mut parser, "--length")?),
                Long("hold") => args.rules.set_hold(value(&mut parser, "--hold")?),
                Short('h') | Long("help") => return Ok(None),
                _ => return Err(arg.unexpected()),
            }
        }
        Ok(Some(args))
    }

    pub fn rules(&self) -> Rules {
        self.rules
    }

    pub fn server_config(&self) -> Result<ServerConfig, Box<dyn Error>> {
        let config = ServerConfig::new(self.listen)
            .quic(false)
            .behind_proxy(self.behind_proxy)
            .allow_plain_text(self.allow_plain_text)
            // It is never given out: the page finds its socket beside its own URL, whatever that is.
            .public_url("http://localhost");
        match (&self.cert, &self.key) {
            (Some(cert), Some(key)) => Ok(config.tls(Identity::from_pem_files(cert, key)?)),
            (None, None) => Ok(config),
            _ => Err("--cert and --key go together".into()),
        }
    }

    /// Where a browser on this machine finds a server that is `bound` there.
    pub fn url(&self, bound: SocketAddr) -> String {
        let scheme = if self.cert.is_some() { "https" } else { "http" };
        match bound.ip().is_unspecified() {
            true => format!("{scheme}://localhost:{}/", bound.port()),
            false => format!("{scheme}://{bound}/"),
        }
    }
}

fn value<T: FromStr<Err: Display>>(
    parser: &mut lexopt::Parser,
    flag: &str,
) -> Result<T, lexopt::Error> {
    let text = parser.value()?.string()?;
    text.parse().map_err(|error| format!("{flag} can't be {text:?}: {error}").into())
}
