//! A slab is one allocation, cut into up to 64 blocks of one size. Each block follows a word that
//! gives its number, and so leads back to the slab.
//!
//! # Rules
//!
//! 1. Each block of a slab is either in use, or empty and in exactly one [`Share`].
//! 2. Only a share that has all the blocks frees a slab. So the slab outlives any block in use, and
//!    any share that is not empty.
//! 3. While a block is in use, the word before it holds its number.

use std::alloc::{self, Layout};
use std::num::NonZero;
use std::ptr::NonNull;

use crate::sys::{self, CACHE_LINE};

const WORD: usize = align_of::<u64>();
/// A memory checker can see a use after free only if each block is an allocation of its own.
const LARGEST_BLOCK: usize = if cfg!(steadypool_memcheck) { 0 } else { 1024 };
/// A block in use keeps its whole slab, so that must be little more than the page it keeps anyway.
const LARGEST_SLAB: usize = 8 << 10;

/// How many blocks ahead of its next one a submitter starts fetching.
const LOOK_AHEAD: usize = 4;

/// The size of a slab's blocks, in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Size(usize);

impl Size {
    pub(super) const COUNT: usize = LARGEST_BLOCK / WORD + 1;

    /// Returns `None` for a layout that is left to the allocator.
    #[inline]
    pub(super) fn of(layout: Layout) -> Option<Self> {
        let suits = layout.align() <= WORD && (1..=LARGEST_BLOCK).contains(&layout.size());
        suits.then(|| Self(layout.size().div_ceil(WORD)))
    }

    #[inline]
    pub(super) fn index(self) -> usize {
        self.0
    }

    pub(super) fn blocks_in_slab(self) -> u32 {
        u64::BITS.min((LARGEST_SLAB / self.stride()) as u32)
    }

    fn all_blocks(self) -> u64 {
        u64::MAX >> (u64::BITS - self.blocks_in_slab())
    }

    /// Aligned so that the commonest cell, with its word, shares its cache line with no other.
    fn slab_layout(self) -> Layout {
        let bytes = self.blocks_in_slab() as usize * self.stride();
        Layout::from_size_align(bytes, CACHE_LINE).expect("a slab is small")
    }

    #[inline]
    fn stride(self) -> usize {
        (self.0 + 1) * WORD
    }
}

/// Some empty blocks of one slab. Dropping any leaks the slab.
pub(super) struct Share {
    slab: NonNull<u8>,
    size: Size,
    /// A bit for each block's number.
    blocks: u64,
}

// SAFETY: rule 1; its blocks hold no value, and nothing else refers to them.
unsafe impl Send for Share {}

impl Share {
    pub(super) const EMPTY: Self = Self { slab: NonNull::dangling(), size: Size(0), blocks: 0 };

    pub(super) fn new_slab(size: Size) -> Self {
        let layout = size.slab_layout();
        // SAFETY: a slab has at least one block, so it has a size.
        let slab = NonNull::new(unsafe { alloc::alloc(layout) });
        let slab = slab.unwrap_or_else(|| alloc::handle_alloc_error(layout));
        Self { slab, size, blocks: size.all_blocks() }
    }

    /// Ends the use of a block.
    ///
    /// # Safety
    ///
    /// `block` must be from `take` on a share of this `size`, and must not be used again.
    #[inline]
    pub(super) unsafe fn of_block(block: NonNull<u8>, size: Size) -> Self {
        // SAFETY: rules 2 and 3; this undoes the steps of `take`.
        unsafe {
            let number = block.sub(WORD).read();
            let slab = block.sub(WORD + usize::from(number) * size.stride());
            Self { slab, size, blocks: 1 << number }
        }
    }

    /// Puts one of the blocks into use.
    #[inline]
    pub(super) fn take(&mut self) -> Option<NonNull<u8>> {
        let number = NonZero::new(self.blocks)?.trailing_zeros() as usize;
        self.blocks &= self.blocks - 1;
        let stride = self.size.stride();
        // SAFETY: rule 2, and by rule 1 the block was this share's. The write establishes rule 3.
        unsafe {
            let word = self.slab.add(number * stride);
            word.write(number as u8);
            // Only if it is empty, or another thread would lose a line that it is using.
            if (self.blocks >> number) & (1 << LOOK_AHEAD) != 0 {
                sys::prefetch(word.add(LOOK_AHEAD * stride).as_ptr(), stride - 1);
            }
            Some(word.add(WORD))
        }
    }

    /// Takes over the blocks of `other`, or hands it back if they are of another slab.
    #[inline]
    pub(super) fn merge(&mut self, other: Self) -> Result<(), Self> {
        // An empty share may point to a slab that has been freed, so its address says nothing.
        if self.is_empty() {
            *self = other;
        } else if self.slab == other.slab {
            self.blocks |= other.blocks;
        } else {
            return Err(other);
        }
        Ok(())
    }

    /// # Panics
    ///
    /// Unless the share is whole.
    pub(super) fn free_slab(self) {
        assert!(self.is_whole(), "some blocks of the slab are elsewhere");
        // SAFETY: rule 2, and `new_slab` used this layout.
        unsafe { alloc::dealloc(self.slab.as_ptr(), self.size.slab_layout()) };
    }

    pub(super) fn size(&self) -> Size {
        self.size
    }

    pub(super) fn address(&self) -> usize {
        self.slab.addr().get()
    }

    pub(super) fn len(&self) -> u32 {
        self.blocks.count_ones()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.blocks == 0
    }

    pub(super) fn is_whole(&self) -> bool {
        self.blocks == self.size.all_blocks()
    }
}
