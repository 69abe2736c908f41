//! A relay's process, and a backend's view of it.

use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use lockstep_net::Route;
use lockstep_room::Ticket;
use lockstep_room::replay::{self, Ending, Reader};
pub use net_support::*;
use reqwest::{Method, RequestBuilder};
pub use serde_json::{Value, json};
use tempfile::TempDir;

pub const TOKEN: &str = "the-token-of-these-tests";

/// It is killed when dropped.
pub struct Node {
    child: Child,
    dir: TempDir,
    pub url: String,
    pub http: reqwest::Client,
}

pub struct Match {
    pub id: String,
    pub tickets: Vec<Ticket>,
}

pub fn relay(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lockstep-relay"));
    command.args(args.split_whitespace()).env("LOCKSTEP_TOKEN", TOKEN);
    command
}

impl Node {
    pub async fn start(args: &str) -> Self {
        Self::of(&mut relay(args)).await
    }

    pub async fn of(command: &mut Command) -> Self {
        _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let dir = tempfile::tempdir().unwrap();
        let file = |name| std::fs::File::create(dir.path().join(name)).unwrap();
        command.args(["--listen", "127.0.0.1:0"]).env("TMPDIR", dir.path());
        let child = command.stdout(file("out")).stderr(file("log")).spawn().unwrap();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let mut node = Self { child, dir, url: String::new(), http };
        node.url = eventually("the relay to listen", async || {
            assert!(node.child.try_wait().unwrap().is_none(), "{}", node.log());
            Some(node.line("listening")?["url"].as_str()?.to_owned())
        })
        .await;
        node
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path("log")).unwrap()
    }

    /// The first line of the log with this message.
    pub fn line(&self, message: &str) -> Option<Value> {
        let log = self.log();
        log.lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .find(|it| it["message"] == message)
    }

    /// `route` is a method and a path.
    pub fn request(&self, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        self.http.request(method.parse::<Method>().unwrap(), format!("{}{path}", self.url))
    }

    /// The status and the JSON of the reply.
    pub async fn send(&self, route: &str, body: impl Into<reqwest::Body>) -> (u16, Value) {
        let reply = self.request(route).bearer_auth(TOKEN).body(body).send().await.unwrap();
        (
            reply.status().as_u16(),
            serde_json::from_slice(&reply.bytes().await.unwrap()).unwrap_or_default(),
        )
    }

    pub async fn ok(&self, route: &str, body: Value) -> Value {
        let (status, reply) = self.send(route, body.to_string()).await;
        assert_eq!(status, 200, "{route}: {reply}");
        reply
    }

    pub async fn create(&self, settings: Value) -> Match {
        let reply = self.ok("POST /matches", settings).await;
        let tickets = reply["tickets"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it.as_str().unwrap().parse().unwrap());
        Match { id: reply["id"].as_str().unwrap().into(), tickets: tickets.collect() }
    }

    /// `route` has `ID` for the match's id.
    pub async fn ask(&self, of: &Match, route: &str) -> Value {
        self.ok(&route.replace("ID", &of.id), json!({})).await
    }

    pub fn route(&self, to: &Match) -> Route {
        format!("{}/matches/{}/address", self.url, to.id).parse().unwrap()
    }

    pub fn players(&self, of: &Match) -> Vec<Player> {
        of.tickets.iter().map(|&ticket| Player::new(ticket, self.route(of))).collect()
    }

    pub async fn end(&self, game: &Match, players: &mut [Player]) {
        finish(players, self.ask(game, "POST /matches/ID/end")).await;
        assert_each_ran_once(players);
    }

    pub async fn finished(&self, game: &Match) -> Value {
        let inspect = async || {
            Some(self.ask(game, "GET /matches/ID").await).filter(|it| it["phase"] == "Finished")
        };
        eventually("the match to finish", inspect).await
    }

    pub async fn replay(&self, game: &Match) -> Vec<u8> {
        self.finished(game).await;
        let reply =
            self.request(&format!("GET /matches/{}/replay", game.id)).bearer_auth(TOKEN).send();
        reply.await.unwrap().error_for_status().unwrap().bytes().await.unwrap().into()
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal)
            .unwrap();
    }

    #[cfg(unix)]
    pub async fn exit(&mut self) -> ExitStatus {
        eventually("the relay to exit", async || self.child.try_wait().unwrap()).await
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            eprintln!("The end of the log of {}:", self.url);
            let log = self.log();
            Vec::from_iter(log.lines().rev().take(30))
                .iter()
                .rev()
                .for_each(|line| eprintln!("{line}"));
        }
    }
}

/// The world that a whole replay leads to.
pub fn play_back(file: &[u8]) -> Ledger {
    let mut player = replay::Player::new(Reader::new(file), "", Ledger::default()).unwrap();
    assert_eq!(player.play_to_end().unwrap(), Ending::Ended);
    player.world().clone()
}
