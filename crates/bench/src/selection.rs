//! Picks rows and contenders by name.

use crate::catalogue::ROWS;
use crate::row::Row;

pub type Names = Vec<&'static str>;

pub fn contender_names() -> Names {
    let mut names: Names = ROWS.iter().flat_map(Row::contenders).map(|(name, _)| name).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// The contenders that the comma-separated words of `list` pick.
pub fn contenders(list: &str) -> Result<Names, String> {
    let names = contender_names();
    let picks: Result<Vec<_>, _> = list.split(',').map(|word| pick(&names, word)).collect();
    Ok(picks?.concat())
}

/// The rows that the comma-separated words of `list` pick, in the catalogue's order.
pub fn rows(list: &str) -> Result<Vec<&'static Row>, String> {
    let names: Names = ROWS.iter().map(|row| row.name).collect();
    let mut chosen = Vec::new();
    for word in list.split(',') {
        let is_named =
            |row: &&Row| row.workload.group().name() == word || row.sweep() == Some(word);
        let group: Names = ROWS.iter().filter(is_named).map(|row| row.name).collect();
        chosen.extend(if group.is_empty() { pick(&names, word)? } else { group });
    }
    // A row that is judged against another brings that one along.
    let needed = |row: &&Row| {
        ROWS.iter()
            .filter(|other| chosen.contains(&other.name))
            .any(|other| other.name == row.name || other.target.depends_on_row(row.name))
    };
    Ok(ROWS.iter().filter(needed).collect())
}

/// The name that is `word`, or else those that contain it.
fn pick(names: &[&'static str], word: &str) -> Result<Names, String> {
    let is_whole = names.contains(&word);
    let matches = |name: &&str| if is_whole { *name == word } else { name.contains(word) };
    let picked: Names = names.iter().copied().filter(matches).collect();
    if word.is_empty() || picked.is_empty() {
        return Err(format!("no name contains `{word}`"));
    }
    Ok(picked)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(list: &str) -> Names {
        rows(list).unwrap().iter().map(|row| row.name).collect()
    }

    #[test]
    fn the_groups_cover_every_row() {
        assert_eq!(names("tasks,timers,features,growth").len(), ROWS.len());
    }

    #[test]
    fn a_whole_name_picks_one_row_and_what_it_is_judged_against() {
        assert_eq!(names("bytes,timer-1m,map"), ["bytes", "timer-100k", "timer-1m", "map"]);
    }
}
