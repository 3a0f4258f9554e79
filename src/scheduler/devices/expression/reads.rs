//! What an expression reads of a device, as its text shows.

use std::collections::BTreeSet;

use cel::{
    IdedExpr,
    common::ast::{ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators},
};

use crate::{
    index::fingerprint,
    model::{Attribute, Device, QualifiedName},
};

/// The parts of a device on which an expression's result depends, besides its driver and whether
/// it can be shared.
#[derive(Default)]
pub struct Reads {
    pub attributes: BTreeSet<QualifiedName>,
    pub capacities: BTreeSet<QualifiedName>,
    /// Whether it may read any, as when it computes a name or loops over the attributes.
    pub is_unlimited: bool,
    /// The attributes that it compares with a constant by `==`.
    pub equalities: Vec<(QualifiedName, Attribute)>,
}

impl Reads {
    pub(super) fn of(tree: &IdedExpr) -> Self {
        let mut walk = Walk {
            reads: Self::default(),
            variables: vec![("device", Some(Vec::new()))],
        };
        walk.visit(tree);
        walk.reads
    }

    /// The expression has the same result for devices with the same fingerprint.
    pub fn fingerprint(&self, driver: &str, device: &Device) -> u64 {
        let mut sum = fingerprint((driver, device.is_shareable));
        if self.is_unlimited {
            return fingerprint((sum, &device.attributes, &device.capacity));
        }
        for name in &self.attributes {
            sum = fingerprint((sum, name.find(&device.attributes, driver)));
        }
        for name in &self.capacities {
            sum = fingerprint((sum, name.find(&device.capacity, driver)));
        }
        sum
    }
}

/// The constant keys that lead from `device` to a value.
type Path<'a> = Vec<&'a str>;

struct Walk<'a> {
    reads: Reads,
    /// The variables in scope, innermost last. One that stands for a part of `device` has its path.
    variables: Vec<(&'a str, Option<Path<'a>>)>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, node: &'a IdedExpr) {
        if let Some(path) = self.path(node) {
            return self.record(&path);
        }
        match &node.expr {
            Expr::Select(select) => self.visit(&select.operand),
            Expr::Call(call) => {
                if let (operators::EQUALS, [left, right]) = (&*call.func_name, &call.args[..]) {
                    let equality = self.equality(left, right);
                    let equality = equality.or_else(|| self.equality(right, left));
                    self.reads.equalities.extend(equality);
                }
                for operand in call.target.as_deref().into_iter().chain(&call.args) {
                    self.visit(operand);
                }
            }
            Expr::List(list) => list.elements.iter().for_each(|item| self.visit(item)),
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.visit(&entry.key);
                        self.visit(&entry.value);
                    }
                }
            }
            Expr::Comprehension(fold) => self.visit_comprehension(fold),
            Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => {}
        }
    }

    /// `cel.bind` is a comprehension over nothing, whose accumulator is the variable.
    fn visit_comprehension(&mut self, fold: &'a ComprehensionExpr) {
        self.visit(&fold.iter_range);
        let is_binding =
            matches!(&fold.iter_range.expr, Expr::List(list) if list.elements.is_empty());
        let alias = self.path(&fold.accu_init).filter(|_| is_binding);
        // A whole attribute is read here, even if the variable is not used.
        if alias.as_ref().is_none_or(|path| path.len() > 2) {
            self.visit(&fold.accu_init);
        }

        let outer_count = self.variables.len();
        self.variables.push((&fold.accu_var, alias));
        self.visit(&fold.result);
        if !is_binding {
            for variable in [&fold.iter_var].into_iter().chain(&fold.iter_var2) {
                self.variables.push((variable, None));
            }
            self.visit(&fold.loop_cond);
            self.visit(&fold.loop_step);
        }
        self.variables.truncate(outer_count);
    }

    fn path(&self, node: &'a IdedExpr) -> Option<Path<'a>> {
        let (parent, key) = match &node.expr {
            Expr::Ident(name) => {
                // A leading dot reaches past the variables that hide a name.
                let (_, path) = match name.strip_prefix('.') {
                    Some(name) => self.variables.first().filter(|(known, _)| *known == name),
                    None => self.variables.iter().rfind(|(known, _)| known == name),
                }?;
                return path.clone();
            }
            Expr::Select(select) => (&*select.operand, select.field.as_str()),
            Expr::Call(call) => match (&*call.func_name, &call.args[..]) {
                (
                    operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT,
                    [parent, key],
                ) => (parent, string_constant(key)?),
                _ => return None,
            },
            _ => return None,
        };
        let mut path = self.path(parent)?;
        path.push(key);
        Some(path)
    }

    fn record(&mut self, path: &[&str]) {
        let (names, domain, name) = match path {
            ["attributes", domain, name, ..] => (&mut self.reads.attributes, domain, name),
            ["capacity", domain, name, ..] => (&mut self.reads.capacities, domain, name),
            [] | ["attributes" | "capacity", ..] => {
                self.reads.is_unlimited = true;
                return;
            }
            _ => return,
        };
        names.insert(QualifiedName::new(domain, name));
    }

    fn equality(
        &self,
        variable: &'a IdedExpr,
        constant: &IdedExpr,
    ) -> Option<(QualifiedName, Attribute)> {
        let ["attributes", domain, name] = self.path(variable)?[..] else {
            return None;
        };
        let value = match &constant.expr {
            Expr::Literal(LiteralValue::Int(number)) => Attribute::Int(*number.inner()),
            _ => Attribute::String(string_constant(constant)?.into()),
        };
        Some((QualifiedName::new(domain, name), value))
    }
}

fn string_constant(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}
