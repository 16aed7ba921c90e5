//! Seeded properties of the reader and the printer.

use atomese_sexpr::{Interpreter, Value};
use fastrand::Rng;

fn datum(random: &mut Rng, depth: usize) -> Value {
    let text = |random: &mut Rng| {
        (0..random.usize(..5))
            .map(|_| {
                random
                    .choice("a1.+ (\"\\#;'\n\u{1}é🙂}|".chars().collect::<Vec<_>>())
                    .unwrap()
            })
            .collect::<String>()
    };
    match random.usize(..if depth == 0 { 5 } else { 8 }) {
        0 => random.i64(..).into(),
        1 => f64::from_bits(random.u64(..)).into(),
        2 => text(random).into(),
        3 => Value::symbol(&text(random)),
        4 => random.char(..'\u{3000}').into(),
        5 => Value::cons(datum(random, depth - 1), datum(random, depth - 1)),
        kind => {
            let items: Vec<_> = (0..random.usize(..4))
                .map(|_| datum(random, depth - 1))
                .collect();
            if kind == 6 {
                Value::list(items)
            } else {
                Value::vector(items)
            }
        }
    }
}

#[test]
fn what_is_written_reads_back() {
    let mut scheme = Interpreter::new();
    let mut random = Rng::with_seed(1);
    for _ in 0..5000 {
        let original = datum(&mut random, 3);
        assert_eq!(
            scheme.eval(&format!("(quote {original:?})")).unwrap(),
            original
        );
    }
}

#[test]
fn any_text_gives_a_value_or_a_report_with_a_place() {
    let pieces: Vec<_> = "( ( ( ) ) ) [ ] ' ` , ,@ . \" \\ # #\\ #( #; #| |# #! #:k é 1 1.5 x ... _ => else let let* letrec lambda lambda* define define-syntax syntax-rules cond case set! if quote begin match #:optional #:key \n".split(' ').collect();
    let mut scheme = Interpreter::new();
    let mut random = Rng::with_seed(2);
    scheme.import("ice-9 match").unwrap();
    for _ in 0..2000 {
        let mut text = (0..random.usize(..12)).fold("(".to_owned(), |text, _| {
            text + pieces[random.usize(..pieces.len())] + [" ", " ", ""][random.usize(..3)]
        });
        text += &")".repeat(
            text.matches('(')
                .count()
                .saturating_sub(text.matches(')').count()),
        );
        if let Err(error) = scheme.eval(&text) {
            assert!(
                error.report(false).contains("--> <text>:"),
                "{text}: {error:?}"
            );
        }
    }
}
