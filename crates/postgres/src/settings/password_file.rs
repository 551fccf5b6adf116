//! libpq's password file, with lines of `host:port:database:user:password`.

use std::path::Path;
use std::{fs, io};

/// Returns the password of the first line that matches, or why the file is ignored.
pub(super) fn find(file: &Path, wanted: [&str; 4]) -> Result<Option<Vec<u8>>, String> {
    let text = match read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        text => text.map_err(|why| format!("the password file {file:?} was ignored: {why}"))?,
    };
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let mut lines = text.split(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"#"));
    Ok(lines.find_map(|line| password(line.strip_suffix(b"\r").unwrap_or(line), wanted)))
}

fn read(file: &Path) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(file)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077 != 0 {
        return Err(io::Error::other("others have access to it; chmod 600 it"));
    }
    fs::read(file)
}

fn password(mut line: &[u8], wanted: [&str; 4]) -> Option<Vec<u8>> {
    for wanted in wanted {
        let (field, rest) = split_field(line);
        if !line.starts_with(b"*:") && field != wanted.as_bytes() {
            return None;
        }
        line = rest?;
    }
    Some(split_field(line).0)
}

/// Returns the first field without its escapes, and what follows its colon if it has one.
fn split_field(line: &[u8]) -> (Vec<u8>, Option<&[u8]>) {
    let (mut field, mut bytes) = (Vec::new(), line.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b':' => return (field, Some(bytes.as_slice())),
            b'\\' => field.push(*bytes.next().unwrap_or(byte)),
            _ => field.push(*byte),
        }
    }
    (field, None)
}
