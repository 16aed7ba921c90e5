//! Syntax trees of type `SexprAst`, which hold any s-expression as atoms.
//!
//! A list is a link, and a word is an atom with a name. The text is not Scheme: only brackets,
//! white space and strings mean anything in it, so `;` and `#` are letters.

use super::Atom;
use crate::error::{Error, Result};
use crate::types::SexprAst;

/// The length of the word that starts `text`: a string with its quotes, or all up to a blank or a
/// bracket. `None` if a string is not closed.
fn word_len(text: &str) -> Option<usize> {
    if !text.starts_with('"') {
        let end =
            text.find(|character: char| character.is_whitespace() || "()".contains(character));
        return Some(end.unwrap_or(text.len()));
    }
    let mut is_escaped = false;
    for (position, byte) in text.bytes().enumerate().skip(1) {
        if byte == b'"' && !is_escaped {
            return Some(position + 1);
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    None
}

/// Refuses a name that would not be read back as one word.
#[cold]
pub(super) fn check_word(text: &str) -> Result<()> {
    if text.is_empty() || word_len(text) != Some(text.len()) {
        return Err(Error::malformed(
            SexprAst,
            format!("`{text}` is not one word"),
        ));
    }
    Ok(())
}

impl Atom {
    /// Parses an s-expression into a `SexprAst` that belongs to no space. Several make a list.
    pub fn syntax_tree(text: &str) -> Result<Self> {
        // The members of the innermost open list, and those of the lists around it.
        let mut members = Vec::new();
        let mut enclosing = Vec::new();
        let mut rest = text.trim_start();

        while let Some(first) = rest.chars().next() {
            let mut len = 1;
            match first {
                '(' => enclosing.push(std::mem::take(&mut members)),
                ')' => {
                    let Some(outer) = enclosing.pop() else {
                        return Err(Error::malformed(SexprAst, "a bracket closes nothing"));
                    };
                    let list = Self::link(SexprAst, &members)?;
                    members = outer;
                    members.push(list);
                }
                _ => {
                    len = word_len(rest)
                        .ok_or_else(|| Error::malformed(SexprAst, "a string is not closed"))?;
                    members.push(Self::node(SexprAst, &rest[..len])?);
                }
            }
            rest = rest[len..].trim_start();
        }

        if !enclosing.is_empty() {
            return Err(Error::malformed(SexprAst, "a list is not closed"));
        }
        match &members[..] {
            [only] => Ok(only.clone()),
            several => Self::link(SexprAst, several),
        }
    }

    /// Whether the atom is a word of a `SexprAst`. Its type is that of a link, but it has a
    /// [name](Self::name) in place of members.
    #[inline]
    pub fn is_word(&self) -> bool {
        self.atom_type() == SexprAst && !self.is_link()
    }
}
