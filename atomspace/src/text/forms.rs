//! Finds where bracketed forms end, without reading what they mean.

use std::borrow::Cow;

use super::lexer::{self, Body, Lexer, NeedsMore, Opening, TokenKind};

/// Counts the open brackets in a text that arrives in pieces. A piece may end anywhere, and each
/// byte is scanned about once.
#[derive(Default)]
pub struct Brackets {
    /// How many brackets are open.
    pub depth: usize,
    /// The most that have been open at once.
    pub deepest: usize,
    /// The token that the last piece ended in.
    unfinished: Option<Body>,
    /// The last bytes of that piece, if their meaning depends on what follows. There are at most two.
    undecided: Vec<u8>,
}

impl Brackets {
    /// Reads the next piece. If a bracket or a string ends outside all brackets, it stops there and
    /// returns the number of bytes read.
    pub fn feed(&mut self, piece: &[u8]) -> Option<usize> {
        let carried = std::mem::take(&mut self.undecided);
        let text = if carried.is_empty() {
            Cow::Borrowed(piece)
        } else {
            Cow::Owned([&carried, piece].concat())
        };

        let mut rest = &text[..];
        loop {
            match self.step(rest) {
                Ok(Step { len, ends_form }) => {
                    rest = &rest[len..];
                    if ends_form {
                        return Some(piece.len() - rest.len());
                    }
                }
                Err(NeedsMore { scanned }) => {
                    self.undecided = rest[scanned..].to_vec();
                    return None;
                }
            }
        }
    }

    /// Reads the opening or the body of one token.
    #[inline]
    fn step(&mut self, text: &[u8]) -> Result<Step, NeedsMore> {
        if let Some(body) = &mut self.unfinished {
            let len = body.scan(text)?;
            let ends_form = *body == Body::String && self.depth == 0;
            self.unfinished = None;
            return Ok(Step { len, ends_form });
        }

        let (rest, Opening { kind, body }) =
            lexer::opening(text).map_err(|_| NeedsMore { scanned: 0 })?;
        self.unfinished = body;
        match kind {
            TokenKind::Open(_) | TokenKind::OpenVector => {
                self.depth += 1;
                self.deepest = self.deepest.max(self.depth);
            }
            TokenKind::Close(_) => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        Ok(Step {
            len: text.len() - rest.len(),
            ends_form: matches!(kind, TokenKind::Close(_)) && self.depth == 0,
        })
    }
}

struct Step {
    len: usize,
    ends_form: bool,
}

/// The words, strings and forms directly inside a form's brackets, each with its quote marks.
/// `None` if the text is not one form.
pub fn items(form: &str) -> Option<Vec<&str>> {
    let inside = form.trim().strip_prefix('(')?.strip_suffix(')')?;
    let mut lexer = Lexer::new(inside.as_bytes(), 0);
    let mut items = Vec::new();
    let mut depth: usize = 0;
    let mut item_start = None;

    while let Some(token) = lexer.next_token().ok()? {
        let start = *item_start.get_or_insert(token.span.start);
        match token.kind {
            TokenKind::Open(_) | TokenKind::OpenVector => depth += 1,
            TokenKind::Close(_) => depth = depth.checked_sub(1)?,
            TokenKind::Prefix(_) | TokenKind::DatumComment => continue,
            _ => {}
        }
        if depth == 0 {
            items.push(&inside[start..token.span.end]);
            item_start = None;
        }
    }
    item_start.is_none().then_some(items)
}

/// The offset of the first bracket in `text` that starts a line. Most such brackets start a record,
/// but one may lie inside a record, a string or a comment: only lexing up to it can tell.
pub(super) fn likely_record_start(text: &[u8]) -> Option<usize> {
    memchr::memmem::find(text, b"\n(").map(|line_end| line_end + 1)
}
