//! The CEL expressions that select devices. The `cel` crate parses and evaluates them.
//!
//! `values` holds the `device` variable, and `library` the functions that Kubernetes adds to CEL.
//! `reads` finds what an expression reads of a device, so that devices which are alike in that are
//! evaluated once. `bounds` ties the evaluation to the limit on work.

mod bounds;
mod library;
mod reads;
#[cfg(test)]
mod tests;
mod values;

use std::sync::{Arc, LazyLock};

use cel::{Context, ExecutionError, IdedExpr, Value};
use foldhash::HashMap;
use parking_lot::Mutex;

pub use self::reads::Reads;
use crate::{
    model::{Device, Name},
    work::{self, Limit},
};

/// The compiled expressions are dropped when their text adds up to more than this.
const MAX_CACHED_BYTES: usize = 128 << 10;
/// For one expression on one device.
const EVALUATION_LIMIT: Limit = Limit {
    steps: 1_000_000,
    bytes: 1 << 20,
};

/// A compiled expression.
pub struct Expression {
    pub text: Name,
    pub reads: Reads,
    /// It is `None` if berth cannot evaluate the expression.
    program: Option<Program>,
}

struct Program {
    tree: IdedExpr,
    /// The number of nodes in the tree.
    size: usize,
}

/// Why an expression is neither true nor false for a device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It reads an attribute or a capacity of this name, which the device lacks.
    NoSuchKey(Name),
    NotBoolean,
    /// The scheduler may get an answer, but berth does not.
    Unsupported,
}

#[derive(Default)]
struct Cache {
    expressions: HashMap<Name, Arc<Expression>>,
    text_bytes: usize,
}

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

impl Expression {
    /// Compiles the text, unless that has been done before.
    pub fn of(text: &Name) -> Arc<Self> {
        work::charge(8 + text.len() / 16);
        if let Some(known) = CACHE.lock().expressions.get(text) {
            return known.clone();
        }
        let compiled = Arc::new(Self::compile(text));
        let mut cache = CACHE.lock();
        if cache.text_bytes > MAX_CACHED_BYTES {
            *cache = Cache::default();
        }
        cache.text_bytes += text.len();
        cache.expressions.insert(text.clone(), compiled.clone());
        compiled
    }

    fn compile(text: &Name) -> Self {
        let mut expression = Self {
            text: text.clone(),
            reads: Reads::default(),
            program: None,
        };
        let Some(written) = bounds::parse(text) else {
            return expression;
        };
        let mut tree = written.clone();
        if let Some(size) = bounds::add_meters(&mut tree) {
            expression.reads = Reads::of(&written);
            expression.program = Some(Program { tree, size });
        }
        expression
    }

    /// Whether the expression is true for a device of `driver`.
    pub fn selects(&self, driver: &str, device: &Device) -> Result<bool, Fault> {
        let program = self.program.as_ref().ok_or(Fault::Unsupported)?;
        EVALUATION_LIMIT
            .run(|| program.evaluate(&self.reads, driver, device))
            .unwrap_or(Err(Fault::Unsupported))
    }
}

impl Program {
    fn evaluate(&self, reads: &Reads, driver: &str, device: &Device) -> Result<bool, Fault> {
        work::charge(200 + bounds::STEPS_PER_NODE * self.size);
        let charge_iteration = bounds::charge_per_iteration(self.size);
        let variable = values::device(driver, device, reads).ok_or(Fault::Unsupported)?;
        let mut context = Context::with_env(library::environment().clone());
        context.add_variable_as_val("device", variable);
        context.set_interrupt(&charge_iteration);
        match context.resolve(&self.tree) {
            Ok(Value::Bool(result)) => Ok(result),
            Ok(_) => Err(Fault::NotBoolean),
            Err(ExecutionError::NoSuchKey(key)) => Err(Fault::NoSuchKey(key.as_str().into())),
            // Kubernetes may have an overload that berth lacks.
            Err(_) => Err(Fault::Unsupported),
        }
    }
}
