//! A room with its inputs and outputs. Nothing here waits, so it can run on any thread.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use lockstep_room::{ConnId, Event, Message, Output, Phase, Reason, Room, Simulation};
use metrics::{Counter, counter};
use tokio::time::Instant;
use tracing::error;

use super::events::EventSink;
use super::outlets::Outlets;
use super::recorder::Recorder;
use crate::link::{Arrival, Delivery, Outlet};

/// The application's closure. It returns a reply, which is sent once the room has been polled.
pub(super) type Call<S> = Box<dyn FnOnce(&mut Room<S>) -> Reply + Send>;
pub(super) type Reply = Box<dyn FnOnce() + Send>;

/// A fleet's say in a room that it has placed here.
pub(crate) trait Custody: Send + Sync {
    /// It is asked before every poll, since a process that was frozen may have lost the match meanwhile.
    fn may_run(&self) -> bool;

    /// Takes the replay at once, since that must keep step with the checkpoints.
    fn record(&self, bytes: &[u8]);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Next {
    /// The turn stopped short of calling the world.
    Block,
    Wait(Instant),
    Finish,
}

pub(super) struct Engine<S: Simulation> {
    room: Room<S>,
    start: Instant,
    deliveries: Vec<Delivery>,
    call: Option<Call<S>>,
    reply: Option<Reply>,
    outlets: Outlets,
    recorder: Option<Recorder>,
    custody: Option<Arc<dyn Custody>>,
    events: EventSink,
    farewell: Reason,
    panic: Option<String>,
    bytes_in: Counter,
    bytes_out: Counter,
}

/// What is left of a room that has finished.
pub(super) struct Remains<S: Simulation> {
    /// Or the message of its panic.
    pub(super) room: Result<Room<S>, String>,
    pub(super) reply: Option<Reply>,
    pub(super) recorder: Option<Recorder>,
    pub(super) events: EventSink,
    pub(super) farewell: Reason,
}

impl<S: Simulation> Engine<S> {
    pub(super) fn new(
        room: Room<S>,
        recorder: Option<Recorder>,
        custody: Option<Arc<dyn Custody>>,
        events: EventSink,
    ) -> Box<Self> {
        Box::new(Self {
            room,
            start: Instant::now(),
            deliveries: Vec::new(),
            call: None,
            reply: None,
            outlets: Outlets::default(),
            recorder,
            custody,
            events,
            farewell: Reason::Ended,
            panic: None,
            bytes_in: counter!("lockstep_received_bytes_total"),
            bytes_out: counter!("lockstep_sent_bytes_total"),
        })
    }

    pub(super) fn admit(&mut self, conn: ConnId, outlet: Outlet) {
        self.outlets.insert(conn, outlet);
    }

    /// What the next turn handles.
    pub(super) fn deliveries(&mut self) -> &mut Vec<Delivery> {
        &mut self.deliveries
    }

    pub(super) fn set_call(&mut self, call: Call<S>) {
        self.call = Some(call);
    }

    /// Handles what has come and polls the room. Unless it `may_block`, it runs none of the game's code.
    pub(super) fn turn(&mut self, may_block: bool) -> Next {
        catch_unwind(AssertUnwindSafe(|| self.try_turn(may_block))).unwrap_or_else(|panic| {
            let text = panic_text(&*panic);
            error!(panic = text, "the room panicked");
            counter!("lockstep_panics_total").increment(1);
            self.panic = Some(text);
            // The panic's own words may tell more than players should know.
            self.farewell = Reason::WorldFailed("the room panicked".into());
            _ = catch_unwind(AssertUnwindSafe(|| {
                self.room.abort(self.farewell.clone());
                self.poll(true)
            }));
            Next::Finish
        })
    }

    fn try_turn(&mut self, may_block: bool) -> Next {
        let may_start_world = self.room.phase() == Phase::Lobby && self.room.world().is_some();
        if !may_block && (may_start_world || self.call.is_some()) {
            return Next::Block;
        }
        for delivery in self.deliveries.drain(..) {
            if let Arrival::Message(_, bytes) = &delivery.arrival {
                self.bytes_in.increment(bytes.len() as u64);
            }
            let is_refused = self.room.handle(delivery.message()).is_err();
            if is_refused || matches!(delivery.arrival, Arrival::Disconnected) {
                self.outlets.close(delivery.conn);
            }
        }
        self.reply = self.call.take().map(|call| call(&mut self.room));
        self.poll(may_block)
    }

    fn poll(&mut self, may_block: bool) -> Next {
        if self.custody.as_ref().is_some_and(|it| !it.may_run())
            && self.room.phase() != Phase::Finished
        {
            // It stands still until a call stops it.
            return Next::Wait(Instant::now() + Duration::from_secs(60));
        }
        let now = self.start.elapsed();
        loop {
            match if may_block { Some(self.room.poll(now)) } else { self.room.try_poll(now) } {
                Some(Output::Send(transmit)) => {
                    self.bytes_out.increment((transmit.bytes.len() * transmit.to.len()) as u64);
                    self.outlets.stage(transmit);
                }
                Some(Output::Close(conn)) => self.outlets.close(conn),
                Some(Output::Record(bytes)) => {
                    self.recorder.iter_mut().for_each(|it| it.append(bytes));
                    self.custody.iter().for_each(|it| it.record(bytes));
                }
                Some(Output::Event(event)) => {
                    if let Event::Ended { reason: Reason::HandedOver, .. } = event {
                        self.farewell = Reason::HandedOver;
                    }
                    self.events.push(event);
                }
                Some(Output::Wait(wait)) => return Next::Wait(self.start + wait.deadline),
                Some(Output::Finished) => return Next::Finish,
                None => return Next::Block,
            }
        }
    }

    /// Writes what the turns have staged. Returns whether that dropped someone, which takes another turn.
    pub(super) fn flush(&mut self) -> bool {
        let overflowed = self.outlets.flush();
        for &conn in &overflowed {
            counter!("lockstep_connections_dropped_total", "cause" => "unread").increment(1);
            _ = self.room.handle(Message::disconnected(conn));
        }
        self.reply.take().into_iter().for_each(|reply| reply());
        !overflowed.is_empty()
    }

    pub(super) fn into_remains(self) -> Remains<S> {
        let Self { room, reply, recorder, events, farewell, panic, .. } = self;
        Remains { room: panic.map_or(Ok(room), Err), reply, recorder, events, farewell }
    }
}

fn panic_text(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message").into()
}
