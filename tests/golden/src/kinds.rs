//! Names messages by their first byte, as `docs/formats.md` does.

use lockstep_room::Lane;

const TO_ROOM: [&str; 8] =
    ["Hello", "Leave", "Received", "Loaded", "Rejected", "Upload", "Chunk", "UploadFailed"];
const TO_CLIENT: [&str; 14] = [
    "Close",
    "Welcome",
    "Heartbeat",
    "Pace",
    "Snapshot",
    "Chunk",
    "Probe",
    "Received",
    "StopUpload",
    "CommandRefused",
    "Desync",
    "Undecided",
    "End",
    "Farewell",
];
/// From `10` on.
const EXTENSIONS_TO_ROOM: &[&str] =
    &["WorldTooLarge", "Request", "Pong", "Built", "AimsItself", "ChecksQuickly", "FullChecksum"];
const EXTENSIONS_TO_CLIENT: &[&str] = &[
    "FellBehind",
    "FinalChecksum",
    "Answers",
    "Message",
    "MessagesFrom",
    "Board",
    "Ping",
    "Setup",
    "Build",
    "Audit",
];
/// From `20` on, in both directions.
const DELTA: &[&str] = &["Pieces", "MorePieces"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub to_room: bool,
    pub lane: Lane,
    pub name: &'static str,
}

impl Kind {
    pub fn of(to_room: bool, lane: Lane, bytes: &[u8]) -> Option<Self> {
        let name = match (to_room, usize::from(*bytes.first()?)) {
            (true, first @ 0x80..) if first & 0x20 != 0 => "NumberedInput",
            (true, 0x80..) => "Input",
            (true, 0x70..) => "BriefInput",
            (_, first @ 0x20..0x70) => DELTA.get(first - 0x20)?,
            (true, first @ 0x10..) => EXTENSIONS_TO_ROOM.get(first - 0x10)?,
            (true, 0x08) => "Progress",
            (true, first) => TO_ROOM.get(first)?,
            (false, 0xc0..) => "BriefRun",
            (false, first @ 0x80..) => {
                ["Next", "Run", "DeafRun", "HearingRun"].get(first - 0x80)?
            }
            (false, first @ 0x10..) => EXTENSIONS_TO_CLIENT.get(first - 0x10)?,
            (false, first) => TO_CLIENT.get(first)?,
        };
        Some(Self { to_room, lane, name })
    }

    /// Every message of a protocol, on each lane that it may take.
    pub fn all(protocol: u32) -> impl Iterator<Item = Self> {
        let groups: [(u32, bool, Lane, &[&str]); 13] = [
            (1, true, Lane::Reliable, &TO_ROOM),
            (1, true, Lane::Reliable, &["Input", "NumberedInput"]),
            // Protocol 2 has nearly always a briefer form for a numbered one.
            (
                1,
                true,
                Lane::Datagram,
                if protocol == 1 { &["Input", "NumberedInput"] } else { &["Input"] },
            ),
            (1, false, Lane::Reliable, &TO_CLIENT),
            (1, false, Lane::Reliable, &["Next", "Run"]),
            (1, false, Lane::Datagram, &["DeafRun", "HearingRun"]),
            (2, true, Lane::Reliable, &["Progress"]),
            (2, true, Lane::Datagram, &["Progress", "BriefInput"]),
            (2, false, Lane::Datagram, &["BriefRun"]),
            (2, true, Lane::Reliable, EXTENSIONS_TO_ROOM),
            (2, false, Lane::Reliable, EXTENSIONS_TO_CLIENT),
            (2, true, Lane::Reliable, DELTA),
            (2, false, Lane::Reliable, DELTA),
        ];
        let spoken = groups.into_iter().filter(move |group| group.0 <= protocol);
        spoken.flat_map(|(_, to_room, lane, names)| {
            names.iter().map(move |&name| Self { to_room, lane, name })
        })
    }
}
