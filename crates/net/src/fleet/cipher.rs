//! Encrypts what goes into the store: checkpoints hold tickets, and an address says where tickets are sent.
//!
//! A sealed value is a version byte of 1, a random 12-byte nonce, and the AES-256-GCM-SIV of the value. Its purpose
//! and its match are authenticated with it, so no value can stand in for another.

use std::num::NonZeroU32;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::pbkdf2;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::FleetError;

const VERSION: u8 = 1;
/// The secret may be one that a person chose, so guessing it is made slow.
const ROUNDS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();

#[derive(Clone, Copy, Debug)]
pub(super) enum Purpose {
    State = 1,
    Checkpoint = 2,
    Replay = 3,
    Address = 4,
    Letter = 5,
}

pub(super) struct Cipher {
    key: RandomizedNonceKey,
    fingerprint: String,
}

impl Cipher {
    /// It takes about a tenth of a second.
    pub(super) fn derive(secret: &[u8], fleet: &str) -> Result<Self, FleetError> {
        let (mut key, salt) = ([0; 32], format!("lockstep-net fleet {fleet}"));
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, salt.as_bytes(), secret, &mut key);
        let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &key);
        let key = RandomizedNonceKey::new(&AES_256_GCM_SIV, &key).map_err(FleetError::data)?;
        Ok(Self { key, fingerprint: hex::encode(&digest.as_ref()[..8]) })
    }

    /// Tells keys apart.
    pub(super) fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    pub(super) fn seal(
        &self,
        about: (Purpose, u64),
        mut value: Vec<u8>,
    ) -> Result<Vec<u8>, FleetError> {
        let nonce = self
            .key
            .seal_in_place_append_tag(context(about), &mut value)
            .map_err(FleetError::data)?;
        Ok([&[VERSION][..], nonce.as_ref(), &value].concat())
    }

    pub(super) fn open(&self, about: (Purpose, u64), sealed: &[u8]) -> Result<Vec<u8>, FleetError> {
        let failed = || {
            FleetError::data(format!("a {:?} is damaged, or has another key or format", about.0))
        };
        let parts =
            sealed.strip_prefix(&[VERSION]).and_then(<[u8]>::split_first_chunk::<NONCE_LEN>);
        let (nonce, mut value) =
            parts.map(|(nonce, rest)| (Nonce::from(nonce), rest.to_vec())).ok_or_else(failed)?;
        let len =
            self.key.open_in_place(nonce, context(about), &mut value).map_err(|_| failed())?.len();
        value.truncate(len);
        Ok(value)
    }

    pub(super) fn seal_json(
        &self,
        about: (Purpose, u64),
        value: &impl Serialize,
    ) -> Result<Vec<u8>, FleetError> {
        self.seal(about, serde_json::to_vec(value).map_err(FleetError::data)?)
    }

    pub(super) fn open_json<T: DeserializeOwned>(
        &self,
        about: (Purpose, u64),
        sealed: &[u8],
    ) -> Result<T, FleetError> {
        // serde's own words may quote a secret.
        let failed = |_| {
            FleetError::data(format!("a {:?} has a form that this build does not know", about.0))
        };
        serde_json::from_slice(&self.open(about, sealed)?).map_err(failed)
    }

    /// Seals bytes that belong at an offset of the replay: a piece of it, or the checkpoint that it ends at.
    pub(super) fn seal_at(
        &self,
        about: (Purpose, u64),
        offset: u64,
        mut bytes: Vec<u8>,
    ) -> Result<Vec<u8>, FleetError> {
        bytes.extend(offset.to_le_bytes());
        self.seal(about, bytes)
    }

    pub(super) fn open_at(
        &self,
        about: (Purpose, u64),
        sealed: &[u8],
    ) -> Result<(u64, Vec<u8>), FleetError> {
        let mut bytes = self.open(about, sealed)?;
        let offset =
            *bytes.last_chunk::<8>().ok_or_else(|| FleetError::data("an offset is missing"))?;
        bytes.truncate(bytes.len() - offset.len());
        Ok((u64::from_le_bytes(offset), bytes))
    }
}

fn context((purpose, match_id): (Purpose, u64)) -> Aad<Vec<u8>> {
    Aad::from([&[purpose as u8][..], &match_id.to_le_bytes()].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Format 1 of `b"bytes"` at offset 9, as the checkpoint of match 7.
    const GOLDEN: &str =
        "01de9cba587cc5fabbd8fcbbc4723c3b2d28ae937e2873dbe921e5e6a341ec98ae5b33d6958851ea57b4";

    #[test]
    fn a_value_of_format_1_opens_only_as_what_it_was_sealed_as() {
        let (cipher, about) =
            (Cipher::derive(b"secret", "lockstep").unwrap(), (Purpose::Checkpoint, 7));
        let fresh = cipher.seal_at(about, 9, b"bytes".into()).unwrap();
        for sealed in [hex::decode(GOLDEN).unwrap(), fresh] {
            assert_eq!(cipher.open_at(about, &sealed), Ok((9, b"bytes".into())));
            assert!(cipher.open((Purpose::Checkpoint, 8), &sealed).is_err());
            assert!(cipher.open((Purpose::Replay, 7), &sealed).is_err());
            assert!((0..sealed.len()).all(|len| cipher.open(about, &sealed[..len]).is_err()));
        }
    }
}
