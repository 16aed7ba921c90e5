//! Opening ports, and reading from and writing to them.

use std::io::SeekFrom;

use crate::encoding::Encoding;
use crate::input::Input;
use crate::port::Port;
use crate::text::printer::Style;
use crate::vm::Stream;
use crate::{Args, Error, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "display x [port]",
        "Prints for people: strings and characters are bare.",
        |vm, args| show(vm, args, Style::DISPLAY),
    ),
    Native::new(
        "write x [port]",
        "Prints so that read gives the datum back.",
        |vm, args| show(vm, args, Style::WRITE),
    ),
    Native::new("newline [port]", "Ends the line.", |vm, args| {
        put(vm, args, 0, "\n")
    }),
    Native::new(
        "write-char character [port]",
        "Prints a character.",
        |vm, args| put(vm, args, 1, args.char(0)?.encode_utf8(&mut [0; 4])),
    ),
    Native::new(
        "force-output [port]",
        "Writes out what is buffered.",
        |vm, args| with_port(vm, args, 0, Stream::Output, Port::flush).map(Value::from),
    ),
    Native::new(
        "flush-all-ports",
        "Writes out what any port has buffered.",
        |vm, _| vm.runtime.open_ports.flush_all().map(Value::from),
    ),
    Native::new(
        "setvbuf port mode [size]",
        "With the mode none or line, writes out at once.",
        |_, args| {
            port(args, 0)?
                .set_buffered(args.symbol(1)?.name() == "block")
                .map(Value::from)
        },
    ),
    Native::new(
        "port-column port",
        "How many characters were written since the last newline.",
        |_, args| Ok(port(args, 0)?.column().into()),
    ),
    Native::new("read [port]", "Reads a datum.", |vm, args| {
        read(vm, args, 0, Input::datum)
    }),
    Native::new("read-char [port]", "Reads a character.", |vm, args| {
        Ok(read(vm, args, 0, Input::next_char)?.map_or(Value::Eof, Value::Char))
    }),
    Native::new(
        "peek-char [port]",
        "The next character, which stays unread.",
        |vm, args| Ok(read(vm, args, 0, Input::peek)?.map_or(Value::Eof, Value::Char)),
    ),
    Native::new(
        "unread-string text port",
        "Puts text back, to be read next.",
        |vm, args| {
            let text = args.string(0)?;
            read(vm, args, 1, |input| {
                input.unread(&text);
                Ok(args[0].clone())
            })
        },
    ),
    Native::new(
        "eof-object? x",
        "Whether x marks the end of input.",
        |_, args| Ok(matches!(args[0], Value::Eof).into()),
    ),
    Native::new("eof-object", "The mark for the end of input.", |_, _| {
        Ok(Value::Eof)
    }),
    Native::new(
        "open-file file mode option ...",
        "Opens a file to read (\"r\"), write (\"w\") or append (\"a\"). The option #:encoding is as for set-port-encoding!.",
        open_file,
    ),
    Native::new("port-encoding port", "UTF-8 or ISO-8859-1.", |_, args| {
        Ok(if port(args, 0)?.is_latin1() {
            "ISO-8859-1"
        } else {
            "UTF-8"
        }
        .into())
    }),
    Native::new(
        "set-port-encoding! port encoding",
        "Reads or writes the following text as UTF-8 or ISO-8859-1.",
        |_, args| {
            port(args, 0)?.set_latin1(is_latin1(args, 1)?);
            Ok(Value::Unspecified)
        },
    ),
    Native::new(
        "port-filename port",
        "The path that it was opened with, or #f.",
        |_, args| {
            let name = port(args, 0)?.name.as_str();
            let is_file = !matches!(
                name,
                "string" | "standard input" | "standard output" | "standard error"
            );
            Ok(is_file.then_some(name).into())
        },
    ),
    Native::new(
        "port-line port",
        "How many whole lines were read.",
        |_, args| port(args, 0)?.read(|input| Ok(input.line().into())),
    ),
    Native::new(
        "seek port offset whence",
        "Moves by bytes from SEEK_SET, SEEK_CUR or SEEK_END, and gives the new offset.",
        |_, args| {
            let target = match args.int(2)? {
                0 => SeekFrom::Start(args.index(1)? as u64),
                1 => SeekFrom::Current(args.int(1)?),
                2 => SeekFrom::End(args.int(1)?),
                _ => return Err(args.wrong(2, "SEEK_SET, SEEK_CUR or SEEK_END")),
            };
            port(args, 0)?.seek(target).map(Value::from)
        },
    ),
    Native::new(
        "open-input-string text",
        "A port that reads the text.",
        |_, args| {
            Ok(Value::foreign(Port::from_bytes(
                args.string(0)?.into_owned().into_bytes(),
            )))
        },
    ),
    Native::new(
        "open-output-string",
        "A port that gathers text for get-output-string.",
        |_, _| Ok(Value::foreign(Port::to_text())),
    ),
    Native::new(
        "get-output-string port",
        "All that was written to a string port.",
        |_, args| port(args, 0)?.written().map(Value::from),
    ),
    Native::new(
        "close-port port",
        "Closes a port, and says whether it was open.",
        |_, args| {
            let port = port(args, 0)?;
            let was_open = !port.is_closed();
            port.close()?;
            Ok(was_open.into())
        },
    ),
    Native::new("port? x", "Whether x is a port.", |_, args| {
        Ok(args[0].downcast::<Port>().is_some().into())
    }),
    Native::new(
        "input-port? x",
        "Whether x is a port to read from.",
        |_, args| {
            Ok(args[0]
                .downcast::<Port>()
                .is_some_and(|port| port.is_input)
                .into())
        },
    ),
    Native::new(
        "output-port? x",
        "Whether x is a port to write to.",
        |_, args| {
            Ok(args[0]
                .downcast::<Port>()
                .is_some_and(|port| !port.is_input)
                .into())
        },
    ),
    Native::new("port-closed? port", "Whether it is closed.", |_, args| {
        Ok(port(args, 0)?.is_closed().into())
    }),
];

/// The module `(ice-9 rdelim)`.
pub(super) static DELIMITED: &[Native] = &[
    Native::new(
        "read-line [port] [ending]",
        "Reads a line. Its ending is dropped, unless told concat, peek or split.",
        |vm, args| delimited(vm, args, 0, "\n"),
    ),
    Native::new(
        "read-delimited delimiters [port] [ending]",
        "As read-line, up to any of the delimiters.",
        |vm, args| delimited(vm, args, 1, &args.string(0)?),
    ),
    Native::new(
        "read-string [port] [count]",
        "Reads all that is left. With a count, reads so many and, as in Guile, skips one more.",
        |vm, args| {
            let count = if args.get(1).is_some_and(Value::is_true) {
                args.index(1)?
            } else {
                usize::MAX
            };
            read(vm, args, 0, |input| {
                let text = input.characters(count)?;
                if count < usize::MAX {
                    input.next_char()?;
                }
                Ok(text.into())
            })
        },
    ),
    Native::new("%read-characters port count", "", |vm, args| {
        let count = args.index(1)?;
        read(vm, args, 0, |input| {
            input.characters(count).map(Value::from)
        })
    }),
    Native::new(
        "write-line x [port]",
        "Displays, and ends the line.",
        |vm, args| {
            show(vm, args, Style::DISPLAY)?;
            put(vm, args, 1, "\n")
        },
    ),
];

/// Reads the name of an encoding that ports support.
fn is_latin1(args: Args<'_>, position: usize) -> Result<bool> {
    let name = args.string(position)?;
    match Encoding::named(&name) {
        Ok(Encoding::Utf8) => Ok(false),
        Ok(Encoding::Latin1) => Ok(true),
        _ => Err(Error::new(
            "misc-error",
            format!("the encoding {name:?} is not supported on a port"),
        )
        .with_help("ports are UTF-8 or ISO-8859-1; (ice-9 iconv) converts bytes")),
    }
}

fn open_file(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let Some(mode @ ('r' | 'w' | 'a')) = args.string(1)?.chars().next() else {
        return Err(Error::out_of_range(1, &args[1]));
    };
    let mut wants_latin1 = false;
    for position in (3..args.len()).step_by(2) {
        let is_encoding =
            matches!(args[position - 1], Value::Keyword(name) if name.name() == "encoding");
        if is_encoding && args[position].is_true() {
            wants_latin1 = is_latin1(args, position)?;
        }
    }
    let port = Port::open(&args.string(0)?, mode)?;
    port.set_latin1(wants_latin1);
    Ok(vm.runtime.open_ports.register(port))
}

pub(super) fn port(args: Args<'_>, position: usize) -> Result<&Port> {
    args.foreign(position, "a port")
}

/// Runs `work` on the port at `position`, or on the current one if that argument is left out.
fn with_port<T>(
    vm: &Vm,
    args: Args<'_>,
    position: usize,
    stream: Stream,
    work: impl FnOnce(&Port) -> Result<T>,
) -> Result<T> {
    if position < args.len() {
        work(port(args, position)?)
    } else {
        vm.with_stream(stream, work)
    }
}

fn put(vm: &Vm, args: Args<'_>, position: usize, text: &str) -> Result<Value> {
    with_port(vm, args, position, Stream::Output, |port| port.write(text)).map(Value::from)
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
    position: usize,
    work: impl FnOnce(&mut Input) -> std::io::Result<T>,
) -> Result<T> {
    with_port(vm, args, position, Stream::Input, |port| port.read(work))
}

/// What `read-line` and `read-delimited` do with the delimiter.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    /// Drops it.
    Trim,
    /// Keeps it at the end of the text.
    Concat,
    /// Leaves it unread.
    Peek,
    /// Returns it in a pair with the text.
    Split,
}

fn delimited(vm: &Vm, args: Args<'_>, position: usize, delimiters: &str) -> Result<Value> {
    let ending = match args
        .optional(position + 1, Args::symbol)?
        .map(|name| name.name())
    {
        None | Some("trim") => Ending::Trim,
        Some("concat") => Ending::Concat,
        Some("peek") => Ending::Peek,
        Some("split") => Ending::Split,
        _ => return Err(args.wrong(position + 1, "trim, concat, peek or split")),
    };
    read(vm, args, position, |input| {
        let (length, delimiter) = find_delimiter(input, delimiters)?;
        let taken = match delimiter {
            Some(delimiter) if ending != Ending::Peek => input.take(length + delimiter.len_utf8()),
            _ => input.take(length),
        };

        let line = &taken[..length];
        let text = match (ending, delimiter) {
            (_, None) if length == 0 => Value::Eof,
            (Ending::Concat, _) => taken.into(),
            (Ending::Trim, Some('\n')) => line.strip_suffix('\r').unwrap_or(line).into(),
            _ => line.into(),
        };
        if ending == Ending::Split {
            return Ok(Value::cons(text, delimiter.map_or(Value::Eof, Value::Char)));
        }
        Ok(text)
    })
}

/// Fetches input up to the first delimiter. Returns the bytes before it, and the delimiter unless
/// the input ended first.
fn find_delimiter(input: &mut Input, delimiters: &str) -> std::io::Result<(usize, Option<char>)> {
    let mut searched = 0;
    loop {
        let fresh = &input.rest()[searched..];
        let found = if delimiters == "\n" {
            memchr::memchr(b'\n', fresh.as_bytes())
        } else {
            fresh.find(|c| delimiters.contains(c))
        };
        if let Some(offset) = found {
            return Ok((searched + offset, fresh[offset..].chars().next()));
        }
        searched = input.rest().len();
        if !input.fill()? {
            return Ok((searched, None));
        }
    }
}
