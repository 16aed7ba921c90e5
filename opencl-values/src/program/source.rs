//! Reads a program's files, and expands its `#include` lines.
//!
//! A cache then knows all that a binary depends on, and no driver sees a path. Drivers break on
//! paths with spaces, and keep serving a binary after a header has changed.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::device::digest;
use crate::limits::{MAX_INCLUDE_DEPTH, MAX_INCLUSIONS, MAX_SOURCE_BYTES};
use crate::{ProgramFileError, Result};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// What the compiler is told besides the source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BuildOptions {
    macros: Vec<Macro>,
    folders: Vec<PathBuf>,
    pub(super) flags: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Macro {
    name: String,
    value: String,
}

impl BuildOptions {
    /// Defines a macro. The value may hold spaces and quotes.
    pub fn define(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.macros.push(Macro {
            name: name.into(),
            value: value.to_string(),
        });
        self
    }

    /// Adds a folder in which `#include` looks, after that of the including file.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folders.push(folder.into());
        self
    }

    /// Adds options as the compiler takes them, such as `-cl-fast-relaxed-math -D N=4 -I lib`.
    pub fn flags(mut self, flags: &str) -> Self {
        let mut words = flags.split_whitespace();
        while let Some(word) = words.next() {
            match word.strip_prefix("-I") {
                Some("") => self.folders.extend(words.next().map(PathBuf::from)),
                Some(folder) => self.folders.push(folder.into()),
                None => self.flags = format!("{} {word}", self.flags),
            }
        }
        self
    }

    /// The folders in which the includes of `file` are sought, in order.
    fn search_path<'a>(&'a self, file: &'a Path) -> impl Iterator<Item = &'a Path> {
        file.parent()
            .into_iter()
            .chain(self.folders.iter().map(PathBuf::as_path))
    }
}

impl Macro {
    /// Refuses a name or a value that would reach past its own `#define`.
    fn check(&self) -> Result<(), ProgramFileError> {
        let Self { name, value } = self;
        let is_identifier = !name.is_empty()
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_one_line = !value.contains(['\n', '\r', '\0']) && !value.trim_end().ends_with('\\');
        if is_identifier && is_one_line {
            return Ok(());
        }
        Err(ProgramFileError::BadMacro {
            name: name.clone(),
            value: value.clone(),
        })
    }
}

/// A program as the driver gets it.
pub struct Source {
    pub text: String,
    pub flags: String,
    /// Whether no `#include` is left for the compiler, so that the text decides the binary.
    pub is_self_contained: bool,
}

impl Source {
    /// Expands `text`, which is taken to lie at `path`.
    pub fn new(path: &Path, text: &str, options: &BuildOptions) -> Result<Self, ProgramFileError> {
        let mut source = Self {
            text: String::new(),
            flags: options.flags.clone(),
            is_self_contained: true,
        };
        for definition in &options.macros {
            definition.check()?;
            let Macro { name, value } = definition;
            let _ = writeln!(source.text, "#define {name} {value}\n#line 1");
        }

        let mut expander = Expander {
            source: &mut source,
            options,
            open_files: Vec::new(),
            inclusions: 0,
        };
        expander.append(path, text)?;

        if !source.is_self_contained {
            for folder in options.search_path(path).filter_map(Path::to_str) {
                if !folder.is_empty() && !folder.contains([' ', '\t', '"']) {
                    let _ = write!(source.flags, " -I {folder}");
                }
            }
        }
        Ok(source)
    }
}

struct Expander<'a> {
    source: &'a mut Source,
    options: &'a BuildOptions,
    /// The files that are being included.
    open_files: Vec<PathBuf>,
    inclusions: usize,
}

impl Expander<'_> {
    /// Appends the text of the file at `path`, with what it includes.
    fn append(&mut self, path: &Path, text: &str) -> Result<(), ProgramFileError> {
        if text.contains('\0') {
            return Err(ProgramFileError::Nul);
        }
        let lines = text
            .trim_start_matches(BYTE_ORDER_MARK)
            .split_inclusive('\n');
        let mut is_in_comment = false;
        for (number, line) in (1..).zip(lines) {
            let included = if is_in_comment {
                None
            } else {
                directive(line, "include")
            };
            is_in_comment = ends_in_comment(line, is_in_comment);

            if let Some(included) = included
                && let Some(file) = self.find(path, included)
            {
                self.include(file)?;
                let path = quotable(path);
                let reopened = if is_in_comment { "/*" } else { "" };
                let _ = writeln!(self.source.text, "\n#line {number} \"{path}\"\n{reopened}");
            } else if !self.open_files.is_empty() && is_pragma_once(line) {
                self.source.text.push('\n');
            } else {
                if included.is_some() || line.contains("__has_include") {
                    self.source.is_self_contained = false;
                }
                self.source.text.push_str(line);
            }
        }
        Ok(())
    }

    /// The file that `#include` names with `operand`, in the file `from`.
    fn find(&self, from: &Path, operand: &str) -> Option<PathBuf> {
        let (name, _) = operand.strip_prefix(['"', '<'])?.split_once(['"', '>'])?;
        for folder in self.options.search_path(from).chain([Path::new(".")]) {
            let file = folder.join(name);
            if file.is_file() {
                return file.canonicalize().ok();
            }
        }
        None
    }

    fn include(&mut self, file: PathBuf) -> Result<(), ProgramFileError> {
        // A header that comes back to itself has a guard, or would never end.
        if self.open_files.contains(&file) {
            return Ok(());
        }
        self.inclusions += 1;
        if self.inclusions > MAX_INCLUSIONS
            || self.open_files.len() > MAX_INCLUDE_DEPTH
            || self.source.text.len() > MAX_SOURCE_BYTES
        {
            return Err(ProgramFileError::TooManyIncludes);
        }
        let text = match read_file(&file).and_then(as_text) {
            Ok(text) => text,
            Err(cause) => {
                return Err(ProgramFileError::Include {
                    path: file,
                    cause: Box::new(cause),
                });
            }
        };

        // `#pragma once` becomes a guard, since the preprocessor may skip the first inclusion.
        let is_guarded = text
            .trim_start_matches(BYTE_ORDER_MARK)
            .lines()
            .any(is_pragma_once);
        if is_guarded {
            let hash = digest(&[file.as_os_str().as_encoded_bytes()]);
            let hash: u64 = bytemuck::pod_read_unaligned(&hash[..8]);
            let _ = writeln!(
                self.source.text,
                "#ifndef ATOMESE_{hash:x}\n#define ATOMESE_{hash:x}"
            );
        }
        let _ = writeln!(self.source.text, "#line 1 \"{}\"", quotable(&file));
        self.open_files.push(file.clone());
        self.append(&file, &text)?;
        self.open_files.pop();
        self.source.text += if is_guarded { "\n\n#endif" } else { "\n" };
        Ok(())
    }
}

/// What follows `#name`, if the line is that directive.
fn directive<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let after_hash = line.trim_start().strip_prefix('#')?;
    Some(after_hash.trim_start().strip_prefix(name)?.trim())
}

fn is_pragma_once(line: &str) -> bool {
    directive(line, "pragma").is_some_and(|rest| rest.starts_with("once"))
}

/// Whether a block comment is open after the line, given whether one is open before it.
fn ends_in_comment(line: &str, mut is_in_comment: bool) -> bool {
    let mut bytes = line.bytes().peekable();
    let mut open_quote = None;
    while let Some(byte) = bytes.next() {
        if is_in_comment {
            is_in_comment = !(byte == b'*' && bytes.next_if_eq(&b'/').is_some());
        } else if let Some(quote) = open_quote {
            if byte == b'\\' {
                bytes.next();
            } else if byte == quote {
                open_quote = None;
            }
        } else if byte == b'"' || byte == b'\'' {
            open_quote = Some(byte);
        } else if byte == b'/' {
            if bytes.peek() == Some(&b'/') {
                break;
            }
            is_in_comment = bytes.next_if_eq(&b'*').is_some();
        }
    }
    is_in_comment
}

/// A path as it can stand between quotes, or in a comment that a skipped branch has left open.
fn quotable(path: &Path) -> String {
    let is_special = |letter: char| letter.is_control() || "\"\\?*".contains(letter);
    path.to_string_lossy().replace(is_special, "_")
}

pub fn read_file(path: &Path) -> Result<Vec<u8>, ProgramFileError> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(ProgramFileError::NotAFile);
    }
    if metadata.len() > MAX_SOURCE_BYTES as u64 {
        return Err(ProgramFileError::TooLarge);
    }
    Ok(std::fs::read(path)?)
}

pub fn as_text(bytes: Vec<u8>) -> Result<String, ProgramFileError> {
    if bytes.contains(&0) {
        return Err(ProgramFileError::NotText);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
