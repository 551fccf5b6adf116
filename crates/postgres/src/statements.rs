//! The store's operations, each one statement for any number of jobs.
//!
//! Every statement is unnamed, takes one round trip and commits by itself. So a pooler may send each
//! to another server process, and a replica that is paused holds no lock. Writes skip rows that are
//! locked: replicas cannot deadlock, and one job cannot hold up the rest.

use std::time::{Duration, SystemTime};

use steadypool::store::{Claim, Cursor, Finish, Record, Renewal, Run, RunOutcome};
use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use crate::connection::Client;
use crate::error::Fault;
use crate::schema;

/// Keeps a time-out within what an interval holds.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);
/// How often the replicas, between them, note that they still have a job.
const NOTE_SEEN_EVERY: Duration = Duration::from_secs(5 * 60);

pub(crate) fn read(client: &mut Client, jobs: &[String]) -> Result<Vec<Record>, Fault> {
    let (read, names) = (include_str!("sql/read.sql"), [(&jobs as _, Type::TEXT_ARRAY)]);
    let mut rows = client.query_typed(read, &names)?;
    if rows.len() < jobs.len() {
        client.execute_typed(include_str!("sql/enrol.sql"), &names)?;
        rows = client.query_typed(read, &names)?;
    }
    let records = rows.iter().map(record).collect::<Result<_, _>>()?;
    note_seen(client, &rows)?;
    Ok(records)
}

/// Notes that a replica has these jobs, where the last such note is old.
fn note_seen(client: &mut Client, rows: &[Row]) -> Result<(), Fault> {
    let mut names = Vec::<&str>::new();
    for row in rows.iter().filter(|row| has_column(row, "seen_at")) {
        let seen_at = added_time(row, "seen_at")?.unwrap_or(row.try_get("created_at")?);
        if seen_at + NOTE_SEEN_EVERY <= row.try_get("now")? {
            names.push(row.try_get("name")?);
        }
    }
    if !names.is_empty() {
        client.execute_typed(include_str!("sql/note_seen.sql"), &[(&names, Type::TEXT_ARRAY)])?;
    }
    Ok(())
}

pub(crate) fn claim(
    client: &mut Client,
    claims: &[Claim],
    history: u32,
    timeout: Duration,
) -> Result<(), Fault> {
    let columns = [
        column(claims, Type::TEXT_ARRAY, |it| &it.job),
        column(claims, Type::INT8_ARRAY, |it| it.version.cast_signed()),
        column(claims, Type::TIMESTAMPTZ_ARRAY, |it| it.cursor.through),
        column(claims, Type::TIMESTAMPTZ_ARRAY, |it| it.cursor.next_due),
        column(claims, Type::INT8_ARRAY, |it| it.cursor.runs.cast_signed()),
        column(claims, Type::INT8_ARRAY, |it| it.cursor.missed.cast_signed()),
        column(claims, Type::TEXT_ARRAY, |it| &it.replica),
        column(claims, Type::INT8_ARRAY, |it| Some(it.start?.claimant.cast_signed())),
        column(claims, Type::TIMESTAMPTZ_ARRAY, |it| Some(it.start?.scheduled_at)),
        column(claims, Type::INT8_ARRAY, |it| Some(i64::from(it.start?.reruns))),
        column(claims, Type::FLOAT8_ARRAY, |it| Some(it.start?.lease.as_secs_f64())),
        (Box::new(i64::from(history)), Type::INT8),
        (Box::new(timeout.min(LONGEST_WAIT).as_secs_f64()), Type::FLOAT8),
    ];
    execute(client, include_str!("sql/claim.sql"), &columns)
}

pub(crate) fn renew(client: &mut Client, renewals: &[Renewal]) -> Result<(), Fault> {
    let columns = [
        column(renewals, Type::TEXT_ARRAY, |it| &it.job),
        column(renewals, Type::INT8_ARRAY, |it| it.token.cast_signed()),
        column(renewals, Type::FLOAT8_ARRAY, |it| it.lease.as_secs_f64()),
    ];
    execute(client, include_str!("sql/renew.sql"), &columns)
}

pub(crate) fn finish(client: &mut Client, finishes: &[Finish]) -> Result<(), Fault> {
    let columns = [
        column(finishes, Type::TEXT_ARRAY, |it| &it.job),
        column(finishes, Type::INT8_ARRAY, |it| it.token.cast_signed()),
        column(finishes, Type::TEXT_ARRAY, |it| it.outcome.name()),
        column(finishes, Type::TEXT_ARRAY, |it| it.outcome.message()),
    ];
    execute(client, include_str!("sql/finish.sql"), &columns)
}

type Parameter<'a> = (Box<dyn ToSql + Sync + 'a>, Type);

/// One field of every item, as an array.
fn column<'a, T, F: ToSql + Sync + 'a>(
    items: &'a [T],
    array: Type,
    field: impl Fn(&'a T) -> F,
) -> Parameter<'a> {
    (Box::new(Vec::from_iter(items.iter().map(field))), array)
}

fn execute(client: &mut Client, sql: &str, parameters: &[Parameter<'_>]) -> Result<(), Fault> {
    let parameters = parameters.iter().map(|(value, kind)| (&**value as _, kind.clone()));
    client.execute_typed(sql, &Vec::from_iter(parameters))?;
    Ok(())
}

pub(crate) fn record(row: &Row) -> Result<Record, Fault> {
    // A newer release may have changed the format since this connection was made.
    schema::check_format(row.try_get("format")?)?;
    Ok(Record {
        now: row.try_get("now")?,
        created_at: row.try_get("created_at")?,
        version: unsigned(row, "version")?,
        cursor: Cursor {
            through: row.try_get("through")?,
            next_due: row.try_get("next_due")?,
            runs: unsigned(row, "runs")?,
            missed: unsigned(row, "missed")?,
        },
        last_run: row.try_get::<_, Option<&str>>("outcome")?.map(|_| run(row)).transpose()?,
        last_success: row.try_get("last_success")?,
        paused_at: added_time(row, "paused_at")?,
    })
}

fn run(row: &Row) -> Result<Run, Fault> {
    Ok(Run {
        replica: row.try_get("replica")?,
        claimant: unsigned(row, "claimant")?,
        token: unsigned(row, "token")?,
        scheduled_at: row.try_get("scheduled_at")?,
        reruns: unsigned(row, "reruns")?.try_into().unwrap_or(u32::MAX),
        started_at: row.try_get("started_at")?,
        until: row.try_get("ends_at")?,
        outcome: outcome(row)?,
    })
}

pub(crate) fn outcome(row: &Row) -> Result<Option<RunOutcome>, Fault> {
    let message: Option<String> = row.try_get("message")?;
    Ok(match row.try_get("outcome")? {
        "running" => None,
        "succeeded" => Some(RunOutcome::Succeeded),
        "cancelled" => Some(RunOutcome::Cancelled),
        "lost" => Some(RunOutcome::Lost),
        "released" => Some(RunOutcome::Released),
        _failed => Some(RunOutcome::Failed(message.unwrap_or_default())),
    })
}

/// Reads a column that older tables lack until someone adds it, which may be at any time.
pub(crate) fn added_time(row: &Row, column: &str) -> Result<Option<SystemTime>, Fault> {
    Ok(if has_column(row, column) { row.try_get(column)? } else { None })
}

fn has_column(row: &Row, name: &str) -> bool {
    row.columns().iter().any(|column| column.name() == name)
}

pub(crate) fn unsigned(row: &Row, column: &str) -> Result<u64, Fault> {
    Ok(row.try_get::<_, i64>(column)?.cast_unsigned())
}
