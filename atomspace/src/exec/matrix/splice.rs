//! One edit of a sorted list of atoms, which a matrix with those rows can follow.

/// The rows that leave, and the places where new ones come in.
#[derive(Default)]
pub struct Splice {
    /// Ascending positions before the edit.
    pub removed: Vec<u32>,
    /// For each new row, how many of the rows that stay come before it. Ascending.
    pub inserted: Vec<u32>,
}

impl Splice {
    pub fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.inserted.is_empty()
    }

    pub fn len_after(&self, len: usize) -> usize {
        len - self.removed.len() + self.inserted.len()
    }

    /// The positions of the new rows after the edit.
    pub fn new_rows(&self) -> impl Iterator<Item = u32> {
        self.inserted
            .iter()
            .zip(0..)
            .map(|(&staying, earlier)| staying + earlier)
    }

    /// Where a row is after the edit, if it stays.
    pub fn moved(&self, row: u32) -> Option<u32> {
        let staying = row - self.removed.binary_search(&row).err()? as u32;
        Some(staying + self.inserted.partition_point(|&place| place <= staying) as u32)
    }

    /// The edited list. `new` has an item for each new row.
    pub fn apply<T>(&self, mut items: Vec<T>, new: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut removed = self.removed.iter().peekable();
        if removed.peek().is_some() {
            let mut position = 0;
            items.retain(|_| {
                position += 1;
                removed.next_if_eq(&&(position - 1)).is_none()
            });
        }
        let mut edited = Vec::with_capacity(items.len() + self.inserted.len());
        let mut staying = items.into_iter();
        for (position, item) in self.new_rows().zip(new) {
            edited.extend(staying.by_ref().take(position as usize - edited.len()));
            edited.push(item);
        }
        edited.extend(staying);
        edited
    }

    /// Moves the rows that stay to their places. `numbers` has room for the longer of the two
    /// matrices, and the new rows hold anything afterwards.
    pub fn move_rows<T: Copy>(&self, numbers: &mut [T], height: usize, width: usize) {
        let mut shift = |rows: std::ops::Range<usize>, to: usize| {
            numbers.copy_within(rows.start * width..rows.end * width, to * width);
        };
        for (earlier, &row) in self.removed.iter().enumerate() {
            let end = self
                .removed
                .get(earlier + 1)
                .map_or(height, |&next| next as usize);
            shift(row as usize + 1..end, row as usize - earlier);
        }
        let mut end = height - self.removed.len();
        for (earlier, &place) in self.inserted.iter().enumerate().rev() {
            shift(place as usize..end, place as usize + earlier + 1);
            end = place as usize;
        }
    }
}
