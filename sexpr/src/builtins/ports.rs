//! Opening ports, and reading from and writing to them.

use std::cell::RefCell;
use std::fmt;

use crate::data::Kind;
use crate::port::{Input, Port};
use crate::text::printer::{Bounded, Style, print};
use crate::vm::Stream;
use crate::{Args, Error, Native, Result, Value, Vm};

/// The most text that one value may print as.
const MAX_PRINTED_BYTES: usize = 1 << 31;

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "display x [port]",
        "Prints for people: strings and characters are bare.",
        |vm, a| show(vm, a, Style::DISPLAY),
    ),
    Native::new(
        "write x [port]",
        "Prints so that read gives the datum back.",
        |vm, a| show(vm, a, Style::WRITE),
    ),
    Native::new("newline [port]", "Ends the line.", |vm, a| {
        put(vm, a, 0, "\n")
    }),
    Native::new(
        "write-char character [port]",
        "Prints a character.",
        |vm, a| put(vm, a, 1, a.char(0)?.encode_utf8(&mut [0; 4])),
    ),
    Native::new(
        "force-output [port]",
        "Writes out what is buffered.",
        |vm, a| with_port(vm, a, 0, Stream::Output, Port::flush).map(Value::from),
    ),
    Native::new(
        "flush-all-ports",
        "Writes out what any port has buffered.",
        |vm, _| vm.runtime.open_ports.flush_all().map(Value::from),
    ),
    Native::new(
        "setvbuf port mode [size]",
        "With the mode none or line, writes out at once.",
        |_, a| {
            port(a, 0)?
                .set_buffered(a.symbol(1)?.name() == "block")
                .map(Value::from)
        },
    ),
    Native::new(
        "port-column port",
        "How many characters were written since the last newline.",
        |_, a| Ok(port(a, 0)?.column().into()),
    ),
    Native::new("read [port]", "Reads a datum.", |vm, a| {
        read(vm, a, 0, Input::datum)
    }),
    Native::new("read-char [port]", "Reads a character.", |vm, a| {
        Ok(read(vm, a, 0, Input::next_char)?.map_or(Value::Eof, Value::Char))
    }),
    Native::new(
        "peek-char [port]",
        "The next character, which stays unread.",
        |vm, a| Ok(read(vm, a, 0, Input::peek)?.map_or(Value::Eof, Value::Char)),
    ),
    Native::new(
        "unread-string text port",
        "Puts text back, to be read next.",
        |vm, a| {
            let text = a.string(0)?;
            read(vm, a, 1, |input| {
                input.unread(&text);
                Ok(a[0].clone())
            })
        },
    ),
    Native::new(
        "eof-object? x",
        "Whether x marks the end of input.",
        |_, a| Ok(matches!(a[0], Value::Eof).into()),
    ),
    Native::new("eof-object", "The mark for the end of input.", |_, _| {
        Ok(Value::Eof)
    }),
    Native::new(
        "open-file file mode option ...",
        "Opens a file to read (\"r\"), write (\"w\") or append (\"a\").",
        |vm, a| {
            let mode = a
                .string(1)?
                .chars()
                .next()
                .filter(|mode| "rwa".contains(*mode))
                .ok_or_else(|| Error::out_of_range(1, &a[1]))?;
            Ok(vm
                .runtime
                .open_ports
                .register(Port::open(&a.string(0)?, mode)?))
        },
    ),
    Native::new(
        "open-input-string text",
        "A port that reads the text.",
        |_, a| Ok(Value::foreign(Port::from_text(a.string(0)?.into_owned()))),
    ),
    Native::new(
        "open-output-string",
        "A port that gathers text for get-output-string.",
        |_, _| Ok(Value::foreign(Port::to_text())),
    ),
    Native::new(
        "get-output-string port",
        "All that was written to a string port.",
        |_, a| port(a, 0)?.written().map(Value::from),
    ),
    Native::new(
        "close-port port",
        "Closes a port, and says whether it was open.",
        |_, a| {
            let was_open = !port(a, 0)?.is_closed();
            port(a, 0)?.close().map(|()| was_open.into())
        },
    ),
    Native::new("port? x", "Whether x is a port.", |_, a| {
        Ok(a[0].downcast::<Port>().is_some().into())
    }),
    Native::new(
        "input-port? x",
        "Whether x is a port to read from.",
        |_, a| Ok(a[0].downcast::<Port>().is_some_and(|it| it.is_input).into()),
    ),
    Native::new(
        "output-port? x",
        "Whether x is a port to write to.",
        |_, a| {
            Ok(a[0]
                .downcast::<Port>()
                .is_some_and(|it| !it.is_input)
                .into())
        },
    ),
    Native::new("port-closed? port", "Whether it is closed.", |_, a| {
        Ok(port(a, 0)?.is_closed().into())
    }),
];

/// The module `(ice-9 rdelim)`.
pub(super) static DELIMITED: &[Native] = &[
    Native::new(
        "read-line [port] [ending]",
        "Reads a line. Its ending is dropped, unless told concat, peek or split.",
        |vm, a| delimited(vm, a, 0, "\n"),
    ),
    Native::new(
        "read-delimited delimiters [port] [ending]",
        "As read-line, up to any of the delimiters.",
        |vm, a| delimited(vm, a, 1, &a.string(0)?),
    ),
    Native::new(
        "read-string [port] [count]",
        "Reads all that is left. With a count, reads so many and, as in Guile, skips one more.",
        |vm, a| {
            let count = if a.get(1).is_some_and(Value::is_true) {
                a.index(1)?
            } else {
                usize::MAX
            };
            read(vm, a, 0, |input| {
                let text = input.characters(count)?;
                if count < usize::MAX {
                    input.next_char()?;
                }
                Ok(text.into())
            })
        },
    ),
    Native::new("%read-characters port count", "", |vm, a| {
        let count = a.index(1)?;
        read(vm, a, 0, |input| input.characters(count).map(Value::from))
    }),
    Native::new(
        "write-line x [port]",
        "Displays, and ends the line.",
        |vm, a| show(vm, a, Style::DISPLAY).and_then(|_| put(vm, a, 1, "\n")),
    ),
];

impl Vm {
    /// The text of a value, in which records use their own printers.
    pub(crate) fn render(&mut self, value: &Value, style: Style<'_>) -> Result<String> {
        let (vm, failure) = (RefCell::new(self), RefCell::new(None));
        let custom = |record: &Value| {
            let printer = record
                .of_kind(Kind::Record)?
                .field(0)
                .of_kind(Kind::RecordType)?
                .get(2)
                .filter(Value::is_true)?;
            let port = Value::foreign(Port::to_text());
            if failure.borrow().is_none() {
                failure.replace(
                    vm.borrow_mut()
                        .call(&printer, &[record.clone(), port.clone()])
                        .err(),
                );
            }
            port.downcast::<Port>()?.written().ok()
        };
        let text = Bounded {
            text: String::new(),
            limit: MAX_PRINTED_BYTES,
        };
        let mut out = Foreseeing {
            text,
            whole: (style.max_items == usize::MAX).then_some(value),
        };
        let printed = print(
            value,
            Style {
                custom: Some(&custom),
                ..style
            },
            &mut out,
        );
        match (failure.into_inner(), printed) {
            (Some(error), _) => Err(error),
            (_, Err(_)) => Err(Error::new(
                "misc-error",
                format!("a value may print as {MAX_PRINTED_BYTES} bytes, and this one cannot"),
            )),
            _ => Ok(out.text.text),
        }
    }
}

/// Text that, once it is long, asks whether all of the value can fit.
struct Foreseeing<'a> {
    text: Bounded,
    whole: Option<&'a Value>,
}

impl fmt::Write for Foreseeing<'_> {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        match self.whole.take_if(|_| self.text.text.len() > 1 << 18) {
            Some(whole) if whole.unfolded_parts() > self.text.limit => Err(fmt::Error),
            _ => self.text.write_str(part),
        }
    }
}

fn port(args: Args<'_>, at: usize) -> Result<&Port> {
    args.foreign(at, "a port")
}

/// Works on the port at `at`, or on the current one if there is none.
fn with_port<T>(
    vm: &Vm,
    args: Args<'_>,
    at: usize,
    stream: Stream,
    work: impl FnOnce(&Port) -> Result<T>,
) -> Result<T> {
    if at < args.len() {
        work(port(args, at)?)
    } else {
        vm.with_stream(stream, work)
    }
}

fn put(vm: &Vm, args: Args<'_>, at: usize, text: &str) -> Result<Value> {
    with_port(vm, args, at, Stream::Output, |port| port.write(text)).map(Value::from)
}

fn show(vm: &mut Vm, args: Args<'_>, style: Style<'_>) -> Result<Value> {
    let text = match &args[0] {
        Value::String(text) if !style.quoted => text.as_str(),
        value => vm.render(value, style)?.into(),
    };
    put(vm, args, 1, &text)
}

fn read<T>(
    vm: &Vm,
    args: Args<'_>,
    at: usize,
    work: impl FnOnce(&mut Input) -> std::io::Result<T>,
) -> Result<T> {
    with_port(vm, args, at, Stream::Input, |port| port.read(work))
}

fn delimited(vm: &Vm, args: Args<'_>, at: usize, delimiters: &str) -> Result<Value> {
    let ending = args
        .optional(at + 1, Args::symbol)?
        .map_or("trim", |it| it.name());
    if !matches!(ending, "trim" | "concat" | "peek" | "split") {
        return Err(args.wrong(at + 1, "trim, concat, peek or split"));
    }
    read(vm, args, at, |input| {
        let mut searched = 0;
        let (length, delimiter) = loop {
            let fresh = &input.rest()[searched..];
            let found = if delimiters == "\n" {
                memchr::memchr(b'\n', fresh.as_bytes())
            } else {
                fresh.find(|c| delimiters.contains(c))
            };
            if let Some(offset) = found {
                break (searched + offset, fresh[offset..].chars().next());
            }
            searched = input.rest().len();
            if !input.fill()? {
                break (searched, None);
            }
        };
        let taken = input.take(
            length
                + delimiter
                    .filter(|_| ending != "peek")
                    .map_or(0, char::len_utf8),
        );
        let line = &taken[..length];
        let text = match (ending, delimiter) {
            (_, None) if length == 0 => Value::Eof,
            ("concat", _) => taken.into(),
            ("trim", Some('\n')) => line.strip_suffix('\r').unwrap_or(line).into(),
            _ => line.into(),
        };
        Ok(if ending == "split" {
            Value::cons(text, delimiter.map_or(Value::Eof, Value::Char))
        } else {
            text
        })
    })
}
