//! `select`, rules and proofs, on a small graph that changes between two runs of each question.

#![no_main]

use std::fs;

use atomese::select::{Select, Table};
use atomese::{AtomSpace, Context, Error, Interpreter, Placement, Result, Session, rules};
use atomese_fuzz::{ROOT, seed, timed};

const PAGES: [&str; 3] = ["select", "rules", "vector-index"];
const MEMORY_LIMIT: usize = 1 << 26;

fn page(name: &str) -> String {
    fs::read_to_string(format!("{ROOT}/docs/{name}.md")).unwrap()
}

/// Each question of the manual, after the last few rules before it.
fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for text in PAGES.map(page) {
        let mut rules = Vec::new();
        for (start, _) in text.match_indices('(') {
            let rest = &text[start..];
            let form = Interpreter::first_form(rest).map_or("", |form| &rest[form]);
            if form.starts_with("(define-rule ") {
                rules.push(form);
            } else if form.starts_with("(select ") || form.starts_with("(why ") {
                let recent = rules[rules.len().saturating_sub(3)..].join("\n");
                seeds.push(format!("{recent}\n{form}").into_bytes());
            }
        }
    }
    seeds
}

/// The graph of those pages' examples, as text.
fn facts() -> String {
    let mut scheme = atomese::interpreter();
    for name in &PAGES[..2] {
        let text = page(name);
        let (_, setting) = text.split_once("```scheme setting").unwrap();
        scheme.eval(setting.split_once("```").unwrap().0).unwrap();
    }
    let path = atomese_fuzz::scratch_file("facts.scm", b"");
    let save = format!("(use-modules (opencog persist-file)) (save-file {path:?})");
    scheme.eval(&save).unwrap();
    fs::read_to_string(path).unwrap()
}

fn context_of(space: &AtomSpace) -> Context {
    let mut context = Context::new(&Session::new(), space.clone());
    context.set_placement(Placement::Cpu);
    context
}

fn ask(context: &Context, form: &str) -> Result<Table> {
    let select = Select::new(form)?.memory_limit(MEMORY_LIMIT);
    let parameters = Vec::from_iter(select.parameters().map(|name| (name, "oak".into())));
    timed(context.session(), || select.run(context, &parameters))
}

fn check_place(error: &Error, form: &str) {
    let _printed = error.to_string();
    if let Error::Select(error) = error {
        assert!(error.rule.is_some() || form.get(error.span.clone()).is_some());
    }
}

libfuzzer_sys::fuzz_target!(init: seed(seeds), |bytes: &[u8]| {
    static FACTS: std::sync::LazyLock<String> = std::sync::LazyLock::new(facts);
    let space = AtomSpace::new();
    atomese::load_text(&space, "facts", FACTS.as_bytes()).unwrap();
    let context = context_of(&space);
    let text = String::from_utf8_lossy(bytes);
    let mut rest = &*text;
    let mut questions = Vec::new();
    while let Some(range) = Interpreter::first_form(rest) {
        let form = &rest[range.clone()];
        rest = &rest[range.end..];
        let outcome = if form.starts_with("(define-rule") {
            rules::define(&context, form, &[]).map(drop)
        } else if form.starts_with("(why") {
            timed(context.session(), || rules::why(&context, form, &[]).map(drop))
        } else {
            questions.push(form);
            ask(&context, form).map(|table| drop(table.to_string()))
        };
        if let Err(error) = outcome {
            check_place(&error, form);
        }
    }

    let edge = |from, to| format!(r#"(Edge (Predicate "isa") (List (Concept "{from}") (Concept "{to}")))"#);
    space.add(&atomese::read_atom(&edge("plant", "yew")).unwrap()).unwrap();
    space.extract(&atomese::read_atom(&edge("oak", "tree")).unwrap()).unwrap();
    for form in questions {
        if let (Ok(followed), Ok(anew)) = (ask(&context, form), ask(&context_of(&space), form)) {
            assert_eq!(followed.len(), anew.len(), "{followed}\n{anew}");
        }
    }
});
