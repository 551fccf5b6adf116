//! What `top` draws, given replies and keys.

use std::time::{Duration, Instant};

use anyhow::anyhow;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Color;
use serde_json::{Value, json};

use super::app::{App, Effect};
use super::poller::{StackRequest, Update};
use super::view::{self, Theme};
use crate::remote::reply::Snapshot;
use crate::remote::{Gone, Stacks};

fn worker(name: &str, task: &str) -> Value {
    json!({
        "name": name, "state": "running", "age": 75.0, "cpu": 0.5, "inline": [],
        "task": { "name": task, "submitted_at": "src/rates.rs:12:9" },
        "stack": { "frames": [{ "function": format!("in_{task}"), "place": "src/io.rs:7" }] },
    })
}

fn pool(name: &str) -> Value {
    json!({
        "name": name, "taken_at": 100.0, "lifecycle": "running",
        "settings": { "core_threads": 1, "max_threads": 4 },
        "problems": [{ "description": format!("rates has stalled{} the end", " and on".repeat(20)) }],
        "stats": {
            "threads": 2, "queued": 0, "running": 2, "finished": 100, "succeeded": 90, "cancelled": 3,
        },
        "sampled": { "count": 10, "wait": 5.0 },
        "workers": [worker("w-1", "rates"), worker("w-2", "mail")],
        "queue": [],
        "jobs": [{
            "name": "sync", "submitted_at": "src/jobs.rs:3:1", "state": "active", "in_flight": false,
            "overdue": false, "runs": 9, "failures": 7, "failures_in_a_row": 4, "next_run": 130.0,
        }],
        "recent_failures": [{
            "kind": "Errored", "task": "sync", "submitted_at": "src/jobs.rs:3:1",
            "message": "no stock", "causes": ["503"], "ago": 2.0,
        }],
        "unread_failures": [],
    })
}

fn snapshot(pools: &[Value]) -> Snapshot {
    serde_json::from_value(json!({ "program": "/bin/shop", "pools": pools, "text": "" })).unwrap()
}

fn app(pools: &[Value]) -> App {
    App::new(42, snapshot(pools), Instant::now())
}

fn poll(app: &mut App, pools: &[Value]) {
    app.apply(Update::Polled(Ok(snapshot(pools)), app.heard_at + Duration::from_secs(2)));
}

fn draw(app: &mut App, (width, height): (u16, u16), theme: &Theme, now: Instant) -> Buffer {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| view::draw(frame, app, theme, now)).unwrap().buffer.clone()
}

/// The rows of an 80x24 screen, with runs of spaces as one.
fn screen_at(app: &mut App, now: Instant) -> String {
    let buffer = draw(app, (80, 24), &Theme::new(None), now);
    let rows =
        buffer.content.chunks(80).map(|row| String::from_iter(row.iter().map(|c| c.symbol())));
    rows.map(|row| Vec::from_iter(row.split_whitespace()).join(" ") + "\n").collect()
}

#[track_caller]
fn shows(app: &mut App, parts: &[&str]) -> String {
    let screen = screen_at(app, app.heard_at);
    for part in parts {
        assert!(screen.contains(part), "no {part:?} in\n{screen}");
    }
    screen
}

fn press(app: &mut App, code: KeyCode) -> Option<StackRequest> {
    match app.press(code.into())? {
        Effect::Ask(request) => Some(request),
        Effect::Quit => panic!("{code} quit"),
    }
}

#[test]
fn everything_fits_80_by_24() {
    let parts = [
        "shop (pid 42) pool 1/1 \"a\" running 1 problem",
        "threads 2 (1-4) running 2 queued 0/∞ finished 100 failed 7",
        "> w-1 rates rates.rs:12 1m15s 50% running",
        "sync active 9 7 4 never in 30s",
        "rates has stalled",
        "2.0s ago sync: Errored: no stock: 503",
        "q quit ↑↓ select Enter stack S stack by SIGNAL d details Tab pool",
    ];
    shows(&mut app(&[pool("a")]), &parts);
}

#[test]
fn fields_and_states_of_a_later_library_are_tolerated() {
    let mut later = pool("a");
    later["stats"]["stolen"] = 3.into();
    later["workers"][0] = json!({ "name": "w-1", "state": "parked", "age": "long" });
    later["workers"][1]["blocked_on"] = json!({ "lock": "accounts" });
    shows(&mut app(&[later]), &["> w-1 unknown", "w-2 mail rates.rs:12 1m15s 50% running"]);
}

#[test]
fn plots_come_from_differences() {
    let (mut app, mut later) = (app(&[pool("a")]), pool("a"));
    shows(&mut app, &["tasks/s - (peak -)"]);
    (later["stats"]["finished"], later["stats"]["queued"]) = (700.into(), 8.into());
    later["sampled"] = json!({ "count": 14, "wait": 6.0 });
    poll(&mut app, &[later.clone()]);
    shows(&mut app, &["tasks/s 300 (peak 300) queued 8 (peak 8) wait 250ms (peak 250ms)\n█ █ █"]);
    poll(&mut app, &[later]);
    shows(&mut app, &["tasks/s 0 (peak 300) queued 8 (peak 8) wait - (peak 250ms)"]);
}

#[test]
fn many_workers_scroll_and_leave_room_for_the_rest() {
    let mut crowded = pool("a");
    crowded["workers"] = (0..50).map(|n| worker(&format!("w-{n}"), "rates")).collect();
    let mut app = app(&[crowded]);
    for _ in 0..6 {
        press(&mut app, KeyCode::PageDown);
    }
    shows(&mut app, &["WORKER 10/50", "> w-49", "sync active", "has stalled", "no stock"]);
}

#[test]
fn the_selection_follows_its_pool_and_worker() {
    let mut app = app(&[pool("a"), pool("b")]);
    press(&mut app, KeyCode::Tab);
    press(&mut app, KeyCode::Down);
    shows(&mut app, &["pool 2/2 \"b\"", "> w-2"]);
    let mut later = pool("b");
    later["workers"] = json!([worker("w-2", "mail"), worker("w-3", "new")]);
    poll(&mut app, &[later, pool("c")]);
    shows(&mut app, &["pool 1/2 \"b\"", "> w-2"]);
    poll(&mut app, &[]);
    shows(&mut app, &["The process has no pools."]);
}

#[test]
fn enter_opens_a_stack_and_only_capital_s_signals() {
    let mut app = app(&[pool("a")]);
    press(&mut app, KeyCode::Down);
    let plain = press(&mut app, KeyCode::Enter).unwrap();
    let signalled = press(&mut app, KeyCode::Char('S')).unwrap();
    assert_eq!((plain.stacks, signalled.stacks), (Stacks::Blocked, Stacks::All));
    assert!(press(&mut app, KeyCode::Char('s')).is_none());

    app.apply(Update::Stacks(plain.number, Ok(snapshot(&[pool("a")]))));
    shows(&mut app, &["Asking..."]);
    app.apply(Update::Stacks(signalled.number, Ok(snapshot(&[pool("a")]))));
    shows(&mut app, &["STACK OF w-2", "(from src/rates.rs:12:9)", "0: in_mail\nat src/io.rs:7"]);
    press(&mut app, KeyCode::Esc);
    shows(&mut app, &["> w-2"]);
}

#[test]
fn a_stack_says_if_it_is_of_another_task_or_missing() {
    let (mut app, mut later) = (app(&[pool("a")]), pool("a"));
    let request = press(&mut app, KeyCode::Enter).unwrap();
    later["workers"][0] = worker("w-1", "next");
    later["workers"][0]["stack"] = json!({ "frames": [], "note": "it is on a CPU" });
    app.apply(Update::Stacks(request.number, Ok(snapshot(&[later]))));
    shows(&mut app, &["has moved on from rates", "it is on a CPU", "S signals every"]);
}

#[test]
fn details_give_a_long_problem_in_full() {
    let mut app = app(&[pool("a")]);
    assert!(!shows(&mut app, &[]).contains("the end"));
    press(&mut app, KeyCode::Char('d'));
    press(&mut app, KeyCode::PageDown);
    shows(&mut app, &["rates has stalled", "the end", "(from src/jobs.rs:3:1)"]);
}

#[test]
fn a_shared_job_shows_who_ran_it_last_and_how_that_went() {
    let mut shared = pool("a");
    shared["jobs"][0]["shared"] = json!({ "last_run": {
        "replica": "web\x1b2", "started_at": 90.0, "ended_at": 95.0,
        "outcome": "failed", "message": "no\nroute",
    }});
    let mut app = app(&[shared]);
    shows(&mut app, &["LAST RUN", r"sync active 7 in 30s failed on web\u{1b}2"]);
    press(&mut app, KeyCode::Char('d'));
    shows(&mut app, &["5.0s ago:", r"no\nroute"]);
}

#[test]
fn a_silent_or_exited_process_keeps_its_last_state_on_show() {
    let mut app = app(&[pool("a")]);
    let later = app.heard_at + Duration::from_secs(4);
    assert!(screen_at(&mut app, later).contains("4.0s old: waiting for the process"));
    app.apply(Update::Polled(Err(anyhow!("no answer")), later));
    shows(&mut app, &["old: no answer", "> w-1"]);
    poll(&mut app, &[pool("a")]);
    shows(&mut app, &["threads 2"]);
    app.apply(Update::Polled(Err(anyhow!(Gone).context("process 42")), later));
    shows(&mut app, &["The process has exited", "> w-1"]);
}

#[test]
fn every_screen_draws_at_every_size() {
    let mut app = app(&[pool("池")]);
    let now = app.heard_at;
    for key in [KeyCode::Enter, KeyCode::Char('d'), KeyCode::Esc] {
        if let Some(request) = press(&mut app, key) {
            app.apply(Update::Stacks(request.number, Ok(snapshot(&[pool("池")]))));
        }
        for width in [0, 1, 2, 3, 5, 9, 30, 250] {
            for height in [0, 1, 2, 3, 4, 5, 8, 19, 70] {
                let buffer = draw(&mut app, (width, height), &Theme::new(None), now);
                assert!(width == 0 || height < 3 || buffer[(0, height - 1)].symbol() == "q");
            }
        }
    }
}

#[test]
fn no_color_leaves_no_colour() {
    let mut app = app(&[pool("a")]);
    let mut has_colour = |no_color: &str| {
        let buffer = draw(&mut app, (80, 24), &Theme::new(Some(no_color.as_ref())), Instant::now());
        buffer.content.iter().any(|cell| (cell.fg, cell.bg) != (Color::Reset, Color::Reset))
    };
    assert!(has_colour("") && !has_colour("1"));
}

#[test]
fn every_string_stays_text() {
    fn spoil(value: &mut Value) {
        match value {
            Value::String(text) if text != "running" => text.insert_str(0, "\x1b\u{9b}\u{202e}\n"),
            Value::Array(items) => items.iter_mut().for_each(spoil),
            Value::Object(fields) => fields.values_mut().for_each(spoil),
            _ => {}
        }
    }
    let mut pools = [pool("a")];
    spoil(&mut pools[0]);
    let mut app = app(&pools);
    for key in [KeyCode::Enter, KeyCode::Char('d'), KeyCode::Esc] {
        if let Some(request) = press(&mut app, key) {
            app.apply(Update::Stacks(request.number, Ok(snapshot(&pools))));
        }
        let screen = shows(&mut app, &[r"\u{1b}\u{9b}\u{202e}\n"]);
        assert!(!screen.contains(['\x1b', '\u{9b}', '\u{202e}']), "{screen:?}");
    }
}

#[test]
fn q_and_control_c_quit() {
    for key in [KeyCode::Char('q').into(), KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL)]
    {
        assert!(matches!(app(&[]).press(key), Some(Effect::Quit)));
    }
}

#[test]
fn frames_of_std_leave_room_for_the_users_own() {
    let (mut app, mut deep) = (app(&[pool("a")]), pool("a"));
    let in_std = json!({ "function": "read".repeat(40), "place": "/rustc/0a/library/io.rs:1" });
    deep["workers"][0]["stack"]["frames"].as_array_mut().unwrap().splice(..0, vec![in_std; 12]);
    let request = press(&mut app, KeyCode::Enter).unwrap();
    app.apply(Update::Stacks(request.number, Ok(snapshot(&[deep]))));
    shows(&mut app, &["12: in_rates\nat src/io.rs:7"]);
}

fn with_futures() -> Value {
    let frames = json!([
        { "function": "tokio::sync::Mutex<T>::lock", "place": "/c/registry/src/i/mutex.rs:4:1" },
        { "function": "shop::quote", "place": "./src/quotes.rs:31:18" },
        { "function": "shop::serve", "place": "./src/main.rs:8:5" },
    ]);
    let mut pool = pool("a");
    pool["stats"]["running"] = 1203.into();
    pool["futures"] = json!([
        { "count": 1200, "age": 90.0, "stack": { "frames": frames },
          "oldest": { "name": "quote", "submitted_at": "src/main.rs:20:9" } },
        { "count": 1, "age": 0.0, "stack": { "frames": [], "note": "it has\x1bended" },
          "oldest": { "submitted_at": "src/main.rs:40:9" } },
    ]);
    pool
}

#[test]
fn futures_show_where_they_wait_and_are_not_taken_for_busy_workers() {
    let parts = [
        "running 2 futures 1201 queued",
        "quote main.rs:20 1200 1m30s quotes.rs:31",
        r"(unnamed) main.rs:40 1 it has\u{1b}ended",
        "sync active",
        "no stock",
    ];
    shows(&mut app(&[with_futures()]), &parts);
}

#[test]
fn the_selection_follows_a_call_site_and_enter_opens_its_awaits() {
    let (mut app, mut later) = (app(&[with_futures()]), with_futures());
    press(&mut app, KeyCode::Down);
    press(&mut app, KeyCode::Down);
    later["workers"] = json!([]);
    poll(&mut app, &[later]);
    shows(&mut app, &["> quote"]);
    assert!(press(&mut app, KeyCode::Char('S')).is_none());
    shows(&mut app, &["1200 under way", "1: shop::quote\nat ./src/quotes.rs:31:18"]);
    poll(&mut app, &[pool("a")]);
    shows(&mut app, &["None is under way now."]);
}
