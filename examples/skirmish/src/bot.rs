//! A computer player. It only reads the world and gives orders, as a person would.

use lockstep_room::{Seat, Tick};

use crate::game::{HILL_RADIUS, MAX_HP, Order, Rng, Unit, World};

/// A strategy whose choices follow from its seed.
#[derive(Debug)]
pub struct Bot {
    rng: Rng,
    /// When it last thought, and for how many ticks it then rests.
    thought_at: Tick,
    rest: Tick,
}

impl Bot {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng(seed), thought_at: 0, rest: 1 }
    }

    /// Looks at the world of `tick`, and perhaps gives an order for `seat`.
    ///
    /// Call it as often as you like: it gives about two orders in 30 ticks.
    pub fn think(&mut self, world: &World, seat: Seat, tick: Tick) -> Option<Order> {
        // A snapshot can take the tick backwards.
        if tick.abs_diff(self.thought_at) < self.rest {
            return None;
        }
        self.thought_at = tick;
        self.rest = 5 + self.rng.below(16);

        let base = world.armies.get(seat.index())?.base;
        let own = world.units_of(seat);
        let (squad, to): (Vec<&Unit>, _) = match self.rng.below(8) {
            // Pull the wounded back.
            0 => (own.filter(|unit| unit.hp < MAX_HP / 3).collect(), base),
            // Send a few after some enemy.
            1 | 2 => {
                let enemies: Vec<_> = world.units.iter().filter(|it| it.owner != seat).collect();
                let prey = enemies.get(self.rng.below(enemies.len() as u64) as usize)?;
                (own.filter(|_| self.rng.below(3) == 0).collect(), prey.position)
            }
            // Bring up those who are not bound for the hill.
            _ => {
                let astray = |unit: &&Unit| unit.goal.distance(world.hill) > HILL_RADIUS.into();
                (own.filter(astray).collect(), self.rng.near(world.hill, HILL_RADIUS / 2))
            }
        };
        let units: Vec<u32> = squad.iter().map(|unit| unit.id).collect();
        (!units.is_empty()).then_some(Order { units, to })
    }
}
