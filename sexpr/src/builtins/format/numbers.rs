//! The directives of `format` that print numbers.
//!
//! A float is rounded in decimal: from its shortest digits that read back, with a half going up.

use atomspace::internal::text::{self, Shortest};

use super::{Options, padding, wrong_argument};
use crate::text::numeral::{self, number_text};
use crate::{Result, Value};

/// `~width,fill,separator,groupD`. `first` is the index of the width among the parameters.
pub(super) fn integer(value: &Value, radix: u32, options: &Options, first: usize) -> String {
    let mut text = number_text(value, radix).unwrap_or_else(|| value.to_string());
    if matches!(value, Value::Int(_) | Value::Big(_)) {
        let sign = usize::from(text.starts_with('-'));
        if options.colon {
            let separator = options.char(first + 2).unwrap_or(',');
            let group = options.size(first + 3).unwrap_or(3).max(1);
            let digits = text.split_off(sign);
            for (position, digit) in digits.char_indices() {
                if position > 0 && (digits.len() - position).is_multiple_of(group) {
                    text.push(separator);
                }
                text.push(digit);
            }
        }
        if options.at_sign && sign == 0 {
            text.insert(0, '+');
        }
    }
    let width = options.size(first).unwrap_or(0);
    padding(&text, width, options.char(first + 1)) + &text
}

/// The number 0.`digits` × 10^`point`.
struct Decimal {
    sign: &'static str,
    digits: Vec<u8>,
    point: i64,
}

enum Number {
    Finite(Decimal),
    /// The text of an infinity or of NaN.
    NotFinite(String),
}

impl Number {
    fn of(value: &Value, options: &Options) -> Result<Number> {
        let number = if let Value::String(text) = value {
            numeral::parse(&text.as_str(), 10)
        } else {
            Some(value.clone())
        };
        let Some(x) = number.as_ref().and_then(Value::to_f64) else {
            return Err(wrong_argument("the template", "a real number", value));
        };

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
            _ => return Ok(Number::NotFinite(Shortest(x).to_string())),
        };
        let sign = if x.is_sign_negative() {
            "-"
        } else if options.at_sign {
            "+"
        } else {
            ""
        };
        let digits = digits.trim_end_matches('0').as_bytes().to_vec();
        Ok(Number::Finite(Decimal {
            sign,
            point: if digits.is_empty() { 0 } else { point.into() },
            digits,
        }))
    }
}

impl Decimal {
    /// How many digits lie after the point.
    fn places(&self) -> usize {
        (self.digits.len() as i64 - self.point).max(0) as usize
    }

    fn round_to(&mut self, places: usize) {
        let Ok(length) = usize::try_from(self.point + places as i64) else {
            return self.digits.clear();
        };
        let carries = self.digits.get(length).is_some_and(|&digit| digit >= b'5');
        self.digits.truncate(length);
        // A carry turns trailing nines into zeros, and trailing zeros are not stored.
        let dropped = if carries { b'9' } else { b'0' };
        while self.digits.last() == Some(&dropped) {
            self.digits.pop();
        }
        match self.digits.last_mut() {
            Some(last) => *last += u8::from(carries),
            None if carries => {
                self.digits.push(b'1');
                self.point += 1;
            }
            None => {}
        }
    }

    /// The digits at these indexes, with zeros for those that are not stored.
    fn span(&self, range: std::ops::Range<i64>) -> String {
        range
            .map(|position| {
                self.digits
                    .get(position as usize)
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

/// The columns that a number is printed in.
struct Field {
    width: Option<usize>,
    /// Fills the whole field if the number does not fit.
    overflow: Option<char>,
    fill: Option<char>,
}

impl Field {
    /// The width is the first parameter. The fill follows the overflow character.
    fn of(options: &Options, overflow_index: usize) -> Field {
        Field {
            width: options.size(0),
            overflow: options.char(overflow_index),
            fill: options.char(overflow_index + 1),
        }
    }

    /// Pads a number to the width. If `has_zero`, a bare point gets a zero in front.
    fn fit(&self, sign: &str, body: &str, has_zero: bool) -> String {
        let zero = if has_zero && body.starts_with('.') {
            "0"
        } else {
            ""
        };
        let text = format!("{sign}{zero}{body}");
        match self.width {
            Some(width) if text.len() > width && self.overflow.is_some() => {
                padding("", width, self.overflow)
            }
            width => padding(&text, width.unwrap_or(0), self.fill) + &text,
        }
    }
}

/// `~width,places,scale,overflow,fillF`
pub(super) fn fixed(value: &Value, options: &Options) -> Result<String> {
    let field = Field::of(options, 3);
    let mut number = match Number::of(value, options)? {
        Number::Finite(number) => number,
        Number::NotFinite(text) => return Ok(field.fit("", &text, false)),
    };
    if !number.digits.is_empty() {
        number.point += options.int(2).unwrap_or(0);
    }

    let width = field.width;
    // A number whose whole part overflows the width keeps all its digits.
    let room = width
        .and_then(|width| width.checked_sub(number.sign.len() + number.point.max(1) as usize + 1));
    let places = options
        .size(1)
        .unwrap_or_else(|| number.places().max(1).min(room.unwrap_or(usize::MAX)));
    number.round_to(places);
    let has_zero = options.size(1).is_none() || width.is_none_or(|width| width > places + 1);
    Ok(field.fit(number.sign, &number.text(places), has_zero))
}

/// `~width,places,exponent-digits,whole-digits,overflow,fill,markE`
pub(super) fn exponential(value: &Value, options: &Options) -> Result<String> {
    let field = Field::of(options, 4);
    let mut number = match Number::of(value, options)? {
        Number::Finite(number) => number,
        Number::NotFinite(text) => return Ok(field.fit("", &text, false)),
    };

    let whole = options.int(3).unwrap_or(1);
    let exponent = if number.digits.is_empty() {
        0
    } else {
        number.point - whole
    };
    number.point = if number.digits.is_empty() {
        whole.min(1)
    } else {
        whole
    };
    let digits = exponent.unsigned_abs().to_string();
    let zeros = padding(&digits, options.size(2).unwrap_or(0), Some('0'));
    let mark = options.char(6).unwrap_or('E');
    let exponent_sign = if exponent < 0 { '-' } else { '+' };
    let suffix = format!("{mark}{exponent_sign}{zeros}{digits}");

    let given = options
        .size(1)
        .map(|places| places.saturating_sub((whole - 1).max(0) as usize));
    let room = field.width.and_then(|width| {
        width.checked_sub(number.sign.len() + whole.max(0) as usize + 1 + suffix.len())
    });
    let places = given.unwrap_or_else(|| number.places().max(1).min(room.unwrap_or(usize::MAX)));
    number.round_to(places);
    let body = number.text(places) + &suffix;
    let has_zero = field
        .width
        .is_none_or(|width| width > number.sign.len() + body.len());
    Ok(field.fit(number.sign, &body, has_zero))
}

/// `~places,whole-digits,width,fill$`
pub(super) fn money(value: &Value, options: &Options) -> Result<String> {
    let (sign, body) = match Number::of(value, options)? {
        Number::Finite(mut number) => {
            let places = options.size(0).unwrap_or(2);
            number.round_to(places);
            let zeros = options
                .size(1)
                .unwrap_or(1)
                .saturating_sub(number.point.max(0) as usize);
            (number.sign, "0".repeat(zeros) + &number.text(places))
        }
        Number::NotFinite(text) => ("", text),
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

/// `~G` takes the parameters of `~E`. It prints as `~F` if the places suffice for the whole part,
/// and then leaves the exponent's columns blank.
pub(super) fn general(value: &Value, options: &Options) -> Result<String> {
    let Number::Finite(number) = Number::of(value, options)? else {
        return exponential(value, options);
    };
    // Without a number of digits, all are printed, even if they overflow the width.
    let places = options
        .int(1)
        .map_or(number.places().max(1) as i64, |digits| {
            digits - number.point
        });
    if number.point < 0 || places < 0 {
        return exponential(value, options);
    }
    let blank = options.size(2).unwrap_or(2) + 2;
    let width = options.int(0).map(|width| width - blank as i64);
    let parameters = vec![width, Some(places), None, options.int(4), options.int(5)];
    Ok(fixed(
        value,
        &Options {
            parameters,
            ..*options
        },
    )? + &" ".repeat(blank))
}

/// `~I` prints both parts of a complex number as `~F` does.
pub(super) fn complex(value: &Value, options: &Options) -> Result<String> {
    let z = value
        .to_complex()
        .ok_or_else(|| wrong_argument("~I", "a number", value))?;
    let signed = Options {
        at_sign: true,
        colon: false,
        parameters: options.parameters.clone(),
    };
    Ok(fixed(&z.re.into(), options)? + &fixed(&z.im.into(), &signed)? + "i")
}

/// `~width,places,fillH` prints as the C locale does: with a point, and without grouping.
pub(super) fn localized(value: &Value, options: &Options) -> Result<String> {
    let plain = Options {
        at_sign: false,
        colon: false,
        parameters: vec![None, options.int(1)],
    };
    let text = match value {
        Value::Int(_) | Value::Big(_) if options.int(1).is_none() => value.to_string(),
        _ => fixed(value, &plain)?.trim_end_matches('.').to_owned(),
    };
    Ok(padding(&text, options.size(0).unwrap_or(0), options.char(2)) + &text)
}
