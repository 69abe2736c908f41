//! A resource that is state. It may be absent.

use std::marker::PhantomData;

use bevy_ecs::change_detection::Tick;
use bevy_ecs::component::{ComponentId, Mutable};
use bevy_ecs::prelude::*;
use lockstep_room::{StateError, codec};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::links::{Copies, Saved, loaded, relink};
use super::{Layout, Part, short_name};
use crate::id::Ids;

pub(crate) struct ResourcePart<R>(ComponentId, PhantomData<R>);

impl<R: Resource<Mutability = Mutable>> ResourcePart<R> {
    pub(crate) fn new(world: &mut World) -> Self {
        Self(world.register_component::<R>(), PhantomData)
    }

    fn saved(world: &World) -> Option<Saved<'_, R>> {
        world.get_resource().map(|value| Saved(value, world.resource()))
    }

    fn write(world: &mut World, value: Option<R>) {
        match value {
            Some(value) => world.insert_resource(value),
            None => _ = world.remove_resource::<R>(),
        }
    }
}

impl<R: Resource<Mutability = Mutable> + Clone + Serialize + DeserializeOwned> Part
    for ResourcePart<R>
{
    fn name(&self) -> &'static str {
        short_name::<R>()
    }

    fn covers(&self) -> Vec<ComponentId> {
        vec![self.0]
    }

    fn view<'a>(&'a self, world: &'a World) -> Box<dyn erased_serde::Serialize + 'a> {
        Box::new(Self::saved(world))
    }

    fn save(&self, world: &World, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(&Self::saved(world), out)
    }

    fn load(&mut self, world: &mut World, bytes: &[u8], _: Layout) -> Result<(), StateError> {
        let value =
            codec::decode::<Option<R>>(bytes)?.map(|value| loaded(value, world.resource::<Ids>()));
        Self::write(world, value);
        Ok(())
    }

    fn copy(&mut self, world: &mut World, (_, source): (&dyn Part, &World), copies: &Copies) {
        Self::write(
            world,
            source.get_resource::<R>().map(|value| relink(value.clone(), |it| copies.of(it))),
        );
    }

    fn age(&mut self, world: &mut World, long_ago: Tick) {
        world
            .get_resource_mut::<R>()
            .into_iter()
            .for_each(|mut value| value.set_last_added(long_ago));
    }
}
