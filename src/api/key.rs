//! Reduces a task's key to a number that depends on its value, and not on its type.
//!
//! `Hash` shows only integers and chunks of bytes. From those the hasher recovers the values:
//!
//! | Value | Arrives as |
//! |---|---|
//! | a slice of integers, an `OsStr`, a `CStr` | its length, and its memory |
//! | a `str` | its bytes, and `0xff_u8` |
//! | a `Path` | its components without the root, and a `usize` made from their lengths |
//! | a `char` | a `u32` |
//!
//! Taking two keys for one costs parallelism, while taking one for two would let its tasks overlap.
//! So whatever one spelling of a value hides is ignored in the others too.

use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::mem;
use std::path::{self, Path};
use std::sync::LazyLock;

pub(super) fn fingerprint(key: impl Hash) -> u64 {
    static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let mut hasher = ByValue { out: Values(SEED.build_hasher()), count: None, chunks: Vec::new() };
    key.hash(&mut hasher);
    hasher.flush(0);
    hasher.finish()
}

/// Hashes each value in one spelling: an integer, or a length and that many integers.
struct Values(DefaultHasher);

/// An integer starts with its number of bytes, at most 16, and perhaps this flag.
const NEGATIVE: u8 = 0x80;

impl Values {
    fn integer(&mut self, sign: u8, magnitude: u128) {
        let length = 16 - magnitude.leading_zeros() as u8 / 8;
        self.0.write_u8(sign | length);
        self.0.write(&magnitude.to_le_bytes()[..length.into()]);
    }

    fn sequence(&mut self, items: impl ExactSizeIterator<Item = u128>) {
        self.integer(0, items.len() as u128);
        items.for_each(|item| self.integer(0, item));
    }

    fn slice(&mut self, memory: &[u8], width: usize) {
        let items = memory.chunks(width).map(narrowest);
        match items.clone().map(u8::try_from).collect::<Result<Vec<_>, _>>() {
            Ok(bytes) => self.bytes(&bytes),
            Err(_) => self.sequence(items),
        }
    }

    /// Text is spelled as a `Path` would be or, if it is one character, as a `char`.
    fn bytes(&mut self, bytes: &[u8]) {
        let before_nul = bytes.strip_suffix(&[0]).filter(|rest| !rest.is_empty());
        let Some(text) = as_text(before_nul.unwrap_or(bytes)) else {
            return self.sequence(bytes.iter().map(|&byte| byte.into()));
        };
        let parts = text.split(path::is_separator).enumerate();
        let parts = parts.filter(|&(at, part)| !part.is_empty() && (at == 0 || part != "."));
        let text = Vec::from_iter(parts.map(|(_, part)| part)).join("/");
        match text.parse::<char>() {
            Ok(only) => self.integer(0, only.into()),
            Err(_) => self.sequence(text.bytes().map(u128::from)),
        }
    }
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    let is_binary = |c: char| c.is_control() && !c.is_whitespace();
    str::from_utf8(bytes).ok().filter(|text| !text.contains(is_binary))
}

/// Holds back what `Hash` gives it until it can tell what that was.
struct ByValue {
    out: Values,
    /// The latest integer, which may be the length of a slice.
    count: Option<usize>,
    /// What has come since.
    chunks: Vec<Vec<u8>>,
}

impl ByValue {
    fn integer(&mut self, sign: u8, magnitude: u128) {
        self.flush(0);
        self.count = magnitude.try_into().ok().filter(|_| sign != NEGATIVE);
        if self.count.is_none() {
            self.out.integer(sign, magnitude);
        }
    }

    /// The size of an item, if the first chunk can be the memory of a slice.
    fn width(&self) -> Option<usize> {
        let (count, length) = (self.count?, self.chunks.first()?.len());
        [1, 2, 4, 8, 16].into_iter().find(|&width| count.checked_mul(width) == Some(length))
    }

    /// Whether the chunks so far can only be a slice, whatever integer comes next.
    fn holds_numbers(&self) -> bool {
        self.width().is_some() && matches!(&self.chunks[..], [only] if as_text(only).is_none())
    }

    /// How many of the last chunks are the components of a path, if `mark` ends one.
    fn path_ending_in(&self, mark: usize) -> Option<usize> {
        let is_path = |&from: &usize| {
            let (text, mut last) = (self.chunks[from..].join(&b'/'), LastUsize(0));
            // The mark depends only on the lengths, which this keeps for any encoding.
            let ascii = text.iter().map(|&byte| if byte.is_ascii() { byte.into() } else { '_' });
            Path::new(&String::from_iter(ascii)).hash(&mut last);
            last.0 == mark && self.chunks[from..].iter().all(|chunk| !chunk.contains(&b'/'))
        };
        // A slice may come before it.
        let from = (0..self.chunks.len().min(2)).find(is_path)?;
        Some(self.chunks.len() - from)
    }

    /// Passes on all that is held back, of which the last `text` chunks are one text.
    fn flush(&mut self, text: usize) {
        let (width, count, chunks) = (self.width(), self.count.take(), mem::take(&mut self.chunks));
        let (mut others, text) = chunks.split_at(chunks.len() - text);
        if let (Some(width), [memory, rest @ ..]) = (width, others) {
            self.out.slice(memory, width);
            others = rest;
        } else if let Some(count) = count {
            self.out.integer(0, count as u128);
        }
        others.iter().for_each(|chunk| self.out.bytes(chunk));
        if !text.is_empty() {
            self.out.bytes(&text.join(&b'/'));
        }
    }
}

struct LastUsize(usize);

impl Hasher for LastUsize {
    fn finish(&self) -> u64 {
        self.0 as u64
    }

    fn write(&mut self, _: &[u8]) {}

    fn write_usize(&mut self, value: usize) {
        self.0 = value;
    }
}

/// Reads an integer whose sign is unknown, without the high halves that only extend it.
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
    (unsigned: $($unsigned:ident($u:ty)),+; signed: $($signed:ident($i:ty)),+;) => {
        $(fn $unsigned(&mut self, value: $u) {
            self.integer(0, value as u128);
        })+

        $(fn $signed(&mut self, value: $i) {
            self.integer(if value < 0 { NEGATIVE } else { 0 }, value.unsigned_abs() as u128);
        })+
    };
}

impl Hasher for ByValue {
    fn finish(&self) -> u64 {
        self.out.0.finish()
    }

    fn write(&mut self, bytes: &[u8]) {
        self.chunks.push(bytes.to_vec());
    }

    fn write_u8(&mut self, value: u8) {
        let ends_str = value == 0xff && !self.chunks.is_empty() && !self.holds_numbers();
        if ends_str { self.flush(1) } else { self.integer(0, value.into()) }
    }

    fn write_usize(&mut self, value: usize) {
        match self.path_ending_in(value).filter(|_| !self.holds_numbers()) {
            Some(components) => self.flush(components),
            None => self.integer(0, value as u128),
        }
    }

    integers! {
        unsigned: write_u16(u16), write_u32(u32), write_u64(u64), write_u128(u128);
        signed: write_i8(i8), write_i16(i16), write_i32(i32), write_i64(i64), write_i128(i128),
            write_isize(isize);
    }
}
