//! The scripted room's lobby, messages and answers.

use serde::Deserialize;

use super::options::Options;
use crate::request::{Audience, Text};
use crate::script::pick;
use crate::wire::{Writer, down};

/// A welcome repeats so many answers.
const KEPT_ANSWERS: usize = 64;

/// Something that the scripted room says beside the frames.
#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Notice {
    /// Ends the lobby.
    Build,
    Message {
        from: u8,
        to: Audience,
        text: Text,
    },
    /// The same row and profile for each seat.
    Board {
        stage: u8,
        state: u8,
        profile: Text,
    },
    Setup(Text),
    Ping,
    /// Gives this answer to the requests that follow.
    Answer(u8),
    Missed(u8),
}

pub struct Desk {
    is_on: bool,
    /// That of the setup, while the lobby is open.
    revision: Option<u8>,
    data: Vec<u8>,
    has_profiles: bool,
    /// To every request so far.
    answers: Vec<u8>,
    answer: u8,
    messages: u64,
}

impl Desk {
    pub fn new(options: Options) -> Self {
        Self {
            is_on: options.services(),
            revision: options.lobby().then_some(0),
            data: Vec::new(),
            has_profiles: options.lobby(),
            answers: Vec::new(),
            answer: 0,
            messages: 0,
        }
    }

    pub fn in_lobby(&self) -> bool {
        self.revision.is_some()
    }

    pub fn setup_data(&self) -> &[u8] {
        &self.data
    }

    #[cfg(test)]
    pub fn requests(&self) -> usize {
        self.answers.len()
    }

    fn profiles(&self) -> &'static [u8] {
        if self.has_profiles && !self.in_lobby() { &[1, 7, 0] } else { &[] }
    }

    /// Gives a welcome its fields, and returns it with what follows it.
    pub fn welcome(&self, welcome: Writer) -> Vec<Writer> {
        if !self.is_on {
            return vec![welcome];
        }
        let kept = &self.answers[self.answers.len().saturating_sub(KEPT_ANSWERS)..];
        let terms = Writer::empty().numbers(&[1024, self.answers.len() as u64]).bytes(kept);
        let welcome = welcome.field(3, &terms.0).field(5, self.profiles());
        let welcome = self.revision.iter().fold(welcome, |welcome, &it| welcome.field(4, &[it]));
        vec![welcome, self.messages_from(0)]
    }

    fn messages_from(&self, missed: u8) -> Writer {
        let count = Writer::empty().numbers(&[self.messages]);
        Writer::new(down::MESSAGES_FROM, &[]).field(1, &count.0).field(2, &[missed])
    }

    /// Takes one request, and returns its answer.
    pub fn take_request(&mut self) -> Result<Writer, &'static str> {
        self.answers.push(self.answer);
        let answer = Writer::new(down::ANSWERS, &[]).field(1, &[self.answer]);
        self.is_on.then_some(answer).ok_or("a request to a room that takes none")
    }

    /// Returns the message that says so, if it is in order now.
    pub fn give(&mut self, notice: Notice) -> Option<Writer> {
        if !self.is_on {
            return None;
        }
        let new = |kind| Writer::new(kind, &[]);
        Some(match notice {
            Notice::Build => {
                self.revision.take()?;
                new(down::BUILD).field(1, &[0]).field(2, self.profiles())
            }
            Notice::Message { from, to, text } => {
                self.messages += 1;
                let from = pick(from, [&[0][..], &[1, 1], &[2, 9]]);
                let to =
                    if let Audience::Seats(bits) = to { Audience::Seats(bits % 4) } else { to };
                to.write(new(down::MESSAGE).field(1, from).field(2, &text.bytes()))
            }
            Notice::Board { stage, state, profile } => {
                let rows = [0, 1].map(|seat| [seat, state % 6, state / 6, 41, 1]).concat();
                let mut profile = profile.bytes();
                profile.truncate(1024);
                let profiles = Writer::new(0, &[]).bytes(&profile).raw(&[1]).bytes(&profile);
                new(down::BOARD).field(1, &[stage % 3, 1, 0]).field(2, &rows).field(3, &profiles.0)
            }
            Notice::Setup(text) => {
                let revision = self.revision? + 1;
                (self.revision, self.data) = (Some(revision), text.bytes());
                new(down::SETUP).field(1, &[revision]).field(2, &self.data)
            }
            Notice::Ping => new(down::PING),
            Notice::Answer(answer) => {
                self.answer = answer % 12;
                return None;
            }
            Notice::Missed(count) => {
                self.messages += u64::from(count % 4);
                self.messages_from(count % 4)
            }
        })
    }
}
