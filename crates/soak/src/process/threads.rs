//! Asks the kernel about this process's threads. Linux only.

use std::fs;

pub fn count() -> usize {
    let status = fs::read_to_string("/proc/self/status").expect("the soak needs Linux's /proc");
    let count = status.lines().find_map(|line| line.strip_prefix("Threads:"));
    count.and_then(|count| count.trim().parse().ok()).expect("a count of threads")
}

pub fn names() -> Vec<String> {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let names = threads.filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok());
    names.map(|name| name.trim().to_owned()).collect()
}
