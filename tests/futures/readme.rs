//! The README's doctests must pass without the feature `tokio`, so its async example is none.

#[test]
fn its_async_example_is_part_of_one_that_is_run() {
    let (_, rest) = include_str!("../../README.md").split_once("```rust,ignore\n").unwrap();
    let (example, _) = rest.split_once("```").unwrap();
    assert!(include_str!("../../docs/async.md").contains(example), "{example}");
}
