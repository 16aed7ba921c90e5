//! Sorted maps that lie in redb as blocks of many entries, so that bulk work is a merge.
//!
//! A block is filed under its last key. An entry is the step from the key before it, and its bytes.
//! A block ends with its CRC-32.

use std::ops::RangeInclusive;

use atomspace::{Error, Result};
use redb::{ReadTransaction, ReadableTable, TableDefinition, TableError, WriteTransaction};

use crate::records::codec::{Bytes, damaged, put_bytes, put_number};

/// redb rounds a block, with its own header, up to a power of two of pages.
const PAGE: usize = 4096;
const PAGE_HEADER: usize = 46;
/// A block of this size fills one page.
const BLOCK: usize = PAGE - PAGE_HEADER;
/// The most that an entry adds to its bytes, with the checksum that may follow it.
const ENTRY_HEADER: usize = 16;
/// Entries beyond this size would leave much of one page empty, so they share larger ones.
const LARGE_ENTRY: usize = BLOCK / 10;
/// An entry beyond this size has a block to itself, or changing it would rewrite too much else.
const HUGE_ENTRY: usize = 1 << 20;

fn capacity_for(length: usize) -> usize {
    (length + PAGE_HEADER).next_power_of_two().max(PAGE) - PAGE_HEADER
}

fn fills_its_pages(length: usize) -> bool {
    length * 10 >= capacity_for(length) * 9
}

fn wastes_pages(length: usize) -> bool {
    length > BLOCK && !fills_its_pages(length)
}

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
        redb::Error::Corrupted(_) => damaged(),
        redb::Error::PreviousIo => {
            Error::foreign("an earlier read failed; close it and open it again")
        }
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
            Self::Write(writing) => scan(
                &writing.open_table(definition(table)).map_err(failed)?,
                ranges,
                visit,
            ),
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
        self.writing()?
            .delete_table(definition(table))
            .map(drop)
            .map_err(failed)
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
        let mut table = self
            .writing()?
            .open_table(definition(table))
            .map_err(failed)?;
        let mut writer = Writer {
            table: &mut table,
            block: Vec::new(),
            last: 0,
            limit: BLOCK,
        };
        let mut carried_to = None;
        while let Some(start) = carried_to.or(changes.first().map(Change::key)) {
            let next = writer.block_from(start)?.map(|(last, _)| last);
            let count = next.map_or(changes.len(), |last| {
                changes.partition_point(|change| change.key() <= last)
            });
            let taken = changes.split_off(..count).unwrap_or_default();
            let last = match next {
                None => writer
                    .table
                    .last()
                    .map_err(failed)?
                    .map(|(last, _)| last.value()),
                next => next,
            };
            writer.rewrite(last, taken, next.is_some())?;

            // What is left over of large entries joins the next block, if that changes anyway or has room.
            let after = next
                .and_then(|last| last.checked_add(1))
                .filter(|_| wastes_pages(writer.block.len()));
            let following = after
                .map(|after| writer.block_from(after))
                .transpose()?
                .flatten();
            let takes_rest = |&(last, length): &(Key, usize)| {
                changes.first().is_some_and(|change| change.key() <= last)
                    || (count > 0 && length < HUGE_ENTRY && wastes_pages(length))
            };
            carried_to = following.filter(takes_rest).map(|(last, _)| last);
            if carried_to.is_none() {
                writer.finish()?;
            }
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
    let Some(mut range) = ranges.next() else {
        return Ok(());
    };
    let mut from = *range.start();
    loop {
        let Some(found) = table.range(from..).map_err(failed)?.next() else {
            return Ok(());
        };
        let (last, block) = found.map_err(failed)?;
        let (last, mut entries) = (last.value(), Entries::of(block.value())?);
        while let Some((key, bytes)) = entries.next()? {
            while key > *range.end() {
                let Some(next) = ranges.next() else {
                    return Ok(());
                };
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
        let sound = block
            .split_last_chunk()
            .filter(|(rest, sum)| checksum(rest) == **sum);
        Ok(Self {
            rest: sound.ok_or_else(damaged)?.0,
            high: 0,
            low: 0,
        })
    }

    #[inline]
    fn next(&mut self) -> Result<Option<(Key, &'a [u8])>> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        let mut rest = Bytes(self.rest);
        let (rise, low, bytes) = (rest.number()?, rest.number()?, rest.bytes()?);
        // Keys ascend, and merging counts on that.
        self.low = if rise == 0 {
            self.low.checked_add(low).ok_or_else(damaged)?
        } else {
            low
        };
        (self.high, self.rest) = (self.high.checked_add(rise).ok_or_else(damaged)?, rest.0);
        Ok(Some((key(self.high, self.low), bytes)))
    }
}

struct Writer<'a, 'b> {
    table: &'a mut redb::Table<'b, Key, &'static [u8]>,
    block: Vec<u8>,
    last: Key,
    /// Where a block of small entries ends.
    limit: usize,
}

impl Writer<'_, '_> {
    /// The last key and the length of the block that would hold `key`.
    fn block_from(&self, key: Key) -> Result<Option<(Key, usize)>> {
        let found = self
            .table
            .range(key..)
            .map_err(failed)?
            .next()
            .transpose()
            .map_err(failed)?;
        Ok(found.map(|(last, block)| (last.value(), block.value().len())))
    }

    /// Takes out the block that ends with `last`, and pushes its entries with these changes.
    fn rewrite(
        &mut self,
        last: Option<Key>,
        changes: &[impl Change],
        is_in_the_middle: bool,
    ) -> Result<()> {
        let old = last
            .map(|last| self.table.remove(last))
            .transpose()
            .map_err(failed)?
            .flatten();
        let old = old.map(|block| block.value().to_vec());
        // Blocks in the middle are cut evenly, or each insertion would split off a crumb.
        let added: usize = changes
            .iter()
            .filter_map(Change::bytes)
            .map(|bytes| bytes.len() + 8)
            .sum();
        let total = old.as_ref().map_or(0, Vec::len) + added;
        self.limit = if is_in_the_middle && total > BLOCK {
            BLOCK.min(total / total.div_ceil(BLOCK) + 256)
        } else {
            BLOCK
        };

        let mut entries = old.as_deref().map_or(Ok(Entries::default()), Entries::of)?;
        let mut entry = entries.next()?;
        for change in changes {
            while let Some((key, bytes)) = entry.filter(|&(key, _)| key <= change.key()) {
                if key < change.key() {
                    self.push(key, bytes)?;
                }
                entry = entries.next()?;
            }
            change
                .bytes()
                .map_or(Ok(()), |bytes| self.push(change.key(), bytes))?;
        }
        while let Some((key, bytes)) = entry {
            self.push(key, bytes)?;
            entry = entries.next()?;
        }
        Ok(())
    }

    #[inline]
    fn ends_before(&self, entry: usize) -> bool {
        let length = self.block.len();
        let grown = length + entry + ENTRY_HEADER;
        if grown <= self.limit {
            return false;
        }
        if length <= BLOCK && entry <= LARGE_ENTRY {
            return true;
        }
        entry > HUGE_ENTRY || (grown > capacity_for(length) && fills_its_pages(length))
    }

    #[inline]
    fn push(&mut self, key: Key, bytes: &[u8]) -> Result<()> {
        if self.ends_before(bytes.len()) {
            self.finish()?;
        }
        let ((high, low), (last_high, last_low)) = (halves(key), halves(self.last));
        put_number(&mut self.block, high - last_high);
        put_number(
            &mut self.block,
            if high == last_high {
                low - last_low
            } else {
                low
            },
        );
        put_bytes(&mut self.block, bytes);
        self.last = key;
        if bytes.len() > HUGE_ENTRY {
            self.finish()
        } else {
            Ok(())
        }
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
