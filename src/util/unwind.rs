//! Catching a panic together with its location and backtrace.
//!
//! Only the panic hook sees those two. Ours leaves a note for the enclosing [`catch`] on the same
//! thread, and then always calls the hook that was there before.

use std::any::{Any, TypeId};
use std::backtrace::Backtrace;
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fmt::{self, Display};
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::{Arc, Once};

use super::{Block, LONGEST_TEXT, LOOM, clip, per_thread, stderr};

/// A task may catch panics of its own without end; only the latest can be the one that escapes.
const NOTES_KEPT: usize = 8;

per_thread! {
    /// How many calls of `catch` enclose the running code.
    static DEPTH: Cell<u32> = Cell::new(0);
    /// Whether `NOTES` holds any, without the cost of touching it.
    static NOTED: Cell<bool> = Cell::new(false);
    static NOTES: RefCell<Vec<Note>> = RefCell::new(Vec::new());
    static ABORT_CONTEXT: RefCell<Option<Box<dyn Fn() -> String>>> = RefCell::new(None);
}

/// The place in the source where a panic began.
///
/// ```
/// # let pool = steadypool::Pool::new(1);
/// let error = pool.submit(|| panic!("boom")).join().unwrap_err();
/// let location = error.failure().panic_location().unwrap();
/// assert_eq!(location.file(), file!());
/// assert_eq!(location.to_string(), format!("{}:{}:{}", file!(), location.line(), location.column()));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PanicLocation {
    file: String,
    line: u32,
    column: u32,
}

impl PanicLocation {
    /// Returns the source file. See the [example](Self).
    pub fn file(&self) -> &str {
        &self.file
    }

    /// Returns the line, counted from 1. See the [example](Self).
    pub fn line(&self) -> u32 {
        self.line
    }

    /// Returns the column, counted from 1. See the [example](Self).
    pub fn column(&self) -> u32 {
        self.column
    }
}

impl Display for PanicLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// What only the hook can know of a panic.
#[derive(Clone, Debug)]
pub(crate) struct Scene {
    pub(crate) location: PanicLocation,
    pub(crate) backtrace: Arc<Backtrace>,
}

struct Note {
    depth: u32,
    payload_type: TypeId,
    message: Option<String>,
    scene: Scene,
}

/// A caught panic. Its payload is user code too: dropping it can panic again.
pub(crate) struct Panic {
    pub(crate) payload: Box<dyn Any + Send>,
    pub(crate) scene: Option<Scene>,
}

pub(crate) type Caught<R> = Result<R, Box<Panic>>;

impl Panic {
    pub(crate) fn message(&self) -> Cow<'_, str> {
        message_of(&*self.payload).unwrap_or("(the panic payload is not a string)".into())
    }
}

/// Makes a call when it is dropped, so however the code that follows is left.
pub(crate) struct Defer<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for Defer<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Runs user code, and returns its panic if it has one.
#[inline]
pub(crate) fn catch<R>(code: impl FnOnce() -> R) -> Caught<R> {
    let depth = enter();
    match panic::catch_unwind(AssertUnwindSafe(code)) {
        Ok(value) => {
            leave(depth);
            Ok(value)
        }
        Err(payload) => Err(identify(payload, depth)),
    }
}

/// Returns the depth outside.
#[inline]
fn enter() -> u32 {
    DEPTH.with(|depth| depth.replace(depth.get() + 1))
}

/// Returns to `depth`, and forgets any panics that were caught further in.
#[inline]
fn leave(depth: u32) {
    DEPTH.with(|current| current.set(depth));
    if NOTED.with(Cell::get) {
        take_notes_below(depth);
    }
}

/// Runs code whose panic there is no way left to report, and says whether it finished.
pub(crate) fn contain(code: impl FnOnce()) -> bool {
    catch(code).map_err(discard).is_ok()
}

#[cold]
fn discard(panic: Box<Panic>) {
    // Leaking a second payload is the only way to be sure that its panic is the last.
    if let Err(second) = catch(|| drop(panic.payload)) {
        std::mem::forget(second.payload);
    }
}

#[cold]
fn take_notes_below(depth: u32) -> Vec<Note> {
    let take = |notes: &RefCell<Vec<Note>>| {
        let mut notes = notes.borrow_mut();
        let outer = notes.partition_point(|note| note.depth <= depth);
        NOTED.with(|noted| noted.set(outer > 0));
        notes.split_off(outer)
    };
    NOTES.try_with(take).unwrap_or_default()
}

/// As [`leave`], after a panic, and finds the note that belongs to its `payload`. No location is
/// better than a wrong one.
#[cold]
fn identify(payload: Box<dyn Any + Send>, depth: u32) -> Box<Panic> {
    let mut notes = take_notes_below(depth);
    leave(depth);
    let (payload_type, message) = ((*payload).type_id(), message_of(&*payload));
    notes.retain(|note| {
        note.payload_type == payload_type && note.message.as_deref() == message.as_deref()
    });
    let scene = notes.pop().map(|last| last.scene);
    let scene = scene.filter(|last| notes.iter().all(|note| note.scene.location == last.location));
    Box::new(Panic { payload, scene })
}

fn message_of(payload: &(dyn Any + Send)) -> Option<Cow<'_, str>> {
    let literal = payload.downcast_ref::<&str>().copied();
    let message = literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str))?;
    Some(clip(message, LONGEST_TEXT))
}

/// Wraps the process's panic hook in ours, once.
pub(crate) fn install_hook() {
    static INSTALLED: Once = Once::new();
    // Changing the hook during a panic aborts the process.
    if std::thread::panicking() || LOOM {
        return;
    }
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            record_panic(info);
            previous(info);
        }));
    });
}

/// Notes the location and backtrace of a panic for the pool that is about to catch it.
///
/// The first pool wraps the process's panic hook in one that calls this. Call it yourself only
/// from a hook that you set later, or with [`Builder::panic_hook`](crate::Builder::panic_hook)
/// off. Outside a task it does nothing.
///
/// ```
/// std::panic::set_hook(Box::new(|info| {
///     steadypool::record_panic(info);
///     // ... the application's own handling
/// }));
/// ```
pub fn record_panic(info: &PanicHookInfo<'_>) {
    // A panic in here would abort, so every access is fallible and no user code runs.
    let depth = DEPTH.try_with(Cell::get).unwrap_or(0);
    let Some(at) = info.location().filter(|_| depth > 0) else { return };
    let location = PanicLocation { file: at.file().into(), line: at.line(), column: at.column() };
    let message = message_of(info.payload());
    if cfg!(panic = "abort") {
        return announce_abort(&location, &message.unwrap_or_default());
    }
    let scene = Scene { location, backtrace: Arc::new(Backtrace::force_capture()) };
    let (payload_type, message) = (info.payload().type_id(), message.map(Cow::into_owned));
    let _thread_is_ending = NOTES.try_with(|notes| {
        let Ok(mut notes) = notes.try_borrow_mut() else { return };
        if notes.len() == NOTES_KEPT {
            notes.remove(0);
        }
        notes.push(Note { depth, payload_type, message, scene });
        NOTED.with(|noted| noted.set(true));
    });
}

/// Under `panic = "abort"` nothing is caught, so the hook must name the task itself.
pub(crate) fn set_abort_context(describe_task: impl Fn() -> String + 'static) {
    if cfg!(panic = "abort") {
        ABORT_CONTEXT.with(|context| context.replace(Some(Box::new(describe_task))));
    }
}

fn announce_abort(location: &PanicLocation, message: &str) {
    let task = ABORT_CONTEXT.try_with(|context| Some(context.try_borrow().ok()?.as_ref()?()));
    let task = task.ok().flatten().unwrap_or("code called by a pool".into());
    let (message, next) = (Block(message), "the process aborts (panic = \"abort\")");
    stderr::write(format!("{task} panicked: {message}\n  panicked at: {location}\n  next: {next}"));
}
