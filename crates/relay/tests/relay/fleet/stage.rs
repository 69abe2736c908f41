//! A Valkey and some relays on loopback, with players who can ask any of them for the address.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use lockstep_net::Route;
use parking_lot::Mutex;
pub use rustix::process::Signal;
use tempfile::TempDir;

use crate::node::*;

/// It is killed when dropped.
pub struct Valkey {
    pub address: SocketAddr,
    dir: TempDir,
    child: Option<Child>,
}

impl Valkey {
    pub async fn new() -> Self {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap();
        let mut valkey = Self { address, dir: tempfile::tempdir().unwrap(), child: None };
        valkey.start().await;
        valkey
    }

    /// It has no data but what a `SAVE` left.
    pub async fn start(&mut self) {
        let mut command = Command::new("valkey-server");
        command.args([
            "--bind",
            "127.0.0.1",
            "--save",
            "",
            "--port",
            &self.address.port().to_string(),
        ]);
        let child = command.current_dir(self.dir.path()).stdout(Stdio::null()).spawn();
        self.child = Some(child.expect("valkey-server must be on PATH"));
        eventually("Valkey", async || self.try_query::<()>(&["PING"]).ok()).await;
    }

    pub fn kill(&mut self) {
        _ = self.child.take().map(|mut child| (child.kill(), child.wait()));
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address)
    }

    pub fn query<T: redis::FromRedisValue>(&self, words: &[&str]) -> T {
        self.try_query(words).unwrap()
    }

    fn try_query<T: redis::FromRedisValue>(&self, words: &[&str]) -> redis::RedisResult<T> {
        redis::cmd(words[0]).arg(&words[1..]).query(&mut redis::Client::open(self.url())?)
    }

    /// One figure of `INFO`.
    pub fn figure(&self, name: &str) -> f64 {
        self.query::<redis::InfoDict>(&["INFO"]).get(name).unwrap()
    }
}

impl Drop for Valkey {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct Stage {
    pub nodes: Vec<Node>,
    /// Each node's link to the store.
    pub links: Vec<Proxy>,
    pub valkey: Valkey,
    /// What a load balancer would know.
    ready: Arc<Mutex<Vec<String>>>,
}

impl Stage {
    pub async fn new(nodes: usize) -> Self {
        let mut stage = Self {
            nodes: Vec::new(),
            links: Vec::new(),
            valkey: Valkey::new().await,
            ready: Arc::default(),
        };
        for _ in 0..nodes {
            stage.add_node().await;
        }
        stage
    }

    pub async fn add_node(&mut self) {
        let link = Proxy::to(self.valkey.address).await;
        let node = Node::start(&format!("--valkey redis://{}", link.address())).await;
        self.ready.lock().push(node.url.clone());
        self.nodes.push(node);
        self.links.push(link);
    }

    /// Takes a node out of the load balancer.
    pub fn take(&mut self, index: usize) -> (Node, Proxy) {
        self.ready.lock().remove(index);
        (self.nodes.remove(index), self.links.remove(index))
    }

    pub async fn owner(&self, of: &Match) -> usize {
        let address = self.nodes[0].ask(of, "GET /matches/ID/address").await;
        let is_at = |node: &Node| {
            address["websocket"].as_str().unwrap().contains(&format!("{}/", &node.url[4..]))
        };
        self.nodes.iter().position(is_at).unwrap()
    }

    pub fn players(&self, of: &Match) -> Vec<Player> {
        let (ready, id, turn) = (self.ready.clone(), of.id.clone(), AtomicUsize::new(0));
        let route = Route::ask(move || {
            let ready = ready.lock();
            let node = ready
                .get(turn.fetch_add(1, Ordering::Relaxed) % ready.len().max(1))
                .ok_or("no node")?;
            Ok(format!("{node}/matches/{id}/address"))
        });
        of.tickets.iter().map(|&ticket| Player::new(ticket, route.clone())).collect()
    }

    /// A match of three that has been under way for longer than there is between checkpoints.
    pub async fn game(&self) -> (Match, Vec<Player>) {
        let game = self.nodes[0].create(json!({"seats": 3, "results": false})).await;
        let mut players = self.players(&game);
        play_ticks(&mut players, 130).await;
        (game, players)
    }

    /// Plays on and ends the match. Returns how many commands were lost.
    pub async fn finish(&self, fault: &str, game: &Match, players: &mut [Player]) -> u64 {
        play_ticks(players, 60).await;
        self.nodes[0].end(game, players).await;
        report(fault, players);
        players.iter().map(Player::lost).sum()
    }

    pub async fn assert_replay_is_whole(&self, game: &Match, players: &[Player]) {
        assert!(play_back(&self.nodes.last().unwrap().replay(game).await) == players[0].world());
    }
}

/// Prints the figure that the docs give.
pub fn report(fault: &str, players: &[Player]) {
    let mut stops = Vec::from_iter(players.iter().map(|it| it.longest_stop));
    stops.sort();
    println!(
        "{fault}: play stopped for {:.2?}, and {:.2?} at most",
        stops[stops.len() / 2],
        stops[stops.len() - 1]
    );
}

/// Runs `work` while the players play.
pub async fn beside<T>(players: &mut [Player], work: impl Future<Output = T>) -> T {
    tokio::select! {
        value = work => value,
        () = play(players, |_| false) => unreachable!(),
    }
}

pub async fn play_for(players: &mut [Player], seconds: u64) {
    beside(players, tokio::time::sleep(Duration::from_secs(seconds))).await;
}

pub async fn await_line(node: &Node, message: &str) {
    eventually(message, async || node.line(message)).await;
}

pub async fn await_readiness(node: &Node, status: u16) {
    let ask = async || {
        (node.request("GET /readyz").send().await.unwrap().status() == status).then_some(())
    };
    eventually("a change of readiness", ask).await;
}
