//! A sparse accumulator: sums by index, which are cleared at the cost of those that were used.

pub(super) struct Accumulator {
    /// For each index, the position of its sum, or 0.
    slots: Vec<u32>,
    /// By position, from 1, in the order in which the indices first came. The other sums are 0.
    indices: Vec<u32>,
    sums: Vec<f64>,
    len: u32,
}

impl Accumulator {
    pub fn new(index_count: usize) -> Self {
        Self {
            slots: vec![0; index_count],
            indices: vec![0; index_count + 1],
            sums: vec![0.0; index_count + 1],
            len: 0,
        }
    }

    /// Whether an index is new cannot be predicted, so this has no branch on it.
    #[inline]
    pub fn add_all(&mut self, terms: impl Iterator<Item = (u32, f64)>) {
        let slots = &mut self.slots[..];
        let indices = &mut self.indices[..];
        let sums = &mut self.sums[..];
        let mut len = self.len;
        for (index, term) in terms {
            let slot = &mut slots[index as usize];
            len += u32::from(*slot == 0);
            *slot = std::hint::select_unpredictable(*slot == 0, len, *slot);
            indices[*slot as usize] = index;
            sums[*slot as usize] += term;
        }
        self.len = len;
    }

    pub fn get(&self, index: u32) -> f64 {
        self.sums[self.slots[index as usize] as usize]
    }

    /// Those that have a sum.
    pub fn indices(&self) -> &[u32] {
        &self.indices[1..][..self.len as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, f64)> {
        self.indices()
            .iter()
            .copied()
            .zip(self.sums[1..].iter().copied())
    }

    pub fn clear(&mut self) {
        let len = std::mem::take(&mut self.len) as usize;
        for &index in &self.indices[1..][..len] {
            self.slots[index as usize] = 0;
        }
        self.sums[1..][..len].fill(0.0);
    }
}
