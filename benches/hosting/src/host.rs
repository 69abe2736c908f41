//! The server under test, at its default settings.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use bench_driver::world::Tally;
use lockstep_net::{Host, Server, ServerConfig};
use lockstep_room::{Room, RoomConfig};
use metrics::{
    Counter, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder, SharedString, Unit,
};

use crate::trial::Trial;
use crate::{Kind, SEATS, TICK_RATE, Transport};

pub async fn start(trial: Trial) -> Result<SocketAddr> {
    let host = Host::default();
    let server = Server::start(&host, ServerConfig::new((Ipv4Addr::LOCALHOST, 0))).await?;
    for match_id in 0..trial.rooms as u64 {
        let config =
            RoomConfig::builder(match_id).seats(SEATS as u16).tick_rate(TICK_RATE).build()?;
        match trial.kind {
            Kind::Relay => _ = host.open(Room::relay(config))?,
            _ => _ = host.open(Room::new(config, Tally::default())?)?,
        }
    }
    if trial.transport == Transport::WebSocket {
        return Ok(server.local_addr());
    }
    let url = server.address(0).quic.context("no QUIC")?;
    Ok(url.split('/').nth(2).context("no authority")?.parse()?)
}

/// Keeps the samples of the host's one histogram: how late each room was in having its tick ready to send.
#[derive(Debug, Default)]
pub struct Lateness(Mutex<Vec<f64>>);

struct LatenessRecorder(Arc<Lateness>);

impl Lateness {
    pub fn install() -> Result<Arc<Self>> {
        let lateness = Arc::<Self>::default();
        metrics::set_global_recorder(LatenessRecorder(lateness.clone()))
            .ok()
            .context("a recorder is set")?;
        Ok(lateness)
    }

    pub fn take_p99_ms(&self) -> f64 {
        let mut samples = std::mem::take(&mut *self.0.lock().expect("nothing panics under it"));
        samples.sort_by(f64::total_cmp);
        samples.get(samples.len() * 99 / 100).map_or(0.0, |seconds| seconds * 1e3)
    }
}

impl HistogramFn for Lateness {
    fn record(&self, seconds: f64) {
        self.0.lock().expect("nothing panics under it").push(seconds);
    }
}

impl Recorder for LatenessRecorder {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
        Counter::noop()
    }
    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }
    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(self.0.clone())
    }
}
