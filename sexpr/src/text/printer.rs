//! `display` and `write`, for data of any depth, with or without cycles.

use std::fmt::{self, Write};

use atomspace::internal::text::{BYTE_ORDER_MARK, ESCAPES, is_delimiter};
use hashbrown::HashMap;

use super::literal::CHARACTER_NAMES;
use super::numeral;
use crate::Value;
use crate::data::Kind;

type RecordText<'a> = dyn Fn(&Value) -> Option<String> + 'a;

/// Where bytes are counted: the deepest container that is shown, and the least room for one item.
const MAX_SHOWN_DEPTH: usize = 48;
const MIN_ITEM_BYTES: usize = 200;

/// How to print.
#[derive(Clone, Copy)]
pub(crate) struct Style<'a> {
    /// Whether strings and characters are written so as to read back.
    pub quoted: bool,
    /// The most items of one list or vector to show.
    pub max_items: usize,
    /// After so many bytes, whatever is open is cut short and closed.
    pub max_bytes: usize,
    /// Gives the text of records that have their own printer.
    pub custom: Option<&'a RecordText<'a>>,
}

impl Style<'_> {
    pub const DISPLAY: Style<'static> = Style {
        quoted: false,
        max_items: usize::MAX,
        max_bytes: usize::MAX,
        custom: None,
    };
    pub const WRITE: Style<'static> = Style {
        quoted: true,
        ..Style::DISPLAY
    };
}

enum Step {
    Value(Value),
    Text(&'static str),
    /// What follows an item of a list, and how many items were shown.
    Rest(Value, usize),
    /// A vector, and how many of its items were shown.
    Items(Value, usize),
    /// Closes the containers that were opened beyond this depth.
    Leave(usize),
}

struct Printer<'a> {
    style: Style<'a>,
    steps: Vec<Step>,
    /// The containers being printed, outermost first, and the place of each in that order.
    path: Vec<usize>,
    depths: HashMap<usize, usize>,
    /// How many containers are open. Unlike `path`, it counts a list once.
    nesting: usize,
}

/// Counts the bytes that pass.
struct Counting<'a> {
    out: &'a mut dyn Write,
    bytes: usize,
}

impl Write for Counting<'_> {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        self.bytes += part.len();
        self.out.write_str(part)
    }
}

pub(crate) fn print(value: &Value, style: Style<'_>, out: &mut dyn Write) -> fmt::Result {
    if !matches!(
        value,
        Value::Pair(_) | Value::Compound(_) | Value::Values(_)
    ) {
        return print_within(value, style, style.max_bytes, out);
    }
    let steps = vec![Step::Value(value.clone())];
    let printer = Printer {
        style,
        steps,
        path: Vec::new(),
        depths: HashMap::new(),
        nesting: 0,
    };
    printer.run(&mut Counting { out, bytes: 0 })
}

/// Prints what is no container, and cuts it short after about `room` bytes.
fn print_within(value: &Value, style: Style<'_>, room: usize, out: &mut dyn Write) -> fmt::Result {
    if style.max_bytes == usize::MAX {
        return print_simple(value, style, out);
    }
    let limit = room.max(MIN_ITEM_BYTES);
    let mut start = Bounded {
        text: String::new(),
        limit,
    };
    if print_simple(value, style, &mut start).is_ok() {
        return out.write_str(&start.text);
    }
    write!(out, "{}...", start.text)?;
    match value {
        Value::String(text) if style.quoted => {
            write!(out, "\" ({} characters)", text.as_str().chars().count())
        }
        _ => Ok(()),
    }
}

impl Printer<'_> {
    fn run(mut self, out: &mut Counting<'_>) -> fmt::Result {
        while let Some(step) = self.steps.pop() {
            match step {
                Step::Text(text) => out.write_str(text)?,
                Step::Value(value) => self.value(&value, out)?,
                Step::Items(vector, shown) => self.items(vector, shown, out)?,
                Step::Leave(depth) => {
                    self.nesting -= 1;
                    self.path
                        .drain(depth..)
                        .for_each(|it| _ = self.depths.remove(&it))
                }
                Step::Rest(Value::Nil, _) => {}
                Step::Rest(rest, shown) if self.has_shown_enough(shown, out) => {
                    write!(out, " ... {} more", rest.iter().count().max(1))?
                }
                Step::Rest(rest, shown) => match rest.split() {
                    Some((car, cdr)) if self.enter(&rest).is_none() => {
                        out.write_char(' ')?;
                        self.steps
                            .extend([Step::Rest(cdr, shown + 1), Step::Value(car)]);
                    }
                    _ => self.steps.extend([Step::Value(rest), Step::Text(" . ")]),
                },
            }
        }
        Ok(())
    }

    fn has_shown_enough(&self, items: usize, out: &Counting<'_>) -> bool {
        items >= self.style.max_items || out.bytes >= self.style.max_bytes
    }

    /// Goes on with a vector, of which so many items were shown.
    fn items(&mut self, vector: Value, shown: usize, out: &mut Counting<'_>) -> fmt::Result {
        let Value::Compound(items) = &vector else {
            return Ok(());
        };
        let Some(item) = items.get(shown) else {
            return Ok(());
        };
        if shown > 0 {
            out.write_char(' ')?;
        }
        if self.has_shown_enough(shown, out) {
            return write!(out, "... {} more", items.len() - shown);
        }
        self.steps
            .extend([Step::Items(vector, shown + 1), Step::Value(item)]);
        Ok(())
    }

    /// Notes a container as open. If it already was, says how many levels up.
    fn enter(&mut self, container: &Value) -> Option<usize> {
        // One that only its parent and the printer hold cannot be reached twice.
        if container.container().is_some_and(|it| it.1 <= 2) && !self.path.is_empty() {
            self.path.push(0);
            return None;
        }
        if let Some(depth) = self.depths.get(&container.address()) {
            return Some(self.path.len() - 1 - depth);
        }
        self.depths.insert(container.address(), self.path.len());
        self.path.push(container.address());
        None
    }

    fn value(&mut self, value: &Value, out: &mut Counting<'_>) -> fmt::Result {
        let room = self.style.max_bytes.saturating_sub(out.bytes);
        if value.container().is_some() {
            if self.style.max_bytes < usize::MAX && (room == 0 || self.nesting == MAX_SHOWN_DEPTH) {
                return out.write_str("...");
            }
            self.nesting += 1;
            self.steps.push(Step::Leave(self.path.len()));
            if let Some(levels) = self.enter(value) {
                return write!(out, "#{}#", -(levels as isize));
            }
        }
        match value {
            Value::Pair(pair) => {
                self.steps.extend([
                    Step::Text(")"),
                    Step::Rest(pair.cdr(), 1),
                    Step::Value(pair.car()),
                ]);
                out.write_char('(')
            }
            Value::Compound(it) | Value::Values(it) => match it.kind {
                Kind::Vector => {
                    self.steps
                        .extend([Step::Text(")"), Step::Items(value.clone(), 0)]);
                    out.write_str("#(")
                }
                Kind::Record => {
                    if let Some(text) = self.style.custom.and_then(|custom| custom(value)) {
                        let plain = Style {
                            quoted: false,
                            ..self.style
                        };
                        return print_within(&text.into(), plain, room, out);
                    }
                    let Value::Compound(class) = it.field(0) else {
                        return Ok(());
                    };
                    self.steps.push(Step::Text(">"));
                    let names = class.field(1).list_items().unwrap_or_default();
                    for (index, name) in names.into_iter().enumerate().rev() {
                        // Fields are always written.
                        let field = match it.field(index + 1) {
                            text @ (Value::String(_) | Value::Char(_)) if !self.style.quoted => {
                                format!("{text:?}").into()
                            }
                            other => other,
                        };
                        self.steps.extend([
                            Step::Value(field),
                            Step::Text(": "),
                            Step::Value(name),
                            Step::Text(" "),
                        ]);
                    }
                    write!(out, "#<{}", class.field(0))
                }
                Kind::Exception => {
                    self.steps.extend([
                        Step::Text(">"),
                        Step::Value(it.field(1)),
                        Step::Text(" args: "),
                        Step::Value(it.field(0)),
                    ]);
                    out.write_str("#<&exception kind: ")
                }
                Kind::RecordType => write!(out, "#<record-type {}>", it.field(0)),
                Kind::Table => write!(out, "#<hash-table {}>", it.entry_count()),
                Kind::Parameter => out.write_str("#<parameter>"),
                Kind::Cases => out.write_str("#<procedure case-lambda>"),
                Kind::Cell => out.write_str("#<variable>"),
            },
            _ => print_within(value, self.style, room, out),
        }
    }
}

fn print_simple(value: &Value, style: Style<'_>, out: &mut dyn Write) -> fmt::Result {
    match value {
        Value::Nil => out.write_str("()"),
        Value::Eof => out.write_str("#<eof>"),
        Value::Bool(b) => out.write_str(if *b { "#t" } else { "#f" }),
        Value::Int(n) => write!(out, "{n}"),
        Value::Float(_) | Value::Big(_) | Value::Ratio(_) => {
            out.write_str(&numeral::number_text(value, 10).unwrap_or_default())
        }
        Value::Char(c) if !style.quoted => out.write_char(*c),
        Value::Char(c) => match CHARACTER_NAMES.iter().find(|it| it.1 == *c) {
            Some((name, _)) => write!(out, "#\\{name}"),
            None if c.is_control() || c.is_whitespace() => write!(out, "#\\x{:x}", *c as u32),
            None => write!(out, "#\\{c}"),
        },
        Value::String(text) if style.quoted => write_string(&text.as_str(), out),
        Value::String(text) => out.write_str(&text.as_str()),
        Value::Symbol(symbol) if needs_braces(symbol.name()) => write_braced(symbol.name(), out),
        Value::Symbol(symbol) => out.write_str(symbol.name()),
        Value::Keyword(name) => write!(out, "#:{name}"),
        Value::Atom(atom) if atom.is_stale() => out.write_str("#<Invalid handle>"),
        Value::Atom(atom) => write_atomese(atom, style, out),
        Value::Atomese(it) => write_atomese(it, style, out),
        Value::Foreign(object) => out.write_str(&object.describe()),
        _ => match value.documentation() {
            Some((signature, _)) => {
                let (name, parameters) = signature.split_once(' ').unwrap_or((&signature, ""));
                write!(out, "#<procedure {name} ({parameters})>")
            }
            None => out.write_str("#<unspecified>"),
        },
    }
}

fn write_atomese(value: &dyn fmt::Display, style: Style<'_>, out: &mut dyn Write) -> fmt::Result {
    match style.max_items {
        usize::MAX => writeln!(out, "{value}"),
        limit => writeln!(out, "{value:.limit$}"),
    }
}

fn needs_braces(name: &str) -> bool {
    matches!(name, "" | ".")
        || name.starts_with(['\'', '`', ','])
        || name.starts_with(BYTE_ORDER_MARK)
        || name.contains('#')
        || name.contains(is_delimiter)
        || numeral::parse(name, 10).is_some()
}

fn write_braced(name: &str, out: &mut dyn Write) -> fmt::Result {
    out.write_str("#{")?;
    for c in name.chars() {
        if c.is_control() || "()[]{}\\".contains(c) {
            write!(out, "\\x{:x};", c as u32)
        } else {
            out.write_char(c)
        }?;
    }
    out.write_str("}#")
}

fn write_string(text: &str, out: &mut dyn Write) -> fmt::Result {
    out.write_char('"')?;
    for c in text.chars() {
        match ESCAPES.iter().find(|it| it.1 == c) {
            Some((mark, _)) => write!(out, "\\{mark}")?,
            None if c.is_control() => write!(out, "\\x{:02x}", c as u32)?,
            None => out.write_char(c)?,
        }
    }
    out.write_char('"')
}

/// Text that refuses to grow past a number of bytes.
pub(crate) struct Bounded {
    pub text: String,
    pub limit: usize,
}

impl Write for Bounded {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        let room = self.limit.saturating_sub(self.text.len());
        if part.len() <= room {
            self.text.push_str(part);
            return Ok(());
        }
        self.text.extend(
            part.char_indices()
                .take_while(|it| it.0 < room)
                .map(|it| it.1),
        );
        Err(fmt::Error)
    }
}

impl Value {
    /// As `write` prints it, but cut short enough for a message.
    #[doc(hidden)]
    pub fn brief(&self) -> String {
        let mut out = Bounded {
            text: String::new(),
            limit: 400,
        };
        let cut = print(
            self,
            Style {
                max_items: 16,
                ..Style::WRITE
            },
            &mut out,
        )
        .is_err();
        format!("{}{}", out.text.trim_end(), if cut { "..." } else { "" })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        print(self, Style::DISPLAY, f)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        print(self, Style::WRITE, f)
    }
}
