//! A `Dialer` with nothing around it, for JavaScript to poll or to neglect.

#![cfg(target_arch = "wasm32")]

use lockstep_net::Dialer;
use lockstep_room::{Client, ClientConfig, Ticket};
use skirmish::game::World;
use wasm_bindgen::prelude::*;

/// One player.
#[wasm_bindgen]
pub struct Probe(Dialer<World>);

#[wasm_bindgen]
impl Probe {
    /// Dials `url` from the first poll.
    #[wasm_bindgen(constructor)]
    pub fn new(url: &str) -> Result<Self, JsError> {
        let config = ClientConfig::builder(Ticket::new([1; 16])).step_events(true).build()?;
        Ok(Self(Dialer::new(Client::new(config, World::default()), url.parse()?)))
    }

    /// Polls as a game does for one frame, and gives the events.
    pub fn poll(&mut self) -> Vec<String> {
        std::iter::from_fn(|| self.0.poll()).map(|event| event.to_string()).collect()
    }

    /// The world's tick.
    pub fn tick(&self) -> f64 {
        self.0.client().tick() as f64
    }

    /// The client's status.
    pub fn status(&self) -> String {
        format!("{:?}", self.0.client().status())
    }

    /// Why the last attempt to connect failed.
    pub fn error(&self) -> Option<String> {
        self.0.last_error().map(|error| error.to_string())
    }
}
