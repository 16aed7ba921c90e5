//! Scripts, in an interpreter that has no storage, server or devices, and refuses files and programs.

#![no_main]

use atomese::Interpreter;
use atomese::sexpr::{Error, Library, Native};
use atomese_fuzz::{scripts, seed, timed};

macro_rules! refused {
    ($($name:literal),*) => {
        &[&[$(Native::new(concat!($name, " argument ..."), "", |_, _| Err(Error::atomese("confined")))),*]]
    };
}

/// These take the place of the procedures that reach outside.
const CONFINEMENT: [Library; 3] = [
    Library::new("guile").natives(refused!(
        "system*",
        "chdir",
        "canonicalize-path",
        "file-exists?",
        "file-is-directory?",
        "access?",
        "%stat",
        "lstat",
        "readlink",
        "symlink",
        "link",
        "chmod",
        "truncate-file",
        "mkstemp",
        "mkdtemp",
        "%list-folder",
        "delete-file",
        "mkdir",
        "rmdir",
        "rename-file",
        "copy-file",
        "open-file",
        "primitive-load",
        "%load-beside",
        "load-from-path",
        "%search-load-path"
    )),
    Library::new("ice-9 popen").natives(refused!("open-pipe*")),
    Library::new("opencog persist-file").natives(refused!("load-file")),
];

/// As the conformance cases' prelude, but an error does not end the script.
const PRELUDE: &str = "(use-modules (opencog) (opencog exec) (srfi srfi-1))
    (define (show label x) (write x))
    (define show-sorted show)
    (define (show-error label thunk) (thunk))";

fn confined() -> Interpreter {
    let mut scheme = Interpreter::new();
    CONFINEMENT
        .into_iter()
        .for_each(|library| scheme.add_library(library));
    scheme
}

/// Short inputs run faster: a few forms each, after the definitions that they name.
fn pieces(mut script: &str) -> Vec<Vec<u8>> {
    let mut forms = Vec::new();
    while let Some(form) = Interpreter::first_form(script) {
        forms.push(&script[form.clone()]);
        script = &script[form.end..];
    }
    let (definitions, others): (Vec<_>, Vec<_>) = forms
        .into_iter()
        .partition(|form| form.starts_with("(define") || form.starts_with("(use-"));
    let gaps = ['(', ')', ' ', '\n'];
    let piece = |some: &[&str]| {
        definitions
            .iter()
            .rev()
            .fold(some.join("\n"), |piece, definition| {
                let name = definition
                    .split(gaps)
                    .filter(|word| !word.is_empty())
                    .nth(1);
                let is_needed = definition.starts_with("(use-")
                    || piece.split(gaps).any(|word| Some(word) == name);
                if is_needed {
                    format!("{definition}\n{piece}")
                } else {
                    piece
                }
            })
    };
    others
        .chunks(4)
        .map(|some| piece(some).into_bytes())
        .collect()
}

fn start() {
    for call in [
        "(system \"true\")",
        "(open-input-file \"\")",
        "(load \"\")",
        "(rmdir \"\")",
        "(chmod \"\" 0)",
        "(use-modules (ice-9 popen)) (open-input-pipe \"true\")",
    ] {
        assert!(
            confined()
                .eval(call)
                .unwrap_err()
                .to_string()
                .contains("confined"),
            "{call}"
        );
    }
    seed(|| scripts().iter().flat_map(|script| pieces(script)).collect());
}

libfuzzer_sys::fuzz_target!(init: start(), |bytes: &[u8]| {
    let (mut scheme, text) = (confined(), String::from_utf8_lossy(bytes));
    let (session, mut rest) = (scheme.session(), &*text);
    scheme.eval(PRELUDE).unwrap();
    timed(&session, || {
        scheme.capture_output(|scheme| {
            // As the REPL does, it goes on after an error.
            while let Some(form) = Interpreter::first_form(rest) {
                match scheme.eval(&rest[form.clone()]) {
                    Err(error) if error.is_interrupt() => break,
                    Err(error) => drop(error.report(false)),
                    Ok(_) => {}
                }
                rest = &rest[form.end..];
            }
        })
    });
});
