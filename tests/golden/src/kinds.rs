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
            (true, first) => TO_ROOM.get(first)?,
            (false, first @ 0x80..) => {
                ["Next", "Run", "DeafRun", "HearingRun"].get(first - 0x80)?
            }
            (false, first) => TO_CLIENT.get(first)?,
        };
        Some(Self { to_room, lane, name })
    }

    /// Every message, on each lane that it may take.
    pub fn all() -> impl Iterator<Item = Self> {
        let groups: [(bool, Lane, &[&str]); 6] = [
            (true, Lane::Reliable, &TO_ROOM),
            (true, Lane::Reliable, &["Input", "NumberedInput"]),
            (true, Lane::Datagram, &["Input", "NumberedInput"]),
            (false, Lane::Reliable, &TO_CLIENT),
            (false, Lane::Reliable, &["Next", "Run"]),
            (false, Lane::Datagram, &["DeafRun", "HearingRun"]),
        ];
        groups.into_iter().flat_map(|(to_room, lane, names)| {
            names.iter().map(move |&name| Self { to_room, lane, name })
        })
    }
}
