//! A report to a stderr that nobody reads does not end the process.

use std::os::fd::AsRawFd;

use crate::support::*;

#[test]
fn a_report_to_a_closed_stderr_raises_no_sigpipe() {
    in_child(|| {
        let (_, writer) = std::io::pipe().unwrap();
        // SAFETY: neither takes a pointer, and this process runs no other test.
        unsafe {
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            libc::dup2(writer.as_raw_fd(), libc::STDERR_FILENO);
        }
        let pool = steadypool::Pool::new(1);
        pool.execute(fail);
        pool.wait_idle();
    });
}
