//! Tests that run the compiler on the programs in `programs`.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use crate::support::*;

/// Builds and runs one program. It is of edition 2021, where a closure that never returns is typed
/// differently, and aborts on a panic.
fn cargo_run(program: &str) -> Output {
    let library = Path::new(env!("CARGO_MANIFEST_DIR"));
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("programs").join(program);
    let source = library.join(format!("tests/pool/programs/{program}.rs"));
    let manifest = format!(
        r#"
        package = {{ name = "{program}", edition = "2021" }}
        bin = [{{ name = "{program}", path = {source:?} }}]
        dependencies.steadypool = {{ path = {library:?}, default-features = false }}
        profile.dev = {{ panic = "abort", debug = false }}
        workspace = {{}}
        "#
    );
    fs::create_dir_all(&project).unwrap();
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::copy(library.join("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    let arguments = ["run", "--quiet", "--offline", "--target-dir", "../target"];
    Command::new(env!("CARGO")).args(arguments).current_dir(&project).output().unwrap()
}

/// Only our own words are checked, since the compiler's change with its version.
#[test]
fn the_wrong_verb_does_not_compile_and_the_error_names_the_right_one() {
    for (program, advice) in [
        ("compute_with_result", "PlainValueUseSubmitForResult"),
        ("submit_with_plain_value", "for a plain value use `compute`"),
    ] {
        let output = cargo_run(program);
        assert_contains(String::from_utf8_lossy(&output.stderr), &[advice, "could not compile"]);
    }
}

#[test]
fn no_verb_takes_a_task_whose_work_or_error_would_be_lost() {
    let stderr = String::from_utf8(cargo_run("lost_work").stderr).unwrap();
    let mut advice = None;
    for (index, line) in include_str!("programs/lost_work.rs").lines().enumerate() {
        advice = line.strip_prefix("// expect: ").or(advice);
        if let Some(advice) = advice.filter(|_| line.starts_with("fn ")) {
            let place = format!("lost_work.rs:{}:", index + 1);
            let error = stderr.split("\nerror").find(|error| error.contains(&place));
            assert_contains(
                error.unwrap_or_else(|| panic!("{line} compiles:\n{stderr}")),
                &[advice],
            );
        }
    }
}

#[test]
fn with_panic_abort_a_panic_is_reported_and_then_the_process_ends() {
    let output = cargo_run("panic_abort");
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
