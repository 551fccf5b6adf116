//! `steadypool top`. This thread owns the terminal and never waits on the process, so keys work
//! however slow that is.

mod app;
mod history;
mod poller;
#[cfg(test)]
mod tests;
mod view;

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::TryRecvError;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event};
use signal_hook::consts::TERM_SIGNALS;

use self::app::{App, Effect};
use self::poller::Poller;
use self::view::Theme;
use crate::args::Target;
use crate::remote::{self, Stacks};

/// How soon a reply or a signal is noticed.
const TICK: Duration = Duration::from_millis(100);

pub fn watch(target: &Target) -> Result<()> {
    ensure!(io::stdout().is_terminal(), "top needs a terminal; try `steadypool dump`");
    let process = remote::choose(target.pid)?;
    // Asked before the screen is taken over, so that an error stays readable.
    let mut app = App::new(process.pid, process.dump(None, Stacks::None)?, Instant::now());
    target.pool.as_deref().map_or(Ok(()), |name| app.show_pool(name))?;
    let poller = Poller::start(process)?;

    let told_to_end = Arc::new(AtomicBool::new(false));
    for &signal in TERM_SIGNALS {
        signal_hook::flag::register(signal, Arc::clone(&told_to_end))?;
    }
    // `try_init` also sets a panic hook that restores the terminal.
    let outcome = ratatui::try_init()
        .map_err(Into::into)
        .and_then(|mut terminal| run(&mut terminal, &mut app, &poller, &told_to_end));
    let restored = ratatui::try_restore();
    outcome.and(restored.map_err(Into::into))
}

fn run(
    terminal: &mut DefaultTerminal,
    app: &mut App,
    poller: &Poller,
    told_to_end: &AtomicBool,
) -> Result<()> {
    let theme = Theme::new(std::env::var_os("NO_COLOR").as_deref());
    let mut drawn_at = None::<Instant>;
    while !told_to_end.load(Ordering::Relaxed) {
        // Drawn without news too, since the time that the process has been silent is on show.
        if drawn_at.is_none_or(|at| at.elapsed() >= poller::PERIOD) {
            terminal.draw(|frame| view::draw(frame, app, &theme, Instant::now()))?;
            drawn_at = Some(Instant::now());
        }
        if event::poll(TICK)? {
            drawn_at = None;
            if let Event::Key(key) = event::read()? {
                match app.press(key) {
                    Some(Effect::Quit) => break,
                    Some(Effect::Ask(request)) => poller.ask(request),
                    None => {}
                }
            }
        }
        match poller.updates.try_recv() {
            Ok(update) => {
                app.apply(update);
                drawn_at = None;
            }
            Err(TryRecvError::Empty) => {}
            Err(TryRecvError::Disconnected) => bail!("the thread that asks the process has ended"),
        }
    }
    Ok(())
}
