//! A client's request: one line, which holds a JSON object.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use nojson::{RawJsonOwned, RawJsonValue};

use crate::inspect::json::to_line;

const MAX_BYTES: usize = 4096;
/// The time for a whole request to arrive.
const TIMEOUT: Duration = Duration::from_secs(1);

/// Every error is a reason to give to the client.
pub(super) struct Request(RawJsonOwned);

impl Request {
    pub(super) fn read(mut stream: &UnixStream) -> Result<Self, String> {
        let began = Instant::now();
        let (mut bytes, mut length) = (vec![0; MAX_BYTES], 0);
        while !bytes[..length].contains(&b'\n') {
            if length == MAX_BYTES {
                return Err(format!("the request is longer than {MAX_BYTES} bytes"));
            }
            // A timeout of zero is refused, which ends the loop as well.
            let timeout = stream.set_read_timeout(Some(TIMEOUT.saturating_sub(began.elapsed())));
            match timeout.and_then(|()| stream.read(&mut bytes[length..])) {
                Ok(0) => break,
                Ok(read) => length += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(_) => return Err(format!("no whole request came within {TIMEOUT:?}")),
            }
        }
        let line = bytes[..length].split(|&byte| byte == b'\n').next().unwrap_or_default();
        let json = str::from_utf8(line).map_err(|error| error.to_string());
        let json = json.and_then(|it| RawJsonOwned::parse(it).map_err(|error| error.to_string()));
        json.map(Self).map_err(|error| format!("the request is not JSON: {error}"))
    }

    pub(super) fn text(&self, field: &str) -> Result<String, String> {
        let text = self.get(field).and_then(|it| it.try_into().ok());
        text.ok_or_else(|| format!("the request needs a string {field:?}"))
    }

    pub(super) fn optional_text(&self, field: &str) -> Result<Option<String>, String> {
        self.get(field).map(|_| self.text(field)).transpose()
    }

    pub(super) fn number(&self, field: &str) -> Result<Option<usize>, String> {
        let read = |it: RawJsonValue| it.try_into().map_err(|_| wrong(field, it, "a whole number"));
        self.get(field).map(read).transpose()
    }

    pub(super) fn flag(&self, field: &str) -> Result<bool, String> {
        let read = |it: RawJsonValue| it.try_into().map_err(|_| wrong(field, it, "true or false"));
        self.get(field).map_or(Ok(false), read)
    }

    /// A null counts as absent. Of a field that is repeated the last counts, as in most readers.
    fn get(&self, field: &str) -> Option<RawJsonValue<'_, '_>> {
        let is_it =
            |(key, _): &(RawJsonValue, _)| key.to_unquoted_string_str().is_ok_and(|it| it == field);
        let (_, value) = self.0.value().to_object().ok()?.filter(is_it).last()?;
        (!value.kind().is_null()).then_some(value)
    }
}

fn wrong(field: &str, value: RawJsonValue<'_, '_>, expected: &str) -> String {
    format!("{field} is {}, but must be {expected}", to_line(&value))
}
