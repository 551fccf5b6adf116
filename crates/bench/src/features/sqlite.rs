//! A real job: the example service's read of a note, from tokio, without the HTTP around it.

use std::cell::OnceCell;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use steadypool::{WhenFull, WorkerLocal};
use tokio::runtime::Builder;
use tokio::task::{JoinSet, spawn_blocking};

use super::feature::Feature;
use super::trial::Trial;
use crate::flags::Flags;
use crate::leak::leak;

const CLIENTS: usize = 32;
const NOTES: usize = 1_000;

pub static ROWS: &[Feature] = &[Feature {
    name: "sqlite",
    title: "SQLite reads for 32 clients in tokio",
    tasks: 250 * CLIENTS,
    own: |t| {
        // The service's settings.
        let pool = t.steady_with(|b| b.queue_capacity(64).when_full(WhenFull::Reject));
        serve(t, &mut Builder::new_multi_thread(), |path| {
            let connection = leak(WorkerLocal::try_new(move || Connection::open(path)));
            move |request: Request| {
                let task = pool.task("read note").cancel_on_drop();
                task.submit(move || connection.try_with(|db| request.read(db)))
            }
        })
    },
    peers: &[
        ("tokio", |t| {
            on_tokio(t, Builder::new_multi_thread().max_blocking_threads(t.setup.workers))
        }),
        ("tokio-uncapped", |t| on_tokio(t, &mut Builder::new_multi_thread())),
    ],
}];

fn on_tokio(trial: Trial, runtime: &mut Builder) -> Vec<f64> {
    thread_local!(static CONNECTION: OnceCell<Connection> = const { OnceCell::new() });
    serve(trial, runtime, |path| {
        move |request: Request| {
            spawn_blocking(move || {
                let open = || Connection::open(path).unwrap();
                CONNECTION.with(|db| request.read(db.get_or_init(open))).unwrap()
            })
        }
    })
}

struct Request {
    flags: Flags,
    index: usize,
}

impl Request {
    fn read(self, db: &Connection) -> rusqlite::Result<String> {
        self.flags.task(self.index)();
        db.query_row("SELECT text FROM notes WHERE title = ?", [title(self.index)], |row| {
            row.get(0)
        })
    }
}

fn title(index: usize) -> String {
    format!("note {}", index % NOTES)
}

fn text(index: usize) -> String {
    format!("the text of {}", title(index))
}

fn create(path: &Path) -> rusqlite::Result<()> {
    let db = Connection::open(path)?;
    db.execute_batch(
        "PRAGMA journal_mode = WAL;
         CREATE TABLE notes (title TEXT PRIMARY KEY, text TEXT NOT NULL);
         BEGIN",
    )?;
    for index in 0..NOTES {
        db.execute("INSERT INTO notes VALUES (?, ?)", [title(index), text(index)])?;
    }
    db.execute_batch("COMMIT")
}

/// Each client awaits one answer before it asks again. `handler` is given the database's path.
fn serve<H, A, E: Debug>(
    trial: Trial,
    runtime: &mut Builder,
    handler: impl FnOnce(&'static PathBuf) -> H,
) -> Vec<f64>
where
    H: Fn(Request) -> A + Copy + Send + 'static,
    A: Future<Output = Result<String, E>> + Send,
{
    let directory = tempfile::tempdir().expect("no temporary directory");
    let path = leak(directory.path().join("notes.db"));
    create(path).expect("cannot create the database");
    let (runtime, handle) = (runtime.build().expect("cannot start tokio"), handler(path));
    let client = move |flags: Flags, first| async move {
        for index in (first..trial.tasks).step_by(CLIENTS) {
            let answer = handle(Request { flags: flags.clone(), index });
            assert_eq!(answer.await.unwrap(), text(index), "wrong note");
        }
    };
    trial.time(|flags| {
        runtime.block_on(async {
            let clients: JoinSet<_> = (0..CLIENTS).map(|i| client(flags.clone(), i)).collect();
            clients.join_all().await;
        });
    })
}
