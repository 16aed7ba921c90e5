//! The building blocks of the stored formats: LEB128 varints, and byte strings that start with
//! their length.

use atomspace::{Error, Result};

use crate::error::Fault;

#[inline]
pub fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// The error for stored bytes that break their format.
#[cold]
pub fn damaged() -> Error {
    Fault::Damaged.into()
}

/// Reads stored bytes from the front. It never trusts a length that it reads.
pub struct Reader<'a> {
    pub rest: &'a [u8],
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    #[inline]
    pub fn varint(&mut self) -> Result<u64> {
        let mut number = 0;
        for (index, &byte) in self.rest.iter().take(10).enumerate() {
            number |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                self.rest = &self.rest[index + 1..];
                return Ok(number);
            }
        }
        Err(damaged())
    }

    /// Reads the number of some things that each take a byte or more.
    #[inline]
    pub fn count(&mut self) -> Result<usize> {
        let count = self.varint()?;
        if count > self.rest.len() as u64 {
            return Err(damaged());
        }
        Ok(count as usize)
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..len).ok_or_else(damaged)
    }

    /// Reads what [`put_bytes`] wrote.
    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let len = self.count()?;
        self.take(len)
    }

    pub fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| damaged())
    }

    /// Reads texts up to the end.
    pub fn texts(mut self) -> Result<Vec<&'a str>> {
        let mut texts = Vec::new();
        while !self.rest.is_empty() {
            texts.push(self.text()?);
        }
        Ok(texts)
    }
}
