//! Checks each page of a redb file as it is read, so that opening a large one stays cheap.
//!
//! The header has the checksums of the root pages, and each page those of its children. redb itself
//! compares them only after a crash. The layouts are those of its file format 3.

use std::collections::BTreeMap;

use twox_hash::XxHash3_128;

use super::header::Header;

const LEAF: u8 = 1;
const BRANCH: u8 = 2;

/// What the pages of one B-tree have in common. A width is absent if it varies.
#[derive(Clone, Copy, Debug)]
struct Tree {
    key_width: Option<usize>,
    value_width: Option<usize>,
    lists_tables: bool,
}

#[derive(Debug)]
pub struct Checksums {
    header: Header,
    /// By the offsets of the pages that checked ones point to.
    expected: BTreeMap<u64, (u128, Tree)>,
}

fn bytes_at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

fn length_at(bytes: &[u8], offset: usize) -> Option<usize> {
    bytes_at(bytes, offset).map(|word| u32::from_le_bytes(word) as usize)
}

impl Checksums {
    pub fn new(header: Header) -> Self {
        let mut checksums = Self {
            header,
            expected: BTreeMap::new(),
        };
        for root in header.roots() {
            checksums.expect_root(
                root,
                Tree {
                    key_width: None,
                    value_width: None,
                    lists_tables: true,
                },
            );
        }
        checksums
    }

    /// Whether a page is as it was written. One that was written since opening passes.
    pub fn is_sound(&mut self, offset: u64, page: &[u8]) -> bool {
        let Some(&(checksum, tree)) = self.expected.get(&offset) else {
            return true;
        };
        let matches = |end: usize| {
            page.get(..end)
                .filter(|used| XxHash3_128::oneshot(used) == checksum)
                .map(drop)
        };
        let mut check = || {
            let count = usize::from(u16::from_le_bytes(bytes_at(page, 2)?));
            match page[0] {
                LEAF => {
                    let leaf = Leaf { page, count, tree };
                    matches(leaf.value_start(count)?)?;
                    let mut tables = (0..count).filter(|_| tree.lists_tables);
                    tables.try_for_each(|table| {
                        self.expect_table(page.get(leaf.value_start(table)?..)?)
                    })
                }
                BRANCH => {
                    // Eight bytes, the children's checksums, their page numbers, and the keys between them.
                    let numbers = 8 + 16 * (count + 1);
                    let keys = numbers + 8 * (count + 1);
                    matches(match tree.key_width {
                        Some(width) => keys + width * count,
                        None => length_at(page, keys + 4 * count.checked_sub(1)?)?,
                    })?;
                    for child in 0..=count {
                        self.expect(
                            bytes_at(page, numbers + 8 * child)?,
                            bytes_at(page, 8 + 16 * child)?,
                            tree,
                        );
                    }
                    Some(())
                }
                _ => None,
            }
        };
        check().is_some()
    }

    pub fn note_written(&mut self, offset: u64, length: usize) {
        while let Some((&page, _)) = self.expected.range(offset..offset + length as u64).next() {
            self.expected.remove(&page);
        }
    }

    fn expect(&mut self, page_number: [u8; 8], checksum: [u8; 16], tree: Tree) {
        let offset = self.header.offset_of(u64::from_le_bytes(page_number));
        self.expected
            .insert(offset, (u128::from_le_bytes(checksum), tree));
    }

    fn expect_root(&mut self, root: &[u8], tree: Tree) -> Option<()> {
        self.expect(bytes_at(root, 0)?, bytes_at(root, 8)?, tree);
        Some(())
    }

    /// A table's definition has its root and its two widths, each after a byte that says whether it is there.
    fn expect_table(&mut self, definition: &[u8]) -> Option<()> {
        let [root, key_width, value_width] = [9, 42, 47].map(|flag| match definition.get(flag..) {
            Some([1..=255, field @ ..]) => Some(field),
            _ => None,
        });
        let [key_width, value_width] = [key_width, value_width].map(|width| length_at(width?, 0));
        root.map_or(Some(()), |root| {
            self.expect_root(
                root,
                Tree {
                    key_width,
                    value_width,
                    lists_tables: false,
                },
            )
        })
    }
}

/// Four bytes, the ends of the keys and of the values if their widths vary, the keys, and the values.
struct Leaf<'a> {
    page: &'a [u8],
    count: usize,
    tree: Tree,
}

impl Leaf<'_> {
    fn value_start(&self, position: usize) -> Option<usize> {
        let ends = |width: Option<usize>| if width.is_none() { 4 * self.count } else { 0 };
        let value_ends = 4 + ends(self.tree.key_width);
        let first_value = match self.tree.key_width {
            Some(width) => value_ends + ends(self.tree.value_width) + width * self.count,
            None => length_at(self.page, 4 * self.count)?,
        };
        match (self.tree.value_width, position) {
            (_, 0) => Some(first_value),
            (Some(width), _) => Some(first_value + width * position),
            (None, _) => length_at(self.page, value_ends + 4 * (position - 1)),
        }
    }
}
