//! Gives clauses their meaning as requirements on a node's labels.

use itertools::Itertools;

use super::syntax::{Clause, Relation, SyntaxError, Word};
use crate::{
    config::Config,
    model::{Name, Operator, Requirement, label},
    text::quoted,
};

pub fn requirement(clause: &Clause<'_>, config: &Config) -> Result<Requirement, SyntaxError> {
    let key = match config.level(clause.key.text) {
        Some(level) => level.label.clone(),
        None => label_key(clause.key)?,
    };
    let (operator, values) = match clause.relation {
        Relation::Present => (Operator::Exists, Vec::new()),
        Relation::Absent => (Operator::DoesNotExist, Vec::new()),
        Relation::Is => (Operator::In, label_values(clause)?),
        Relation::IsNot => (Operator::NotIn, label_values(clause)?),
        Relation::Above | Relation::AtLeast | Relation::Below | Relation::AtMost => {
            comparison(clause)?
        }
    };
    Ok(Requirement {
        key,
        operator,
        values: values.into(),
    })
}

pub fn label_key(word: Word<'_>) -> Result<Name, SyntaxError> {
    // Some JSON encoders escape every slash.
    let key: Name = if word.text.contains('\\') {
        word.text.replace("\\/", "/").into()
    } else {
        word.text.into()
    };
    label::check_key(&key).map_err(|rule| {
        word.error(format!(
            "{} is not a valid label key: {rule}.",
            quoted(&key)
        ))
    })?;
    Ok(key)
}

pub fn label_value(word: Word<'_>) -> Result<Name, SyntaxError> {
    label::check_value(word.text).map_err(|rule| {
        word.error(format!(
            "{} is not a valid label value: {rule}.",
            quoted(word.text)
        ))
    })?;
    Ok(word.text.into())
}

pub fn weight(word: Word<'_>) -> Result<i32, SyntaxError> {
    let weight = word
        .text
        .parse()
        .ok()
        .filter(|weight| (1..=100).contains(weight));
    weight.ok_or_else(|| {
        word.error(format!(
            "the weight {} must be a whole number from 1 to 100.",
            quoted(word.text)
        ))
    })
}

fn label_values(clause: &Clause<'_>) -> Result<Vec<Name>, SyntaxError> {
    match clause.values.as_slice() {
        [only] => Ok(vec![label_value(*only)?]),
        several => several
            .iter()
            .copied()
            .unique_by(|word| word.text)
            .map(label_value)
            .collect(),
    }
}

/// Kubernetes has only strict comparisons, and only with numbers that are valid label values.
fn comparison(clause: &Clause<'_>) -> Result<(Operator, Vec<Name>), SyntaxError> {
    let &[word] = clause.values.as_slice() else {
        return Err(clause.key.error("a comparison takes one number."));
    };
    let digits =
        word.text.bytes().all(|c| c.is_ascii_digit()) && label::check_value(word.text).is_ok();
    let number = word
        .text
        .parse::<i64>()
        .ok()
        .filter(|number| digits && *number < i64::MAX)
        .ok_or_else(|| {
            word.error(format!(
                "{} cannot be compared: write a whole number from 0 up, below 2^63.",
                quoted(word.text)
            ))
        })?;
    let (operator, value) = match clause.relation {
        Relation::Above => (Operator::Gt, word.text.into()),
        Relation::Below => (Operator::Lt, word.text.into()),
        Relation::AtMost => (Operator::Lt, (number + 1).to_string()),
        // `Gt -1` is refused, and no label is negative, so this too means "any number".
        _ if number == 0 => (Operator::Lt, i64::MAX.to_string()),
        _ => (Operator::Gt, (number - 1).to_string()),
    };
    Ok((operator, vec![value.into()]))
}
