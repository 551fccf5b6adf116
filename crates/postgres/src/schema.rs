//! The tables, and the version of their format.
//!
//! Replicas refuse a version that they do not know, so format 1 is only added to, and all that a
//! replica does works without the additions. Those of release 0.1.0 insert into `steadypool_runs`
//! by position, and select all columns of `steadypool_jobs` beside names such as `lease`.

use crate::connection::Client;
use crate::error::{Fault, Reason};

const FORMAT: i32 = 1;

const CREATE: &str = include_str!("sql/create.sql");
const ADD_COLUMNS: &str = include_str!("sql/add_columns.sql");
const ADD_KEY: &str = include_str!("sql/add_key.sql");

/// The SQL that makes the tables, or adds what older ones lack, for a migration tool. It is safe to
/// run again, and while replicas are running.
///
/// ```no_run
/// std::fs::write("migrations/0042_steadypool.sql", steadypool_postgres::DDL)?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub const DDL: &str = concat!(
    include_str!("sql/create.sql"),
    "\n-- For tables that steadypool-postgres 0.1.0 has made.\n",
    include_str!("sql/add_columns.sql"),
    include_str!("sql/add_key.sql"),
);

/// Makes sure that a fresh connection leads to a database that this code can use.
pub(crate) fn prepare(client: &mut Client) -> Result<(), Fault> {
    let row = client.query_typed_one("SELECT current_setting('server_encoding')", &[])?;
    match row.try_get(0)? {
        "UTF8" | "SQL_ASCII" => Ok(()),
        // One message that could not be converted would fail all that are sent with it.
        other => Err(Fault::Unfit(format!("has the encoding {other:?}, but needs UTF8"))),
    }
}

/// Makes sure that a replica has tables. Where they exist, that needs no right to create or alter.
pub(crate) fn make_tables(client: &mut Client) -> Result<(), Fault> {
    let mut survey = Survey::take(client)?;
    if !survey.has_tables {
        survey.create(client)?;
        survey = Survey::take(client)?;
    }
    if survey.may_alter {
        for addition in survey.missing_ddl() {
            let _whatever_needs_it_names_it = add(client, addition);
        }
    }
    Ok(())
}

/// What the database has, and what the role may do about it.
pub(crate) struct Survey {
    /// Quoted for SQL, as `schema` is.
    role: String,
    /// Where the tables are, or belong.
    schema: Option<String>,
    may_create: bool,
    may_alter: bool,
    has_tables: bool,
    has_columns: bool,
    has_key: bool,
}

impl Survey {
    fn take(client: &mut Client) -> Result<Self, Fault> {
        let row = client.query_typed_one(include_str!("sql/survey.sql"), &[])?;
        if row.try_get("has_format")? {
            let row = client.query_typed_one("SELECT max(version) FROM steadypool_format", &[])?;
            check_format(row.try_get(0)?)?;
        }
        Ok(Self {
            role: row.try_get("role")?,
            schema: row.try_get("schema")?,
            may_create: row.try_get("may_create")?,
            may_alter: row.try_get("may_alter")?,
            has_tables: row.try_get("has_tables")?,
            has_columns: row.try_get("has_columns")?,
            has_key: row.try_get("has_key")?,
        })
    }

    /// Fails unless the tables exist.
    pub(crate) fn of_tables(client: &mut Client) -> Result<Self, Fault> {
        let survey = Self::take(client)?;
        if survey.has_tables {
            return Ok(survey);
        }
        Err(unfit(&format!(
            "has no steadypool tables in the schema {}; connect with the database, role and \
             search_path that the replicas use",
            survey.schema()?
        )))
    }

    pub(crate) fn missing_ddl(&self) -> impl Iterator<Item = &'static str> + use<> {
        let additions = [(self.has_columns, ADD_COLUMNS), (self.has_key, ADD_KEY)];
        additions.into_iter().filter_map(|(has, ddl)| (!has).then_some(ddl))
    }

    /// Adds the operators' columns if they are missing, or says how to.
    pub(crate) fn need_columns(&self, client: &mut Client) -> Result<(), Fault> {
        let why = match (self.has_columns, self.may_alter) {
            (true, _) => return Ok(()),
            (false, false) => format!("the role {} may not add them", self.role),
            (false, true) => match add(client, ADD_COLUMNS) {
                Ok(()) => return Ok(()),
                Err(fault) => {
                    let cause = std::error::Error::source(&fault).unwrap_or(&fault);
                    format!("they could not be added just now ({cause})")
                }
            },
        };
        Err(unfit(&format!(
            "lacks the columns for this, and {why}; as the tables' owner, run: {}",
            on_one_line(ADD_COLUMNS)
        )))
    }

    fn create(&self, client: &mut Client) -> Result<(), Fault> {
        let (role, schema) = (&self.role, self.schema()?);
        if !self.may_create {
            return Err(unfit(&format!(
                "lacks steadypool's tables, and the role {role} has no permission to create them; \
                 either run `GRANT CREATE ON SCHEMA {schema} TO {role}`, or apply the output of \
                 `steadypool shared ddl` and run `GRANT SELECT ON steadypool_format TO {role}; \
                 GRANT SELECT, INSERT, UPDATE, DELETE ON steadypool_jobs, steadypool_runs TO {role}`"
            )));
        }
        let before = include_str!("sql/before_create.sql");
        Ok(client.batch_execute(&format!("{before} SET LOCAL search_path = {schema}; {CREATE}"))?)
    }

    fn schema(&self) -> Result<&str, Fault> {
        self.schema.as_deref().ok_or_else(|| {
            unfit(&format!(
                "has no schema on the search_path that the role {0} may use; create it, or run \
                 `GRANT USAGE ON SCHEMA .. TO {0}`",
                self.role
            ))
        })
    }
}

/// While an `ALTER` waits for its lock, behind a backup for instance, every replica waits behind
/// it. So it soon gives up.
fn add(client: &mut Client, ddl: &str) -> Result<(), Fault> {
    Ok(client.batch_execute(&format!("SET LOCAL lock_timeout = '100ms'; {ddl}"))?)
}

pub(crate) fn on_one_line(sql: &str) -> String {
    Vec::from_iter(sql.split_whitespace()).join(" ")
}

/// The name of a role or schema can hold any character, and must not act on a terminal.
fn unfit(why: &str) -> Fault {
    Fault::Unfit(Reason::new(why).to_string())
}

pub(crate) fn check_format(found: Option<i32>) -> Result<(), Fault> {
    match found {
        Some(FORMAT) => Ok(()),
        Some(found) if found > FORMAT => Err(Fault::NewerFormat { found, known: FORMAT }),
        _ => Err(Fault::Unfit("has no valid version in the table steadypool_format".to_owned())),
    }
}
