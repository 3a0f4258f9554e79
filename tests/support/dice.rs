//! Random choices from a seed, for generated test cases.

use serde_json::{Value, json};

pub struct Dice(std::cell::RefCell<fastrand::Rng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed).into())
    }

    pub fn below(&self, bound: usize) -> usize {
        self.0.borrow_mut().usize(..bound)
    }

    pub fn chance(&self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// `value` with this chance, and otherwise `null`, which Kubernetes treats as absent.
    pub fn maybe(&self, percent: usize, value: impl serde::Serialize) -> Value {
        if self.chance(percent) {
            json!(value)
        } else {
            Value::Null
        }
    }

    /// From one to `most` values, each from `make`.
    pub fn some(&self, most: usize, make: impl FnMut(usize) -> Value) -> Vec<Value> {
        (0..=self.below(most)).map(make).collect()
    }
}

/// Removes every field that is `null`, which in a map of strings would become the empty string.
pub fn pruned(mut value: Value) -> Value {
    match &mut value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields
                .values_mut()
                .for_each(|field| *field = pruned(field.take()));
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| *item = pruned(item.take())),
        _ => {}
    }
    value
}
