//! The clauses of `berth/tolerate`, which are written as `kubectl taint` writes taints.

use strum::VariantNames;

use super::{
    clause,
    error::ValueError,
    syntax::{Clause, Relation, Word},
};
use crate::{
    diagnostic::Fix,
    model::{Effect, Toleration, TolerationOperator},
    text::quoted,
};

/// Reads `key`, `key=value`, `key:Effect` or `key=value:Effect`.
pub fn toleration(clause: &Clause<'_>) -> Result<Toleration, ValueError> {
    let (value, written_effect) = match (clause.relation, clause.values.as_slice(), clause.weight) {
        (Relation::Present, _, None) => (None, None),
        (Relation::Is, &[word], None) if clause.has_colon => (None, Some(word)),
        (Relation::Is, &[word], None) => {
            let (value, effect) = split_off_effect(word);
            (Some(value), effect)
        }
        _ => {
            let message = "write a taint as key, key=value or key=value:NoSchedule";
            return Err(clause.key.error(message));
        }
    };
    if clause.key.text.parse::<Effect>().is_ok() {
        let error = clause.key.error("this effect is read as a taint's key");
        return Err(error.fix(format!("write it as key:{}", clause.key.text)));
    }
    let key = clause::label_key(clause.key)?;
    let operator = match value {
        Some(value) => TolerationOperator::Equal(clause::label_value(value)?),
        None => TolerationOperator::Exists,
    };
    Ok(Toleration {
        key,
        operator,
        effect: written_effect.map(effect).transpose()?,
        expires: false,
    })
}

fn split_off_effect(word: Word<'_>) -> (Word<'_>, Option<Word<'_>>) {
    let Some((value, effect)) = word.text.split_once(':') else {
        return (word, None);
    };
    let effect = Word {
        text: effect,
        offset: word.offset + value.len() + 1,
    };
    (
        Word {
            text: value,
            ..word
        },
        Some(effect),
    )
}

fn effect(word: Word<'_>) -> Result<Effect, ValueError> {
    word.text.parse().map_err(|_| {
        let fix = Fix::choose(word.text, Effect::VARIANTS.iter().copied());
        word.error(format!("unknown effect {}", quoted(word.text)))
            .with_fix(fix)
    })
}
