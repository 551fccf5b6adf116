//! Where empty blocks wait: on a thread's own shelves, and then in the depot that all threads share.

#![deny(unsafe_code)]

use std::cell::RefCell;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::ptr::NonNull;
use std::sync::Mutex;

use super::slab::{Share, Size};
use crate::exit;
use crate::sync::unpoisoned;

/// Each share keeps its slab from being freed, however few blocks it has.
const SHARES_ON_SHELF: usize = 16;
const SPARE_SLABS: usize = 48;

/// A thread's empty blocks of one size.
pub(super) struct Shelf {
    front: Share,
    /// None of these is empty.
    behind: Vec<Share>,
    blocks_behind: u32,
}

impl Shelf {
    const EMPTY: Self = Self { front: Share::EMPTY, behind: Vec::new(), blocks_behind: 0 };

    #[inline]
    pub(super) fn take(&mut self, size: Size) -> NonNull<u8> {
        self.front.take().unwrap_or_else(|| self.take_from_behind(size))
    }

    #[inline]
    pub(super) fn put(&mut self, share: Share) {
        if let Err(share) = self.front.merge(share) {
            let behind = mem::replace(&mut self.front, share);
            self.put_behind(behind);
        }
    }

    #[cold]
    fn take_from_behind(&mut self, size: Size) -> NonNull<u8> {
        if self.behind.is_empty() {
            let mut depot = unpoisoned(DEPOT.lock());
            while !self.is_stocked(size)
                && let Some(share) = depot.take(size)
            {
                self.push(share);
            }
        }
        let next = self.behind.pop().inspect(|share| self.blocks_behind -= share.len());
        self.front = next.unwrap_or_else(|| Share::new_slab(size));
        assert_eq!(self.front.size(), size, "a block would not lead back to its slab");
        self.front.take().expect("a share from behind has a block")
    }

    #[cold]
    fn put_behind(&mut self, share: Share) {
        let size = share.size();
        self.push(share);
        if self.is_stocked(size) {
            self.hand_in(SPARE_SLABS);
        }
    }

    fn push(&mut self, share: Share) {
        self.blocks_behind += share.len();
        self.behind.push(share);
    }

    /// Whether there is enough behind to be worth a turn at the depot's lock.
    fn is_stocked(&self, size: Size) -> bool {
        self.behind.len() >= SHARES_ON_SHELF || self.blocks_behind >= size.blocks_in_slab()
    }

    fn hand_in(&mut self, spares_to_keep: usize) {
        let mut depot = unpoisoned(DEPOT.lock());
        self.behind.drain(..).for_each(|share| depot.put(share));
        let surplus = depot.spares.len().saturating_sub(spares_to_keep);
        self.behind.extend(depot.spares.drain(..surplus));
        drop(depot);
        self.behind.drain(..).for_each(Share::free_slab);
        self.blocks_behind = 0;
    }
}

impl Drop for Shelf {
    fn drop(&mut self) {
        if !self.front.is_empty() {
            self.behind.push(mem::replace(&mut self.front, Share::EMPTY));
        }
        // `exit` runs this too, and must not wait for a lock that was held at a fork.
        let is_orphaned = || DEPOT.try_lock().is_err() && exit::is_forked_child();
        if !self.behind.is_empty() && !is_orphaned() {
            // The last pool may have gone, and then nothing would free them later.
            self.hand_in(0);
        }
    }
}

pub(super) struct Depot {
    /// One share of each slab that is partly elsewhere, by size and address.
    partial: BTreeMap<(Size, usize), Share>,
    /// Whole slabs, oldest first.
    spares: VecDeque<Share>,
}

impl Depot {
    /// Gaps are filled first, and from one end, so that the other slabs can come to be empty.
    fn take(&mut self, size: Size) -> Option<Share> {
        match self.partial.range((size, 0)..=(size, usize::MAX)).next() {
            Some((&key, _)) => self.partial.remove(&key),
            None => self.spares.remove(self.spares.iter().rposition(|it| it.size() == size)?),
        }
    }

    fn put(&mut self, share: Share) {
        match self.partial.entry((share.size(), share.address())) {
            Entry::Vacant(_) if share.is_whole() => self.spares.push_back(share),
            Entry::Vacant(place) => _ = place.insert(share),
            Entry::Occupied(mut rest) => {
                assert!(rest.get_mut().merge(share).is_ok(), "one address is one slab");
                if rest.get().is_whole() {
                    self.spares.push_back(rest.remove());
                }
            }
        }
    }
}

pub(super) static DEPOT: Mutex<Depot> =
    Mutex::new(Depot { partial: BTreeMap::new(), spares: VecDeque::new() });

std::thread_local! {
    static SHELVES: RefCell<[Shelf; Size::COUNT]> =
        const { RefCell::new([Shelf::EMPTY; Size::COUNT]) };
}

/// Calls `access` once, with this thread's shelf for `size`.
#[inline(always)]
pub(super) fn with_shelf<R>(size: Size, access: impl FnOnce(&mut Shelf) -> R + Copy) -> R {
    let own = SHELVES.try_with(|shelves| access(&mut shelves.borrow_mut()[size.index()]));
    own.unwrap_or_else(|_thread_is_ending| with_passing_shelf(access))
}

#[cold]
fn with_passing_shelf<R>(access: impl FnOnce(&mut Shelf) -> R) -> R {
    access(&mut { Shelf::EMPTY })
}

/// Frees the slabs that only this thread and the depot keep. Other threads let go when they end.
pub(crate) fn release() {
    let _thread_is_ending =
        SHELVES.try_with(|shelves| drop(shelves.replace([Shelf::EMPTY; Size::COUNT])));
    let spares = mem::take(&mut unpoisoned(DEPOT.lock()).spares);
    spares.into_iter().for_each(Share::free_slab);
}
