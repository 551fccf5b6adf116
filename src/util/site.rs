//! The place in the source where a call was made.

#![allow(unsafe_code)]

use std::panic::Location;
use std::ptr;

use super::{AtomicPtr, Ordering};

pub(crate) type Site = &'static Location<'static>;

/// A `Location` is aligned, which leaves its lowest address bit free.
const MARK: usize = 1;
const _: () = assert!(align_of::<Location<'_>>() > MARK);

/// An atomic `Option<(Site, bool)>`. Stores release and loads acquire, so whoever sees a site also
/// sees what was written before it.
#[derive(Debug, Default)]
pub(crate) struct AtomicSite(AtomicPtr<Location<'static>>);

impl AtomicSite {
    #[inline]
    pub(crate) fn set(&self, site: Site, marked: bool) {
        let tagged = ptr::from_ref(site).cast_mut().map_addr(|addr| addr | usize::from(marked));
        self.0.store(tagged, Ordering::Release);
    }

    #[inline]
    pub(crate) fn clear(&self) {
        self.0.store(ptr::null_mut(), Ordering::Release);
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<(Site, bool)> {
        let tagged = self.0.load(Ordering::Acquire);
        // SAFETY: without its mark, the pointer is null or a `&'static Location` that `set` stored.
        let site = unsafe { tagged.map_addr(|address| address & !MARK).as_ref() }?;
        Some((site, tagged.addr() & MARK != 0))
    }
}
