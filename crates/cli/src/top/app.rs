//! What `top` knows, and how keys and replies change it. Nothing here does I/O.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::history::History;
use super::poller::{StackRequest, Update};
use crate::remote::reply::{Futures, Pool, Snapshot, State, Task, Text, Worker};
use crate::remote::{Gone, Stacks};

const PAGE: isize = 10;

/// A pool's name, and how many older pools share it.
type PoolId = (Text, usize);

pub struct App {
    pub pid: u32,
    pub snapshot: Snapshot,
    pub heard_at: Instant,
    /// Why the latest poll failed.
    pub trouble: Option<anyhow::Error>,
    pub pool_index: usize,
    /// The selected row: those of the futures follow those of the workers.
    pub row: usize,
    pub screen: Screen,
    /// The first line on show, on a screen of text. Drawing keeps it in range.
    pub scroll: usize,
    histories: HashMap<PoolId, History>,
    requests: u64,
}

pub enum Screen {
    Overview,
    Details,
    Stack(Box<Inquiry>),
    /// Where the oldest future from this call site waits. Each poll brings that.
    Awaits(Text),
}

/// A request for one worker's stack.
pub struct Inquiry {
    pool: PoolId,
    pub worker: Text,
    thread_id: Option<u32>,
    /// What it was running when the user chose it.
    pub task: Option<Task>,
    pub answer: Option<Result<Worker>>,
}

pub enum Effect {
    Quit,
    Ask(StackRequest),
}

impl App {
    pub fn new(pid: u32, snapshot: Snapshot, at: Instant) -> Self {
        let mut app = Self {
            pid,
            snapshot,
            heard_at: at,
            trouble: None,
            pool_index: 0,
            row: 0,
            screen: Screen::Overview,
            scroll: 0,
            histories: HashMap::new(),
            requests: 0,
        };
        app.record();
        app
    }

    pub fn pool(&self) -> Option<&Pool> {
        self.snapshot.pools.get(self.pool_index)
    }

    pub fn history(&self) -> Option<&History> {
        self.histories.get(&self.pool_id()?)
    }

    pub fn has_exited(&self) -> bool {
        self.trouble.as_ref().is_some_and(|error| error.is::<Gone>())
    }

    pub fn show_pool(&mut self, name: &str) -> Result<()> {
        let names = Vec::from_iter(self.snapshot.pools.iter().map(|pool| pool.name.raw()));
        self.pool_index = (names.iter().position(|&other| other == name))
            .with_context(|| format!("there is no pool {name:?}; there are {names:?}"))?;
        Ok(())
    }

    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Polled(Ok(snapshot), at) => self.refresh(snapshot, at),
            Update::Polled(Err(error), _) => self.trouble = Some(error),
            Update::Stacks(number, snapshot) => {
                if let Screen::Stack(inquiry) = &mut self.screen
                    && number == self.requests
                {
                    inquiry.answer = Some(snapshot.and_then(|snapshot| inquiry.pick(snapshot)));
                }
            }
        }
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Effect> {
        match key.code {
            // In raw mode, Ctrl-C is a key and not a signal.
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => {
                return Some(Effect::Quit);
            }
            KeyCode::Char('q') => return Some(Effect::Quit),
            KeyCode::Enter => return self.inquire(Stacks::Blocked),
            KeyCode::Char('S') => return self.inquire(Stacks::All),
            KeyCode::Char('d') => (self.screen, self.scroll) = (Screen::Details, 0),
            KeyCode::Esc => self.screen = Screen::Overview,
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::PageUp => self.step(-PAGE),
            KeyCode::PageDown => self.step(PAGE),
            KeyCode::Tab | KeyCode::Right => self.switch_pool(1),
            KeyCode::BackTab | KeyCode::Left => self.switch_pool(-1),
            _ => {}
        }
        None
    }

    fn pool_id(&self) -> Option<PoolId> {
        pool_ids(&self.snapshot).nth(self.pool_index)
    }

    fn worker(&self) -> Option<&Worker> {
        self.pool()?.workers.get(self.row)
    }

    fn futures(&self) -> Option<&Futures> {
        let pool = self.pool()?;
        pool.futures.get(self.row.checked_sub(pool.workers.len())?)
    }

    /// Keeps the selection on the same pool and row while others come and go.
    fn refresh(&mut self, snapshot: Snapshot, at: Instant) {
        let pool = self.pool_id();
        let pool_index = pool_ids(&snapshot).position(|id| Some(id) == pool).unwrap_or(0);
        let moved_to = snapshot.pools.get(pool_index).and_then(|pool| self.row_in(pool));
        (self.snapshot, self.heard_at, self.trouble) = (snapshot, at, None);
        self.pool_index = pool_index;
        self.row = moved_to.unwrap_or(self.row.min(self.last_row()));
        self.record();
    }

    /// Where the selected row is in a later state of its pool.
    fn row_in(&self, Pool { workers, futures, .. }: &Pool) -> Option<usize> {
        if let Some(chosen) = self.worker() {
            let is_it = |it: &Worker| it.name == chosen.name && it.thread_id == chosen.thread_id;
            return workers.iter().position(is_it);
        }
        let site = &self.futures()?.oldest.submitted_at;
        Some(workers.len() + futures.iter().position(|it| it.oldest.submitted_at == *site)?)
    }

    fn last_row(&self) -> usize {
        self.pool().map_or(0, |pool| pool.workers.len() + pool.futures.len()).saturating_sub(1)
    }

    fn record(&mut self) {
        let mut before = std::mem::take(&mut self.histories);
        for (id, pool) in pool_ids(&self.snapshot).zip(&self.snapshot.pools) {
            let mut history = before.remove(&id).unwrap_or_default();
            history.record(pool, self.heard_at);
            self.histories.insert(id, history);
        }
    }

    fn step(&mut self, by: isize) {
        if let Screen::Overview = self.screen {
            self.row = self.row.saturating_add_signed(by).min(self.last_row());
        } else {
            self.scroll = self.scroll.saturating_add_signed(by);
        }
    }

    fn switch_pool(&mut self, by: isize) {
        let count = self.snapshot.pools.len();
        if count > 1 && matches!(self.screen, Screen::Overview | Screen::Details) {
            self.pool_index = (self.pool_index + count).saturating_add_signed(by) % count;
            (self.row, self.scroll) = (0, 0);
        }
    }

    /// Asks for the stack of the selected worker, or again for the one on show. That of a
    /// future is here already.
    fn inquire(&mut self, stacks: Stacks) -> Option<Effect> {
        if let Screen::Overview = self.screen {
            if let Some(futures) = self.futures() {
                let site = futures.oldest.submitted_at.clone();
                (self.screen, self.scroll) = (Screen::Awaits(site), 0);
                return None;
            }
            let worker = self.worker()?;
            self.screen = Screen::Stack(Box::new(Inquiry {
                pool: self.pool_id()?,
                worker: worker.name.clone(),
                thread_id: worker.thread_id,
                task: match &worker.state {
                    State::Running { task, .. } => Some(task.clone()),
                    _ => None,
                },
                answer: None,
            }));
        }
        let Screen::Stack(inquiry) = &mut self.screen else { return None };
        (inquiry.answer, self.scroll) = (None, 0);
        self.requests += 1;
        let pool = inquiry.pool.0.clone();
        Some(Effect::Ask(StackRequest { number: self.requests, pool, stacks }))
    }
}

impl Inquiry {
    fn pick(&self, snapshot: Snapshot) -> Result<Worker> {
        let index = pool_ids(&snapshot).position(|id| id == self.pool);
        let pool = index.and_then(|index| snapshot.pools.into_iter().nth(index));
        (pool.context("the pool is gone")?.workers.into_iter())
            .find(|worker| worker.name == self.worker && worker.thread_id == self.thread_id)
            .context("the worker has ended")
    }
}

fn pool_ids(snapshot: &Snapshot) -> impl Iterator<Item = PoolId> {
    let mut seen = HashMap::new();
    snapshot.pools.iter().map(move |pool| {
        let older = seen.entry(&pool.name).and_modify(|count| *count += 1).or_insert(0);
        (pool.name.clone(), *older)
    })
}
