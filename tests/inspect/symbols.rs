//! Stacks lead through other code than Rust's, and have names wherever the debug information is.

use std::ffi::{CString, c_int};
use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use steadypool::Stack;

use crate::process::in_folder;
use crate::scenes::*;
use crate::support::*;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/inspect/libraries");
const RUSTC: &str = "rustc --edition 2024 --crate-type cdylib -O -o lib.so \"$SOURCES\"/inlined.rs";
const STRIP: &str = "objcopy --only-keep-debug lib.so lib.debug && \
    objcopy --strip-all --add-gnu-debuglink=lib.debug lib.so";

#[inline(never)]
extern "C" fn wait_for_ever() {
    loop {
        thread::park();
    }
}

/// The stack of `task`, once it has come to `wait_for_ever`. The task never ends.
fn partial_stack_of(task: impl FnOnce() + Send + 'static) -> Stack {
    let (rig, mut stack) = (Box::leak(Box::new(watched(1))), Stack::default());
    rig.execute(task);
    wait_until("the task waits", || {
        stack = rig.dump().workers.first().and_then(|it| it.stack()).cloned().unwrap_or_default();
        stack.frames.iter().any(|frame| frame.function.contains("wait_for_ever"))
    });
    stack
}

/// The same, if it is whole.
fn stack_of(task: impl FnOnce() + Send + 'static) -> Stack {
    let stack = partial_stack_of(task);
    assert_eq!(stack.note, None, "{stack:#?}");
    stack
}

/// The frames that call `wait_for_ever`, one to a line.
fn callers(stack: &Stack) -> String {
    let frames = stack.frames.iter().map(|frame| format!("{frame}\n"));
    frames.skip_while(|frame| !frame.contains("wait_for_ever")).skip(1).collect()
}

fn run_in(folder: &Path, script: &str) {
    let mut shell = Command::new("sh");
    let status = shell.args(["-c", script]).env("SOURCES", SOURCES).current_dir(folder).status();
    assert!(status.unwrap().success(), "{script}");
}

/// Returns a task that calls `outer` in the folder's library.
fn load(folder: &Path) -> impl FnOnce() + use<> {
    let path = CString::new(folder.join("lib.so").to_str().unwrap()).unwrap();
    // SAFETY: both libraries have a function of this name and type, and neither is unloaded.
    let outer: extern "C" fn(extern "C" fn()) = unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null());
        std::mem::transmute(libc::dlsym(library, c"outer".as_ptr()))
    };
    move || outer(wait_for_ever)
}

/// In a child, has `script` make a library, and gives `check` the frames of a call through that.
fn through_library(script: &str, check: impl FnOnce(String)) {
    in_folder(|folder, _| run_in(folder, script), |folder| check(callers(&stack_of(load(folder)))));
}

#[track_caller]
fn assert_shows_lines(script: &str) {
    through_library(script, |frames| {
        assert_contains(&frames, &["inner at ", "inlined.rs:5\nouter at ", "inlined.rs:11\n"]);
    });
}

#[test]
fn line_tables_show_an_inlined_call() {
    assert_shows_lines(&format!("{RUSTC} -C debuginfo=line-tables-only"));
}

#[test]
fn so_does_debug_information_in_a_package() {
    assert_shows_lines(&format!("{RUSTC} -g -C split-debuginfo=packed"));
}

#[test]
fn so_does_debug_information_in_a_file_for_each_unit() {
    assert_shows_lines(&format!("{RUSTC} -g -C split-debuginfo=unpacked"));
}

#[test]
fn so_does_a_compressed_debug_file_beside_a_stripped_library() {
    assert_shows_lines(&format!(
        "{RUSTC} -g && {STRIP} && objcopy --compress-debug-sections lib.debug"
    ));
}

#[test]
fn so_do_sections_that_are_compressed_in_gnus_way() {
    assert_shows_lines(&format!("{RUSTC} -g && objcopy --compress-debug-sections=zlib-gnu lib.so"));
}

#[test]
fn a_debug_file_of_another_build_is_ignored() {
    let other = "objcopy --only-keep-debug lib.so other.debug";
    let script = format!(
        "{RUSTC} -g -C metadata=other -C link-arg=-Wl,--build-id=0x1234 && {other} && {RUSTC} -g && {STRIP}"
    );
    through_library(&format!("{script} && mv other.debug lib.debug"), |frames| {
        assert!(frames.starts_with("outer\n"), "{frames}");
    });
}

#[test]
fn a_library_that_was_replaced_on_disk_gets_no_names_from_the_new_one() {
    let script = format!("cc -g -shared -fPIC -o new.so \"$SOURCES\"/realigned.c && {RUSTC} -g");
    in_folder(
        |folder, _| run_in(folder, &script),
        |folder| {
            let task = load(folder);
            fs::rename(folder.join("new.so"), folder.join("lib.so")).unwrap();
            let frames = callers(&stack_of(task));
            assert!(frames.starts_with("lib.so+0x"), "{frames}");
        },
    );
}

#[test]
fn a_program_that_was_replaced_on_disk_keeps_its_names() {
    let from_a_copy = |folder: &Path, command: &mut Command| {
        run_in(folder, &format!("cp {:?} tests", command.get_program()));
        *command = Command::new(folder.join("tests"));
    };
    in_folder(from_a_copy, |_| {
        let program = env::current_exe().unwrap();
        fs::remove_file(&program).unwrap();
        fs::write(program, "the next release").unwrap();
        let stack = stack_of(|| wait_for_ever());
        assert_contains(format!("{stack:?}"), &["tests/inspect/symbols.rs:"]);
    });
}

#[test]
fn a_debug_file_that_is_written_over_is_read_afresh() {
    let script = format!("{RUSTC} -g && {STRIP} && cp lib.debug spare");
    in_folder(
        |folder, _| run_in(folder, &script),
        |folder| {
            for (change, has_lines) in
                [(":", true), (": > lib.debug", false), ("mv spare lib.debug", true)]
            {
                run_in(folder, change);
                let frames = callers(&stack_of(load(folder)));
                assert_eq!(frames.contains("inlined.rs:5"), has_lines, "{frames}");
            }
        },
    );
}

#[test]
fn names_come_back_after_the_process_has_been_out_of_descriptors() {
    in_child(|| {
        // SAFETY: it is given a valid struct, in a process of its own.
        unsafe {
            libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: 64, rlim_max: 64 })
        };
        let rig = Box::leak(Box::new(watched(1)));
        rig.execute(|| wait_for_ever());
        // A dump looks names up only when they are read, which the first must do with none to spare.
        wait_until("a stack has no names", || {
            let dump = rig.dump();
            let _all = Vec::from_iter(std::iter::from_fn(|| fs::File::open("/dev/null").ok()));
            let frames = dump
                .workers
                .first()
                .and_then(|it| it.stack())
                .map_or(&[][..], |stack| &stack.frames);
            frames.iter().any(|frame| frame.function.contains("+0x"))
        });
        stack_of(|| wait_for_ever());
    });
}

#[test]
fn code_without_unwind_tables_has_its_names_and_no_false_callers() {
    let flags = "-O2 -fno-asynchronous-unwind-tables -shared -fPIC -nostdlib";
    let script = format!("cc {flags} -o lib.so \"$SOURCES\"/realigned.c");
    in_folder(
        |folder, _| run_in(folder, &script),
        |folder| {
            let stack = partial_stack_of(load(folder));
            assert!(callers(&stack).starts_with("call_with_frame_pointer"), "{stack:#?}");
            assert!(!stack.frames.iter().any(|it| it.function.starts_with("0x")), "{stack:#?}");
        },
    );
}

#[test]
fn a_stack_leads_through_a_realigned_frame() {
    through_library("cc -O2 -shared -fPIC -o lib.so \"$SOURCES\"/realigned.c", |frames| {
        assert_contains(frames, &["\nouter\n", "symbols.rs:"]);
    });
}

#[test]
fn a_stack_leads_through_a_signal_handler() {
    extern "C" fn handler(_: c_int) {
        wait_for_ever();
    }
    #[inline(never)]
    fn be_interrupted() {
        // SAFETY: the thread signals itself, in a process of its own, and holds no lock.
        unsafe {
            libc::signal(libc::SIGUSR1, handler as extern "C" fn(c_int) as usize);
            std::hint::black_box(libc::raise(libc::SIGUSR1));
        }
    }
    in_child(|| assert_contains(callers(&stack_of(be_interrupted)), &["be_interrupted"]));
}
