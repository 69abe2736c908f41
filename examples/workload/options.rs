//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use lexopt::prelude::*;
use lockstep_room::DelayPolicy;

use crate::Result;
use crate::script::LONGEST_MATCH;

pub const USAGE: &str = "\
Plays a recorded match through a real room and clients, in virtual time.

Usage: workload FILE [OPTIONS]
       workload --verify REPLAY [FILE] [--dump OUT] [--json]

FILE is tab-separated, with the header `time_ms  player  payload_hex` and a line for each command:
when it is submitted, by which seat (from 0), and its bytes.

Network:
  --rtt MS                    Round-trip time of every link [default: 40]
  --loss FRACTION             Share of packets lost each way, from 0 to 1 [default: 0]
  --datagrams                 Give every connection a datagram lane of 1,200 bytes
  --link PREFIX               Seat 0 also waits on the Mahimahi traces PREFIX.up and PREFIX.down
  --seed N                    Seed of the network and the world [default: 1]

Room:
  --relay                     Keep no world in the room
  --plain-delay               Set the input delay by the plain rule
  --soonest                   Run each command in the first open tick; not with --plain-delay

Machines:
  --predict                   Every client predicts. This adds felt_p50_ms and felt_p99_ms (from
                              submitting a command to seeing it), felt_stalls, rollbacks, and
                              steps_per_tick (of both worlds, for each client)
  --slow PLAYER:MS_PER_STEP   Each step takes that player this long, such as 1:47.6; repeatable

Faults, each repeatable, with times in seconds from the start:
  --outage PLAYER:AT_S:FOR_S  Close a player's connection, and keep it away that long
  --corrupt PLAYER:AT_S       Damage a player's world
  --handover AT_S             Move the match to a new room, which takes a second
  --save AT_S                 Save the game, end the match, and continue in a new one with new
                              clients, which give again the commands that had not run. No time
                              passes in between, so an outage goes on in the new match. The
                              figures cover all the matches; loading the game is no resync

Output:
  --json                      Print the figures as one JSON object
  --dump OUT                  Write what the last seat's world ran: tick, player, payload_hex
  --record OUT                Write the match's replay. With --save each match has its own: the last
                              goes to OUT, and those before it to OUT.1, OUT.2 and so on
  --verify REPLAY             Play a replay in place of a match; with FILE, compare their commands
                              from where the replay begins
  -h, --help                  Print this

Exits with 0 if every command ran once, in its player's order, and the worlds agree, or if the
replay is whole and its checksums hold; with 1 if not; with 2 for a bad argument or file.
";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Outage { player: usize, time: Duration },
    Corrupt { player: usize },
    Handover,
    Save,
}

#[derive(Debug, Default, PartialEq)]
pub struct Options {
    pub file: Option<PathBuf>,
    pub seed: u64,
    pub rtt: Duration,
    pub loss: f64,
    pub datagrams: bool,
    pub link: Option<OsString>,
    pub relay: bool,
    pub policy: DelayPolicy,
    pub predict: bool,
    /// Players, and the time that each takes for a step.
    pub slow: Vec<(usize, Duration)>,
    pub faults: Vec<(Duration, Fault)>,
    pub json: bool,
    pub dump: Option<PathBuf>,
    pub record: Option<PathBuf>,
    pub verify: Option<PathBuf>,
}

impl Options {
    /// `None` if the user asks for help.
    pub fn parse(args: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Option<Self>> {
        let mut options = Self { seed: 1, rtt: Duration::from_millis(40), ..Self::default() };
        let mut parser = lexopt::Parser::from_args(args);
        let mut for_a_match = None;
        while let Some(arg) = parser.next()? {
            match arg {
                Short('h') | Long("help") => return Ok(None),
                Value(file) if options.file.is_none() => options.file = Some(file.into()),
                Long("json") => options.json = true,
                Long("dump") => options.dump = Some(parser.value()?.into()),
                Long("verify") => options.verify = Some(parser.value()?.into()),
                Long(flag) => {
                    let flag = format!("--{flag}");
                    options.set_for_match(&flag, &mut parser)?;
                    for_a_match = Some(flag);
                }
                _ => return Err(arg.unexpected().into()),
            }
        }
        match for_a_match.filter(|_| options.verify.is_some()) {
            Some(flag) => Err(format!("{flag} does not go with --verify").into()),
            None => Ok(Some(options)),
        }
    }

    fn set_for_match(&mut self, flag: &str, parser: &mut lexopt::Parser) -> Result<()> {
        match flag {
            "--datagrams" => self.datagrams = true,
            "--relay" => self.relay = true,
            "--plain-delay" => self.set_policy(DelayPolicy::Plain)?,
            "--soonest" => self.set_policy(DelayPolicy::Soonest)?,
            "--predict" => self.predict = true,
            "--link" => self.link = Some(parser.value()?),
            "--record" => self.record = Some(parser.value()?.into()),
            "--seed" => self.seed = value(parser, flag, "a whole number", |n| n.parse().ok())?,
            "--loss" => {
                self.loss = value(parser, flag, "a fraction from 0 to 1", |n| up_to(1.0, n))?;
            }
            "--rtt" => self.rtt = value(parser, flag, "0 to 60000 ms", milliseconds)?,
            "--slow" => {
                let form = "PLAYER:MS_PER_STEP (0 to 60000 ms)";
                let (player, step) = value(parser, flag, form, slowness)?;
                if self.slow.iter().any(|slow| slow.0 == player) {
                    return Err(format!("--slow names player {player} twice").into());
                }
                self.slow.push((player, step));
            }
            "--outage" => self.faults.push(value(parser, flag, "PLAYER:AT_S:FOR_S", outage)?),
            "--corrupt" => self.faults.push(value(parser, flag, "PLAYER:AT_S", corruption)?),
            "--handover" => {
                self.faults.push((value(parser, flag, "AT_S", seconds)?, Fault::Handover));
            }
            "--save" => self.faults.push((value(parser, flag, "AT_S", seconds)?, Fault::Save)),
            _ => return Err(lexopt::Error::UnexpectedOption(flag.into()).into()),
        }
        Ok(())
    }

    fn set_policy(&mut self, policy: DelayPolicy) -> Result<()> {
        if ![DelayPolicy::default(), policy].contains(&self.policy) {
            return Err(
                "--soonest does not go with --plain-delay: each sets the delay policy".into()
            );
        }
        self.policy = policy;
        Ok(())
    }
}

fn value<T>(
    parser: &mut lexopt::Parser,
    flag: &str,
    form: &str,
    read: impl FnOnce(&str) -> Option<T>,
) -> Result<T> {
    let text = parser.value()?.string()?;
    let range = match form.ends_with("_S") {
        true => format!(" (times from 0 to {} s)", LONGEST_MATCH.as_secs()),
        false => String::new(),
    };
    Ok(read(&text).ok_or_else(|| format!("{flag} takes {form}{range}, not {text:?}"))?)
}

fn up_to(most: f64, text: &str) -> Option<f64> {
    text.parse().ok().filter(|number| (0.0..=most).contains(number))
}

fn seconds(text: &str) -> Option<Duration> {
    up_to(LONGEST_MATCH.as_secs_f64(), text).map(Duration::from_secs_f64)
}

fn milliseconds(text: &str) -> Option<Duration> {
    up_to(60_000.0, text).map(|ms| Duration::from_secs_f64(ms / 1000.0))
}

fn slowness(text: &str) -> Option<(usize, Duration)> {
    let (player, step) = text.split_once(':')?;
    Some((player.parse().ok()?, milliseconds(step)?))
}

fn outage(text: &str) -> Option<(Duration, Fault)> {
    let (player, times) = text.split_once(':')?;
    let (at, time) = times.split_once(':')?;
    Some((seconds(at)?, Fault::Outage { player: player.parse().ok()?, time: seconds(time)? }))
}

fn corruption(text: &str) -> Option<(Duration, Fault)> {
    let (player, at) = text.split_once(':')?;
    Some((seconds(at)?, Fault::Corrupt { player: player.parse().ok()? }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_slow_player_has_a_time_of_its_own() {
        let options = Options::parse("a --slow 2:47.5 --slow=0:0.25".split(' ')).unwrap().unwrap();
        let micros = Duration::from_micros;
        assert_eq!(options.slow, [(2, micros(47_500)), (0, micros(250))]);
    }

    #[test]
    fn a_bad_argument_is_named() {
        for (args, message) in [
            ("a --loss 5", "--loss takes a fraction from 0 to 1, not \"5\""),
            ("a --rtt NaN", "--rtt takes"),
            ("a --outage 0:300", "--outage takes PLAYER:AT_S:FOR_S"),
            ("a --corrupt 0:-1", "--corrupt takes"),
            ("a --handover 1e99", "--handover takes"),
            ("a --save -1", "--save takes AT_S (times from 0 to 86400 s), not \"-1\""),
            ("a --save 86401", "--save takes"),
            ("--save 5 --verify a", "--save does not go with --verify"),
            ("a --slow 40", "--slow takes PLAYER:MS_PER_STEP (0 to 60000 ms), not \"40\""),
            ("a --slow 0:-1", "--slow takes"),
            ("a --slow 0:inf", "--slow takes"),
            ("a --slow 1:5 --slow 1:6", "--slow names player 1 twice"),
            ("--slow 0:1 --verify a", "--slow does not go with --verify"),
            ("a --soonest --plain-delay", "--soonest does not go with --plain-delay"),
            ("a --plain-delay --soonest", "--soonest does not go with --plain-delay"),
            ("--predict --verify a", "--predict does not go with --verify"),
            ("a --seed", "--seed"),
            ("a --fast", "--fast"),
            ("a second", "second"),
            ("--relay --verify a", "--relay does not go with --verify"),
        ] {
            let error = Options::parse(args.split(' ')).unwrap_err().to_string();
            assert!(error.contains(message), "{args}: {error}");
        }
    }
}
