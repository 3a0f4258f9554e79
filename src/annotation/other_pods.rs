//! The entries of `berth/near` and `berth/avoid`: `SELECTOR [on LEVELS]`, parted by `;` or a new
//! line.

use std::ops::Range;

use super::{
    Origin, OtherPods, SpreadLevel, SpreadRule, Strength, clause,
    error::ValueError,
    spread,
    syntax::{self, AfterComma, Clause, Relation},
};
use crate::{
    config::Config,
    model::{LabelSelector, Requirement, label},
};

const KEYWORD: &str = "on";

/// One entry, split into clauses.
pub struct Entry<'a> {
    pub selector: Vec<Clause<'a>>,
    /// Empty if the entry has no `on`.
    pub levels: Vec<Clause<'a>>,
}

pub fn parse(value: &str) -> Result<Vec<Entry<'_>>, ValueError> {
    let mut entries = Vec::new();
    for range in entry_ranges(value) {
        let clauses = |part| syntax::parse_part(value, part, AfterComma::Clause);
        let keyword = find_keyword(&value[range.clone()]).map(|offset| range.start + offset);
        let selector = clauses(range.start..keyword.unwrap_or(range.end))?;
        let mut levels = Vec::new();
        if let Some(keyword) = keyword {
            levels = clauses(keyword + KEYWORD.len()..range.end)?;
            if selector.is_empty() || levels.is_empty() {
                let error = ValueError::new(keyword, "\"on\" stands between a selector and levels");
                return Err(error.fix("write them as app=cache on zone"));
            }
        }
        if !selector.is_empty() {
            entries.push(Entry { selector, levels });
        }
    }
    Ok(entries)
}

/// Where each entry is, without any comment.
fn entry_ranges(value: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut line_start = 0;
    for line in value.split(['\n', '\r']) {
        let starts_comment = |offset: &usize| !line[..*offset].ends_with(char::is_alphanumeric);
        let comment = line
            .match_indices('#')
            .map(|(offset, _)| offset)
            .find(starts_comment);
        let mut start = line_start;
        for entry in line[..comment.unwrap_or(line.len())].split(';') {
            if !entry.trim().is_empty() {
                ranges.push(start..start + entry.len());
            }
            start += entry.len() + 1;
        }
        line_start += line.len() + 1;
    }
    ranges
}

/// The offset of the word `on`, where it is neither a key nor a value.
fn find_keyword(entry: &str) -> Option<usize> {
    let is_keyword = |offset: &usize| {
        let (before, after) = (&entry[..*offset], &entry[offset + KEYWORD.len()..]);
        let is_whole_word = (before.is_empty() || before.ends_with(char::is_whitespace))
            && (after.is_empty() || after.starts_with(char::is_whitespace));
        is_whole_word
            && !before.trim_end().ends_with(['=', ':', '!', ',', '(', '['])
            && !after
                .trim_start()
                .starts_with(['=', ':', '!', ',', ')', ']'])
    };
    entry
        .match_indices(KEYWORD)
        .map(|(offset, _)| offset)
        .find(is_keyword)
}

/// An unknown level that is only preferred goes to `unknown`, as for a spread.
pub fn read(
    entry: &Entry<'_>,
    origin: &Origin,
    config: &Config,
    unknown: &mut Vec<ValueError>,
) -> Result<OtherPods, ValueError> {
    check_for_levels(&entry.selector, config)?;
    let selector = selector(&entry.selector)?;
    let levels = if entry.levels.is_empty() {
        vec![host_level(origin, config)]
    } else {
        spread::levels(&entry.levels, origin, config, unknown)?
    };
    Ok(OtherPods { selector, levels })
}

/// Without `on`, a level would be read as a label of pods, and the rule would select none.
fn check_for_levels(selector: &[Clause<'_>], config: &Config) -> Result<(), ValueError> {
    for (position, clause) in selector.iter().enumerate() {
        let reads_as_level = match (clause.relation, clause.values.as_slice()) {
            (Relation::Is, [value]) => value.text == "required",
            (Relation::Present, _) => position > 0,
            _ => false,
        };
        if reads_as_level && config.level(clause.key.text).is_some() {
            let error = clause.key.error("this level is read as a label of pods");
            return Err(
                error.fix("put \"on\" before levels, as in app=cache on zone=required, host")
            );
        }
    }
    Ok(())
}

fn host_level(origin: &Origin, config: &Config) -> SpreadLevel {
    let weight = config.default_weight(label::HOSTNAME);
    SpreadLevel {
        label: label::HOSTNAME.into(),
        rule: SpreadRule::Term(Strength::Preferred(weight)),
        origin: origin.clone(),
        is_explicit: true,
    }
}

/// The keys are labels of pods, so a level's name does not stand for its label.
fn selector(clauses: &[Clause<'_>]) -> Result<LabelSelector, ValueError> {
    let mut requirements: Vec<Requirement> = Vec::new();
    for clause in clauses {
        if let Some(weight) = clause.weight {
            let error = weight.error("a selector takes no weight");
            return Err(error.fix("give it to a level, as in app=cache on host=100"));
        }
        if !matches!(
            clause.relation,
            Relation::Present | Relation::Absent | Relation::Is | Relation::IsNot
        ) {
            let error = clause
                .key
                .error("a selector of pods cannot compare numbers");
            return Err(error.fix("list the values, as in k in (1, 2)"));
        }
        let requirement = clause::requirement_on(clause::label_key(clause.key)?, clause)?;
        let on_same_key = requirements
            .iter()
            .filter(|other| other.key == requirement.key);
        let together: Vec<_> = on_same_key.chain([&requirement]).collect();
        if !Requirement::are_compatible(&together) {
            let error = clause
                .key
                .error("this contradicts an earlier clause, so no pod can match");
            return Err(error.fix("part two selectors with ';'"));
        }
        requirements.push(requirement);
    }
    Ok(requirements.into_iter().collect())
}
