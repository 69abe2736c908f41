//! The skirmish game's [`Dialer`] as a WebAssembly module. `page/module.d.ts` has its types.

mod audit;
mod news;
mod scene;
mod text;
mod view;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lockstep_net::{Dialer, Route};
use lockstep_room::{Client, ClientConfig, Prediction, Recipients};
use serde_json::Value;
use skirmish::game::{Order, Point};
use skirmish_contest::BUILD_ID;
use wasm_bindgen::prelude::*;

use audit::Audit;
use scene::Scene;

/// One player's or watcher's part in one match.
#[wasm_bindgen]
pub struct Session {
    dialer: Dialer<Scene>,
    audit: Audit,
    is_unplugged: Arc<AtomicBool>,
}

#[wasm_bindgen]
impl Session {
    /// Dials `url` from the first poll. The ticket is 32 hex digits.
    #[wasm_bindgen(constructor)]
    pub fn new(url: String, ticket: &str, is_watcher: bool) -> Result<Self, JsError> {
        let config = ClientConfig::builder(ticket.parse()?).build_id(BUILD_ID);
        let client = Client::new(config.spectator(is_watcher).build()?, Scene::default());
        let is_unplugged = Arc::<AtomicBool>::default();
        let plug = is_unplugged.clone();
        let route = Route::ask(move || match plug.load(Ordering::Relaxed) {
            true => Err("the network is unplugged".into()),
            false => Ok(url.clone()),
        });
        Ok(Self { dialer: Dialer::new(client, route), audit: Audit::default(), is_unplugged })
    }

    /// Does all that is due, and gives what has happened as JSON.
    pub fn poll(&mut self) -> String {
        let mut all = Vec::new();
        while let Some(event) = self.dialer.poll() {
            self.audit.observe(&event);
            all.extend(news::of(&self.dialer.client(), &event));
        }
        self.audit.compare(self.dialer.client().world().checksums());
        Value::from(all).to_string()
    }

    /// All that one picture needs, as JSON.
    pub fn view(&self) -> String {
        view::of(&self.dialer.client(), &self.audit).to_string()
    }

    /// Sends units to a point.
    pub fn order(&mut self, units: Vec<u32>, x: u16, y: u16) -> Result<(), JsError> {
        Ok(self.dialer.client_mut().submit(&Order { units, to: Point { x, y } })?)
    }

    /// Sends a line of chat.
    pub fn say(&mut self, line: &str) -> Result<(), JsError> {
        Ok(self.dialer.client_mut().send_message(Recipients::Everyone, line).map(drop)?)
    }

    /// In the lobby.
    #[wasm_bindgen(js_name = setName)]
    pub fn set_name(&mut self, name: &str) -> Result<(), JsError> {
        Ok(self.dialer.client_mut().set_profile(name).map(drop)?)
    }

    /// In the lobby.
    #[wasm_bindgen(js_name = setReady)]
    pub fn set_ready(&mut self, is_ready: bool) -> Result<(), JsError> {
        Ok(self.dialer.client_mut().set_ready(is_ready).map(drop)?)
    }

    /// Whether one's own orders show at once.
    #[wasm_bindgen(js_name = setPredicting)]
    pub fn set_predicting(&mut self, is_predicting: bool) {
        let mut client = self.dialer.client_mut();
        match is_predicting {
            true => client.predict(Scene::default(), Prediction::default()),
            false => _ = client.stop_predicting(),
        }
    }

    /// Drops the connection and lets no other open, or lets them again.
    #[wasm_bindgen(js_name = setUnplugged)]
    pub fn set_unplugged(&mut self, is_unplugged: bool) {
        self.is_unplugged.store(is_unplugged, Ordering::Relaxed);
        if is_unplugged {
            self.dialer.client_mut().reconnect();
        }
    }

    /// Makes this copy of the world go wrong in its next step.
    pub fn corrupt(&self) {
        self.dialer.client().world().corrupt();
    }

    /// Gives up the seat.
    pub fn leave(&mut self) {
        self.dialer.client_mut().leave();
    }
}
