//! Finds where forms end, without reading what they mean.

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Code,
    AfterHash,
    String,
    AfterBackslash,
    LineComment,
    BlockComment,
    AfterBar,
}

/// The brackets that are open in a text that arrives in pieces.
#[derive(Default)]
pub struct Brackets {
    pub depth: usize,
    pub deepest: usize,
    place: Place,
}

impl Brackets {
    /// Reads on. If a bracket or a string ends outside all brackets, stops there and says where.
    pub fn feed(&mut self, text: &[u8]) -> Option<usize> {
        for (at, &byte) in text.iter().enumerate() {
            let before = self.place;
            self.place = match (before, byte) {
                (Place::String, b'\\') => Place::AfterBackslash,
                (Place::String, b'"')
                | (Place::LineComment, b'\n' | b'\r')
                | (Place::AfterBar, b'#') => Place::Code,
                (Place::String | Place::AfterBackslash, _) => Place::String,
                (Place::LineComment, _) | (Place::Code | Place::AfterHash, b';') => {
                    Place::LineComment
                }
                (Place::BlockComment | Place::AfterBar, b'|') => Place::AfterBar,
                (Place::BlockComment | Place::AfterBar, _) | (Place::AfterHash, b'|') => {
                    Place::BlockComment
                }
                (_, b'"') => Place::String,
                (_, b'#') => Place::AfterHash,
                _ => Place::Code,
            };
            match (before, byte) {
                (Place::Code | Place::AfterHash, b'(') => {
                    self.depth += 1;
                    self.deepest = self.deepest.max(self.depth);
                    continue;
                }
                (Place::Code | Place::AfterHash, b')') => self.depth = self.depth.saturating_sub(1),
                (Place::String, b'"') => {}
                _ => continue,
            }
            if self.depth == 0 {
                return Some(at + 1);
            }
        }
        None
    }
}

/// The words, strings and forms directly inside a form's brackets.
pub fn items(form: &str) -> Option<Vec<&str>> {
    let (mut rest, mut items) = (
        form.trim().strip_prefix('(')?.strip_suffix(')')?,
        Vec::new(),
    );
    loop {
        rest = rest.trim_start();
        let end = match rest.bytes().next() {
            None => return Some(items),
            Some(b';') => {
                rest = rest.split_once(['\n', '\r'])?.1;
                continue;
            }
            Some(b'(' | b'"') => Brackets::default().feed(rest.as_bytes())?,
            Some(b')') => return None,
            _ => rest
                .find(|it: char| it.is_whitespace() || "()\";".contains(it))
                .unwrap_or(rest.len()),
        };
        items.push(&rest[..end]);
        rest = &rest[end..];
    }
}
