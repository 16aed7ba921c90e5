//! `~R` without a radix: an integer in English words, or in Roman numerals.

use num_bigint::{BigInt, Sign};

use super::{Options, wrong_argument};
use crate::limits::MAX_FORMAT_WIDTH;
use crate::{Result, Value, number};

const BELOW_TWENTY: [&str; 20] = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
];
const TENS: [&str; 8] = [
    "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety",
];
/// The names of 1000, 1000², and so on.
const POWERS: [&str; 21] = [
    "thousand",
    "million",
    "billion",
    "trillion",
    "quadrillion",
    "quintillion",
    "sextillion",
    "septillion",
    "octillion",
    "nonillion",
    "decillion",
    "undecillion",
    "duodecillion",
    "tredecillion",
    "quattuordecillion",
    "quindecillion",
    "sexdecillion",
    "septendecillion",
    "octodecillion",
    "novemdecillion",
    "vigintillion",
];
/// The ordinals that are not a cardinal and "th", by their endings.
const IRREGULAR: [(&str, &str); 8] = [
    ("one", "first"),
    ("two", "second"),
    ("three", "third"),
    ("five", "fifth"),
    ("eight", "eighth"),
    ("nine", "ninth"),
    ("twelve", "twelfth"),
    ("y", "ieth"),
];
const ROMAN: [(usize, &str); 13] = [
    (1000, "M"),
    (900, "CM"),
    (500, "D"),
    (400, "CD"),
    (100, "C"),
    (90, "XC"),
    (50, "L"),
    (40, "XL"),
    (10, "X"),
    (9, "IX"),
    (5, "V"),
    (4, "IV"),
    (1, "I"),
];

/// `~R` gives "four", `~:R` "fourth", `~@R` "IV" and `~:@R` "IIII".
pub(super) fn spell(value: &Value, options: &Options) -> Result<String> {
    let integer =
        number::exact_integer(value).ok_or_else(|| wrong_argument("~R", "an integer", value))?;
    if !options.at_sign {
        return Ok(if options.colon {
            ordinal(&integer)
        } else {
            cardinal(&integer)
        });
    }
    let Ok(mut left @ 1..=MAX_FORMAT_WIDTH) = usize::try_from(&integer) else {
        return Err(wrong_argument("~@R", "a small positive integer", value));
    };
    let mut text = String::new();
    for (worth, letters) in ROMAN {
        if !options.colon || letters.len() == 1 {
            text += &letters.repeat(left / worth);
            left %= worth;
        }
    }
    Ok(text)
}

fn below_thousand(number: usize) -> String {
    match number {
        ..20 => BELOW_TWENTY[number].into(),
        20..100 if number.is_multiple_of(10) => TENS[number / 10 - 2].into(),
        20..100 => format!("{}-{}", TENS[number / 10 - 2], BELOW_TWENTY[number % 10]),
        _ if number.is_multiple_of(100) => format!("{} hundred", BELOW_TWENTY[number / 100]),
        _ => format!(
            "{} hundred {}",
            BELOW_TWENTY[number / 100],
            below_thousand(number % 100)
        ),
    }
}

fn cardinal(integer: &BigInt) -> String {
    let (sign, digits) = integer.to_radix_le(10);
    let mut groups = Vec::new();
    for (power, group) in digits.chunks(3).enumerate().rev() {
        let number = group
            .iter()
            .rev()
            .fold(0, |number, &digit| number * 10 + usize::from(digit));
        let words = below_thousand(number);
        match power {
            _ if number == 0 && sign != Sign::NoSign => {}
            0 => groups.push(words),
            _ if power <= POWERS.len() => groups.push(format!("{words} {}", POWERS[power - 1])),
            _ => groups.push(format!(
                "{words} times ten to the {} power",
                ordinal(&(power * 3).into())
            )),
        }
    }
    let minus = if sign == Sign::Minus { "minus " } else { "" };
    format!("{minus}{}", groups.join(", "))
}

fn ordinal(integer: &BigInt) -> String {
    let mut words = cardinal(integer);
    // No comma stands before a last group that is below a hundred.
    if let Some(comma) = words.rfind(", ")
        && !words[comma + 2..].contains(' ')
    {
        words.remove(comma);
    }
    for (ending, replacement) in IRREGULAR {
        if let Some(stem) = words.strip_suffix(ending) {
            return format!("{stem}{replacement}");
        }
    }
    words + "th"
}
