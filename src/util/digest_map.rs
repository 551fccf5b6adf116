//! A map whose keys are hashes already.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

pub(crate) type DigestMap<V> = HashMap<u64, V, BuildHasherDefault<Unhashed>>;

#[derive(Default)]
pub(crate) struct Unhashed(u64);

impl Hasher for Unhashed {
    fn write(&mut self, key: &[u8]) {
        self.0 = u64::from_ne_bytes(key.try_into().expect("a key is a `u64`"));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
