//! The lexer for s-expressions: scripts, data files and the wire.
//!
//! It works on bytes, and only finds where each token starts and ends. A token is an *opening* of
//! at most three bytes, which tells its kind, and perhaps a *body* of any length. The scan of a
//! body can stop at the end of a buffer and go on in the next one.
//!
//! Loading spends most of its parsing time here, so brackets, words and strings are found with a
//! table and `memchr`. The rarer openings are nom parsers.

use std::ops::Range;

use memchr::{memchr2, memchr3, memmem};
use nom::branch::alt;
use nom::bytes::streaming::{tag, take};
use nom::combinator::{success, value};
use nom::sequence::preceded;
use nom::{IResult, Parser};

/// A byte order mark counts as white space, since files that were joined have one between them.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";

/// What a token is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    /// `(` or `[`, with the bracket that must close it.
    Open(char),
    /// `#(`.
    OpenVector,
    /// `)` or `]`.
    Close(char),
    /// A quote mark such as `'` or `,@`, with the name of the form that it stands for.
    Prefix(&'static str),
    /// `#;`, which comments out the next datum.
    DatumComment,
    /// White space or a comment. [`Lexer::next_token`] skips these.
    Blank,
    /// `"text"`.
    String,
    /// `#{a symbol}#`.
    BracedSymbol,
    /// `#\a` or `#\space`.
    Character,
    /// Anything else up to a delimiter: a symbol, a number, `#t`, `#:keyword` or `.`.
    Word,
}

/// A token and the bytes that it covers.
pub struct Token {
    /// What it is.
    pub kind: TokenKind,
    /// Where it lies, with its quotes or other marks.
    pub span: Range<usize>,
}

/// The text ended inside a token.
#[derive(Debug, thiserror::Error)]
#[error("this {what} never ends")]
pub struct Unfinished {
    /// What messages call the token.
    pub what: &'static str,
    /// Where the token starts.
    pub start: usize,
}

#[inline]
const fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

static DELIMITERS: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 128 {
        table[byte as usize] =
            is_space(byte) || matches!(byte, b'(' | b')' | b'[' | b']' | b'"' | b';');
        byte += 1;
    }
    table
};

/// Whether a character ends a word.
#[inline]
pub fn is_delimiter(character: char) -> bool {
    character.is_ascii() && DELIMITERS[character as usize]
}

/// The length of the word that starts `text`, or `None` if no delimiter ends it.
#[inline]
pub(super) fn word_len(text: &[u8]) -> Option<usize> {
    text.iter().position(|&byte| DELIMITERS[usize::from(byte)])
}

/// The text between a string's quotes.
pub(super) struct StringBody {
    pub len: usize,
    /// Whether it has no escape and no carriage return, and so stands for itself.
    pub is_verbatim: bool,
}

/// A body that goes on past the end of the text.
pub(super) struct NeedsMore {
    /// How many bytes need no second look. At most one is left, which may start a two-byte mark.
    pub scanned: usize,
}

/// Finds the closing quote in the text after an opening one.
#[inline]
pub(super) fn string_body(text: &[u8]) -> Result<StringBody, NeedsMore> {
    let mut len = 0;
    let mut is_verbatim = true;
    while let Some(skipped) = memchr3(b'"', b'\\', b'\r', &text[len..]) {
        len += skipped;
        match text[len..] {
            [b'"', ..] => return Ok(StringBody { len, is_verbatim }),
            [b'\\'] => return Err(NeedsMore { scanned: len }),
            [b'\\', ..] => len += 2,
            _ => len += 1,
        }
        is_verbatim = false;
    }
    Err(NeedsMore {
        scanned: text.len(),
    })
}

/// The part of a token after its opening, with the state of a scan through it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Body {
    Word,
    String,
    LineComment,
    /// Block comments nest.
    BlockComment {
        depth: usize,
    },
    /// Guile's `#! ... !#`.
    ShellComment,
    BracedSymbol,
}

impl Body {
    /// Returns how many bytes of `text` belong to the token.
    pub fn scan(&mut self, text: &[u8]) -> Result<usize, NeedsMore> {
        let everything = NeedsMore {
            scanned: text.len(),
        };
        match self {
            Self::Word => word_len(text).ok_or(everything),
            Self::String => Ok(string_body(text)?.len + 1),
            Self::LineComment => memchr2(b'\n', b'\r', text).ok_or(everything),
            Self::BlockComment { depth } => block_comment(text, depth),
            Self::ShellComment => through(b"!#", text),
            Self::BracedSymbol => through(b"}#", text),
        }
    }

    /// What messages call the token, if it needs a closing mark. The others end with the text.
    fn name_if_unclosed(self) -> Option<&'static str> {
        match self {
            Self::Word | Self::LineComment => None,
            Self::String => Some("string"),
            Self::BlockComment { .. } => Some("`#|` comment"),
            Self::ShellComment => Some("`#!` comment"),
            Self::BracedSymbol => Some("`#{` symbol"),
        }
    }
}

fn through(mark: &[u8; 2], text: &[u8]) -> Result<usize, NeedsMore> {
    match memmem::find(text, mark) {
        Some(position) => Ok(position + mark.len()),
        None => Err(NeedsMore {
            scanned: text.len() - usize::from(text.ends_with(&mark[..1])),
        }),
    }
}

fn block_comment(text: &[u8], depth: &mut usize) -> Result<usize, NeedsMore> {
    let mut len = 0;
    while let Some(skipped) = memchr2(b'|', b'#', &text[len..]) {
        len += skipped;
        match text[len..] {
            [_] => return Err(NeedsMore { scanned: len }),
            [b'|', b'#', ..] if *depth == 1 => return Ok(len + 2),
            [b'|', b'#', ..] => {
                *depth -= 1;
                len += 2;
            }
            [b'#', b'|', ..] => {
                *depth += 1;
                len += 2;
            }
            _ => len += 1,
        }
    }
    Err(NeedsMore {
        scanned: text.len(),
    })
}

/// What the first bytes of a token tell.
#[derive(Clone, Copy)]
pub(super) struct Opening {
    pub kind: TokenKind,
    pub body: Option<Body>,
}

impl Opening {
    const WORD: Self = Self::with_body(TokenKind::Word, Body::Word);

    const fn whole(kind: TokenKind) -> Self {
        Self { kind, body: None }
    }

    const fn with_body(kind: TokenKind, body: Body) -> Self {
        Self {
            kind,
            body: Some(body),
        }
    }
}

type Parsed<'a> = IResult<&'a [u8], Opening, ()>;

/// Reads the opening of the token that starts `text`. It fails only if it needs more bytes.
#[inline]
pub(super) fn opening(text: &[u8]) -> Parsed<'_> {
    let Some((&first, rest)) = text.split_first() else {
        return Err(nom::Err::Incomplete(nom::Needed::new(1)));
    };
    let opening = match first {
        b'(' => Opening::whole(TokenKind::Open(')')),
        b'[' => Opening::whole(TokenKind::Open(']')),
        b')' | b']' => Opening::whole(TokenKind::Close(first.into())),
        b'"' => Opening::with_body(TokenKind::String, Body::String),
        b';' => Opening::with_body(TokenKind::Blank, Body::LineComment),
        b'\'' => Opening::whole(TokenKind::Prefix("quote")),
        b'`' => Opening::whole(TokenKind::Prefix("quasiquote")),
        b',' => return after_comma(rest),
        b'#' => return after_hash(rest),
        0xef => return byte_order_mark_or_word(text),
        _ if is_space(first) => Opening::whole(TokenKind::Blank),
        _ => Opening::WORD,
    };
    Ok((rest, opening))
}

fn after_comma(text: &[u8]) -> Parsed<'_> {
    alt((value("unquote-splicing", tag("@")), success("unquote")))
        .map(|name| Opening::whole(TokenKind::Prefix(name)))
        .parse(text)
}

fn after_hash(text: &[u8]) -> Parsed<'_> {
    use TokenKind::{Blank, BracedSymbol, DatumComment, OpenVector, Prefix};

    let block_comment = Opening::with_body(Blank, Body::BlockComment { depth: 1 });
    let shell_comment = Opening::with_body(Blank, Body::ShellComment);
    let braced_symbol = Opening::with_body(BracedSymbol, Body::BracedSymbol);
    alt((
        value(Opening::whole(OpenVector), tag("(")),
        value(Opening::whole(DatumComment), tag(";")),
        value(Opening::whole(Prefix("syntax")), tag("'")),
        value(Opening::whole(Prefix("quasisyntax")), tag("`")),
        value(Opening::whole(Prefix("unsyntax-splicing")), tag(",@")),
        value(Opening::whole(Prefix("unsyntax")), tag(",")),
        value(block_comment, tag("|")),
        value(shell_comment, tag("!")),
        value(braced_symbol, tag("{")),
        preceded(tag("\\"), character),
        success(Opening::WORD),
    ))
    .parse(text)
}

/// After `#\`, a delimiter stands for itself. Anything else may start a character's name.
fn character(text: &[u8]) -> Parsed<'_> {
    let (rest, first) = take(1usize).parse(text)?;
    let opening = if DELIMITERS[usize::from(first[0])] {
        Opening::whole(TokenKind::Character)
    } else {
        Opening::with_body(TokenKind::Character, Body::Word)
    };
    Ok((rest, opening))
}

fn byte_order_mark_or_word(text: &[u8]) -> Parsed<'_> {
    alt((
        value(Opening::whole(TokenKind::Blank), tag(BYTE_ORDER_MARK)),
        value(Opening::WORD, take(1usize)),
    ))
    .parse(text)
}

/// A position in a text, from which tokens are read. The end of the text ends a word.
#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a [u8],
    position: usize,
}

impl<'a> Lexer<'a> {
    /// Starts at `position`, which must lie between two tokens.
    pub fn new(text: &'a [u8], position: usize) -> Self {
        Self { text, position }
    }

    /// Where the next token or blank starts.
    #[inline]
    pub fn position(&self) -> usize {
        self.position
    }

    /// The next token that is not blank, or `None` at the end of the text.
    pub fn next_token(&mut self) -> Result<Option<Token>, Unfinished> {
        while self.position < self.text.len() {
            let token = self.any_token()?;
            if token.kind != TokenKind::Blank {
                return Ok(Some(token));
            }
        }
        Ok(None)
    }

    #[inline]
    fn any_token(&mut self) -> Result<Token, Unfinished> {
        let start = self.position;
        let (rest, Opening { kind, body }) = match opening(self.rest()) {
            Ok(opened) => opened,
            Err(_) => (&[][..], self.last_opening()?),
        };

        let mut end = self.text.len() - rest.len();
        if let Some(mut body) = body {
            end += match (body.scan(rest), body.name_if_unclosed()) {
                (Ok(len), _) => len,
                (Err(_), None) => rest.len(),
                (Err(_), Some(what)) => return Err(Unfinished { what, start }),
            };
        }
        self.position = end;
        Ok(Token {
            kind,
            span: start..end,
        })
    }

    /// Decides what the last bytes of the text are, when more bytes could have changed that.
    #[cold]
    fn last_opening(&self) -> Result<Opening, Unfinished> {
        let what = match self.rest() {
            b"#" => "`#` form",
            b"#\\" => "character",
            b"," => return Ok(Opening::whole(TokenKind::Prefix("unquote"))),
            b"#," => return Ok(Opening::whole(TokenKind::Prefix("unsyntax"))),
            _ => return Ok(Opening::WORD),
        };
        Err(Unfinished {
            what,
            start: self.position,
        })
    }

    /// Skips white space and comments, and returns the first byte of the next token.
    ///
    /// At the end of the text it returns `None`. If a comment reaches that far, the position stays
    /// before the comment, since more text could lengthen it.
    #[inline]
    pub(super) fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.get(self.position)?;
            if is_space(byte) {
                self.position += 1;
            } else if !matches!(byte, b';' | b'#' | 0xef) || !self.skip_comment()? {
                return Some(byte);
            }
        }
    }

    /// Says whether there was a comment to skip, or `None` if that takes more text.
    fn skip_comment(&mut self) -> Option<bool> {
        let (rest, Opening { kind, body }) = opening(self.rest()).ok()?;
        if kind != TokenKind::Blank {
            return Some(false);
        }
        let body_len = match body {
            Some(mut body) => body.scan(rest).ok()?,
            None => 0,
        };
        self.position = self.text.len() - rest.len() + body_len;
        Some(true)
    }

    #[inline]
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.text[self.position..]
    }

    /// Takes the next `len` bytes.
    #[inline]
    pub(super) fn take(&mut self, len: usize) -> &'a [u8] {
        let taken = &self.rest()[..len];
        self.position += len;
        taken
    }
}
