//! A part of a model that is made when it is first used, and saved as if it had always been there.

use std::sync::OnceLock;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::frame::cached;

pub enum Deferred<T> {
    Ready(T),
    Later(OnceLock<T>, Box<dyn Fn() -> T + Send + Sync>),
}

impl<T> Deferred<T> {
    pub fn new(make: impl Fn() -> T + Send + Sync + 'static) -> Self {
        Self::Later(OnceLock::new(), Box::new(make))
    }

    pub fn get(&self) -> &T {
        match self {
            Self::Ready(value) => value,
            Self::Later(value, make) => cached(value, make),
        }
    }
}

impl<T: Serialize> Serialize for Deferred<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.get().serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Deferred<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(Self::Ready)
    }
}
