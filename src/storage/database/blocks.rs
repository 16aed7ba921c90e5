//! Sorted maps that lie in redb as blocks of many entries, so that bulk work is a merge.
//!
//! A block is filed under its last key. An entry is the step from the key before it, and its bytes.
//! A block ends with its CRC-32.

use std::ops::RangeInclusive;

use atomspace::{Error, Result};
use redb::{ReadTransaction, ReadableTable, TableDefinition, TableError, WriteTransaction};

use crate::storage::records::codec::{Bytes, damaged, put_bytes, put_number};

/// With redb's own header, a block of this size fills one page.
const BLOCK: usize = 4050;

pub type Key = u128;

#[inline]
pub fn key(high: u64, low: u64) -> Key {
    Key::from(high) << 64 | Key::from(low)
}

#[inline]
pub fn halves(key: Key) -> (u64, u64) {
    ((key >> 64) as u64, key as u64)
}

/// All keys with this upper half.
#[inline]
pub fn under(high: u64) -> RangeInclusive<Key> {
    key(high, 0)..=key(high, u64::MAX)
}

pub fn failed(error: impl Into<redb::Error>) -> Error {
    match error.into() {
        redb::Error::Io(error) => Error::foreign(error),
        other => Error::foreign(other.to_string()),
    }
}

/// A key with its new bytes, or with none to remove it.
pub trait Change {
    fn key(&self) -> Key;
    fn bytes(&self) -> Option<&[u8]>;
}

impl Change for Key {
    fn key(&self) -> Key {
        *self
    }

    fn bytes(&self) -> Option<&[u8]> {
        Some(&[])
    }
}

impl<B: AsRef<[u8]>> Change for (Key, Option<B>) {
    fn key(&self) -> Key {
        self.0
    }

    fn bytes(&self) -> Option<&[u8]> {
        self.1.as_ref().map(B::as_ref)
    }
}

#[allow(clippy::large_enum_variant, reason = "a database has one at a time")]
pub enum Transaction {
    Read(ReadTransaction),
    Write(WriteTransaction),
}

fn definition(name: &str) -> TableDefinition<'_, Key, &'static [u8]> {
    TableDefinition::new(name)
}

impl Transaction {
    /// Visits the entries in these ranges, which must ascend.
    pub fn scan(
        &self,
        table: &str,
        ranges: impl IntoIterator<Item = RangeInclusive<Key>>,
        visit: impl FnMut(Key, &[u8]) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Write(writing) => {
                scan(&writing.open_table(definition(table)).map_err(failed)?, ranges, visit)
            }
            Self::Read(reading) => match reading.open_table(definition(table)) {
                Err(TableError::TableDoesNotExist(_)) => Ok(()),
                table => scan(&table.map_err(failed)?, ranges, visit),
            },
        }
    }

    pub fn keys(
        &self,
        table: &str,
        ranges: impl IntoIterator<Item = RangeInclusive<Key>>,
    ) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        self.scan(table, ranges, |key, _| {
            keys.push(key);
            Ok(())
        })?;
        Ok(keys)
    }

    fn writing(&self) -> Result<&WriteTransaction> {
        match self {
            Self::Write(writing) => Ok(writing),
            Self::Read(_) => Err(Error::foreign("it is open for reading only")),
        }
    }

    pub fn clear(&self, table: &str) -> Result<()> {
        self.writing()?.delete_table(definition(table)).map(drop).map_err(failed)
    }

    /// Like `merge`, for changes that are neighbours, and so need not be in memory all at once.
    pub fn append(&self, table: &str, mut changes: impl Iterator<Item: Change>) -> Result<()> {
        loop {
            match &Vec::from_iter(changes.by_ref().take(1 << 15))[..] {
                [] => return Ok(()),
                some => self.merge(table, some)?,
            }
        }
    }

    /// Applies changes, which are sorted and have each key once.
    pub fn merge(&self, table: &str, mut changes: &[impl Change]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut table = self.writing()?.open_table(definition(table)).map_err(failed)?;
        while let Some(first) = changes.first() {
            let next =
                table.range(first.key()..).map_err(failed)?.next().transpose().map_err(failed)?;
            let next = next.map(|(last, _)| last.value());
            let count =
                next.map_or(changes.len(), |last| changes.partition_point(|it| it.key() <= last));
            let taken = changes.split_off(..count).unwrap_or_default();
            let last = match next {
                None => table.last().map_err(failed)?.map(|(last, _)| last.value()),
                next => next,
            };
            let old = last.map(|last| table.remove(last)).transpose().map_err(failed)?.flatten();
            let old = old.map(|block| block.value().to_vec());
            // Blocks in the middle are cut evenly, or each insertion would split off a crumb.
            let size = |it: &_| Change::bytes(it).map_or(0, |bytes| bytes.len() + 8);
            let total = next.map_or(0, |_| {
                old.as_ref().map_or(0, Vec::len) + taken.iter().map(size).sum::<usize>()
            });
            let limit =
                if total <= BLOCK { BLOCK } else { BLOCK.min(total / total.div_ceil(BLOCK) + 256) };
            let mut writer =
                Writer { table: &mut table, block: Vec::with_capacity(BLOCK), last: 0, limit };
            let mut entries = old.as_deref().map_or(Ok(Entries::default()), Entries::of)?;
            let mut entry = entries.next()?;
            for change in taken {
                while let Some((key, bytes)) = entry.filter(|it| it.0 <= change.key()) {
                    if key < change.key() {
                        writer.push(key, bytes)?;
                    }
                    entry = entries.next()?;
                }
                change.bytes().map_or(Ok(()), |bytes| writer.push(change.key(), bytes))?;
            }
            while let Some((key, bytes)) = entry {
                writer.push(key, bytes)?;
                entry = entries.next()?;
            }
            writer.finish()?;
        }
        Ok(())
    }
}

fn scan(
    table: &impl ReadableTable<Key, &'static [u8]>,
    ranges: impl IntoIterator<Item = RangeInclusive<Key>>,
    mut visit: impl FnMut(Key, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut ranges = ranges.into_iter();
    let Some(mut range) = ranges.next() else { return Ok(()) };
    let mut from = *range.start();
    loop {
        let Some(found) = table.range(from..).map_err(failed)?.next() else { return Ok(()) };
        let (last, block) = found.map_err(failed)?;
        let (last, mut entries) = (last.value(), Entries::of(block.value())?);
        while let Some((key, bytes)) = entries.next()? {
            while key > *range.end() {
                let Some(next) = ranges.next() else { return Ok(()) };
                range = next;
            }
            if key >= *range.start() {
                visit(key, bytes)?;
            } else if *range.start() > last {
                break;
            }
        }
        from = last.checked_add(1).ok_or_else(damaged)?.max(*range.start());
    }
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    let mut sum = flate2::Crc::new();
    sum.update(bytes);
    sum.sum().to_le_bytes()
}

#[derive(Default)]
struct Entries<'a> {
    rest: &'a [u8],
    high: u64,
    low: u64,
}

impl<'a> Entries<'a> {
    fn of(block: &'a [u8]) -> Result<Self> {
        let sound = block.split_last_chunk().filter(|(rest, sum)| checksum(rest) == **sum);
        Ok(Self { rest: sound.ok_or_else(damaged)?.0, high: 0, low: 0 })
    }

    #[inline]
    fn next(&mut self) -> Result<Option<(Key, &'a [u8])>> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        let mut rest = Bytes(self.rest);
        let (rise, low, bytes) = (rest.number()?, rest.number()?, rest.bytes()?);
        // Keys ascend, and merging counts on that.
        self.low = if rise == 0 { self.low.checked_add(low).ok_or_else(damaged)? } else { low };
        (self.high, self.rest) = (self.high.checked_add(rise).ok_or_else(damaged)?, rest.0);
        Ok(Some((key(self.high, self.low), bytes)))
    }
}

struct Writer<'a, 'b> {
    table: &'a mut redb::Table<'b, Key, &'static [u8]>,
    block: Vec<u8>,
    last: Key,
    limit: usize,
}

impl Writer<'_, '_> {
    #[inline]
    fn push(&mut self, key: Key, bytes: &[u8]) -> Result<()> {
        if self.block.len() + bytes.len() + 16 > self.limit {
            self.finish()?;
        }
        let ((high, low), (last_high, last_low)) = (halves(key), halves(self.last));
        put_number(&mut self.block, high - last_high);
        put_number(&mut self.block, if high == last_high { low - last_low } else { low });
        put_bytes(&mut self.block, bytes);
        self.last = key;
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        if !self.block.is_empty() {
            self.block.extend(checksum(&self.block));
            self.table.insert(self.last, &*self.block).map_err(failed)?;
            self.block.clear();
            self.last = 0;
        }
        Ok(())
    }
}
