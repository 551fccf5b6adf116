//! Users' text cannot act on a terminal or forge a line.

use steadypool::Schedule;

use crate::scenes::*;
use crate::support::*;

#[test]
fn names_and_messages_stay_text_in_dumps_health_and_stall_reports() {
    let rig = Rig::with(|pool| {
        pool.name("mail\u{202e}").threads(2).stall_after(MINUTE).thread_name(|_| HOSTILE.to_owned())
    });
    rig.schedule(HOSTILE, Schedule::every(SECOND), || Err::<(), _>(HOSTILE)).unwrap();
    (0..3).for_each(|_| rig.step(SECOND));
    rig.task(HOSTILE).execute(|| panic!("{HOSTILE}"));
    rig.settle();

    let gate = Gate::new();
    let awaited = rig.task(HOSTILE).submit(gate.task());
    gate.await_arrivals(1);
    rig.task(HOSTILE).execute(move || awaited.join());
    await_blocked(&rig, 1);
    rig.clock.advance(MINUTE);
    let mut texts = vec![rig.dump().to_string(), rig.health().to_string()];
    let reports = reports(&rig).into_iter();
    texts.extend(reports.filter(|report| report.stack().is_some()).map(|stall| stall.to_string()));
    gate.open();

    assert_eq!(texts.len(), 4);
    for text in texts {
        assert_contains(&text, &[r"a\u{1b}[2J\nforged"]);
        assert_harmless(&text);
    }
}

#[test]
fn an_unread_failure_stays_text_in_a_dump() {
    let rig = watched(1);
    let _held = rig.submit(|| Err::<(), _>(anyhow::anyhow!(HOSTILE).context(HOSTILE)));
    rig.settle();
    let dump = rig.dump().to_string();
    assert_occurs(&dump, r"\nforged", 2);
    assert_harmless(&dump);
}
