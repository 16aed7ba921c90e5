//! A sparse accumulator: sums by index, which are cleared at the cost of those that were used.

pub(super) struct Accumulator {
    /// For each index, 1 more than the position of its sum, or 0.
    slots: Vec<u32>,
    /// In the order in which the indices first came.
    pub sums: Vec<(u32, f64)>,
}

impl Accumulator {
    pub fn new(len: usize) -> Self {
        Self {
            slots: vec![0; len],
            sums: Vec::new(),
        }
    }

    #[inline]
    pub fn add(&mut self, index: u32, term: f64) {
        let slot = &mut self.slots[index as usize];
        if *slot == 0 {
            self.sums.push((index, term));
            *slot = self.sums.len() as u32;
        } else {
            self.sums[*slot as usize - 1].1 += term;
        }
    }

    pub fn get(&self, index: u32) -> f64 {
        match self.slots[index as usize] {
            0 => 0.0,
            slot => self.sums[slot as usize - 1].1,
        }
    }

    pub fn clear(&mut self) {
        for (index, _) in self.sums.drain(..) {
            self.slots[index as usize] = 0;
        }
    }
}
