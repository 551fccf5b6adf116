//! The `PG…` variables, and the files that libpq looks for.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::error::Fault;

#[derive(Default)]
pub(super) struct Environment {
    pub(super) variables: HashMap<String, String>,
    pub(super) home: Option<PathBuf>,
}

impl Environment {
    pub(super) fn of_process() -> Self {
        let variables = env::vars_os().filter_map(|(name, value)| {
            let name = name.into_string().ok().filter(|name| name.starts_with("PG"))?;
            Some((name, value.to_string_lossy().into_owned()))
        });
        let home = match cfg!(windows) {
            true => env::var_os("APPDATA").map(|data| Path::new(&data).join("postgresql")),
            false => env::home_dir(),
        };
        Self { variables: variables.collect(), home }
    }

    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn password_file(&self) -> Option<PathBuf> {
        Some(self.home.as_ref()?.join(if cfg!(windows) { "pgpass.conf" } else { ".pgpass" }))
    }

    /// A file in `~/.postgresql`, if it is there.
    pub(super) fn tls_file(&self, name: &str) -> Option<PathBuf> {
        let folder = self.home.as_ref()?.join(if cfg!(windows) { "" } else { ".postgresql" });
        Some(folder.join(name)).filter(|file| file.exists())
    }

    /// Returns where a service is defined, for people, and its settings.
    pub(super) fn service(&self, name: &str) -> Result<(String, Vec<(String, String)>), Fault> {
        let own = self.variable("PGSERVICEFILE").map(PathBuf::from);
        let own = own.or_else(|| Some(self.home.as_ref()?.join(".pg_service.conf")));
        let shared = self.variable("PGSYSCONFDIR").map(|it| Path::new(it).join("pg_service.conf"));
        for file in own.into_iter().chain(shared) {
            let origin = format!("the service file {file:?}");
            let refuse = |why| Fault::Setting { origin: origin.clone(), why };
            let text = match fs::read_to_string(&file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                text => text.map_err(|error| refuse(format!("cannot be read: {error}")))?,
            };
            if let Some(settings) = section(&text, name) {
                let bad_line = |number| refuse(format!("has no key=value on line {number}"));
                return settings.map_err(bad_line).map(|settings| (origin, settings));
            }
        }
        Err(Fault::Setting {
            origin: format!("the service {name:?}"),
            why: "is not in ~/.pg_service.conf, PGSERVICEFILE or PGSYSCONFDIR".to_owned(),
        })
    }
}

/// The settings under `[name]`, or the number of a line there that is none.
fn section(text: &str, name: &str) -> Option<Result<Vec<(String, String)>, usize>> {
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1_usize..);
    let heading = format!("[{name}]");
    lines.find(|(line, _)| line.starts_with(&heading))?;
    let settings = lines
        .take_while(|(line, _)| !line.starts_with('['))
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
        .map(|(line, number)| {
            let (key, value) = line.split_once('=').ok_or(number)?;
            Ok((key.trim_end().to_owned(), value.to_owned()))
        });
    Some(settings.collect())
}
