//! Reads the commands of a recorded match.

use std::time::Duration;

use crate::Result;
use crate::world::{Executed, World};

/// Any later time is taken for a mistake, such as a date, which would play for ever.
pub const LONGEST_MATCH: Duration = Duration::from_secs(24 * 3600);
const MAX_SEATS: u16 = 1000;
const HEADER: [&str; 3] = ["time_ms", "player", "payload_hex"];

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub line: usize,
    pub at: Duration,
    pub player: u16,
    pub payload: Vec<u8>,
}

#[derive(Debug)]
pub struct Script {
    pub seats: u16,
    /// By time, then as in the file.
    pub commands: Vec<Command>,
}

impl Script {
    pub fn parse(text: &str) -> Result<Self> {
        let mut commands = Vec::new();
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        for (line, row) in (1..).zip(text.split(['\n', '\r'])) {
            let mut fields: Vec<_> = row.split('\t').map(unquote).collect();
            // Spreadsheets pad rows with empty cells.
            while fields.len() > HEADER.len() && fields.last() == Some(&"") {
                fields.pop();
            }
            let is_header = fields.iter().map(|field| field.to_ascii_lowercase()).eq(HEADER);
            let is_blank = fields.iter().all(|field| field.is_empty());
            if !(is_blank || is_header && commands.is_empty()) {
                let command = Command::parse(line, &fields);
                commands.push(command.map_err(|cause| format!("line {line}: {cause}"))?);
            }
        }
        commands.sort_by_key(|command| command.at);
        let last_seat = commands.iter().map(|command| command.player).max();
        Ok(Self { seats: last_seat.ok_or("the file has no commands")? + 1, commands })
    }

    /// The commands that `world` has yet to run.
    pub fn after(&self, world: &World) -> Self {
        let mut seen = vec![0; self.seats.into()];
        let is_to_come = |command: &&Command| {
            let player = usize::from(command.player);
            seen[player] += 1;
            seen[player] > world.count(player)
        };
        let commands = self.commands.iter().filter(is_to_come).cloned().collect();
        Self { seats: self.seats, commands }
    }

    /// For each player whose commands did not run exactly once and in order, what happened.
    pub fn compare(&self, history: &[Executed]) -> Vec<String> {
        let seats = history.iter().map(|ran| ran.player + 1).fold(self.seats, u16::max);
        let compare = |player| {
            let mut ran = history.iter().filter(|ran| ran.player == player);
            for command in self.commands.iter().filter(|command| command.player == player) {
                if ran.next().is_none_or(|ran| ran.payload != command.payload) {
                    let line = command.line;
                    return Some(format!("the command of line {line} did not run in its turn"));
                }
            }
            ran.next().map(|ran| format!("player {player} ran one too many at tick {}", ran.tick))
        };
        (0..seats).filter_map(compare).collect()
    }
}

impl Command {
    fn parse(line: usize, fields: &[&str]) -> Result<Self> {
        let [time, player, payload] = fields else {
            let (names, count) = (HEADER.join(", "), fields.len());
            return Err(format!("expected 3 tab-separated fields ({names}), found {count}").into());
        };
        let at = Duration::from_millis(number("time_ms", time, LONGEST_MATCH.as_millis() as u64)?);
        let player = number("player", player, u64::from(MAX_SEATS - 1))? as u16;
        let payload = hex::decode(payload).map_err(|_| "payload_hex is not pairs of hex digits")?;
        Ok(Self { line, at, player, payload })
    }
}

fn unquote(field: &str) -> &str {
    let field = field.trim();
    field.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(field)
}

fn number(name: &str, text: &str, most: u64) -> Result<u64> {
    let number = text.parse().ok().filter(|&number| number <= most);
    Ok(number
        .ok_or_else(|| format!("{name} is {text:.40?}, not a whole number from 0 to {most}"))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str) -> Vec<(u128, u16, Vec<u8>)> {
        let commands = Script::parse(text).unwrap().commands.into_iter();
        commands.map(|command| (command.at.as_millis(), command.player, command.payload)).collect()
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        for text in [
            "time_ms\tplayer\tpayload_hex\n5\t1\tab01\n9\t0\t\n",
            "\u{feff}time_ms\tplayer\tpayload_hex\r\n\r\n5\t1\tAB01\r\n \r\n9\t0\t",
            "\"Time_ms\"\tplayer\tpayload_hex\t\r9\t0\t\t\r\t\t\t\r 5 \t1\t\"ab01\"\t\r",
        ] {
            assert_eq!(rows(text), [(5, 1, vec![0xab, 1]), (9, 0, vec![])], "{text:?}");
        }
    }

    #[test]
    fn a_bad_line_is_named_by_number() {
        for bad in
            ["5\t1", "5,1,ab", "-5\t1\tab", "5\t1000\tab", "5\t1\tabc", "5\t1\tzé", "5\t1\t\t1"]
        {
            let error = Script::parse(&format!("1\t0\t00\r\n\r\n{bad}\r\n")).unwrap_err();
            assert!(error.to_string().starts_with("line 3: "), "{bad:?}: {error}");
        }
    }

    #[test]
    fn a_lost_doubled_or_swapped_command_is_found() {
        let script = Script::parse("1\t0\t01\n2\t0\t02").unwrap();
        let problems = |bytes: &[u8]| {
            let ran = |&byte| Executed { tick: 1, player: 0, payload: vec![byte] };
            script.compare(&bytes.iter().map(ran).collect::<Vec<_>>()).len()
        };
        assert_eq!([&[1, 2][..], &[1], &[1, 2, 2], &[2, 1]].map(problems), [0, 1, 1, 1]);
    }
}
