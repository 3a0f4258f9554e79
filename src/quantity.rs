//! Kubernetes quantities (`500m`, `1.5Gi`, `1e9`), held exactly.

use std::{ops::Add, str::FromStr};

/// A non-negative amount in thousandths, to which the API server rounds every resource up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(u128);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error(
        "write a number and at most one of the suffixes m, k, M, G, T, P, E, Ki, Mi, Gi, Ti, Pi, Ei"
    )]
    Malformed,
    #[error("it must not be negative")]
    Negative,
}

const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES: [&str; 6] = ["k", "M", "G", "T", "P", "E"];

/// The quantity that a size such as `1GB`, `1 Gi` or `512mb` stands for.
pub fn meant_by(text: &str) -> Option<String> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let unit = unit.trim();
    let suffix = if unit == "m" {
        unit
    } else {
        let letters = unit
            .trim_end_matches(['B', 'b'])
            .trim_end_matches(['i', 'I']);
        BINARY_SUFFIXES
            .into_iter()
            .find(|suffix| suffix[..1].eq_ignore_ascii_case(letters))?
    };
    Some(format!("{number}{suffix}"))
        .filter(|meant| !number.is_empty() && meant.parse::<Quantity>().is_ok())
}

impl Quantity {
    /// Kubernetes caps a quantity at 2^63 - 1 units.
    const MAX: u128 = i64::MAX as u128 * 1000;

    pub fn millis(self) -> i64 {
        i64::try_from(self.0).unwrap_or(i64::MAX)
    }

    /// Whole units, rounded up.
    pub fn units(self) -> i64 {
        i64::try_from(self.0.div_ceil(1000)).unwrap_or(i64::MAX)
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0).min(Self::MAX))
    }
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let text = text.trim();
        if text.is_empty() {
            return Err(QuantityError::Malformed);
        }
        let (whole, rest) = leading_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), leading_digits);
        let (power_of_ten, power_of_two) = scale(suffix).ok_or(QuantityError::Malformed)?;

        let digits = whole
            .bytes()
            .chain(fraction.bytes())
            .map(|digit| u128::from(digit - b'0'));
        let places = i64::try_from(fraction.len()).map_err(|_| QuantityError::Malformed)?;
        let millis = scale_up(digits, 1 << power_of_two, power_of_ten + 3 - places);
        if millis > 0 && text.starts_with('-') {
            return Err(QuantityError::Negative);
        }
        Ok(Self(millis.min(Self::MAX)))
    }
}

fn leading_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The powers of ten and of two that a suffix stands for.
fn scale(suffix: &str) -> Option<(i64, u32)> {
    let step = |suffixes: [&str; 6]| {
        suffixes
            .iter()
            .zip(1u32..)
            .find(|(known, _)| **known == suffix)
            .map(|(_, n)| n)
    };
    match suffix {
        "" => Some((0, 0)),
        "m" => Some((-3, 0)),
        "u" => Some((-6, 0)),
        "n" => Some((-9, 0)),
        _ => step(BINARY_SUFFIXES)
            .map(|n| (0, 10 * n))
            .or_else(|| step(DECIMAL_SUFFIXES).map(|n| (3 * i64::from(n), 0)))
            .or_else(|| {
                Some((
                    suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(),
                    0,
                ))
            }),
    }
}

/// `digits × factor × 10^exponent`, rounded up and saturating. Long multiplication keeps any number of digits exact.
fn scale_up(digits: impl DoubleEndedIterator<Item = u128>, factor: u128, exponent: i64) -> u128 {
    let ten_to = |power: i64| 10u128.saturating_pow(u32::try_from(power).unwrap_or(u32::MAX));
    let (mut total, mut carry, mut inexact, mut place) = (0u128, 0u128, false, exponent);
    let mut digits = digits.rev();
    loop {
        let product = match digits.next() {
            Some(digit) => digit * factor + carry,
            None if carry > 0 => carry,
            None => return total.saturating_add(inexact.into()),
        };
        if place < 0 {
            inexact |= product % 10 != 0;
        } else {
            total = total.saturating_add((product % 10).saturating_mul(ten_to(place)));
        }
        carry = product / 10;
        place += 1;
    }
}

/// Thousandths as Kubernetes writes them: `4` or `3920m`.
pub fn format_millis(millis: i64) -> String {
    if millis % 1000 == 0 {
        (millis / 1000).to_string()
    } else {
        format!("{millis}m")
    }
}

/// Bytes in the shortest spelling that is exact, so that it can be pasted into a manifest.
pub fn format_bytes(bytes: i64) -> String {
    let largest = |base: i64, suffixes: [&str; 6]| {
        let (mut amount, mut suffix) = (bytes, "");
        for next in suffixes {
            if amount == 0 || amount % base != 0 {
                break;
            }
            (amount, suffix) = (amount / base, next);
        }
        format!("{amount}{suffix}")
    };
    let (binary, decimal) = (
        largest(1024, BINARY_SUFFIXES),
        largest(1000, DECIMAL_SUFFIXES),
    );
    if decimal.len() + 1 < binary.len() {
        decimal
    } else {
        binary
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Quantity {
        text.parse()
            .unwrap_or_else(|error| panic!("{text}: {error}"))
    }

    #[test]
    fn every_spelling_gives_exact_thousandths() {
        for (text, millis) in [
            ("1", 1000),
            (" 100m ", 100),
            (".5", 500),
            ("5.", 5000),
            ("+1", 1000),
            ("-0", 0),
            ("Mi", 0),
            (".", 0),
            ("1e-3", 1),
            ("1E3", 1_000_000),
            ("0.0001", 1),
            ("1500u", 2),
            ("1n", 1),
            ("1e-2000000000", 1),
            ("0e2000000000", 0),
            ("1.5Gi", 1_610_612_736_000),
            ("0.1Ki", 102_400),
            ("9007199254740993m", 9_007_199_254_740_993),
            ("1.00000000000000000000000000000000000000000000001", 1001),
        ] {
            assert_eq!(parse(text).millis(), millis, "{text}");
        }
    }

    #[test]
    fn units_round_up_and_saturate() {
        for (text, units) in [
            ("100m", 1),
            ("1E", 10i64.pow(18)),
            ("7Ei", 7 << 60),
            ("9Ei", i64::MAX),
        ] {
            assert_eq!(parse(text).units(), units, "{text}");
        }
        assert_eq!((parse("1e99") + parse("1e2000000000")).units(), i64::MAX);
    }

    #[test]
    fn near_misses_are_refused() {
        for text in [
            "", "1K", "1ki", "1e", "1 Gi", "1e3Mi", "1GB", "--1", "1.2.3", "１",
        ] {
            assert_eq!(
                text.parse::<Quantity>(),
                Err(QuantityError::Malformed),
                "{text}"
            );
        }
        assert_eq!("-1m".parse::<Quantity>(), Err(QuantityError::Negative));
    }

    #[test]
    fn what_is_formatted_parses_back() {
        assert_eq!(
            [15 << 30, 128_000_000_000, 1023, 0].map(format_bytes),
            ["15Gi", "128G", "1023", "0"]
        );
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let amount = random.i64(0..5000) << random.u32(0..50);
            assert_eq!(parse(&format_bytes(amount)).units(), amount);
            assert_eq!(parse(&format_millis(amount)).millis(), amount);
        }
    }
}
