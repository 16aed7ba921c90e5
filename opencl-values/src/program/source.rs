//! Reads a program's files, and puts those that it includes into its text.
//!
//! So a cache knows all that a binary depends on, and no driver sees a path: theirs break on
//! spaces, and keep serving a binary after a header has changed.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::device::digest;
use crate::{Error, Result};

/// The most bytes of source that a program may have, with all that it includes.
const LARGEST: usize = 64 << 20;
const MOST_INCLUSIONS: usize = 4096;
const DEEPEST: usize = 200;

/// What the compiler is told besides the source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BuildOptions {
    defines: Vec<(String, String)>,
    folders: Vec<PathBuf>,
    pub(super) flags: String,
}

impl BuildOptions {
    /// Defines a macro. The value may hold spaces and quotes.
    pub fn define(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.defines.push((name.into(), value.to_string()));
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
}

/// A program as the driver gets it.
pub struct Source {
    pub text: String,
    pub flags: String,
    /// Whether no `#include` is left for the compiler, so that the text decides the binary.
    pub is_self_contained: bool,
}

impl Source {
    /// `name` is taken as the path of the text.
    pub fn new(name: &str, text: &str, options: &BuildOptions) -> Result<Self> {
        let source = Self {
            text: String::new(),
            flags: options.flags.clone(),
            is_self_contained: true,
        };
        let mut reader = Reader {
            source,
            options,
            open: Vec::new(),
            inclusions: 0,
        };
        let refusal = |cause| Error::ProgramFile {
            path: name.into(),
            cause,
        };
        for (name, value) in &options.defines {
            let is_name = name
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || it == '_');
            if name.is_empty()
                || !is_name
                || value.contains(['\n', '\r', '\0'])
                || value.trim_end().ends_with('\\')
            {
                return Err(refusal(format!(
                    "{name:?} as {value:?} is not a macro of one line"
                )));
            }
            let _ = writeln!(reader.source.text, "#define {name} {value}\n#line 1");
        }
        reader.add(Path::new(name), text).map_err(refusal)?;
        let mut source = reader.source;
        if !source.is_self_contained {
            let folders = Path::new(name)
                .parent()
                .into_iter()
                .chain(options.folders.iter().map(|it| &**it));
            for folder in folders
                .filter_map(Path::to_str)
                .filter(|it| !it.is_empty() && !it.contains([' ', '\t', '"']))
            {
                let _ = write!(source.flags, " -I {folder}");
            }
        }
        Ok(source)
    }
}

struct Reader<'a> {
    source: Source,
    options: &'a BuildOptions,
    /// The files that are being included.
    open: Vec<PathBuf>,
    inclusions: usize,
}

impl Reader<'_> {
    fn add(&mut self, path: &Path, text: &str) -> Result<(), String> {
        if text.contains('\0') {
            return Err("it holds a NUL character".into());
        }
        let mut is_in_comment = false;
        for (line, number) in text
            .trim_start_matches('\u{feff}')
            .split_inclusive('\n')
            .zip(1..)
        {
            let wanted = directive(line, "include").filter(|_| !is_in_comment);
            is_in_comment = ends_in_comment(line, is_in_comment);
            match wanted.map(|wanted| self.find(path, wanted)) {
                Some(Some(file)) => {
                    self.include(file)?;
                    let reopened = if is_in_comment { "/*" } else { "" };
                    let _ = writeln!(
                        self.source.text,
                        "\n#line {number} \"{}\"\n{reopened}",
                        quotable(path)
                    );
                }
                None if !self.open.is_empty() && is_once(line) => self.source.text.push('\n'),
                unread => {
                    self.source.is_self_contained &=
                        unread.is_none() && !line.contains("__has_include");
                    self.source.text.push_str(line);
                }
            }
        }
        Ok(())
    }

    fn find(&self, from: &Path, wanted: &str) -> Option<PathBuf> {
        let (name, _) = wanted.strip_prefix(['"', '<'])?.split_once(['"', '>'])?;
        let folders = from
            .parent()
            .into_iter()
            .chain(self.options.folders.iter().map(|it| &**it));
        folders
            .chain([Path::new(".")])
            .map(|folder| folder.join(name))
            .find(|it| it.is_file())?
            .canonicalize()
            .ok()
    }

    fn include(&mut self, file: PathBuf) -> Result<(), String> {
        // A header that comes back to itself has a guard, or would never end.
        if self.open.contains(&file) {
            return Ok(());
        }
        self.inclusions += 1;
        if self.inclusions > MOST_INCLUSIONS
            || self.open.len() > DEEPEST
            || self.source.text.len() > LARGEST
        {
            return Err(format!(
                "it includes more than {MOST_INCLUSIONS} files, {DEEPEST} levels or {} MiB",
                LARGEST >> 20
            ));
        }
        let text = read_file(&file)
            .and_then(as_text)
            .map_err(|cause| format!("it includes {}: {cause}", file.display()))?;
        let is_guarded = text.trim_start_matches('\u{feff}').lines().any(is_once);
        if is_guarded {
            let hash: String = digest(&[file.as_os_str().as_encoded_bytes()])[..8]
                .iter()
                .map(|it| format!("{it:02x}"))
                .collect();
            let _ = writeln!(
                self.source.text,
                "#ifndef ATOMESE_{hash}\n#define ATOMESE_{hash}"
            );
        }
        let _ = writeln!(self.source.text, "#line 1 \"{}\"", quotable(&file));
        self.open.push(file.clone());
        self.add(&file, &text)?;
        self.open.pop();
        self.source
            .text
            .push_str(if is_guarded { "\n\n#endif" } else { "\n" });
        Ok(())
    }
}

/// What follows `#name`, if the line is that directive.
fn directive<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    Some(
        line.trim_start()
            .strip_prefix('#')?
            .trim_start()
            .strip_prefix(name)?
            .trim(),
    )
}

fn is_once(line: &str) -> bool {
    directive(line, "pragma").is_some_and(|rest| rest.starts_with("once"))
}

fn ends_in_comment(line: &str, mut is_in_comment: bool) -> bool {
    let (mut rest, mut quote) = (line.as_bytes(), None);
    while let [first, tail @ ..] = rest {
        rest = match (is_in_comment, quote, first, tail) {
            (true, _, b'*', [b'/', tail @ ..]) | (false, None, b'/', [b'*', tail @ ..]) => {
                is_in_comment = !is_in_comment;
                tail
            }
            (false, None, b'/', [b'/', ..]) => break,
            (false, Some(_), b'\\', [_, tail @ ..]) => tail,
            (false, _, b'"' | b'\'', _) if quote.is_none_or(|open| open == first) => {
                quote = quote.xor(Some(first));
                tail
            }
            _ => tail,
        };
    }
    is_in_comment
}

/// A path as it can stand between quotes, or in a comment that a skipped branch has left open.
fn quotable(path: &Path) -> String {
    path.to_string_lossy()
        .replace(|it: char| it.is_control() || "\"\\?*".contains(it), "_")
}

pub fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    let metadata = path.metadata().map_err(|error| error.to_string())?;
    if !metadata.is_file() {
        return Err("it is not a plain file".into());
    }
    if metadata.len() > LARGEST as u64 {
        return Err(format!("it is larger than {} MiB", LARGEST >> 20));
    }
    std::fs::read(path).map_err(|error| error.to_string())
}

pub fn as_text(bytes: Vec<u8>) -> Result<String, String> {
    if bytes.contains(&0) {
        return Err("it is binary or UTF-16; save it as UTF-8".into());
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
