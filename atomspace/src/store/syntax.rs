//! Syntax trees of type `SexprAst`. A list is a link, and a word is an atom with a name.

use super::Atom;
use crate::error::{Error, Result};
use crate::types::SexprAst;

/// The length of the word that starts `text`: a string in quotes, or up to a blank or a bracket.
fn word_len(text: &str) -> Option<usize> {
    let Some(inside) = text.strip_prefix('"') else {
        return Some(
            text.find(|it: char| it.is_whitespace() || "()".contains(it))
                .unwrap_or(text.len()),
        );
    };
    let mut is_escaped = false;
    let closes = |it| {
        let closes = it == '"' && !is_escaped;
        is_escaped = it == '\\' && !is_escaped;
        closes
    };
    inside.find(closes).map(|end| end + 2)
}

/// Refuses a name that would not be read back as one word.
#[cold]
pub(super) fn check_word(text: &str) -> Result<()> {
    match word_len(text) {
        Some(len @ 1..) if len == text.len() => Ok(()),
        _ => Err(Error::malformed(
            SexprAst,
            format!("`{text}` is not one word"),
        )),
    }
}

impl Atom {
    /// Parses an s-expression into a `SexprAst` that belongs to no space. Several make a list.
    pub fn syntax_tree(text: &str) -> Result<Self> {
        let refusal = |reason| Error::malformed(SexprAst, reason);
        let (mut members, mut enclosing, mut rest) = (Vec::new(), Vec::new(), text.trim_start());
        while let Some(first) = rest.chars().next() {
            let mut len = 1;
            match first {
                '(' => enclosing.push(std::mem::take(&mut members)),
                ')' => {
                    let outer = enclosing
                        .pop()
                        .ok_or_else(|| refusal("a bracket closes nothing"))?;
                    let list = Self::link(SexprAst, &std::mem::replace(&mut members, outer))?;
                    members.push(list);
                }
                _ => {
                    len = word_len(rest).ok_or_else(|| refusal("a string is not closed"))?;
                    members.push(Self::node(SexprAst, &rest[..len])?);
                }
            }
            rest = rest[len..].trim_start();
        }
        match <[Self; 1]>::try_from(members) {
            _ if !enclosing.is_empty() => Err(refusal("a list is not closed")),
            Ok([only]) => Ok(only),
            Err(several) => Self::link(SexprAst, &several),
        }
    }

    /// Whether the atom is a word of a `SexprAst`. Its type is that of a link, but it has a
    /// [name](Self::name) in place of members.
    #[inline]
    pub fn is_word(&self) -> bool {
        self.atom_type() == SexprAst && !self.is_link()
    }
}
