//! `display` and `write`, for data of any depth, with or without cycles.
//!
//! The printer keeps its own stack of steps, and does not recurse. A reference to a container that
//! is still open prints as `#-N#`, as in Guile, where N counts the levels up to it.

use std::fmt::{self, Write};

use atomspace::internal::text::{BYTE_ORDER_MARK, ESCAPES, is_delimiter};
use hashbrown::HashMap;

use super::array_prefix::ArrayPrefix;
use super::literal::CHARACTER_NAMES;
use super::numeral;
use crate::Value;
use crate::data::{Array, Bytevector, Compound, Element, Kind, field};

type RecordText<'a> = dyn Fn(&Value) -> Option<String> + 'a;

/// When the output is limited in bytes: the deepest container that is shown.
const MAX_SHOWN_DEPTH: usize = 48;
/// When the output is limited in bytes: the room that an item gets even if none is left.
const MIN_ITEM_BYTES: usize = 200;
/// How much of a value an error message shows.
const BRIEF_BYTES: usize = 400;
const BRIEF_ITEMS: usize = 16;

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

/// Something that is still to be printed.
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
    /// The addresses of the open containers, outermost first.
    path: Vec<usize>,
    /// The index in `path` of each address.
    depths: HashMap<usize, usize>,
    /// How many containers are open. Unlike `path`, it counts a list once.
    nesting: usize,
}

/// A writer that counts its bytes.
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

/// Prints a value that is not a container, and cuts it short after about `room` bytes.
fn print_within(value: &Value, style: Style<'_>, room: usize, out: &mut dyn Write) -> fmt::Result {
    if style.max_bytes == usize::MAX {
        return print_simple(value, style, out);
    }
    let mut start = BoundedText::new(room.max(MIN_ITEM_BYTES));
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
                    for address in self.path.drain(depth..) {
                        self.depths.remove(&address);
                    }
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

    /// Prints the next item of a vector, after `shown` items.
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

    /// Records a container as open. If it already was, returns how many levels up that is.
    fn enter(&mut self, container: &Value) -> Option<usize> {
        // A container that only its parent and the printer hold cannot be reached twice.
        if container.reference_count().is_some_and(|count| count <= 2) && !self.path.is_empty() {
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
        if value.is_container() {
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
            Value::Compound(compound) | Value::Values(compound) => match compound.kind {
                Kind::Vector => {
                    self.steps
                        .extend([Step::Text(")"), Step::Items(value.clone(), 0)]);
                    out.write_str("#(")
                }
                Kind::Array => {
                    let Some(array) = Array::of(value) else {
                        return Ok(());
                    };
                    let lists = array.to_lists();
                    self.steps.push(Step::Value(if array.rank() == 0 {
                        Value::list([lists])
                    } else {
                        lists
                    }));
                    out.write_str(&ArrayPrefix::text(&array))
                }
                Kind::Record => {
                    if let Some(custom) = self.style.custom
                        && let Some(text) = custom(value)
                    {
                        let plain = Style {
                            quoted: false,
                            ..self.style
                        };
                        return print_within(&text.into(), plain, room, out);
                    }
                    self.record(compound, out)
                }
                Kind::Exception => {
                    self.steps.extend([
                        Step::Text(">"),
                        Step::Value(compound.field(field::EXCEPTION_ARGUMENTS)),
                        Step::Text(" args: "),
                        Step::Value(compound.field(field::EXCEPTION_KEY)),
                    ]);
                    out.write_str("#<&exception kind: ")
                }
                Kind::RecordType => {
                    write!(out, "#<record-type {}>", compound.field(field::TYPE_NAME))
                }
                Kind::Table => write!(out, "#<hash-table {}>", compound.entry_count()),
                Kind::Parameter => out.write_str("#<parameter>"),
                Kind::CaseLambda => out.write_str("#<procedure case-lambda>"),
                Kind::Cell => out.write_str("#<variable>"),
            },
            _ => print_within(value, self.style, room, out),
        }
    }

    /// Prints a record as `#<type field: value ...>`.
    fn record(&mut self, record: &Compound, out: &mut Counting<'_>) -> fmt::Result {
        let Value::Compound(record_type) = record.field(field::RECORD_TYPE) else {
            return Ok(());
        };
        let names = record_type
            .field(field::TYPE_FIELDS)
            .list_items()
            .unwrap_or_default();

        self.steps.push(Step::Text(">"));
        for (index, name) in names.into_iter().enumerate().rev() {
            // Even `display` shows fields as `write` does.
            let value = match record.field(index + 1) {
                text @ (Value::String(_) | Value::Char(_)) if !self.style.quoted => {
                    format!("{text:?}").into()
                }
                other => other,
            };
            self.steps.extend([
                Step::Value(value),
                Step::Text(": "),
                Step::Value(name),
                Step::Text(" "),
            ]);
        }
        write!(out, "#<{}", record_type.field(field::TYPE_NAME))
    }
}

fn print_simple(value: &Value, style: Style<'_>, out: &mut dyn Write) -> fmt::Result {
    match value {
        Value::Nil => out.write_str("()"),
        Value::Eof => out.write_str("#<eof>"),
        Value::Bool(b) => out.write_str(if *b { "#t" } else { "#f" }),
        Value::Int(n) => write!(out, "{n}"),
        Value::Float(_) | Value::Big(_) | Value::Ratio(_) | Value::Complex(_) => {
            out.write_str(&numeral::number_text(value, 10).unwrap_or_default())
        }
        Value::Char(c) if !style.quoted => out.write_char(*c),
        Value::Char(c) => match CHARACTER_NAMES.iter().find(|(_, named)| named == c) {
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
        Value::Atomese(value) => write_atomese(value, style, out),
        Value::Foreign(object) => match value.downcast() {
            Some(packed) => write_packed(packed, style, out),
            None => out.write_str(&object.describe()),
        },
        _ => match value.documentation() {
            Some((signature, _)) => {
                let (name, parameters) = signature.split_once(' ').unwrap_or((&signature, ""));
                write!(out, "#<procedure {name} ({parameters})>")
            }
            None => out.write_str("#<unspecified>"),
        },
    }
}

fn write_packed(vector: &Bytevector, style: Style<'_>, out: &mut dyn Write) -> fmt::Result {
    if vector.element == Element::Bit {
        out.write_str("#*")?;
        for index in 0..vector.len() {
            out.write_char(if vector.get(index).is_true() {
                '1'
            } else {
                '0'
            })?;
        }
        return Ok(());
    }
    write!(out, "#{}(", vector.element.tag())?;
    for index in 0..vector.len() {
        if index > 0 {
            out.write_char(' ')?;
        }
        if index == style.max_items {
            write!(out, "... {} more", vector.len() - index)?;
            break;
        }
        print_simple(&vector.get(index), style, out)?;
    }
    out.write_char(')')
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
            write!(out, "\\x{:x};", c as u32)?;
        } else {
            out.write_char(c)?;
        }
    }
    out.write_str("}#")
}

fn write_string(text: &str, out: &mut dyn Write) -> fmt::Result {
    out.write_char('"')?;
    for c in text.chars() {
        match ESCAPES.iter().find(|(_, escaped)| *escaped == c) {
            Some((mark, _)) => write!(out, "\\{mark}")?,
            None if c.is_control() => write!(out, "\\x{:02x}", c as u32)?,
            None => out.write_char(c)?,
        }
    }
    out.write_char('"')
}

/// Text that refuses to grow past a number of bytes.
pub(crate) struct BoundedText {
    pub text: String,
    limit: usize,
}

impl BoundedText {
    pub fn new(limit: usize) -> Self {
        BoundedText {
            text: String::new(),
            limit,
        }
    }
}

impl Write for BoundedText {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        let room = self.limit.saturating_sub(self.text.len());
        if part.len() <= room {
            self.text.push_str(part);
            return Ok(());
        }
        let fitting = part.char_indices().take_while(|&(offset, _)| offset < room);
        self.text.extend(fitting.map(|(_, character)| character));
        Err(fmt::Error)
    }
}

impl Value {
    /// As `write` prints it, but cut short enough for a message.
    pub fn brief(&self) -> String {
        let style = Style {
            max_items: BRIEF_ITEMS,
            ..Style::WRITE
        };
        let mut out = BoundedText::new(BRIEF_BYTES);
        let ending = match print(self, style, &mut out) {
            Ok(()) => "",
            Err(_) => "...",
        };
        format!("{}{ending}", out.text.trim_end())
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
