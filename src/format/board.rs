//! The bytes of a [`Lobby`]: its head, and the rows and profiles that have changed.

use alloc::vec::Vec;
use core::time::Duration;

use super::bytes::{Reader, put_bytes, put_varint};
use super::mail::{put_seat, read_seat};
use super::protocol::{Fields, put_field_with};
use super::v1::MAX_SEATS;
use crate::ids::{Seat, SeatState};
use crate::lobby::{Lobby, Member, Stage};
use crate::reason::Fault;

/// By their numbers on the wire.
const STAGES: [Stage; 3] = [Stage::Open, Stage::Loading, Stage::Playing];
const STATES: [SeatState; 6] = [
    SeatState::Vacant,
    SeatState::Reserved,
    SeatState::Connected,
    SeatState::Disconnected,
    SeatState::Reconnecting,
    SeatState::Left,
];

pub(super) fn write_state(state: SeatState) -> u8 {
    STATES.iter().position(|&it| it == state).unwrap_or(0) as u8
}

pub(super) fn read_state(reader: &mut Reader<'_>) -> Result<SeatState, Fault> {
    STATES.get(usize::from(reader.byte()?)).copied().ok_or(Fault::Malformed)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Head {
    pub(crate) stage: Stage,
    pub(crate) leader: Option<Seat>,
    pub(crate) paused_by: Option<Seat>,
}

/// All of a [`Member`] but its profile, which is larger and changes less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Row {
    pub(crate) state: SeatState,
    pub(crate) ready: bool,
    pub(crate) loading: bool,
    pub(crate) ping_ms: Option<u32>,
    pub(crate) pauses_left: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Update {
    pub(crate) head: Head,
    pub(crate) rows: Vec<(Seat, Row)>,
    pub(crate) profiles: Vec<(Seat, Vec<u8>)>,
}

impl Update {
    /// Brings up to date the lobby of a match with so many seats.
    pub(crate) fn apply(self, lobby: &mut Lobby, seats: u16) -> Result<(), Fault> {
        let Head { stage, leader, paused_by } = self.head;
        let rows = self.rows.iter().map(|row| row.0).chain(self.profiles.iter().map(|it| it.0));
        if rows.chain(leader).chain(paused_by).any(|seat| seat.0 >= seats) {
            return Err(Fault::Malformed);
        }
        (lobby.stage, lobby.leader, lobby.paused_by) = (stage, leader, paused_by);
        lobby.members.resize_with(seats.into(), Member::default);
        for (seat, Row { state, ready, loading, ping_ms, pauses_left }) in self.rows {
            let member = &mut lobby.members[seat.index()];
            let (ping, profile) = (
                ping_ms.map(|ms| Duration::from_millis(ms.into())),
                core::mem::take(&mut member.profile),
            );
            *member = Member { state, ping, ready, loading, pauses_left, profile };
        }
        for (seat, profile) in self.profiles {
            lobby.members[seat.index()].profile = profile;
        }
        Ok(())
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        put_field_with(out, 1, |value| {
            value.push(STAGES.iter().position(|&it| it == self.head.stage).unwrap_or(0) as u8);
            put_seat(value, self.head.leader);
            put_seat(value, self.head.paused_by);
        });
        put_field_with(out, 2, |value| {
            for (seat, row) in &self.rows {
                put_varint(value, seat.0.into());
                value.extend([
                    write_state(row.state),
                    u8::from(row.ready) | u8::from(row.loading) << 1,
                ]);
                put_varint(value, row.ping_ms.map_or(0, |ms| u64::from(ms) + 1));
                put_varint(value, row.pauses_left.into());
            }
        });
        put_field_with(out, 3, |value| {
            for (seat, profile) in &self.profiles {
                put_varint(value, seat.0.into());
                put_bytes(value, profile);
            }
        });
    }

    pub(super) fn read(fields: Fields<'_>) -> Result<Self, Fault> {
        let mut head = fields.get(1).ok_or(Fault::Malformed)?;
        let stage = *STAGES.get(usize::from(head.byte()?)).ok_or(Fault::Malformed)?;
        let row = |it: &mut Reader<'_>| {
            let (seat, state, flags) = (Seat(it.narrow()?), read_state(it)?, it.byte()?);
            let (ping_ms, pauses_left) = (it.narrow::<u32>()?.checked_sub(1), it.narrow()?);
            Ok((
                seat,
                Row { state, ready: flags & 1 != 0, loading: flags & 2 != 0, ping_ms, pauses_left },
            ))
        };
        Ok(Self {
            head: Head { stage, leader: read_seat(&mut head)?, paused_by: read_seat(&mut head)? },
            rows: fields.list(2, MAX_SEATS.into(), row)?,
            profiles: fields
                .list(3, MAX_SEATS.into(), |it| Ok((Seat(it.narrow()?), it.bytes()?.to_vec())))?,
        })
    }
}
