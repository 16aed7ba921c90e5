//! Every type and procedure has help, and the manual's lists of them are made of it.
//! With `UPDATE_GOLDEN=1` those pages are written first.

use std::fmt::Write;
use std::path::Path;

use atomese::{Type, types};

fn check_page(name: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("docs")
        .join(name);
    if std::env::var("UPDATE_GOLDEN").is_ok_and(|it| it == "1") {
        std::fs::write(&path, text).unwrap();
    }
    let page = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(
        page == text,
        "docs/{name} is out of date: run UPDATE_GOLDEN=1 cargo test --workspace --test manual"
    );
}

/// Plain text as a cell of a table. What stands between backticks is code already.
fn cell(text: &str) -> String {
    let (mut cell, mut is_code) = (String::new(), false);
    for c in Vec::from_iter(text.split_whitespace()).join(" ").chars() {
        is_code ^= c == '`';
        cell.extend((c == '|' || !is_code && "*<_~\\$".contains(c)).then_some('\\'));
        cell.push(c);
    }
    cell
}

#[test]
fn every_type_has_help() {
    let mut page = String::from(
        "# Types\n\nEvery built-in type, as `,describe NAME` shows it in the REPL. A constructor also has a short name, without a final `Node` or `Link`.\n\
         [Execution](execution.md), [Queries](queries.md) and [Matrices](matrices.md) have examples. This page is [made from the source](testing.md#the-lists-of-types-and-procedures).\n",
    );
    let mut all = Vec::from_iter(Type::all().filter_map(|ty| Some((ty.name(), ty, ty.help()?))));
    all.sort();
    let family = |ty: Type| {
        [types::Node, types::Link, types::Value]
            .iter()
            .position(|&it| ty.is_a(it))
            .unwrap_or(3)
    };
    let mut scheme = atomese::interpreter();
    for (at, title) in ["Nodes", "Links", "Values and spaces", "Traits"]
        .into_iter()
        .enumerate()
    {
        write!(
            page,
            "\n## {title}\n\n| Type | Takes | Meaning | Parents |\n|---|---|---|---|\n"
        )
        .unwrap();
        for (name, ty, (takes, purpose)) in all.iter().filter(|it| family(it.1) == at) {
            assert!(
                purpose.ends_with('.') && scheme.describe(name).unwrap().text.starts_with(purpose),
                "{name} has no help"
            );
            let takes = if takes.is_empty() {
                String::new()
            } else {
                format!("`{takes}`")
            };
            let parents = Vec::from_iter(ty.parents().iter().map(|it| it.name())).join(", ");
            writeln!(
                page,
                "| `{name}` | {takes} | {} | {parents} |",
                cell(purpose)
            )
            .unwrap();
        }
    }
    check_page("types.md", &page);
}

#[test]
fn every_procedure_has_help() {
    let mut page = String::from(
        "# Procedures\n\nEvery built-in procedure and piece of syntax, as `,describe NAME` shows it in the REPL. What stands in brackets is optional, and `...` means any number.\n\
         `(guile)` needs no import. Each [type](types.md) is a procedure of `(opencog)` too. This page is [made from the source](testing.md#the-lists-of-types-and-procedures).\n",
    );
    let mut scheme = atomese::interpreter();
    let mut modules = scheme.built_in_names();
    modules.sort_by_key(|it| !(it.0.starts_with("opencog") || it.0.starts_with("atomese")));
    let mut lacking = Vec::new();
    for (module, names) in modules.iter().filter(|it| !it.1.is_empty()) {
        write!(page, "\n## ({module})\n\n| Form | Meaning |\n|---|---|\n").unwrap();
        for name in names.iter().filter(|name| Type::named(name).is_none()) {
            let help = scheme.describe_in(module, name).unwrap();
            let value = scheme
                .eval(&format!(
                    "(module-ref (resolve-module '({module})) '{name})"
                ))
                .unwrap();
            if !help.text.is_empty() {
                writeln!(
                    page,
                    "| {} | {} |",
                    cell(&format!("`{}`", help.usage)),
                    cell(&help.text)
                )
                .unwrap();
            } else if value.is_procedure() || value.to_string() == "#<syntax>" {
                lacking.push(name);
            }
        }
    }
    assert!(lacking.is_empty(), "these have no help: {lacking:?}");
    check_page("procedures.md", &page);
}
