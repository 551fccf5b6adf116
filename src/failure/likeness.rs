//! What tells a repeat from news.

use std::hash::{Hash, Hasher};

use super::{Cause, Failure};

/// Texts of more words than this count as equally long.
const MOST_WORDS: usize = 32;

/// Digests of what like failures share.
#[derive(Clone, Copy)]
pub(crate) struct Likeness {
    /// The call site, kind, culprit and panic location, of which a program has only so many.
    pub(crate) source: u64,
    /// What failures of one source may share besides, from the most to the least: name and wording;
    /// wording; first word and length; length. Where names or texts are generated without end, a
    /// later grade still tells a different error from the flood.
    pub(crate) grades: [u64; Self::GRADES],
}

impl Likeness {
    pub(crate) const GRADES: usize = 4;

    pub(crate) fn of(failure: &Failure) -> Self {
        let (cause, culprit) = (&failure.0.cause, failure.notes().culprit);
        let source = (failure.submitted_at(), cause.kind, culprit, failure.panic_location());
        let mut others = Vec::new();
        for other in failure.earlier_attempts().iter().filter(|it| !it.is_worded_like(failure)) {
            // Each once and in order, since neither their number nor their order is news.
            if let Err(at) = others.binary_search(&other.0.cause.wording()) {
                others.insert(at, other.0.cause.wording());
            }
        }
        let wording = digest((cause.wording(), others));
        let length = cause.texts().flat_map(str::split_whitespace).take(MOST_WORDS).count();
        let opening = digest((words(&cause.message).next(), length));
        let grades = [digest((failure.task_name(), wording)), wording, opening, length as u64];
        Self { source: digest(source), grades }
    }

    /// Past the last grade, only the source counts.
    pub(crate) fn matches(&self, other: &Self, grade: usize) -> bool {
        self.source == other.source && self.grades.get(grade) == other.grades.get(grade)
    }
}

impl Failure {
    /// Whether the two say the same, but for numbers.
    pub(crate) fn is_worded_like(&self, other: &Self) -> bool {
        self.0.cause.wording() == other.0.cause.wording()
    }
}

/// Digests of the first words of a failure, to tell how much two different ones have in common.
pub(crate) struct Vocabulary(Vec<u64>);

impl Vocabulary {
    pub(crate) fn of(failure: &Failure) -> Self {
        // Bounds the work, even for a text that is all digits.
        let openings = failure.0.cause.texts().map(|it| &it[..it.floor_char_boundary(512)]);
        Self(openings.take(MOST_WORDS).flat_map(words).take(MOST_WORDS).map(digest).collect())
    }

    /// The share of its words that `other` has too, in thousandths.
    pub(crate) fn share_in(&self, other: &Self) -> usize {
        1000 * self.0.iter().filter(|word| other.0.contains(word)).count() / self.0.len().max(1)
    }
}

impl Cause {
    fn wording(&self) -> u64 {
        *self.wording.get_or_init(|| {
            let mut hasher = Fnv::default();
            self.texts().flat_map(words).for_each(|word| word.hash(&mut hasher));
            hasher.finish()
        })
    }
}

/// The runs of letters in `text`, but for those in a hexadecimal number or id.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_number = |token: &str| {
        let digits = token.strip_prefix("0x").unwrap_or(token).as_bytes();
        digits.iter().all(u8::is_ascii_hexdigit) && token.contains(|c: char| c.is_ascii_digit())
    };
    let tokens = text.split(|c: char| !c.is_alphanumeric()).filter(move |it| !is_number(it));
    tokens.flat_map(|token| token.split(char::is_numeric)).filter(|word| !word.is_empty())
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = Fnv::default();
    value.hash(&mut hasher);
    hasher.finish()
}

/// FNV-1a, which is quicker than std's hasher on many short writes.
struct Fnv(u64);

impl Default for Fnv {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl Hasher for Fnv {
    fn write(&mut self, bytes: &[u8]) {
        let step = |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        self.0 = bytes.iter().fold(self.0, step);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
