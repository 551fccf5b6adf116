//! A list that many threads add to without a lock.

use std::iter;
use std::ops::Index;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub type Id = u32;

const PAGE: usize = 8192;
pub const CAPACITY: usize = PAGE * 2048;

pub struct Pages<T> {
    len: AtomicU32,
    pages: Vec<OnceLock<Box<[T]>>>,
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        let pages = iter::repeat_with(OnceLock::new).take(CAPACITY / PAGE).collect();
        Self { len: AtomicU32::new(0), pages }
    }
}

impl<T: Default> Pages<T> {
    /// Adds a blank item.
    pub fn issue(&self) -> Id {
        self.len.fetch_add(1, Relaxed)
    }

    pub fn issued(&self) -> u64 {
        self.len.load(Relaxed).into()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id, &T)> {
        (0..self.len.load(Relaxed)).map(|id| (id, &self[id]))
    }
}

impl<T: Default> Index<Id> for Pages<T> {
    type Output = T;

    fn index(&self, id: Id) -> &T {
        let blank = || iter::repeat_with(T::default).take(PAGE).collect();
        &self.pages[id as usize / PAGE].get_or_init(blank)[id as usize % PAGE]
    }
}
