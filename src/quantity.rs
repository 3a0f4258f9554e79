//! Kubernetes quantities (`500m`, `1.5Gi`, `1e9`), held exactly.

use std::{fmt, ops::Add, str::FromStr};

/// A non-negative amount. It is held in thousandths, because the API server rounds every resource
/// up to those.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(u128);

/// Why text is not a valid quantity.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error(
        "write a number and at most one of the suffixes \
         m, k, M, G, T, P, E, Ki, Mi, Gi, Ti, Pi, Ei"
    )]
    Malformed,
    #[error("it must not be negative")]
    Negative,
}

const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES: [&str; 6] = ["k", "M", "G", "T", "P", "E"];

/// The valid quantity that a misspelt size such as `1GB`, `1 Gi` or `512mb` probably means.
pub fn meant_by(text: &str) -> Option<String> {
    let unit_start = text.find(|c: char| !c.is_ascii_digit() && c != '.')?;
    let (number, unit) = text.split_at(unit_start);
    let corrected = format!("{number}{}", suffix_meant_by(unit.trim())?);
    if number.is_empty() || corrected.parse::<Quantity>().is_err() {
        return None;
    }
    Some(corrected)
}

fn suffix_meant_by(unit: &str) -> Option<&'static str> {
    if unit == "m" {
        return Some("m");
    }
    let letter = unit
        .trim_end_matches(['B', 'b'])
        .trim_end_matches(['i', 'I']);
    BINARY_SUFFIXES
        .into_iter()
        .find(|suffix| suffix[..1].eq_ignore_ascii_case(letter))
}

impl Quantity {
    /// Kubernetes caps a quantity at 2^63 - 1 units.
    const MAX: u128 = i64::MAX as u128 * 1000;

    /// The amount in thousandths, saturating.
    pub fn millis(self) -> i64 {
        i64::try_from(self.0).unwrap_or(i64::MAX)
    }

    /// The amount in whole units, rounded up and saturating.
    pub fn units(self) -> i64 {
        i64::try_from(self.0.div_ceil(1000)).unwrap_or(i64::MAX)
    }

    /// The amount in thousandths, exactly.
    pub fn thousandths(self) -> i128 {
        self.0.cast_signed()
    }

    /// The least of `start`, `start + step`, `start + 2 × step` and so on that is not below this.
    pub fn round_up_from(self, start: Self, step: Self) -> Self {
        let above_start = self.0.saturating_sub(start.0);
        start + Self(above_start.next_multiple_of(step.0.max(1)))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_multiple_of(1000) {
            f.write_str(&format_bytes(self.units()))
        } else {
            f.write_str(&format_millis(self.millis()))
        }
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
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (whole, rest) = split_leading_digits(unsigned);
        let (fraction, suffix) = match rest.strip_prefix('.') {
            Some(after_point) => split_leading_digits(after_point),
            None => ("", rest),
        };
        let scale = Scale::of_suffix(suffix).ok_or(QuantityError::Malformed)?;

        // `1.5Ki` is the digits 15, times 1024, times 10^-1, and times 10^3 for thousandths.
        let digits = whole.bytes().chain(fraction.bytes());
        let decimal_places = i64::try_from(fraction.len()).map_err(|_| QuantityError::Malformed)?;
        let millis = multiply(digits, scale.factor, scale.exponent - decimal_places + 3);
        if millis > 0 && text.starts_with('-') {
            return Err(QuantityError::Negative);
        }
        Ok(Self(millis.min(Self::MAX)))
    }
}

fn split_leading_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// What a suffix multiplies by: `factor × 10^exponent`.
struct Scale {
    factor: u128,
    exponent: i64,
}

impl Scale {
    fn of_suffix(suffix: &str) -> Option<Self> {
        match suffix {
            "" => return Some(Self::power_of_ten(0)),
            "m" => return Some(Self::power_of_ten(-3)),
            "u" => return Some(Self::power_of_ten(-6)),
            "n" => return Some(Self::power_of_ten(-9)),
            _ => {}
        }
        for (known, power) in BINARY_SUFFIXES.into_iter().zip(1..) {
            if suffix == known {
                return Some(Self {
                    factor: 1024_u128.pow(power),
                    exponent: 0,
                });
            }
        }
        for (known, power) in DECIMAL_SUFFIXES.into_iter().zip(1..) {
            if suffix == known {
                return Some(Self::power_of_ten(3 * power));
            }
        }
        let exponent = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
        Some(Self::power_of_ten(exponent))
    }

    fn power_of_ten(exponent: i32) -> Self {
        Self {
            factor: 1,
            exponent: exponent.into(),
        }
    }
}

/// `digits × factor × 10^exponent` for ASCII digits, rounded up and saturating. It is long
/// multiplication from the last digit, which keeps any number of digits exact.
fn multiply(mut digits: impl DoubleEndedIterator<Item = u8>, factor: u128, exponent: i64) -> u128 {
    let mut total = 0_u128;
    let mut carry = 0;
    let mut has_fraction = false;
    // The power of ten that the next digit of the result stands for.
    let mut place = exponent;
    loop {
        let product = match digits.next_back() {
            Some(digit) => u128::from(digit - b'0') * factor + carry,
            None if carry > 0 => carry,
            None => return total.saturating_add(has_fraction.into()),
        };
        let digit = product % 10;
        carry = product / 10;
        if place < 0 {
            has_fraction |= digit != 0;
        } else {
            let place_value = 10_u128.saturating_pow(u32::try_from(place).unwrap_or(u32::MAX));
            total = total.saturating_add(digit.saturating_mul(place_value));
        }
        place += 1;
    }
}

/// Writes thousandths as Kubernetes does: `4` or `3920m`.
pub fn format_millis(millis: i64) -> String {
    if millis % 1000 == 0 {
        (millis / 1000).to_string()
    } else {
        format!("{millis}m")
    }
}

/// Writes bytes in the shortest exact spelling, which can be pasted into a manifest.
pub fn format_bytes(bytes: i64) -> String {
    let binary = with_largest_suffix(bytes, 1024, BINARY_SUFFIXES);
    let decimal = with_largest_suffix(bytes, 1000, DECIMAL_SUFFIXES);
    // A binary suffix has one more letter, which is not held against it.
    if decimal.len() + 1 < binary.len() {
        decimal
    } else {
        binary
    }
}

/// Writes `amount` with the largest of the suffixes that leaves a whole number.
fn with_largest_suffix(mut amount: i64, base: i64, suffixes: [&str; 6]) -> String {
    let mut suffix = "";
    for larger in suffixes {
        if amount == 0 || amount % base != 0 {
            break;
        }
        amount /= base;
        suffix = larger;
    }
    format!("{amount}{suffix}")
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
