//! The tables, and the version of their format.

use crate::connection::Client;
use crate::error::Fault;

const FORMAT: i32 = 1;

/// Makes sure that a fresh connection has tables that this code can use. Where they exist, that
/// needs no right to create any.
pub(crate) fn prepare(client: &mut Client) -> Result<(), Fault> {
    // Tables further along the search path are another service's.
    let survey = client.query_typed_one(
        "SELECT current_setting('server_encoding'),
            count(*) FILTER (WHERE tablename = 'steadypool_format') = 1,
            count(*) FILTER (WHERE tablename IN ('steadypool_jobs', 'steadypool_runs')) = 2
        FROM pg_tables WHERE schemaname = current_schema()",
        &[],
    )?;
    let (encoding, has_format, has_tables): (&str, bool, bool) =
        (survey.try_get(0)?, survey.try_get(1)?, survey.try_get(2)?);
    // One message that could not be converted would fail all that are sent with it.
    if !matches!(encoding, "UTF8" | "SQL_ASCII") {
        return Err(Fault::Unfit(format!("has the encoding {encoding:?}, but needs UTF8")));
    }
    if has_format {
        let row = client.query_typed_one("SELECT max(version) FROM steadypool_format", &[])?;
        check_format(row.try_get(0)?)?;
    }
    if !(has_format && has_tables) {
        client.batch_execute(include_str!("sql/create.sql"))?;
    }
    Ok(())
}

pub(crate) fn check_format(found: Option<i32>) -> Result<(), Fault> {
    match found {
        Some(FORMAT) => Ok(()),
        Some(found) if found > FORMAT => Err(Fault::NewerFormat { found, known: FORMAT }),
        _ => Err(Fault::Unfit("has no valid version in the table steadypool_format".to_owned())),
    }
}
