//! Verifies each page of a redb file as it is read, so that opening a large file stays cheap.
//! redb's B-trees are Merkle trees: the header has the checksums of the root pages, and each page
//! has those of its children. redb itself compares them only after a crash. The layouts here are
//! those of its file format 3.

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
    /// The checksum and the tree of each page that a verified page points to, by its offset.
    expected: BTreeMap<u64, (u128, Tree)>,
}

fn bytes_at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

fn length_at(bytes: &[u8], offset: usize) -> Option<usize> {
    bytes_at(bytes, offset).map(|word| u32::from_le_bytes(word) as usize)
}

fn entry_count(page: &[u8]) -> Option<usize> {
    Some(u16::from_le_bytes(bytes_at(page, 2)?).into())
}

/// Returns `None` unless the first `used` bytes of the page have this checksum.
fn verify(page: &[u8], used: usize, checksum: u128) -> Option<()> {
    (XxHash3_128::oneshot(page.get(..used)?) == checksum).then_some(())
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
        let checked = match page.first() {
            Some(&LEAF) => self.check_leaf(page, checksum, tree),
            Some(&BRANCH) => self.check_branch(page, checksum, tree),
            _ => None,
        };
        checked.is_some()
    }

    /// Returns `None` if the page is damaged. If it lists tables, their roots are expected next.
    fn check_leaf(&mut self, page: &[u8], checksum: u128, tree: Tree) -> Option<()> {
        let count = entry_count(page)?;
        let leaf = Leaf { page, count, tree };
        verify(page, leaf.value_start(count)?, checksum)?;
        if tree.lists_tables {
            for table in 0..count {
                self.expect_table(page.get(leaf.value_start(table)?..)?)?;
            }
        }
        Some(())
    }

    /// Returns `None` if the page is damaged. Its children are expected next.
    fn check_branch(&mut self, page: &[u8], checksum: u128, tree: Tree) -> Option<()> {
        // Eight bytes, the children's checksums, their page numbers, and the keys between them.
        let count = entry_count(page)?;
        let numbers = 8 + 16 * (count + 1);
        let keys = numbers + 8 * (count + 1);
        let used = match tree.key_width {
            Some(width) => keys + width * count,
            None => length_at(page, keys + 4 * count.checked_sub(1)?)?,
        };
        verify(page, used, checksum)?;
        for child in 0..=count {
            let page_number = bytes_at(page, numbers + 8 * child)?;
            self.expect(page_number, bytes_at(page, 8 + 16 * child)?, tree);
        }
        Some(())
    }

    /// Stops expecting the old contents of pages that are being overwritten.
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

    /// A table's definition has its root and its two widths, each after a byte that says whether it
    /// is there.
    fn expect_table(&mut self, definition: &[u8]) -> Option<()> {
        let [root, key_width, value_width] = [9, 42, 47].map(|flag| match definition.get(flag..) {
            Some([1..=255, field @ ..]) => Some(field),
            _ => None,
        });
        let [key_width, value_width] = [key_width, value_width].map(|width| length_at(width?, 0));
        if let Some(root) = root {
            self.expect_root(
                root,
                Tree {
                    key_width,
                    value_width,
                    lists_tables: false,
                },
            )?;
        }
        Some(())
    }
}

/// A leaf page: four bytes, the ends of the keys and of the values if their widths vary, the keys,
/// and the values.
struct Leaf<'a> {
    page: &'a [u8],
    count: usize,
    tree: Tree,
}

impl Leaf<'_> {
    /// Where a value starts. One past the last, that is where the page's contents end.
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
