//! The functions that Kubernetes offers to a device selector, beyond those of CEL itself.

#![expect(
    clippy::trivially_copy_pass_by_ref,
    reason = "the crate passes every operand by reference"
)]

use std::sync::{Arc, LazyLock};

use cel::{
    DeclarationError, Env, ExecutionError, add_member_overload, add_overload,
    common::types::{CelBool, CelDouble, CelInt, CelString, DYN_TYPE},
    extensions,
};
use itertools::Itertools;
use regex_lite::RegexBuilder;

use super::{
    bounds,
    values::{Quantity, Semver},
};
use crate::{quantity, work};

const MAX_REGEX_BYTES: usize = 16 << 10;

static ENVIRONMENT: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(declare().expect("the tests declare every function")));

pub fn environment() -> &'static Arc<Env> {
    &ENVIRONMENT
}

pub fn has_function(name: &str) -> bool {
    ENVIRONMENT.function(name).is_some()
}

fn declare() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib().with_optional_support(true);
    for extension in [
        extensions::bindings,
        extensions::two_var_comprehensions,
        extensions::strings,
        extensions::lists,
        extensions::sets,
        extensions::network,
        declare_quantities,
        declare_versions,
    ] {
        env.add_extension(extension)?;
    }
    env.add_overload(bounds::METER, "meter", vec![DYN_TYPE], bounds::meter)?;
    add_member_overload!(env, fn matches: (CelString, CelString) -> Result<CelBool>)?;
    add_overload!(env, fn matches: (CelString, CelString) -> Result<CelBool>)?;
    Ok(env)
}

fn declare_quantities(env: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(env, fn quantity: (CelString) -> Result<Quantity>)?;
    add_overload!(env, fn is_quantity: (CelString) -> CelBool)?;
    add_overload!(env, fn sign: (Quantity) -> CelInt)?;
    add_member_overload!(env, fn sign: (Quantity) -> CelInt)?;
    add_member_overload!(env, fn compare_to: (Quantity, Quantity) -> CelInt)?;
    add_member_overload!(env, fn is_greater_than: (Quantity, Quantity) -> CelBool)?;
    add_member_overload!(env, fn is_less_than: (Quantity, Quantity) -> CelBool)?;
    add_member_overload!(env, fn add: (Quantity, Quantity) -> Quantity)?;
    add_member_overload!(env, fn sub: (Quantity, Quantity) -> Quantity)?;
    add_member_overload!(env, fn add_int: (Quantity, CelInt) -> Quantity, name = "add")?;
    add_member_overload!(env, fn sub_int: (Quantity, CelInt) -> Quantity, name = "sub")?;
    add_member_overload!(env, fn as_integer: (Quantity) -> Result<CelInt>)?;
    add_member_overload!(env, fn is_integer: (Quantity) -> CelBool)?;
    add_member_overload!(env, fn as_approximate_float: (Quantity) -> CelDouble)
}

fn declare_versions(env: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(env, fn strict_semver: (CelString) -> Result<Semver>, name = "semver")?;
    add_overload!(env, fn semver: (CelString, CelBool) -> Result<Semver>)?;
    add_overload!(env, fn is_strict_semver: (CelString) -> CelBool, name = "isSemver")?;
    add_overload!(env, fn is_semver: (CelString, CelBool) -> CelBool)?;
    add_member_overload!(env, fn compare_to: (Semver, Semver) -> CelInt)?;
    add_member_overload!(env, fn is_greater_than: (Semver, Semver) -> CelBool)?;
    add_member_overload!(env, fn is_less_than: (Semver, Semver) -> CelBool)?;
    add_member_overload!(env, fn major: (Semver) -> CelInt)?;
    add_member_overload!(env, fn minor: (Semver) -> CelInt)?;
    add_member_overload!(env, fn patch: (Semver) -> CelInt)
}

fn matches(text: &CelString<'_>, pattern: &CelString<'_>) -> Result<CelBool, ExecutionError> {
    // Each character may be tried against each instruction of the largest program.
    work::charge(1000 + text.inner().len() * MAX_REGEX_BYTES / 64);
    let regex = RegexBuilder::new(pattern.inner())
        .size_limit(MAX_REGEX_BYTES)
        .build()
        .map_err(|error| ExecutionError::function_error("matches", error))?;
    Ok(regex.is_match(text.inner()).into())
}

fn compare_to<T: Ord>(left: &T, right: &T) -> CelInt {
    (left.cmp(right) as i64).into()
}

fn is_greater_than<T: Ord>(left: &T, right: &T) -> CelBool {
    (left > right).into()
}

fn is_less_than<T: Ord>(left: &T, right: &T) -> CelBool {
    (left < right).into()
}

fn quantity(text: &CelString<'_>) -> Result<Quantity, ExecutionError> {
    let (sign, magnitude) = match text.inner().strip_prefix('-') {
        Some(magnitude) => (-1, magnitude),
        None => (1, text.inner()),
    };
    match magnitude.parse::<quantity::Quantity>() {
        Ok(parsed) => Ok(Quantity(sign * parsed.thousandths())),
        Err(error) => Err(ExecutionError::function_error("quantity", error)),
    }
}

fn is_quantity(text: &CelString<'_>) -> CelBool {
    quantity(text).is_ok().into()
}

fn sign(quantity: &Quantity) -> CelInt {
    compare_to(quantity, &Quantity(0))
}

fn add(left: &Quantity, right: &Quantity) -> Quantity {
    Quantity(left.0.saturating_add(right.0))
}

fn sub(left: &Quantity, right: &Quantity) -> Quantity {
    Quantity(left.0.saturating_sub(right.0))
}

fn add_int(left: &Quantity, right: &CelInt) -> Quantity {
    add(left, &whole(right))
}

fn sub_int(left: &Quantity, right: &CelInt) -> Quantity {
    sub(left, &whole(right))
}

fn whole(units: &CelInt) -> Quantity {
    Quantity(i128::from(*units.inner()) * 1000)
}

fn as_integer(quantity: &Quantity) -> Result<CelInt, ExecutionError> {
    match i64::try_from(quantity.0 / 1000) {
        Ok(units) if quantity.0 % 1000 == 0 => Ok(units.into()),
        _ => Err(ExecutionError::function_error("asInteger", "no integer")),
    }
}

fn is_integer(quantity: &Quantity) -> CelBool {
    as_integer(quantity).is_ok().into()
}

#[expect(clippy::cast_precision_loss, reason = "it is meant to be approximate")]
fn as_approximate_float(quantity: &Quantity) -> CelDouble {
    (quantity.0 as f64 / 1000.0).into()
}

fn strict_semver(text: &CelString<'_>) -> Result<Semver, ExecutionError> {
    semver(text, &false.into())
}

fn semver(text: &CelString<'_>, normalize: &CelBool) -> Result<Semver, ExecutionError> {
    let parsed = if *normalize.inner() {
        Semver::parse(&normalized(text.inner()))
    } else {
        Semver::parse(text.inner())
    };
    parsed.ok_or_else(|| ExecutionError::function_error("semver", "no version"))
}

/// Drops a leading `v` and leading zeros, and fills in a missing minor and patch number.
fn normalized(version: &str) -> String {
    let written = version.strip_prefix('v').unwrap_or(version).splitn(3, '.');
    let without_zeros = written.map(|part| match part.trim_start_matches('0') {
        rest if rest.starts_with(|c: char| c.is_ascii_digit()) || rest == part => rest.to_owned(),
        rest => format!("0{rest}"),
    });
    without_zeros.pad_using(3, |_| "0".into()).join(".")
}

fn is_strict_semver(text: &CelString<'_>) -> CelBool {
    strict_semver(text).is_ok().into()
}

fn is_semver(text: &CelString<'_>, normalize: &CelBool) -> CelBool {
    semver(text, normalize).is_ok().into()
}

fn major(version: &Semver) -> CelInt {
    version.0.major.cast_signed().into()
}

fn minor(version: &Semver) -> CelInt {
    version.0.minor.cast_signed().into()
}

fn patch(version: &Semver) -> CelInt {
    version.0.patch.cast_signed().into()
}
