//! Steps a world through a replay.

use alloc::borrow::ToOwned;
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;

use super::search::{Foothold, Search};
use super::verifier::Verifier;
use super::walk::{Item, Position, Walk};
use super::{Ending, Error, Reader, Source};
use crate::format::bytes;
use crate::format::replay::Keyframe;
use crate::ids::Tick;
use crate::runner::Runner;
use crate::simulation::{Simulation, StateError};

/// Steps a world through a replay, verifies its checksums, and seeks.
///
/// No error loses the player's place. After [`Error::Pending`], [`Error::Read`] or [`Error::Cut`],
/// repeat the call when there are more bytes. After [`Error::Desync`] or [`Error::World`] the world
/// is left as it is for inspection, and stepping repeats the error until a seek replaces the world.
///
/// ```
/// use lockstep_room::Simulation;
/// use lockstep_room::replay::{Ending, Error, Player, Reader};
///
/// fn verify(recording: &[u8], world: impl Simulation) -> Result<Ending, Error> {
///     Player::new(Reader::new(recording), "my-game 1.4", world)?.play_to_end()
/// }
/// ```
pub struct Player<S: Simulation, R> {
    reader: Reader<R>,
    runner: Runner<S>,
    /// The world of tick 0 and its checksum, if the file starts there. `start` needn't reset a
    /// world, so there is no other way back.
    origin: Option<Result<(u64, Vec<u8>), StateError>>,
    run: Run,
    seek: Option<Seek>,
}

/// Playing on from one place in the file. A jump starts a new run.
#[derive(Default)]
struct Run {
    walk: Walk,
    /// The world doesn't belong to this place until it has loaded the next keyframe.
    needs_keyframe: bool,
    failure: Option<Error>,
    verifier: Verifier,
    /// The current batch: its place in the file, its frames, and how many bytes of them are played.
    batch_offset: u64,
    frames: Vec<u8>,
    played: usize,
}

/// A seek that ran out of bytes. Starting it again could ask for the same ones for ever.
enum Seek {
    Searching(Box<Search>),
    Stepping(Tick),
}

impl<S: Simulation, R: Source> Player<S, R> {
    /// Starts `world` with the recorded setup, and loads the first usable keyframe if the file
    /// begins in mid-match. Pass the world as you would to a client, and this program's `build_id`.
    ///
    /// With a [`Feed`](super::Feed), wait until [`Reader::header`] succeeds. A first keyframe that
    /// hasn't arrived is loaded by the first step or seek.
    ///
    /// # Errors
    /// As [`Reader::header`]; [`Error::OtherBuild`]; [`Error::World`]; and for a file that begins in
    /// mid-match, [`Error::NoKeyframe`] or what is wrong before its first keyframe.
    pub fn new(mut reader: Reader<R>, build_id: &str, world: S) -> Result<Self, Error> {
        let (header, command_depth) = reader.open()?;
        if header.build_id != build_id {
            return Err(Error::OtherBuild { recorded: header.build_id, expected: build_id.into() });
        }
        let mut runner = Runner::new(world);
        runner.start(&header.setup, command_depth).map_err(Error::World)?;
        let from_start = header.first_tick == 0;
        let mut player = Self {
            // A world that can't be saved still plays forwards.
            origin: from_start.then(|| runner.snapshot()),
            run: Run::new(reader.start, !from_start),
            seek: None,
            reader,
            runner,
        };
        match player.load_keyframe() {
            Ok(()) | Err(Error::Pending { .. }) => Ok(player),
            Err(error) => Err(error),
        }
    }

    /// The world, as of [`tick`](Self::tick).
    pub fn world(&self) -> &S {
        self.runner.world()
    }

    /// Gives the world back.
    pub fn into_world(self) -> S {
        self.runner.into_world()
    }

    /// The last tick that the world has executed.
    pub fn tick(&self) -> Tick {
        self.runner.tick()
    }

    /// The latest tick at which the world has matched a recorded checksum, since it was last
    /// started or loaded.
    pub fn verified_tick(&self) -> Option<Tick> {
        self.run.verifier.verified
    }

    /// The reader, for the header, the summary and the source.
    pub fn reader_mut(&mut self) -> &mut Reader<R> {
        &mut self.reader
    }

    /// Plays one tick and returns it, or returns `None` at the end of a whole file.
    ///
    /// # Errors
    /// [`Error::Desync`] names the first bad tick. A relay room records checksums late, so the
    /// world may be some seconds past it by then. [`Error::Cut`] follows the last tick of a cut
    /// file. Any other fault in the file is reported when play reaches it.
    pub fn step(&mut self) -> Result<Option<Tick>, Error> {
        Ok(self.advance()?.is_none().then(|| self.tick()))
    }

    /// Plays all that is left. Success means that the file is whole, and the checksums held.
    ///
    /// # Errors
    /// As [`step`](Self::step).
    pub fn play_to_end(&mut self) -> Result<Ending, Error> {
        loop {
            if let Some(ending) = self.advance()? {
                return Ok(ending);
            }
        }
    }

    /// Brings the world to `tick`, forwards or backwards. It steps from the nearest of the last
    /// keyframe before that, the present tick, and tick 0, and verifies the ticks that it steps.
    /// A relay room's keyframe that doesn't load to its checksum is passed over.
    ///
    /// # Errors
    /// When the file doesn't reach `tick`, the world stays where it is, and the error is
    /// [`Error::PastEnd`], [`Error::NoKeyframe`], [`Error::Cut`] or the fault in the way. Otherwise
    /// as [`step`](Self::step).
    pub fn seek(&mut self, tick: Tick) -> Result<(), Error> {
        self.head_for(tick)?;
        self.load_keyframe()?;
        if self.tick() > tick {
            return Err(Error::NoKeyframe { tick });
        }
        while self.tick() < tick {
            if self.advance()?.is_some() {
                let last = self.tick();
                return Err(Error::PastEnd { tick, last });
            }
        }
        self.seek = None;
        Ok(())
    }

    /// Moves to the best place from which to step to `target`.
    fn head_for(&mut self, target: Tick) -> Result<(), Error> {
        let opening = self.run.failure.is_none() && self.run.needs_keyframe;
        let mut search = match self.seek.take() {
            Some(Seek::Stepping(tick))
                if tick == target && (opening || self.can_step_to(target)) =>
            {
                self.seek = Some(Seek::Stepping(target));
                return Ok(());
            }
            Some(Seek::Searching(search)) if search.target() == target => search,
            _ => Box::new(Search::new(&self.reader, self.foothold(target), target)),
        };
        let found = match self.follow(&mut search) {
            Ok(found) => found,
            Err(error) => {
                self.seek = Some(Seek::Searching(search));
                return Err(error);
            }
        };
        match found {
            Some(run) => self.run = run,
            None if self.can_step_to(target) => {}
            None if search.gave_up() && self.origin.is_none() => {
                self.run = Run::new(self.reader.start, true);
            }
            None => self.rewind(target)?,
        }
        self.seek = Some(Seek::Stepping(target));
        Ok(())
    }

    fn can_step_to(&self, target: Tick) -> bool {
        self.run.failure.is_none() && !self.run.needs_keyframe && self.tick() <= target
    }

    /// Where the world would step to `target` from, if there were no keyframes.
    fn foothold(&self, target: Tick) -> Foothold {
        match self.can_step_to(target) {
            true => Foothold { at: self.run.walk.position(), tick: Some(self.tick()) },
            false => Foothold {
                at: self.reader.start,
                tick: matches!(self.origin, Some(Ok(_))).then_some(0),
            },
        }
    }

    /// Returns a run from the best usable keyframe, unless the world is nearer to the target.
    fn follow(&mut self, search: &mut Search) -> Result<Option<Run>, Error> {
        let target = search.target();
        while let Some(found) = search.run(&mut self.reader)? {
            if self.can_step_to(target) && found.tick <= self.tick() {
                break;
            }
            if !found.late {
                return Ok(Some(Run::new(found.at, true)));
            }
            match try_keyframe(&mut self.runner, search.read(&mut self.reader, found)?) {
                Ok(true) => return Ok(Some(Run::after_late_keyframe(&self.reader, found.tick))),
                Err(error) if !self.run.needs_keyframe => {
                    self.run.failure = Some(Error::World(error));
                }
                Ok(false) | Err(_) => {}
            }
            search.reject(&self.reader, self.foothold(target), found);
        }
        Ok(None)
    }

    /// Goes back to tick 0, on the way to `target`.
    fn rewind(&mut self, target: Tick) -> Result<(), Error> {
        let (checksum, state) = match &self.origin {
            Some(Ok(origin)) => origin,
            Some(Err(error)) => return Err(Error::World(error.clone())),
            None => return Err(Error::NoKeyframe { tick: target }),
        };
        self.run = Run::new(self.reader.start, false);
        let loaded = self.runner.load(0, state, *checksum);
        self.run.fail_on(loaded.map_err(Error::World))
    }

    /// Loads the next usable keyframe, if the run is waiting for one.
    fn load_keyframe(&mut self) -> Result<(), Error> {
        let run = &mut self.run;
        while run.needs_keyframe {
            match self.reader.next(&mut run.walk)? {
                Item::Keyframe(found) => {
                    let loaded = self.runner.load(found.tick, found.state, found.checksum);
                    run.verifier.verified = loaded.is_ok().then_some(found.tick);
                    run.needs_keyframe = false;
                    run.fail_on(loaded.map_err(Error::World))?;
                }
                Item::LateKeyframe(found) => {
                    if try_keyframe(&mut self.runner, found) == Ok(true) {
                        *run = Run::after_late_keyframe(&self.reader, found.tick);
                    }
                }
                Item::Finished(_) => {
                    let tick = run.walk.position().tick;
                    return Err(Error::NoKeyframe { tick });
                }
                Item::Batch(_) | Item::Other => {}
            }
        }
        Ok(())
    }

    /// Plays one tick, or returns how the file ends.
    fn advance(&mut self) -> Result<Option<Ending>, Error> {
        // A search that is under way assumed that the world stays where it is.
        self.seek.take_if(|seek| matches!(seek, Seek::Searching(_)));
        self.load_keyframe()?;
        let (run, runner) = (&mut self.run, &mut self.runner);
        if let Some(error) = &run.failure {
            return Err(error.clone());
        }
        while run.played == run.frames.len() {
            let offset = run.walk.position().offset;
            let checked = match self.reader.next(&mut run.walk)? {
                Item::Batch(batch) => {
                    run.batch_offset = offset;
                    batch.frames_after(runner.tick()).clone_into(&mut run.frames);
                    run.played = 0;
                    batch
                        .each_checksum(|tick, checksum| run.verifier.expect(tick, checksum))
                        .map_err(|_| Error::Malformed { offset })
                        .and_then(|()| run.verifier.catch_up(runner))
                }
                Item::Keyframe(found) => run.verifier.compare(runner, found.tick, found.checksum),
                // A late keyframe's checksum may be one player's word, so it blames no world.
                Item::LateKeyframe(_) | Item::Other => Ok(()),
                Item::Finished(ending) => return Ok(Some(ending)),
            };
            run.fail_on(checked)?;
        }
        let played = run.play_frame(runner);
        run.fail_on(played).map(|()| None)
    }
}

/// Loads a keyframe that may be wrong, and returns whether it was right. A wrong one leaves the
/// world as it was, unless that fails too.
fn try_keyframe(
    runner: &mut Runner<impl Simulation>,
    keyframe: Keyframe<'_>,
) -> Result<bool, StateError> {
    let (tick, before) = (runner.tick(), runner.snapshot());
    if runner.load(keyframe.tick, keyframe.state, keyframe.checksum).is_ok() {
        return Ok(true);
    }
    let (checksum, state) = before?;
    runner.load(tick, &state, checksum).map(|()| false)
}

impl Run {
    fn new(from: Position, needs_keyframe: bool) -> Self {
        Self { walk: Walk::new(from), needs_keyframe, ..Self::default() }
    }

    /// For a world that has loaded a late keyframe of `tick`. The next frames come before that
    /// record, so the run starts further back and skips those that the world has had.
    fn after_late_keyframe<R>(reader: &Reader<R>, tick: Tick) -> Self {
        let mut run = Self::new(reader.place_before(tick), false);
        run.verifier.verified = Some(tick);
        run
    }

    /// Ends the run on an error that has left the world wrong.
    fn fail_on(&mut self, result: Result<(), Error>) -> Result<(), Error> {
        result.inspect_err(|error| self.failure = Some(error.clone()))
    }

    fn play_frame(&mut self, runner: &mut Runner<impl Simulation>) -> Result<(), Error> {
        let interval = self.walk.position().checksum_interval;
        if runner.tick().is_multiple_of(interval.into()) {
            self.verifier.remember(runner)?;
        }
        let mut rest = bytes::Reader(&self.frames[self.played..]);
        rest.bytes()
            .and_then(|frame| runner.run(frame, |_| {}))
            .map_err(|_| Error::Malformed { offset: self.batch_offset })?;
        self.played = self.frames.len() - rest.0.len();
        self.verifier.catch_up(runner)
    }
}

impl<S: Simulation, R> fmt::Debug for Player<S, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Player")
            .field("reader", &self.reader)
            .field("tick", &self.runner.tick())
            .finish_non_exhaustive()
    }
}
