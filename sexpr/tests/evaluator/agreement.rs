//! Scripts, data files and the wire read one text the same way. The texts are random, and seeded.

use atomese_sexpr::{Interpreter, Value, read_atom};
use atomspace::internal::text::{Brackets, items};
use fastrand::Rng;

const BLANKS: &[&str] = &[
    " ",
    "\t",
    "\n",
    "\r\n",
    "\x0b",
    "\x0c",
    " \u{feff}",
    "; ) \" #| \n",
    ";(\r\n",
    " #| ) \" ; |#",
    " #| #| ( |# ) |#",
    " #||#",
    " #! ( \" !#",
];
const STRING_PARTS: &[&str] = &[
    "a",
    "é",
    "🙂",
    " ",
    "(",
    ")",
    "[",
    ";",
    "#|",
    "|#",
    "#\\\\",
    "\n",
    "\r\n",
    "\\\"",
    "\\\\",
    "\\n",
    "\\r",
    "\\t",
    "\\0",
    "\\(",
    "\\x41",
    "\\u00e9",
    "\\U01F600",
    "\\\n",
    "\\\r\n",
];
const NUMERALS: &[&str] = &[
    "0",
    "-7",
    "+3",
    ".5",
    "5.",
    "-1e-3",
    "1E10",
    "1/3",
    "-22/7",
    "#xff",
    "#b-101",
    "#e1.25",
    "#i3/4",
    "+inf.0",
    "-inf.0",
    "9007199254740993",
    "123456789012345678901234567890",
];

fn pick(random: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[random.usize(..choices.len())]
}

/// The text of an atom, and how many items lie directly inside its brackets.
fn atom_text(random: &mut Rng, depth: usize) -> (String, usize) {
    let kind = random.usize(..if depth == 0 { 2 } else { 4 });
    let (ty, operands): (_, Vec<String>) = match kind {
        0 => {
            let parts = (0..random.usize(..6)).map(|_| pick(random, STRING_PARTS));
            ("Concept", vec![format!("\"{}\"", String::from_iter(parts))])
        }
        1 => {
            let mut numerals = vec![format!("{:e}", random.f64() * 1e9)];
            numerals.extend((0..random.usize(..3)).map(|_| pick(random, NUMERALS).into()));
            ("Number", numerals)
        }
        _ => {
            let members = (0..random.usize(..4)).map(|_| atom_text(random, depth - 1).0);
            ("List", members.collect())
        }
    };

    let mut text = format!("({ty}");
    for operand in &operands {
        text.extend([pick(random, BLANKS), operand]);
    }
    text.extend([pick(random, BLANKS), ")"]);
    (text, 1 + operands.len())
}

#[test]
fn a_script_and_a_data_file_make_the_same_atom() {
    let mut scheme = Interpreter::new();
    scheme.import("opencog").unwrap();
    let mut random = Rng::with_seed(3);
    for _ in 0..3000 {
        let (text, _) = atom_text(&mut random, 3);
        let Value::Atom(from_script) = scheme.eval(&text).unwrap() else {
            panic!("no atom: {text:?}");
        };
        let from_file = read_atom(&text).unwrap();
        assert!(from_script.same_content(&from_file), "{text:?}");
    }
}

#[test]
fn the_wire_ends_a_form_where_the_reader_does_however_it_arrives() {
    let mut random = Rng::with_seed(4);
    for _ in 0..3000 {
        let (form, item_count) = atom_text(&mut random, 3);
        assert_eq!(items(&form).unwrap().len(), item_count, "{form:?}");

        let prefix = pick(
            &mut random,
            &["", "#\\(", "#\\;", "#\\\"", "#{)}#", "[a#|b]", ",@#|)|#a"],
        );
        let text = format!("({prefix} {form}) (next)");
        let mut brackets = Brackets::default();
        let mut fed = 0;
        let end = loop {
            let piece = &text.as_bytes()[fed..text.len().min(fed + random.usize(1..6))];
            assert!(!piece.is_empty(), "{text:?}");
            match brackets.feed(piece) {
                Some(len) => break fed + len,
                None => fed += piece.len(),
            }
        };
        assert_eq!(Interpreter::first_form(&text), Some(0..end), "{text:?}");
    }
}

#[test]
fn a_text_that_is_cut_short_is_refused_by_both() {
    let mut scheme = Interpreter::new();
    scheme.import("opencog").unwrap();
    let mut random = Rng::with_seed(5);
    for _ in 0..30 {
        let text = atom_text(&mut random, 2).0 + " #| a comment |#";
        let comment = text.len() - "#| a comment |#".len();
        for (end, _) in text.char_indices().skip(1) {
            let is_whole = end == comment - 1 || end == comment;
            assert_eq!(
                scheme.eval(&text[..end]).is_ok(),
                is_whole,
                "{text:?} {end}"
            );
            assert_eq!(read_atom(&text[..end]).is_ok(), is_whole, "{text:?} {end}");
        }
    }
}
