//! This process as the fleet sees it: its lease, and its view of the store and of the other nodes.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::cipher::{Cipher, Purpose};
use super::lease::{LEASE, Lease};
use super::letter::Letter;
use super::placer::Placer;
use super::store::{Location, NodeId, Store};
use super::{FleetConfig, FleetError};

/// After an outage every lease has lapsed. Owners get this long to hand in their matches, which are newer than the
/// stored checkpoints, before others take those.
const BURIAL_DELAY: Duration = Duration::from_secs(2);
/// After the store has lost its data, a match that it lacks may be put back for this long.
const DOUBT: Duration = LEASE.saturating_mul(3);

pub(super) struct Node {
    store: Store,
    cipher: Cipher,
    config: FleetConfig,
    standing: Mutex<Standing>,
    draining: CancellationToken,
    /// Where this node's matches go when it drains. One count serves them all, so that they spread.
    heirs: OnceCell<Mutex<Placer>>,
}

#[derive(Default)]
struct Standing {
    lease: Option<Arc<Lease>>,
    store_number: Option<u64>,
    store_lost_at: Option<Instant>,
}

/// From the operating system, and never 0, which is the epoch of a match's first room.
pub(super) fn random() -> Result<u64, FleetError> {
    let mut bytes = [0; 8];
    aws_lc_rs::rand::fill(&mut bytes).map_err(FleetError::data)?;
    Ok(u64::from_le_bytes(bytes).max(1))
}

impl Node {
    pub(super) async fn new(config: FleetConfig) -> Result<Self, FleetError> {
        let (store, secret, name) =
            (Store::new(&config)?, config.secret.clone(), config.name.clone());
        let cipher = tokio::task::spawn_blocking(move || Cipher::derive(&secret, &name)).await;
        Ok(Self {
            store,
            cipher: cipher.map_err(FleetError::data)??,
            config,
            standing: Mutex::default(),
            draining: CancellationToken::new(),
            heirs: OnceCell::new(),
        })
    }

    pub(super) fn store(&self) -> &Store {
        &self.store
    }

    pub(super) fn cipher(&self) -> &Cipher {
        &self.cipher
    }

    pub(super) fn config(&self) -> &FleetConfig {
        &self.config
    }

    pub(super) fn draining(&self) -> &CancellationToken {
        &self.draining
    }

    pub(super) fn lease(&self) -> Option<Arc<Lease>> {
        self.standing.lock().lease.clone().filter(|lease| lease.is_held())
    }

    /// Renews the lease, or takes a new one. Returns matches that wait for a node.
    pub(super) async fn beat(&self) -> Result<Vec<u64>, FleetError> {
        let (held, asked) = (self.lease(), Instant::now());
        let node = held.as_ref().map_or_else(random, |lease| Ok(lease.node()))?;
        let capacity = if self.draining.is_cancelled() { 0 } else { self.config.max_matches };
        let may_bury = held.as_ref().is_some_and(|lease| lease.age() > BURIAL_DELAY);
        let beat = self
            .store
            .beat((node, capacity), self.cipher.fingerprint(), random()?, may_bury)
            .await?;

        let mut standing = self.standing.lock();
        if standing
            .store_number
            .replace(beat.store_number)
            .is_some_and(|old| old != beat.store_number)
        {
            warn!("the store has lost its data");
            standing.store_lost_at = Some(Instant::now());
        }
        match held {
            Some(lease) => lease.renew(asked),
            None => {
                info!(%node, "took a lease");
                standing.lease = Some(Arc::new(Lease::new(node, asked)));
            }
        }
        Ok(beat.waiting)
    }

    /// As the store says, except that a match which it may only have forgotten counts as waiting.
    pub(super) async fn locate(
        &self,
        match_id: u64,
        wants_state: bool,
    ) -> Result<Location, FleetError> {
        let location = self.store.locate(match_id, wants_state).await?;
        let standing = self.standing.lock();
        let is_in_doubt = standing.store_lost_at.is_some_and(|time| time.elapsed() < DOUBT);
        Ok(match location {
            Location::Unknown { store_number }
                if is_in_doubt || store_number != standing.store_number =>
            {
                Location::Waiting
            }
            location => location,
        })
    }

    pub(super) async fn placer(&self) -> Result<Placer, FleetError> {
        Ok(Placer::new(self.store.survey().await?, random()?))
    }

    /// Asks a light node to take a match that this one has let go. If none does, the match stays among those that
    /// wait, and is offered again at some node's next beat.
    pub(super) async fn bequeath(&self, match_id: u64) -> Result<(), FleetError> {
        let survey = || async {
            // This tells the store that the node takes no more, so that it is no heir of its own.
            self.beat().await?;
            self.placer().await.map(Mutex::new)
        };
        let heirs = self.heirs.get_or_try_init(survey).await?;
        let heir = heirs.lock().pick().ok_or(FleetError::Full)?;
        self.post(heir, &Letter::Adopt(vec![match_id])).await
    }

    pub(super) async fn post(&self, to: NodeId, letter: &Letter) -> Result<(), FleetError> {
        self.store.post(to, &self.cipher.seal_json((Purpose::Letter, to), letter)?).await
    }
}
