//! Runs each row of the manual's tables of examples, and checks that every type which executes has one.

use std::collections::BTreeSet;

use atomese::{Atom, Error, Type, types};

const PAGE: &str = include_str!("../../docs/execution.md");

/// The example and the result of each row that has both.
fn rows() -> impl Iterator<Item = (&'static str, &'static str)> {
    PAGE.lines().filter_map(|line| {
        line.strip_suffix("` |")?
            .rsplit_once(" | `")
            .and_then(|(before, result)| {
                Some((before.strip_suffix('`')?.rsplit_once("| `")?.1, result))
            })
    })
}

/// Writes out the Numbers and Variables that the tables leave bare.
fn spelt_out(example: &str) -> String {
    let (mut is_in_number, mut is_in_string) = (false, false);
    let words = example.split(' ').map(|word| {
        let bare = word.trim_end_matches(')');
        let wrapped = match bare.parse::<f64>() {
            _ if is_in_number || is_in_string => bare.into(),
            Ok(_) => format!("(Number {bare})"),
            Err(_) if bare.starts_with('$') => format!("(Variable \"{bare}\")"),
            Err(_) => bare.into(),
        };
        is_in_number = (is_in_number || word == "(Number") && bare == word;
        is_in_string ^= word.matches('"').count() % 2 == 1;
        wrapped + &word[bare.len()..]
    });
    words.collect::<Vec<_>>().join(" ")
}

#[test]
fn each_example_gives_its_result() {
    let setting = PAGE
        .split_once("```scheme setting\n")
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0;
    assert!(rows().count() > 70);
    let failures = rows().filter_map(|(example, expected)| {
        let mut scheme = atomese::interpreter();
        scheme.eval(setting).unwrap();
        let result = scheme.eval(&format!("(cog-execute! {})", spelt_out(example)));
        let printed = result.map_or_else(|error| error.to_string(), |value| value.to_string());
        let printed = printed.split_whitespace().collect::<Vec<_>>().join(" ");
        (printed != expected).then(|| format!("{example} gives {printed}, not {expected}"))
    });
    assert_eq!(failures.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_type_that_executes_is_in_the_manual() {
    let pages = [
        include_str!("../../docs/queries.md"),
        include_str!("../../docs/matrices.md"),
        include_str!("../../docs/graph-algorithms.md"),
        include_str!("../../docs/gradients.md"),
        include_str!("../../docs/compatibility.md"),
    ];
    let words = |text: &'static str| {
        text.split(|c: char| !c.is_alphanumeric())
            .filter_map(Type::named)
    };
    let examples = |page: &'static str| {
        page.split("```scheme")
            .skip(1)
            .filter_map(|it| it.split("```").next())
    };
    let shown: BTreeSet<Type> = rows()
        .map(|(example, _)| example)
        .chain(pages.into_iter().flat_map(examples))
        .flat_map(words)
        .collect();
    let excused = crate::types::excused();
    let space = crate::types::context().space().clone();
    let x = Atom::node(types::VariableNode, "x").unwrap();
    for ty in Type::all().filter(|ty| ty.is_a(types::Link)) {
        let Some(link) = (0..5)
            .find_map(|count| Atom::link(ty, &vec![&x; count]).ok())
            .filter(Atom::is_executable)
        else {
            continue;
        };
        match space.execute(&link) {
            Err(Error::Unsupported { .. }) => {
                assert!(excused.contains(&ty), "{ty} is not listed as unsupported")
            }
            _ => assert!(
                shown.contains(&ty) || ty == types::ValueShimLink,
                "{ty} has no example"
            ),
        }
    }
}
