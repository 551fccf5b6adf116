//! Reduces a task's key to a number that depends on its value, and not on its type.

use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::sync::LazyLock;

pub(super) fn fingerprint(key: impl Hash) -> u64 {
    static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let mut hasher = ByValue { inner: SEED.build_hasher(), count: None };
    key.hash(&mut hasher);
    hasher.finish()
}

/// Hashes an integer the same way at any width. `Hash` already does the like for strings, pointers
/// and sequences.
struct ByValue {
    inner: DefaultHasher,
    /// The integer that came just before, which may be the length of a slice.
    count: Option<usize>,
}

/// Each item starts with a byte that says how to read it, so that no two sequences run together.
/// An integer's is its number of bytes, at most 16, and perhaps this flag.
const NEGATIVE: u8 = 0x80;
const BYTES: u8 = 0x40;

impl ByValue {
    fn integer(&mut self, sign: u8, magnitude: u128) {
        let length = 16 - magnitude.leading_zeros() as u8 / 8;
        self.inner.write_u8(sign | length);
        self.inner.write(&magnitude.to_le_bytes()[..length.into()]);
        self.count = magnitude.try_into().ok();
    }
}

/// Reads an integer whose sign is unknown, without the high halves that only extend it. Taking two
/// keys for one costs parallelism, while taking one for two would let its tasks overlap.
fn narrowest(native: &[u8]) -> u128 {
    let append = |value: u128, &byte: &u8| value << 8 | u128::from(byte);
    let mut value = match cfg!(target_endian = "big") {
        true => native.iter().fold(0, append),
        false => native.iter().rfold(0, append),
    };
    for half in [64, 32, 16, 8] {
        // The high half and the low half's sign bit are all ones.
        if value >> (half - 1) == (1 << (half + 1)) - 1 {
            value &= (1 << half) - 1;
        }
    }
    value
}

macro_rules! integers {
    ($($unsigned:ident($u:ty), $signed:ident($i:ty);)+) => {$(
        fn $unsigned(&mut self, value: $u) {
            self.integer(0, value as u128);
        }

        fn $signed(&mut self, value: $i) {
            self.integer(if value < 0 { NEGATIVE } else { 0 }, value.unsigned_abs() as u128);
        }
    )+};
}

impl Hasher for ByValue {
    fn finish(&self) -> u64 {
        self.inner.finish()
    }

    /// A slice of integers arrives as its length and then its memory, which together give the
    /// width. A string that happens to fit is read so too, but then it always is.
    fn write(&mut self, bytes: &[u8]) {
        let fits =
            |width: &usize| self.count.and_then(|n| n.checked_mul(*width)) == Some(bytes.len());
        if let Some(width) = [1, 2, 4, 8, 16].into_iter().find(fits) {
            bytes.chunks(width).for_each(|item| self.integer(0, narrowest(item)));
        } else {
            self.inner.write_u8(BYTES);
            self.inner.write_usize(bytes.len());
            self.inner.write(bytes);
        }
        self.count = None;
    }

    integers! {
        write_u8(u8), write_i8(i8);
        write_u16(u16), write_i16(i16);
        write_u32(u32), write_i32(i32);
        write_u64(u64), write_i64(i64);
        write_u128(u128), write_i128(i128);
        write_usize(usize), write_isize(isize);
    }
}
