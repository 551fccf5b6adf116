//! Keys that a person would call equal are one key, and others stay apart.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::support::*;

/// Whether a task with the key `second` waits for one with the key `first`.
fn are_one(first: impl Hash, second: impl Hash) -> bool {
    let (rig, gate, ran) = (Rig::new(2), Gate::new(), Gate::new());
    rig.task("first").key(first).execute(gate.task());
    gate.await_arrivals(1);
    ran.open();
    rig.task("second").key(second).execute(ran.task());
    // The one free worker takes tasks in order.
    let last = Gate::new();
    last.open();
    rig.execute(last.task());
    last.await_arrivals(1);
    let waited = ran.arrivals() == 0;
    gate.open();
    waited
}

#[test]
fn an_integer_is_one_key_at_any_width() {
    assert!(are_one(7_u64, 7));
    assert!(are_one(200_u8, 200_i128));
    assert!(are_one(-7_i8, -7_isize));
    assert!(are_one(u64::MAX, u128::from(u64::MAX)));
    assert!(are_one(Box::new(0_u16), Arc::new(&0_usize)));
    assert!(are_one(Some(7_u8), Some(7_i64)));
}

#[test]
fn text_is_one_key_in_any_container() {
    assert!(are_one("user", String::from("user")));
    assert!(are_one(Cow::from("user"), Box::<str>::from("user")));
    assert!(are_one(("user", 7), (String::from("user"), &7_u8)));
    // The number could be the length of what follows.
    assert!(are_one((4_usize, "user"), (4_u8, "user")));
    assert!(are_one((2_usize, "user"), (2_i64, "user")));
}

#[test]
fn a_sequence_is_one_key_in_any_container_and_at_any_width() {
    assert!(are_one([1, 200], vec![1_u8, 200]));
    assert!(are_one([-1_i8, -128], &[-1_i128, -128][..]));
    assert!(are_one([40_000_u16], [40_000_i64]));
    assert!(are_one([u32::MAX], [u64::from(u32::MAX)]));
    assert!(are_one([0_u8; 0], Vec::<u64>::new()));
    assert!(are_one([&1, &2], [1_u8, 2]));
    assert!(are_one(([[1_u8], [2]], 255_u8), (vec![vec![1_u32], vec![2]], 255)));
    assert!(are_one(["a", "b"], vec!["a".to_owned(), "b".to_owned()]));
}

#[test]
fn unequal_keys_stay_apart() {
    assert!(!are_one(7, -7));
    assert!(!are_one(-1_i8, 255_u8));
    assert!(!are_one(-1_i64, u64::MAX));
    assert!(!are_one(-1_i128, u128::MAX));
    assert!(!are_one(1_u128 << 64, 0));
    assert!(!are_one(7, "7"));
    assert!(!are_one((1, 2), (2, 1)));
    assert!(!are_one((1_u8, 1_u8), 257_u16));
    assert!(!are_one(("ab", "c"), ("a", "bc")));
    assert!(!are_one([1_u8, 0], [1_u16]));
    assert!(!are_one([256], [0]));
    assert!(!are_one([-1], [1]));
    assert!(!are_one((vec![1], vec![2, 3]), (vec![1, 2], vec![3])));
}

#[test]
fn text_is_one_key_as_a_path_an_os_string_or_bytes() {
    for text in ["", "a", "é", "user", "/", "/var/log/app.log", "./a/./b//c/", "../día 1\n"] {
        assert!(are_one(text, PathBuf::from(text)), "{text}");
        assert!(are_one(Arc::<str>::from(text), OsStr::new(text)), "{text}");
        assert!(are_one(Cow::from(Path::new(text)), text.as_bytes()), "{text}");
        // The number could be the length of what follows, or the mark that ends a path.
        for n in [1, text.len()] {
            assert!(are_one((n, text, n), (n as u8, Path::new(text), n as i64)), "{text}");
            assert!(are_one((n as u8, OsStr::new(text)), (n, Path::new(text))), "{text}");
        }
        assert!(are_one((text, text), (text.as_bytes(), Path::new(text))), "{text}");
        assert!(are_one([text, "b/c"], [Path::new(text), Path::new("b/c")]), "{text}");
    }
    assert!(are_one(c"user", "user"));
    assert!(are_one(('é', 'a', 7), ("é", Path::new("a"), 7_u8)));
    assert!(are_one(Path::new("a//b/"), Path::new("a/b")));
}

#[test]
fn unequal_texts_stay_apart() {
    assert!(!are_one(Path::new("a/bc"), "ab/c"));
    assert!(!are_one(Path::new("a/b"), "ab"));
    assert!(!are_one(Path::new("a/b"), ("a", "b")));
    assert!(!are_one(Path::new("../a"), "a"));
    assert!(!are_one(("user", 1_usize), "user"));
    assert!(!are_one(("user", 255_u8), "user"));
    assert!(!are_one((4_usize, "user"), "user"));
    assert!(!are_one([10_u8, 0, 0, 47], [47_u8, 10, 0, 0]));
}
