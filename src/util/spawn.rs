//! Starts the crate's helper threads. Workers have a way of their own, which the user can replace.

use std::io;
use std::thread::{Builder, JoinHandle};

/// `main` is boxed because std's code for a new thread is compiled anew for each type of closure.
pub(crate) fn spawn_named(
    name: &str,
    main: Box<dyn FnOnce() + Send>,
) -> io::Result<JoinHandle<()>> {
    Builder::new().name(name.to_owned()).spawn(main)
}
