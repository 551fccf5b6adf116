//! The async work. These are plain `async fn`s: the pool reports their errors and runs them again.

use std::io;

use steadypool::Spawner;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;

use crate::notes::Notes;

pub async fn measure(database: &str) -> io::Result<()> {
    let bytes = tokio::fs::metadata(database).await?.len();
    metrics::gauge!("notes_database_bytes").set(bytes as f64);
    Ok(())
}

/// Stores each line of `feed` as a note. A quiet feed sends empty lines, to show that it is there.
pub async fn follow(feed: &str, pool: &Spawner, notes: &Notes) -> io::Result<()> {
    let mut lines = BufReader::new(TcpStream::connect(feed).await?).lines();
    while let Some(line) = lines.next_line().await? {
        steadypool::heartbeat();
        if !line.is_empty() {
            let notes = notes.clone();
            let add = move || {
                let (title, text) = line.split_once(' ').unwrap_or((&line, ""));
                notes.add(title, text)
            };
            // One at a time, which leaves the queue to requests. A bad note does not end the loop.
            if let Err(error) = pool.task("import note").reserve().await.submit(add).await {
                error.report();
            }
        }
    }
    Ok(())
}
