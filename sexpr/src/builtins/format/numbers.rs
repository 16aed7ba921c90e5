//! The directives that print numbers. They round the shortest decimal digits, a half going up.

use super::{Options, padding, refuse};
use crate::text::numeral::{self, number_text};
use crate::{Result, Value};
use atomspace::internal::text::{self, Shortest};

/// `first` is the place of the width among the parameters.
pub(super) fn integer(value: &Value, radix: u32, options: &Options, first: usize) -> String {
    let mut text = number_text(value, radix).unwrap_or_else(|| value.to_string());
    if matches!(value, Value::Int(_) | Value::Big(_)) {
        let sign = usize::from(text.starts_with('-'));
        if options.colon {
            let (mark, group) = (
                options.char(first + 2).unwrap_or(','),
                options.size(first + 3).unwrap_or(3).max(1),
            );
            let digits = text.split_off(sign);
            for (at, digit) in digits.char_indices() {
                text.extend((at > 0 && (digits.len() - at).is_multiple_of(group)).then_some(mark));
                text.push(digit);
            }
        }
        text.insert_str(
            0,
            if options.at_sign && sign == 0 {
                "+"
            } else {
                ""
            },
        );
    }
    padding(
        &text,
        options.size(first).unwrap_or(0),
        options.char(first + 1),
    ) + &text
}

/// The number 0.`digits` × 10^`point`.
struct Decimal {
    sign: &'static str,
    digits: Vec<u8>,
    point: i64,
}

impl Decimal {
    /// The inner error is the text of a number that is not finite.
    fn of(value: &Value, options: &Options) -> Result<Result<Decimal, String>> {
        let number = if let Value::String(text) = value {
            numeral::parse(&text.as_str(), 10)
        } else {
            Some(value.clone())
        };
        let x = number.as_ref().and_then(Value::to_f64).ok_or_else(|| {
            refuse(format!(
                "the template needs a number, but got {}",
                value.brief()
            ))
        })?;
        let (digits, point) = match value {
            Value::Int(_) | Value::Big(_) => {
                let digits = value.to_string().replace('-', "");
                let point = digits.len() as i32;
                (digits, point)
            }
            _ if x.is_finite() => {
                let text::Decimal { digits, exponent } = text::Decimal::shortest(x);
                (digits, exponent + 1)
            }
            _ => return Ok(Err(Shortest(x).to_string())),
        };
        let sign = if x.is_sign_negative() {
            "-"
        } else if options.at_sign {
            "+"
        } else {
            ""
        };
        let digits = digits.trim_end_matches('0').as_bytes().to_vec();
        Ok(Ok(Decimal {
            sign,
            point: if digits.is_empty() { 0 } else { point.into() },
            digits,
        }))
    }

    fn places(&self) -> usize {
        (self.digits.len() as i64 - self.point).max(0) as usize
    }

    fn round_to(&mut self, places: usize) {
        let Ok(kept) = usize::try_from(self.point + places as i64) else {
            return self.digits.clear();
        };
        let carries = self.digits.get(kept).is_some_and(|&digit| digit >= b'5');
        self.digits.truncate(kept);
        while self
            .digits
            .pop_if(|digit| *digit == if carries { b'9' } else { b'0' })
            .is_some()
        {}
        match self.digits.last_mut() {
            Some(last) => *last += u8::from(carries),
            None if carries => (self.digits, self.point) = (vec![b'1'], self.point + 1),
            None => {}
        }
    }

    fn span(&self, range: std::ops::Range<i64>) -> String {
        range
            .map(|at| {
                self.digits
                    .get(at as usize)
                    .map_or('0', |&digit| digit.into())
            })
            .collect()
    }

    /// Without the sign, and with nothing before the point if the number is below 1.
    fn text(&self, places: usize) -> String {
        format!(
            "{}.{}",
            self.span(0..self.point),
            self.span(self.point..self.point + places as i64)
        )
    }
}

/// Puts a zero before a bare point if `has_zero`, and pads to the width.
fn fit(
    sign: &str,
    body: &str,
    has_zero: bool,
    width: Option<usize>,
    overflow: Option<char>,
    fill: Option<char>,
) -> String {
    let text = format!(
        "{sign}{}{body}",
        if has_zero && body.starts_with('.') {
            "0"
        } else {
            ""
        }
    );
    match (width, overflow) {
        (Some(width), Some(_)) if text.len() > width => padding("", width, overflow),
        _ => padding(&text, width.unwrap_or(0), fill) + &text,
    }
}

/// `~width,places,scale,overflow,fillF`
pub(super) fn fixed(value: &Value, options: &Options) -> Result<String> {
    let width = options.size(0);
    let mut number = match Decimal::of(value, options)? {
        Ok(number) => number,
        Err(text) => {
            return Ok(fit(
                "",
                &text,
                false,
                width,
                options.char(3),
                options.char(4),
            ));
        }
    };
    number.point += options
        .int(2)
        .filter(|_| !number.digits.is_empty())
        .unwrap_or(0);
    // A number whose whole part overflows the width keeps all its digits.
    let room = width
        .and_then(|width| width.checked_sub(number.sign.len() + number.point.max(1) as usize + 1));
    let places = options
        .size(1)
        .unwrap_or_else(|| number.places().max(1).min(room.unwrap_or(usize::MAX)));
    number.round_to(places);
    let has_zero = options.size(1).is_none() || width.is_none_or(|width| width > places + 1);
    Ok(fit(
        number.sign,
        &number.text(places),
        has_zero,
        width,
        options.char(3),
        options.char(4),
    ))
}

/// `~width,places,exponent-digits,whole-digits,overflow,fill,markE`
pub(super) fn exponential(value: &Value, options: &Options) -> Result<String> {
    let (width, whole) = (options.size(0), options.int(3).unwrap_or(1));
    let mut number = match Decimal::of(value, options)? {
        Ok(number) => number,
        Err(text) => {
            return Ok(fit(
                "",
                &text,
                false,
                width,
                options.char(4),
                options.char(5),
            ));
        }
    };
    let exponent = if number.digits.is_empty() {
        0
    } else {
        number.point - whole
    };
    number.point = whole;
    let suffix = |exponent: i64| {
        let digits = exponent.unsigned_abs().to_string();
        let zeros = padding(&digits, options.size(2).unwrap_or(0), Some('0'));
        format!(
            "{}{}{zeros}{digits}",
            options.char(6).unwrap_or('E'),
            if exponent < 0 { '-' } else { '+' }
        )
    };
    let given = options
        .size(1)
        .map(|places| places.saturating_sub((whole - 1).max(0) as usize));
    let room = width.map(|width| {
        width.saturating_sub(number.sign.len() + whole.max(0) as usize + 1 + suffix(exponent).len())
    });
    let places = given.unwrap_or_else(|| number.places().max(1).min(room.unwrap_or(usize::MAX)));
    number.round_to(places);
    let body = number.text(places) + &suffix(exponent);
    Ok(fit(
        number.sign,
        &body,
        true,
        width,
        options.char(4),
        options.char(5),
    ))
}

/// `~places,whole-digits,width,fill$`
pub(super) fn money(value: &Value, options: &Options) -> Result<String> {
    let (sign, body) = match Decimal::of(value, options)? {
        Ok(mut number) => {
            let places = options.size(0).unwrap_or(2);
            number.round_to(places);
            let zeros = options
                .size(1)
                .unwrap_or(1)
                .saturating_sub(number.point.max(0) as usize);
            (number.sign, "0".repeat(zeros) + &number.text(places))
        }
        Err(text) => ("", text),
    };
    let fill = padding(
        &body,
        options.size(2).unwrap_or(0).saturating_sub(sign.len()),
        options.char(3),
    );
    Ok(if options.colon {
        format!("{sign}{fill}{body}")
    } else {
        format!("{fill}{sign}{body}")
    })
}
