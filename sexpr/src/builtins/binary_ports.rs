//! `(ice-9 binary-ports)`. Any port reads or writes bytes as well as text.

use super::bytevectors::bytevector;
use super::ports::port;
use crate::data::{Bytevector, Element};
use crate::limits::MAX_STRING_BYTES;
use crate::port::Port;
use crate::{Args, Error, Native, Result, Value};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "open-bytevector-input-port bytes",
        "A port that reads a copy of the bytes.",
        |_, args| {
            let port = Port::from_bytes(bytevector(args, 0)?.bytes.read().to_vec());
            port.set_latin1(true);
            Ok(Value::foreign(port))
        },
    ),
    Native::new("%take-written port", "", |_, args| {
        Ok(Bytevector::wrap(
            Element::Byte,
            port(args, 0)?.take_written()?,
        ))
    }),
    Native::new("get-u8 port", "Reads a byte.", |_, args| {
        port(args, 0)?.read(|input| Ok(byte_or_end(&input.bytes(1)?)))
    }),
    Native::new(
        "lookahead-u8 port",
        "The next byte, which stays unread.",
        |_, args| {
            port(args, 0)?.read(|input| {
                let bytes = input.bytes(1)?;
                input.unread_bytes(&bytes);
                Ok(byte_or_end(&bytes))
            })
        },
    ),
    Native::new(
        "get-bytevector-n port count",
        "Reads so many bytes, or all that are left.",
        |_, args| get(args, args.index(1)?),
    ),
    Native::new(
        "get-bytevector-all port",
        "Reads all bytes that are left.",
        |_, args| get(args, usize::MAX),
    ),
    Native::new(
        "get-bytevector-some port",
        "Reads the bytes that are at hand, and at least one.",
        |_, args| get(args, port(args, 0)?.read(|input| input.available())?.max(1)),
    ),
    Native::new(
        "unget-bytevector port bytes [start] [count]",
        "Puts bytes back, to be read next.",
        |_, args| {
            let bytes = part(args)?;
            port(args, 0)?.read(|input| {
                input.unread_bytes(&bytes);
                Ok(Value::Unspecified)
            })
        },
    ),
    Native::new("put-u8 port byte", "Writes a byte.", |_, args| {
        let byte = u8::try_from(args.int(1)?).map_err(|_| Error::out_of_range(1, &args[1]))?;
        port(args, 0)?.write_bytes(&[byte]).map(Value::from)
    }),
    Native::new(
        "put-bytevector port bytes [start] [count]",
        "Writes bytes.",
        |_, args| port(args, 0)?.write_bytes(&part(args)?).map(Value::from),
    ),
];

fn byte_or_end(bytes: &[u8]) -> Value {
    bytes
        .first()
        .map_or(Value::Eof, |&byte| Value::Int(byte.into()))
}

fn get(args: Args<'_>, count: usize) -> Result<Value> {
    let bytes = port(args, 0)?.read(|input| input.bytes(count.min(MAX_STRING_BYTES + 1)))?;
    if bytes.len() > MAX_STRING_BYTES {
        return Err(Error::new(
            "out-of-range",
            format!("one read may take {MAX_STRING_BYTES} bytes"),
        ));
    }
    if bytes.is_empty() && count > 0 {
        return Ok(Value::Eof);
    }
    Ok(Bytevector::wrap(Element::Byte, bytes))
}

/// A copy of the second argument's bytes, within the optional start and count.
fn part(args: Args<'_>) -> Result<Vec<u8>> {
    let bytes = bytevector(args, 1)?.bytes.read();
    let start = args.optional(2, Args::index)?.unwrap_or(0);
    let rest = bytes
        .get(start..)
        .ok_or_else(|| Error::out_of_range(2, &start.into()))?;
    let count = args.optional(3, Args::index)?.unwrap_or(rest.len());
    let chosen = rest
        .get(..count)
        .ok_or_else(|| Error::out_of_range(3, &count.into()))?;
    Ok(chosen.to_vec())
}
