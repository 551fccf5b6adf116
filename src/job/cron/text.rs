//! Separates an expression's fields from what gets pasted with them.

use super::field::{Field, WEEKDAY};
use super::zone;

const QUOTES: [char; 7] = ['"', '\'', '`', '“', '”', '‘', '’'];

#[derive(Default)]
pub(super) struct Pasted<'a> {
    /// The fields, or a macro and its arguments.
    pub(super) words: Vec<String>,
    pub(super) zones: Vec<&'a str>,
}

impl<'a> Pasted<'a> {
    /// A comment or command ends with its line, so that a second expression is not passed over.
    pub(super) fn read(expression: &'a str) -> Self {
        let mut pasted = Self::default();
        for line in expression.trim_start_matches('\u{feff}').split(['\n', '\r']) {
            let words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
            let words = words.map(|word| word.trim_matches(QUOTES)).filter(|word| !word.is_empty());
            pasted.add_line(&Vec::from_iter(words));
        }
        pasted
    }

    pub(super) fn zone_other_than(&self, name: &str) -> Option<&'a str> {
        self.zones.iter().copied().find(|own| !own.eq_ignore_ascii_case(name))
    }

    fn add_line(&mut self, line: &[&'a str]) {
        for (index, &word) in line.iter().enumerate() {
            let rest = &line[index + 1..];
            let is_last = rest.is_empty() || (self.may_have_command() && is_command(rest));
            if is_last && word.starts_with(char::is_alphabetic) && zone::is_name(word) {
                self.zones.push(word);
            } else if self.may_have_command() && is_command(&line[index..]) {
                return;
            } else if let Some(zone) = assigned_zone(word) {
                self.zones.push(zone.trim_matches(QUOTES));
            } else if let Some(list) = self.words.last_mut()
                && (list.ends_with(',') || word.starts_with(','))
            {
                list.push_str(word);
            } else {
                self.words.push(word.to_owned());
            }
        }
    }

    /// Whether a crontab line's command would come next.
    fn may_have_command(&self) -> bool {
        match &self.words[..] {
            [only] => only.starts_with('@') && !only.eq_ignore_ascii_case("@every"),
            words => words.len() == 5 && !words[4].ends_with(','),
        }
    }
}

fn assigned_zone(word: &str) -> Option<&str> {
    let (variable, zone) = word.split_once('=')?;
    ["CRON_TZ", "TZ"].iter().any(|it| it.eq_ignore_ascii_case(variable)).then_some(zone)
}

/// It takes a path to tell a command from a mistyped sixth field, which would shift all the others.
fn is_command(words: &[&str]) -> bool {
    let is_path = |word: &&str| {
        let name = ["/", "./", "../", "~/", "$"].iter().find_map(|start| word.strip_prefix(start));
        name.is_some_and(|name| !name.starts_with(char::is_numeric))
    };
    let is_field = words[0].starts_with(|c: char| c.is_numeric() || "*?,".contains(c))
        || Field::read(&WEEKDAY, words[0]).is_ok();
    !is_field && words.iter().any(is_path)
}
