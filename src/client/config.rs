//! A client's settings. The tick rate and the limits come from the room.

use alloc::string::String;
use core::time::Duration;

use crate::config_error::{ConfigError, within};
use crate::format::control::MAX_BUILD_ID;
use crate::format::protocol::{NEWEST_PROTOCOL, PROTOCOLS};
use crate::ids::Ticket;

/// The checked settings of one player or spectator.
///
/// ```
/// use lockstep_room::{ClientConfig, Ticket};
///
/// let config = ClientConfig::builder(Ticket::new([7; 16])).build_id("1.4.0").build()?;
/// # Ok::<(), lockstep_room::ConfigError>(())
/// ```
#[derive(Clone, Debug)]
pub struct ClientConfig {
    pub(crate) ticket: Ticket,
    pub(crate) build_id: String,
    pub(crate) spectator: bool,
    pub(crate) protocol: u32,
    pub(crate) even_pace: bool,
    pub(crate) step_events: bool,
    pub(crate) max_jitter_buffer: Duration,
    pub(crate) max_steps_per_poll: Option<u32>,
    pub(crate) max_buffered_bytes: usize,
    pub(crate) connect_timeout: Duration,
    pub(crate) give_up_after: Duration,
}

impl ClientConfig {
    /// Starts from the defaults.
    pub fn builder(ticket: Ticket) -> ClientConfigBuilder {
        ClientConfigBuilder(Self {
            ticket,
            build_id: String::new(),
            spectator: false,
            protocol: NEWEST_PROTOCOL,
            even_pace: true,
            step_events: false,
            max_jitter_buffer: Duration::from_millis(70),
            max_steps_per_poll: None,
            max_buffered_bytes: 64 << 20,
            connect_timeout: Duration::from_secs(10),
            give_up_after: Duration::from_secs(120),
        })
    }
}

/// Collects the settings of a [`ClientConfig`].
#[derive(Clone, Debug)]
#[must_use = "settings do nothing until they are built"]
pub struct ClientConfigBuilder(ClientConfig);

impl ClientConfigBuilder {
    /// The game's own version, which must be the room's. Default empty.
    pub fn build_id(mut self, build_id: impl Into<String>) -> Self {
        self.0.build_id = build_id.into();
        self
    }

    /// Watches, and takes no seat. Default false.
    pub fn spectator(mut self, spectator: bool) -> Self {
        self.0.spectator = spectator;
        self
    }

    /// The newest protocol that the client offers. It falls back by itself in an older room, so set
    /// this only to test a game with older clients. Default 2.
    pub fn max_protocol(mut self, version: u32) -> Self {
        self.0.protocol = version;
        self
    }

    /// Steps at an even pace, from a jitter buffer. With false, each frame is stepped as soon as
    /// it arrives. Default true.
    pub fn even_pace(mut self, even: bool) -> Self {
        self.0.even_pace = even;
        self
    }

    /// Gives a [`ClientEvent::Stepped`](crate::ClientEvent::Stepped) after every step, and a
    /// [`Predicted`](crate::ClientEvent::Predicted) after every predicted one, for a game that reads each
    /// state: to blend the last two, or to play sounds. Default false.
    pub fn step_events(mut self, step_events: bool) -> Self {
        self.0.step_events = step_events;
        self
    }

    /// The most latency that the jitter buffer adds on a bad link, up to 10 s. Default 70 ms.
    pub fn max_jitter_buffer(mut self, time: Duration) -> Self {
        self.0.max_jitter_buffer = time;
        self
    }

    /// The most frames that are stepped between two waits. Default: two seconds' worth, so that
    /// a client that is polled once a second still catches up. A client whose steps turn out to be
    /// slow makes fewer, about 100 ms of them.
    pub fn max_steps_per_poll(mut self, steps: u32) -> Self {
        self.0.max_steps_per_poll = Some(steps);
        self
    }

    /// How many bytes of frames may wait to be stepped. Past it the client reconnects, for a
    /// snapshot. Default 64 MiB.
    pub fn max_buffered_bytes(mut self, bytes: usize) -> Self {
        self.0.max_buffered_bytes = bytes;
        self
    }

    /// How long a connection may take to open. Default 10 s.
    pub fn connect_timeout(mut self, time: Duration) -> Self {
        self.0.connect_timeout = time;
        self
    }

    /// How long the client goes on trying to reach the room. Default 2 minutes.
    pub fn give_up_after(mut self, time: Duration) -> Self {
        self.0.give_up_after = time;
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// Names the first setting that is out of range, and the range.
    pub fn build(self) -> Result<ClientConfig, ConfigError> {
        let config = self.0;
        let any_time = Duration::from_millis(1)..=Duration::from_secs(365 * 24 * 3600);
        let buffer = Duration::ZERO..=Duration::from_secs(10);
        within("build_id", config.build_id.len(), 0..=MAX_BUILD_ID, "bytes")?;
        within("max_protocol", config.protocol, PROTOCOLS, "")?;
        within("max_jitter_buffer", config.max_jitter_buffer, buffer, "")?;
        within("max_steps_per_poll", config.max_steps_per_poll.unwrap_or(1), 1..=u32::MAX, "")?;
        within("max_buffered_bytes", config.max_buffered_bytes, 1024..=1 << 30, "")?;
        within("connect_timeout", config.connect_timeout, any_time.clone(), "")?;
        within("give_up_after", config.give_up_after, any_time, "")?;
        Ok(config)
    }
}
