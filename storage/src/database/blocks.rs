//! Sorted maps that lie in redb as blocks of many entries, like the blocks of an SSTable. A bulk
//! write is then a merge that rewrites each block once, where redb itself would make one B-tree
//! insertion for each entry.
//!
//! A block is one value of redb's, under its last key. An entry is its key, delta-encoded from the
//! key before it, and then its bytes. A block ends with its CRC-32.

use std::ops::RangeInclusive;

use atomspace::{Error, Result};
use redb::{ReadTransaction, ReadableTable, TableDefinition, TableError, WriteTransaction};

use crate::error::Fault;
use crate::records::bytes::{Reader, damaged, put_bytes, put_varint};

/// redb rounds a block, with its own header, up to a power of two of pages.
const PAGE: usize = 4096;
const PAGE_HEADER: usize = 46;
/// A block of this size fills one page.
const BLOCK: usize = PAGE - PAGE_HEADER;
/// The most that an entry adds to its bytes, with the checksum that may follow it.
const ENTRY_OVERHEAD: usize = 16;
/// Entries beyond this size would leave much of one page empty, so they share larger ones.
const LARGE_ENTRY: usize = BLOCK / 10;
/// An entry beyond this size has a block to itself, or changing it would rewrite too much else.
const HUGE_ENTRY: usize = 1 << 20;

/// How large a block of this length can grow before redb gives it more pages.
fn capacity_for(length: usize) -> usize {
    (length + PAGE_HEADER).next_power_of_two().max(PAGE) - PAGE_HEADER
}

fn fills_its_pages(length: usize) -> bool {
    length * 10 >= capacity_for(length) * 9
}

fn wastes_pages(length: usize) -> bool {
    length > BLOCK && !fills_its_pages(length)
}

/// Two 64-bit halves, which are delta-encoded separately.
pub type Key = u128;

/// The ranges that cover a whole map.
pub const ALL_KEYS: [RangeInclusive<Key>; 1] = [0..=Key::MAX];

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
pub fn with_high(high: u64) -> RangeInclusive<Key> {
    key(high, 0)..=key(high, u64::MAX)
}

pub fn from_redb(error: impl Into<redb::Error>) -> Error {
    let fault = match error.into() {
        // That is how `disk` reports a page that fails its checksum.
        redb::Error::Io(error) if error.kind() == std::io::ErrorKind::InvalidData => Fault::Damaged,
        redb::Error::Io(error) => Fault::Io(error),
        redb::Error::Corrupted(_) => Fault::Damaged,
        redb::Error::PreviousIo => Fault::EarlierReadFailed,
        other => Fault::Other(other.to_string().into()),
    };
    fault.into()
}

/// A key with its new bytes, or with none to remove it. A bare key is an entry without bytes.
pub trait Update {
    fn key(&self) -> Key;
    fn bytes(&self) -> Option<&[u8]>;
}

impl Update for Key {
    fn key(&self) -> Key {
        *self
    }

    fn bytes(&self) -> Option<&[u8]> {
        Some(&[])
    }
}

impl<B: AsRef<[u8]>> Update for (Key, Option<B>) {
    fn key(&self) -> Key {
        let (key, _) = self;
        *key
    }

    fn bytes(&self) -> Option<&[u8]> {
        let (_, bytes) = self;
        bytes.as_ref().map(B::as_ref)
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
                &writing.open_table(definition(table)).map_err(from_redb)?,
                ranges,
                visit,
            ),
            Self::Read(reading) => match reading.open_table(definition(table)) {
                Err(TableError::TableDoesNotExist(_)) => Ok(()),
                table => scan(&table.map_err(from_redb)?, ranges, visit),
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
            Self::Read(_) => Err(Fault::ReadOnly.into()),
        }
    }

    pub fn clear(&self, table: &str) -> Result<()> {
        self.writing()?
            .delete_table(definition(table))
            .map_err(from_redb)?;
        Ok(())
    }

    /// Like [`Self::merge`], for updates with neighbouring keys. Those need not be in memory all at
    /// once.
    pub fn append(&self, table: &str, mut updates: impl Iterator<Item: Update>) -> Result<()> {
        loop {
            match &Vec::from_iter(updates.by_ref().take(crate::tuning::database::APPEND_CHUNK))[..]
            {
                [] => return Ok(()),
                some => self.merge(table, some)?,
            }
        }
    }

    /// Applies updates, which are sorted and have each key once.
    pub fn merge(&self, table: &str, mut updates: &[impl Update]) -> Result<()> {
        if updates.is_empty() {
            return Ok(());
        }
        let mut table = self
            .writing()?
            .open_table(definition(table))
            .map_err(from_redb)?;
        let mut writer = Writer {
            table: &mut table,
            block: Vec::new(),
            last: 0,
            limit: BLOCK,
        };
        // The block that takes what is left over of the one before it.
        let mut carried_to = None;
        while let Some(start) = carried_to.or(updates.first().map(Update::key)) {
            carried_to = None;
            let Some(block) = writer.block_for(start)? else {
                // These keys come after all others, and go to the last block.
                let last = writer.last_key()?;
                writer.rewrite(last, updates, false)?;
                return writer.finish();
            };
            let count = updates.partition_point(|update| update.key() <= block.last_key);
            let (own, later) = updates.split_at(count);
            updates = later;
            writer.rewrite(Some(block.last_key), own, true)?;

            // A rest of large entries would leave pages empty. It joins the next block, if that is
            // rewritten anyway or has room to spare.
            if wastes_pages(writer.block.len())
                && let Some(after) = block.last_key.checked_add(1)
                && let Some(next) = writer.block_for(after)?
            {
                let is_updated = later
                    .first()
                    .is_some_and(|update| update.key() <= next.last_key);
                let has_room = count > 0 && next.len < HUGE_ENTRY && wastes_pages(next.len);
                if is_updated || has_room {
                    carried_to = Some(next.last_key);
                    continue;
                }
            }
            writer.finish()?;
        }
        Ok(())
    }
}

/// Visits the entries in ascending ranges. Each block is read at most once, and blocks between the
/// ranges are skipped.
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
        let Some(found) = table.range(from..).map_err(from_redb)?.next() else {
            return Ok(());
        };
        let (last, block) = found.map_err(from_redb)?;
        let last = last.value();
        let mut entries = Entries::of(block.value())?;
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

/// Reads the entries of one block. `high` and `low` are the halves of the last key that was read.
#[derive(Default)]
struct Entries<'a> {
    rest: &'a [u8],
    high: u64,
    low: u64,
}

impl<'a> Entries<'a> {
    /// Verifies a block's checksum.
    fn of(block: &'a [u8]) -> Result<Self> {
        match block.split_last_chunk() {
            Some((rest, sum)) if checksum(rest) == *sum => Ok(Self {
                rest,
                high: 0,
                low: 0,
            }),
            _ => Err(damaged()),
        }
    }

    #[inline]
    fn next(&mut self) -> Result<Option<(Key, &'a [u8])>> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        let mut reader = Reader::new(self.rest);
        let high_step = reader.varint()?;
        let low = reader.varint()?;
        let bytes = reader.bytes()?;
        self.rest = reader.rest;

        // Keys must ascend, since merging relies on that. So a sum that overflows is damage.
        self.high = self.high.checked_add(high_step).ok_or_else(damaged)?;
        self.low = if high_step == 0 {
            self.low.checked_add(low).ok_or_else(damaged)?
        } else {
            low
        };
        Ok(Some((key(self.high, self.low), bytes)))
    }
}

/// A block in the table.
struct StoredBlock {
    last_key: Key,
    len: usize,
}

/// Collects entries in a block, and inserts each block that is full.
struct Writer<'a, 'b> {
    table: &'a mut redb::Table<'b, Key, &'static [u8]>,
    block: Vec<u8>,
    last: Key,
    /// Where a block of small entries ends.
    limit: usize,
}

impl Writer<'_, '_> {
    /// The first block that ends at or after `key`.
    fn block_for(&self, key: Key) -> Result<Option<StoredBlock>> {
        let Some(found) = self.table.range(key..).map_err(from_redb)?.next() else {
            return Ok(None);
        };
        let (last_key, block) = found.map_err(from_redb)?;
        Ok(Some(StoredBlock {
            last_key: last_key.value(),
            len: block.value().len(),
        }))
    }

    fn last_key(&self) -> Result<Option<Key>> {
        let last = self.table.last().map_err(from_redb)?;
        Ok(last.map(|(key, _)| key.value()))
    }

    /// Takes out the block that ends with `last`, and pushes its entries with these updates.
    fn rewrite(
        &mut self,
        last: Option<Key>,
        updates: &[impl Update],
        is_in_the_middle: bool,
    ) -> Result<()> {
        let mut old = None;
        if let Some(last) = last
            && let Some(block) = self.table.remove(last).map_err(from_redb)?
        {
            old = Some(block.value().to_vec());
        }
        // Blocks in the middle are cut evenly, or each insertion would split off a tiny block.
        let added: usize = updates
            .iter()
            .filter_map(Update::bytes)
            .map(|bytes| bytes.len() + 8)
            .sum();
        let total = old.as_ref().map_or(0, Vec::len) + added;
        self.limit = if is_in_the_middle && total > BLOCK {
            BLOCK.min(total / total.div_ceil(BLOCK) + 256)
        } else {
            BLOCK
        };

        let mut entries = match &old {
            Some(block) => Entries::of(block)?,
            None => Entries::default(),
        };
        let mut entry = entries.next()?;
        for update in updates {
            while let Some((key, bytes)) = entry.filter(|&(key, _)| key <= update.key()) {
                if key < update.key() {
                    self.push(key, bytes)?;
                }
                entry = entries.next()?;
            }
            if let Some(bytes) = update.bytes() {
                self.push(update.key(), bytes)?;
            }
        }
        while let Some((key, bytes)) = entry {
            self.push(key, bytes)?;
            entry = entries.next()?;
        }
        Ok(())
    }

    /// Whether the block must end before an entry of this length.
    #[inline]
    fn ends_before(&self, entry: usize) -> bool {
        let length = self.block.len();
        let grown = length + entry + ENTRY_OVERHEAD;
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
        let (high, low) = halves(key);
        let (last_high, last_low) = halves(self.last);
        let low_step = if high == last_high {
            low - last_low
        } else {
            low
        };
        put_varint(&mut self.block, high - last_high);
        put_varint(&mut self.block, low_step);
        put_bytes(&mut self.block, bytes);
        self.last = key;
        if bytes.len() > HUGE_ENTRY {
            self.finish()?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        if !self.block.is_empty() {
            self.block.extend(checksum(&self.block));
            self.table
                .insert(self.last, &*self.block)
                .map_err(from_redb)?;
            self.block.clear();
            self.last = 0;
        }
        Ok(())
    }
}
