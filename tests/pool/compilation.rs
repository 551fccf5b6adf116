//! Tests that run the compiler on the programs in `programs`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::*;

#[test]
fn the_wrong_verb_does_not_compile_and_the_error_names_the_right_one() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/pool/programs/compute_with_result.rs");
    cases.compile_fail("tests/pool/programs/submit_with_plain_value.rs");
}

/// The program is of edition 2021, where a closure that never returns is typed differently.
#[test]
fn with_panic_abort_a_panic_is_reported_and_then_the_process_ends() {
    let library = Path::new(env!("CARGO_MANIFEST_DIR"));
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("panic-abort");
    let source = library.join("tests/pool/programs/panic_abort.rs");
    let manifest = format!(
        r#"
        package = {{ name = "panic-abort", edition = "2021" }}
        bin = [{{ name = "panic-abort", path = {source:?} }}]
        dependencies.steadypool = {{ path = {library:?}, default-features = false }}
        profile.dev = {{ panic = "abort", debug = false }}
        workspace = {{}}
        "#
    );
    fs::create_dir_all(&project).unwrap();
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::copy(library.join("Cargo.lock"), project.join("Cargo.lock")).unwrap();

    let output = Command::new(env!("CARGO"))
        .args(["run", "--quiet", "--offline", "--target-dir", "target"])
        .current_dir(&project)
        .output()
        .unwrap();
    assert_contains(
        String::from_utf8_lossy(&output.stderr),
        &[
            "task \"errs\" in pool \"strict\" returned an error: no route",
            "task \"panics\" from ",
            "in pool \"strict\" panicked: boom",
            "panicked at: ",
            "the process aborts",
        ],
    );
    assert!(!output.status.success());
}
