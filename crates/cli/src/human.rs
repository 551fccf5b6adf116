//! Short forms of numbers, spans of time and paths, for narrow columns.

pub fn span(seconds: f64) -> String {
    match seconds {
        ..=0.0 => "0s".to_owned(),
        ..0.001 => format!("{:.0}µs", seconds * 1e6),
        ..1.0 => format!("{:.0}ms", seconds * 1e3),
        ..10.0 => format!("{seconds:.1}s"),
        _ => match seconds as u64 {
            whole @ ..60 => format!("{whole}s"),
            whole @ ..3600 => format!("{}m{:02}s", whole / 60, whole % 60),
            whole @ ..86_400 => format!("{}h{:02}m", whole / 3600, whole / 60 % 60),
            whole => format!("{}d{:02}h", whole / 86_400, whole / 3600 % 24),
        },
    }
}

pub fn count(count: f64) -> String {
    match count {
        ..1e4 => format!("{count:.0}"),
        ..1e6 => format!("{:.0}k", count / 1e3),
        ..1e9 => format!("{:.1}M", count / 1e6),
        _ => format!("{:.1}G", count / 1e9),
    }
}

/// A size that may have no limit.
pub fn limit(limit: Option<u64>) -> String {
    limit.map_or_else(|| "∞".to_owned(), |limit| count(limit as f64))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `src/billing/mail.rs:12:9` as `mail.rs:12`.
pub fn site(site: &str) -> &str {
    let site = file_name(site);
    site.rsplit_once(':').map_or(site, |(line, _column)| line)
}
