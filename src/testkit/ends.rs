//! The two ends of a [`Match`](super::Match): a room or a client, with the process that polls it.

use alloc::rc::Rc;
use alloc::vec::Vec;
use core::time::Duration;

use super::process::Process;
use crate::local::Loopback;
use crate::{
    Client, ClientConfig, ClientEvent, ClientOutput, ClientStatus, ConnId, Event, Lane,
    LocalOutput, Prediction, Room, Simulation, Wait,
};

const MILLION: u128 = 1_000_000;

pub(super) struct Host<S: Simulation> {
    pub(super) room: Room<S>,
    /// In a listen server, the way to the client that shares the room's thread.
    pub(super) loopback: Option<Loopback>,
    pub(super) process: Process<HostDuty>,
    pub(super) events: Vec<Event>,
    pub(super) recording: Vec<u8>,
    pub(super) wake: Duration,
    pub(super) finished: bool,
    /// The host's clock is the virtual time plus this, which leaves room to set it back.
    pub(super) clock_offset: Duration,
    pub(super) outputs_per_wake: usize,
}

pub(super) struct Peer<S: Simulation> {
    pub(super) client: Client<S>,
    pub(super) process: Process<PeerDuty>,
    pub(super) config: ClientConfig,
    pub(super) prediction: Option<Prediction>,
    pub(super) events: Vec<ClientEvent>,
    /// Its latest connection.
    pub(super) conn: Option<usize>,
    pub(super) wake: Duration,
    pub(super) finished: bool,
    pub(super) asleep_until: Duration,
    pub(super) poll_interval: Duration,
    pub(super) clock: PeerClock,
}

/// A room's output that owns its bytes, so that it can wait for its time.
pub(super) enum HostDuty {
    Send(Vec<ConnId>, Lane, Rc<[u8]>),
    Close(ConnId),
    Record(Vec<u8>),
    Event(Event),
    Finish,
}

/// A [`ClientOutput`] that owns its bytes, so that it can wait for its time.
pub(super) enum PeerDuty {
    Connect(ConnId),
    Send(Lane, Rc<[u8]>),
    Close,
    Event(ClientEvent),
    Finish,
}

/// Runs at `rate` millionths of virtual time, from a pair of readings.
pub(super) struct PeerClock {
    pub(super) since: (Duration, Duration),
    pub(super) rate: u128,
}

impl PeerClock {
    pub(super) fn read(&self, now: Duration) -> Duration {
        let passed = (now - self.since.0).as_nanos() * self.rate / MILLION;
        self.since.1 + Duration::from_nanos(passed as u64)
    }

    fn virtual_time(&self, own: Duration) -> Duration {
        Duration::from_nanos((own.as_nanos() * MILLION).div_ceil(self.rate) as u64)
    }
}

impl<S: Simulation> Host<S> {
    pub(super) fn new(room: Room<S>) -> Self {
        Self {
            room,
            loopback: None,
            process: Process::new(),
            events: Vec::new(),
            recording: Vec::new(),
            wake: Duration::ZERO,
            finished: false,
            clock_offset: Duration::from_secs(1_000_000_000),
            outputs_per_wake: usize::MAX,
        }
    }

    /// Takes the time for the calls that the room has made into its world.
    pub(super) fn charge(&mut self, now: Duration) {
        self.process.charge(self.room.runner_mut(), now);
    }

    /// Polls the room once the work in hand is done, and keeps its duties. In a listen server it polls the
    /// `first` client too.
    pub(super) fn poll(&mut self, now: Duration, seed: u64, first: Option<&mut Peer<S>>) {
        let mut local = first.filter(|_| self.loopback.is_some());
        let began = self.process.free_at(now);
        let clock = began + self.clock_offset;
        // A host that takes only a few outputs comes back for more a little later.
        self.wake = began + Duration::from_micros(100);
        for _ in 0..self.outputs_per_wake {
            let output = match (&mut self.loopback, &mut local) {
                (Some(loopback), Some(local)) => {
                    loopback.poll(&mut self.room, &mut local.client, clock)
                }
                _ => self.room.poll(clock).into(),
            };
            if let Some(local) = &mut local {
                self.process.charge_client(&mut local.client, began);
                local.finished = matches!(local.client.status(), ClientStatus::Closed(_));
            }
            let duty = match output {
                LocalOutput::Send(send) => {
                    HostDuty::Send(send.to.into(), send.lane, send.bytes.into())
                }
                LocalOutput::Close(conn) => HostDuty::Close(conn),
                LocalOutput::Record(bytes) => HostDuty::Record(bytes.into()),
                LocalOutput::RoomEvent(event) => HostDuty::Event(event),
                LocalOutput::ClientEvent(event) => {
                    local.iter_mut().for_each(|local| local.events.push(event.clone()));
                    continue;
                }
                LocalOutput::Wait(wait) => {
                    self.wake = began + checked(wait, clock, seed);
                    break;
                }
                LocalOutput::Finished => {
                    self.wake = Duration::MAX;
                    self.keep(HostDuty::Finish, began);
                    break;
                }
            };
            self.keep(duty, began);
        }
        self.charge(began);
        self.process.end_poll(began);
    }

    fn keep(&mut self, duty: HostDuty, now: Duration) {
        self.charge(now);
        self.process.push_duty(duty);
    }
}

impl<S: Simulation> Peer<S> {
    pub(super) fn new(config: ClientConfig, world: S) -> Self {
        Self {
            client: Client::new(config.clone(), world),
            process: Process::new(),
            config,
            prediction: None,
            events: Vec::new(),
            conn: None,
            wake: Duration::ZERO,
            finished: false,
            asleep_until: Duration::ZERO,
            poll_interval: Duration::ZERO,
            clock: PeerClock { since: Default::default(), rate: MILLION },
        }
    }

    pub(super) fn due(&self) -> Duration {
        self.process.due(self.wake.max(self.asleep_until))
    }

    /// Takes the time for the calls that the client has made into its world.
    pub(super) fn charge(&mut self, now: Duration) {
        self.process.charge_client(&mut self.client, now);
    }

    /// Polls the client, and keeps its duties.
    pub(super) fn poll(&mut self, now: Duration, seed: u64) {
        let clock = self.clock.read(now);
        self.asleep_until = now + self.poll_interval;
        self.wake = loop {
            let duty = match self.client.poll(clock) {
                ClientOutput::Connect(id) => PeerDuty::Connect(id),
                ClientOutput::Send(send) => PeerDuty::Send(send.lane, send.bytes.into()),
                ClientOutput::Close(_) => PeerDuty::Close,
                ClientOutput::Event(event) => PeerDuty::Event(event),
                ClientOutput::Wait(wait) => {
                    break now + self.clock.virtual_time(checked(wait, clock, seed));
                }
                ClientOutput::Finished => {
                    self.keep(PeerDuty::Finish, now);
                    break Duration::MAX;
                }
            };
            self.keep(duty, now);
        };
        self.charge(now);
        self.process.end_poll(now);
    }

    fn keep(&mut self, duty: PeerDuty, now: Duration) {
        self.charge(now);
        self.process.push_duty(duty);
    }
}

fn checked(wait: Wait, now: Duration, seed: u64) -> Duration {
    let is_sound = wait.deadline > now && wait.deadline - now == wait.timeout;
    assert!(is_sound, "seed {seed}: {wait:?} at {now:?}");
    wait.timeout
}
