//! Tab completion. What is offered depends on where the cursor stands: names, keywords, modules,
//! paths or the REPL's commands.

use std::collections::BTreeSet;
use std::path::Path;

use crate::Interpreter;
use rustyline::completion::Pair;

const COMMANDS: [&str; 5] = ["apropos", "describe", "help", "quit", "time"];
/// The words after which a list is the name of a module, or a clause that starts with one.
const BEFORE_A_MODULE: [&str; 7] = ["#:use-module", "@", "@@", ",d", ",describe", ",h", ",help"];

/// The text before the cursor, taken apart.
struct Cursor<'a> {
    /// The finished words of the top level and of each open list. A closed list is the word `()`.
    lists: Vec<Vec<&'a str>>,
    /// The unfinished word, or the inside of the unfinished string.
    word: &'a str,
    is_in_string: bool,
}

/// The candidates, and the position in `text` from which each replaces it.
pub fn complete(interpreter: &mut Interpreter, text: &str) -> (usize, Vec<Pair>) {
    let Some(cursor) = Cursor::at_end_of(text) else {
        return (text.len(), Vec::new());
    };
    let start = text.len() - cursor.word.len();
    if cursor.is_in_string {
        let name = cursor.word.rfind('/').map_or(0, |slash| slash + 1);
        return (
            start + name,
            paths(&cursor.word[..name], &cursor.word[name..]),
        );
    }
    if text[..start].trim_start() == "," {
        return (
            start,
            starting_with(cursor.word, COMMANDS.map(String::from).into()),
        );
    }
    let known = if let Some(outer) = cursor.module_so_far() {
        module_parts(interpreter, outer)
    } else if cursor.word.starts_with("#:") {
        keywords(interpreter, &cursor)
    } else if cursor.word.is_empty() {
        BTreeSet::new()
    } else {
        let built_in = interpreter
            .built_in_names()
            .into_iter()
            .flat_map(|(_, names)| names);
        interpreter.names().into_iter().chain(built_in).collect()
    };
    (start, starting_with(cursor.word, known))
}

impl<'a> Cursor<'a> {
    /// Takes apart the text before the cursor. Returns `None` inside a comment.
    fn at_end_of(text: &'a str) -> Option<Self> {
        let mut lists = vec![Vec::new()];
        let mut rest = text;
        while let Some(first) = rest.chars().next() {
            let length = match first {
                '"' => match string_length(&rest[1..]) {
                    Some(length) => 1 + length,
                    None => {
                        return Some(Self {
                            lists,
                            word: &rest[1..],
                            is_in_string: true,
                        });
                    }
                },
                ';' => rest.find('\n')?,
                '(' | '[' => {
                    lists.push(Vec::new());
                    1
                }
                ')' | ']' => {
                    lists.truncate((lists.len() - 1).max(1));
                    lists.last_mut()?.push("()");
                    1
                }
                '\'' | '`' => 1,
                _ if first.is_whitespace() => first.len_utf8(),
                _ => {
                    let Some(length) = word_length(rest) else {
                        let word = rest
                            .strip_prefix(",@")
                            .unwrap_or(rest)
                            .trim_start_matches(',');
                        return Some(Self {
                            lists,
                            word,
                            is_in_string: false,
                        });
                    };
                    lists.last_mut()?.push(&rest[..length]);
                    length
                }
            };
            rest = &rest[length..];
        }
        Some(Self {
            lists,
            word: "",
            is_in_string: false,
        })
    }

    /// The earlier words of the module's name that the cursor is in, if it is in one.
    fn module_so_far(&self) -> Option<&[&'a str]> {
        let (own, outer) = self.lists.split_last()?;
        // In `((srfi srfi-1) #:select (fold))`, the name is a list's first item.
        let around = match outer {
            [.., around, clause] if clause.is_empty() => around,
            _ => outer.last()?,
        };
        let is_module = around.first() == Some(&"use-modules")
            || around
                .last()
                .is_some_and(|word| BEFORE_A_MODULE.contains(word));
        (is_module && !own.contains(&"()")).then_some(own)
    }
}

/// The length of the word that the text starts with, or `None` if the text ends inside it.
fn word_length(text: &str) -> Option<usize> {
    // The character after `#\` is part of the word, whatever it is.
    let skipped = match text
        .strip_prefix("#\\")
        .and_then(|after| after.chars().next())
    {
        Some(letter) => 2 + letter.len_utf8(),
        None => 0,
    };
    Some(skipped + text[skipped..].find(ends_a_word)?)
}

fn ends_a_word(letter: char) -> bool {
    letter.is_whitespace() || "()[]\";".contains(letter)
}

/// The bytes up to and with the closing quote, if there is one.
fn string_length(inside: &str) -> Option<usize> {
    let mut is_escaped = false;
    for (offset, byte) in inside.bytes().enumerate() {
        if byte == b'"' && !is_escaped {
            return Some(offset + 1);
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    None
}

fn starting_with(word: &str, known: BTreeSet<String>) -> Vec<Pair> {
    let fitting = known.into_iter().filter(|name| name.starts_with(word));
    fitting
        .map(|name| Pair {
            display: name.clone(),
            replacement: name,
        })
        .collect()
}

/// The entries of `folder` that start with `start`. Both are as they stand in a string.
fn paths(folder: &str, start: &str) -> Vec<Pair> {
    if folder == "@kernels/" {
        return starting_with(
            start,
            kernels::ALL.iter().map(|file| file.name.into()).collect(),
        );
    }
    // A URL such as `file:///home/` ends in a path.
    let path = folder
        .split_once("://")
        .and_then(|(_, rest)| Some(&rest[rest.find('/')?..]));
    let path = path
        .unwrap_or(folder)
        .replace("\\\"", "\"")
        .replace("\\\\", "\\");
    let mut names = BTreeSet::new();
    for name in entries(Path::new(if path.is_empty() { "." } else { &path })) {
        if !name.starts_with('.') || start.starts_with('.') {
            names.insert(name.replace('\\', "\\\\").replace('"', "\\\""));
        }
    }
    starting_with(start, names)
}

/// The names in a folder. That of a subfolder ends in a slash.
fn entries(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if let Ok(name) = entry.file_name().into_string() {
            names.push(if entry.path().is_dir() {
                name + "/"
            } else {
                name
            });
        }
    }
    names
}

/// The words that follow `outer` in the name of a built-in module, or of one on the load path.
fn module_parts(interpreter: &mut Interpreter, outer: &[&str]) -> BTreeSet<String> {
    let mut parts = BTreeSet::new();
    for (module, _) in interpreter.built_in_names() {
        let words = Vec::from_iter(module.split(' '));
        if let Some([next, ..]) = words.strip_prefix(outer) {
            parts.insert(next.to_string());
        }
    }
    let load_path = interpreter.eval("%load-path").unwrap_or_default();
    for folder in load_path.iter() {
        for name in entries(&Path::new(&folder.to_string()).join(outer.join("/"))) {
            let stem = name.strip_suffix(".scm").or(name.strip_suffix('/'));
            parts.extend(stem.filter(|stem| !stem.starts_with('.')).map(String::from));
        }
    }
    parts
}

/// The keywords in the help of the innermost open call that has a fitting one, or else in any help.
fn keywords(interpreter: &mut Interpreter, cursor: &Cursor<'_>) -> BTreeSet<String> {
    for list in cursor.lists.iter().rev() {
        let Some(operator) = list.iter().find(|word| **word != "apply") else {
            continue;
        };
        let Ok(help) = interpreter.describe(operator) else {
            continue;
        };
        let found = keywords_in(&help.to_string());
        if found.iter().any(|keyword| keyword.starts_with(cursor.word)) {
            return found;
        }
    }
    let mut all = BTreeSet::new();
    for (module, names) in interpreter.built_in_names() {
        for help in names
            .iter()
            .filter_map(|name| interpreter.describe_in(&module, name).ok())
        {
            all.append(&mut keywords_in(&help.to_string()));
        }
    }
    all
}

fn keywords_in(help: &str) -> BTreeSet<String> {
    let mut keywords = BTreeSet::new();
    for after in help.split("#:").skip(1) {
        let end = after.find(|letter| ends_a_word(letter) || ",.:`".contains(letter));
        let name = &after[..end.unwrap_or(after.len())];
        if !name.is_empty() {
            keywords.insert(format!("#:{name}"));
        }
    }
    keywords
}
