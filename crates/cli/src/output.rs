//! The only way to stdout and stderr. Every line is escaped, and no failed write panics.

use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::Context;

use crate::text::escape;

/// A reader that has left, as `head` does, is no error: the exit code keeps its meaning.
pub fn print(lines: impl IntoIterator<Item = impl AsRef<str>>) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = lines.into_iter().try_for_each(|line| writeln!(out, "{}", escape(line.as_ref())));
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write the output"),
    }
}

pub fn complain(message: &str) {
    let _nowhere_left_to_say_so = writeln!(io::stderr(), "steadypool: {}", escape(message));
}

/// Asks on stderr. The end of the input is a no.
pub fn confirm(question: &str) -> io::Result<bool> {
    write!(io::stderr(), "{} [y/N] ", escape(question))?;
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 {
        writeln!(io::stderr())?;
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
