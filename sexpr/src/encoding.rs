//! Text to and from bytes.

use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Encoding {
    Utf8,
    Utf16 { is_big_endian: bool },
    Utf32 { is_big_endian: bool },
    Latin1,
    Ascii,
}

impl Encoding {
    pub fn named(name: &str) -> Result<Encoding> {
        let plain = name.to_ascii_uppercase().replace(['-', '_'], "");
        let is_big_endian = plain.ends_with("BE");
        match plain.as_str() {
            "UTF8" => Ok(Encoding::Utf8),
            "UTF16BE" | "UTF16LE" => Ok(Encoding::Utf16 { is_big_endian }),
            "UTF32BE" | "UTF32LE" => Ok(Encoding::Utf32 { is_big_endian }),
            "ISO88591" | "LATIN1" => Ok(Encoding::Latin1),
            "ASCII" | "USASCII" => Ok(Encoding::Ascii),
            _ => Err(Error::new(
                "misc-error",
                format!("the encoding {name:?} is not supported"),
            )
            .with_help("use UTF-8, UTF-16BE, UTF-16LE, UTF-32BE, UTF-32LE, ISO-8859-1 or ASCII")),
        }
    }

    /// A character that the encoding lacks becomes `substitute`, which must be ASCII, or an error.
    pub fn encode(self, text: &str, substitute: Option<char>) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(text.len());
        match self {
            Encoding::Utf8 => bytes.extend(text.bytes()),
            Encoding::Utf16 { is_big_endian } => {
                for unit in text.encode_utf16() {
                    bytes.extend(if is_big_endian {
                        unit.to_be_bytes()
                    } else {
                        unit.to_le_bytes()
                    });
                }
            }
            Encoding::Utf32 { is_big_endian } => {
                for unit in text.chars().map(u32::from) {
                    bytes.extend(if is_big_endian {
                        unit.to_be_bytes()
                    } else {
                        unit.to_le_bytes()
                    });
                }
            }
            Encoding::Latin1 | Encoding::Ascii => {
                let last = if self == Encoding::Ascii {
                    '\x7f'
                } else {
                    '\u{ff}'
                };
                for character in text.chars() {
                    let Some(fitting) = Some(character).filter(|&c| c <= last).or(substitute)
                    else {
                        return Err(Error::formatted(
                            "encoding-error",
                            "the encoding lacks the character ~S",
                            &[character.into()],
                        ));
                    };
                    bytes.push(fitting as u8);
                }
            }
        }
        Ok(bytes)
    }

    /// Bytes that spell no character become `substitute`, or an error.
    pub fn decode(self, bytes: &[u8], substitute: Option<char>) -> Result<String> {
        let mut text = String::with_capacity(bytes.len());
        let mut push = |character: Option<char>| {
            let Some(character) = character.or(substitute) else {
                let count = text.chars().count();
                return Err(Error::new(
                    "decoding-error",
                    format!("the bytes after {count} characters are not valid in this encoding"),
                ));
            };
            text.push(character);
            Ok(())
        };
        match self {
            Encoding::Utf8 => {
                for chunk in bytes.utf8_chunks() {
                    chunk
                        .valid()
                        .chars()
                        .try_for_each(|character| push(Some(character)))?;
                    if !chunk.invalid().is_empty() {
                        push(None)?;
                    }
                }
            }
            Encoding::Utf16 { is_big_endian } => {
                let (units, rest) = bytes.as_chunks();
                let read = if is_big_endian {
                    u16::from_be_bytes
                } else {
                    u16::from_le_bytes
                };
                for character in char::decode_utf16(units.iter().copied().map(read)) {
                    push(character.ok())?;
                }
                if !rest.is_empty() {
                    push(None)?;
                }
            }
            Encoding::Utf32 { is_big_endian } => {
                let read = if is_big_endian {
                    u32::from_be_bytes
                } else {
                    u32::from_le_bytes
                };
                for unit in bytes.chunks(4) {
                    push(unit.try_into().ok().map(read).and_then(char::from_u32))?;
                }
            }
            Encoding::Latin1 | Encoding::Ascii => {
                for &byte in bytes {
                    push((self == Encoding::Latin1 || byte.is_ascii()).then_some(byte.into()))?;
                }
            }
        }
        Ok(text)
    }
}
