//! A room with its inputs and outputs. Nothing here waits, so it can run on any thread.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use lockstep_room::{Event, Output, Phase, Reason, Room, Simulation};
use metrics::counter;
use tokio::time::Instant;
use tracing::error;

use super::events::EventSink;
use super::guests::Guests;
use super::recorder::Recorder;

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

    call: Option<Call<S>>,
    reply: Option<Reply>,
    guests: Guests,
    recorder: Option<Recorder>,
    custody: Option<Arc<dyn Custody>>,
    events: EventSink,
    farewell: Reason,
    panic: Option<String>,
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

            call: None,
            reply: None,
            guests: Guests::new(),
            recorder,
            custody,
            events,
            farewell: Reason::Ended,
            panic: None,
        })
    }

    pub(super) fn guests(&mut self) -> &mut Guests {
        &mut self.guests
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
        // Its memory comes while the sockets are read.
        self.room.prefetch();
        self.guests.read(&mut self.room);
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
                Some(Output::Send(transmit)) => self.guests.queue(transmit),
                Some(Output::Close(conn)) => self.guests.close(conn),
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

    /// Writes what the turns have queued. Returns whether that dropped someone, which takes another turn.
    pub(super) fn flush(&mut self) -> bool {
        let has_dropped = self.guests.write(&mut self.room);
        self.reply.take().into_iter().for_each(|reply| reply());
        has_dropped
    }

    pub(super) fn into_remains(self) -> Remains<S> {
        let Self { room, reply, recorder, events, farewell, panic, guests, .. } = self;
        guests.close_all();
        Remains { room: panic.map_or(Ok(room), Err), reply, recorder, events, farewell }
    }
}

fn panic_text(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message").into()
}
