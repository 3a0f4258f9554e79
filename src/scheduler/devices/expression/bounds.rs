//! Ties the evaluation of an expression to the limit on work.
//!
//! The `cel` crate has no limit on cost, and a short expression can double a value at every step.
//! So each value that goes into a larger one, or into a function, first passes through a meter.

use std::{mem, thread};

use cel::{
    ExecutionError, IdedExpr,
    common::{
        ast::{CallExpr, EntryExpr, Expr, operators},
        types::Kind,
        value::CowVal,
    },
};

use super::library;
use crate::work;

/// No expression can spell this name.
pub const METER: &str = "@meter";
pub const STEPS_PER_NODE: usize = 10;

const STEPS_TO_PARSE: usize = 10_000;
const STEPS_TO_PARSE_A_BYTE: usize = 300;
/// How deep brackets may nest, and how long a chain such as `a + b + c` may be.
const MAX_NESTING: u16 = 32;
/// Each level of nesting takes the parser up to 256 KiB, which no worker's stack could spare.
const PARSER_STACK_BYTES: usize = 32 << 20;
/// The API server's limit.
const MAX_TEXT_BYTES: usize = 10 << 10;
/// The parser cannot be interrupted, and its time grows with the operators.
const MAX_OPERATORS: usize = 400;
/// Each level of the tree takes stack in the evaluation.
const MAX_DEPTH: usize = 40;
/// The longest string or list that a function is given.
const MAX_OPERAND_SIZE: usize = 1024;
/// These build a value of any size from small operands.
const UNBOUNDED_FUNCTIONS: [&str; 2] = ["range", "format"];

/// The tree of an expression, unless it is malformed or too large.
pub fn parse(text: &str) -> Option<IdedExpr> {
    let operators = text.matches(|c| "+-*/%<>=!?.[(".contains(c));
    if text.len() > MAX_TEXT_BYTES || operators.count() > MAX_OPERATORS {
        return None;
    }
    work::charge(STEPS_TO_PARSE + STEPS_TO_PARSE_A_BYTE * text.len());
    let parser = || {
        library::environment()
            .parser()
            .max_recursion_depth(MAX_NESTING)
    };
    thread::scope(|scope| {
        let with_large_stack = thread::Builder::new().stack_size(PARSER_STACK_BYTES);
        let parsing = with_large_stack.spawn_scoped(scope, || parser().parse(text).ok());
        parsing.ok()?.join().ok()?
    })
}

/// Returns its operand, once it has charged for the worst that a function may do with it.
pub fn meter<'b, 'v>(mut operands: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let operand = operands
        .pop()
        .ok_or(ExecutionError::MissingArgumentOrTarget)?;
    let size = operand.as_sizer().map_or(0, |sized| *sized.size().inner());
    let size = usize::try_from(size).unwrap_or(usize::MAX);
    if size > MAX_OPERAND_SIZE {
        return Err(ExecutionError::Interrupted);
    }
    let is_list = operand.get_type().kind() == Kind::List;
    work::charge(if is_list { size * size } else { size });
    work::check_memory();
    Ok(operand)
}

/// What the crate calls for each turn of a loop. A turn may read all that has been built so far.
pub fn charge_per_iteration(tree_size: usize) -> impl Fn() -> bool + Send + Sync {
    let held_before = work::bytes_held();
    move || {
        let held = usize::try_from(work::bytes_held() - held_before).unwrap_or(0);
        work::charge(tree_size * (STEPS_PER_NODE + held / 256));
        false
    }
}

/// Adds the meters to a tree, and returns its size. `None` means that it cannot be evaluated.
pub fn add_meters(tree: &mut IdedExpr) -> Option<usize> {
    let mut walk = Walk::default();
    walk.visit(tree)?;
    Some(walk.size)
}

#[derive(Default)]
struct Walk {
    size: usize,
    depth: usize,
}

impl Walk {
    fn visit(&mut self, node: &mut IdedExpr) -> Option<()> {
        self.size += 1;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return None;
        }
        match &mut node.expr {
            Expr::Ident(_) | Expr::Literal(_) => {}
            Expr::Select(select) => self.visit(&mut select.operand)?,
            Expr::Call(call) => self.visit_call(call)?,
            Expr::List(list) => {
                for element in &mut list.elements {
                    self.visit_part(element)?;
                }
            }
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    let EntryExpr::MapEntry(entry) = &mut entry.expr else {
                        return None;
                    };
                    self.visit_part(&mut entry.key)?;
                    self.visit_part(&mut entry.value)?;
                }
            }
            Expr::Comprehension(fold) => {
                self.visit_part(&mut fold.accu_init)?;
                self.visit(&mut fold.iter_range)?;
                self.visit(&mut fold.loop_cond)?;
                self.visit(&mut fold.loop_step)?;
                self.visit(&mut fold.result)?;
            }
            Expr::Struct(_) | Expr::Unspecified => return None,
        }
        self.depth -= 1;
        Some(())
    }

    fn visit_call(&mut self, call: &mut CallExpr) -> Option<()> {
        let name = call.func_name.as_str();
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            let visit = if name == operators::ADD {
                Self::visit_part
            } else {
                Self::visit
            };
            return call.args.iter_mut().try_for_each(|arg| visit(self, arg));
        }

        // In `sets.contains(a, b)`, the target is a part of the function's name.
        let is_qualified = matches!(
            call.target.as_deref(),
            Some(IdedExpr { expr: Expr::Ident(prefix), .. })
                if library::has_function(&format!("{prefix}.{name}"))
        );
        if UNBOUNDED_FUNCTIONS.contains(&name) || !(is_qualified || library::has_function(name)) {
            return None;
        }
        let target = call.target.as_deref_mut().filter(|_| !is_qualified);
        for operand in call.args.iter_mut().chain(target) {
            self.visit(operand)?;
            add_meter(operand);
        }
        Some(())
    }

    /// Visits a value that is copied into a larger one. One that is written out is no larger than
    /// its parts.
    fn visit_part(&mut self, part: &mut IdedExpr) -> Option<()> {
        self.visit(part)?;
        if !matches!(part.expr, Expr::Literal(_) | Expr::List(_) | Expr::Map(_)) {
            add_meter(part);
        }
        Some(())
    }
}

fn add_meter(node: &mut IdedExpr) {
    // The crate must see a loop's own variable, to add to it in place.
    if matches!(&node.expr, Expr::Ident(name) if name.starts_with('@')) {
        return;
    }
    let operand = mem::take(node);
    node.expr = Expr::Call(CallExpr {
        func_name: METER.into(),
        target: None,
        args: vec![operand],
    });
}
