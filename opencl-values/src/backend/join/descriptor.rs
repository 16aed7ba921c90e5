//! A step of a join as `kernels/relation` reads it. The structs are those of the kernels.

use bytemuck::{Pod, Zeroable};
use relation::Trie;
use relation::fixpoint::BitShape;
use relation::plan::{Action, Step};

const MAX_KEYS: usize = 3;
/// The lookups of one step, and also its factors.
pub const MAX_LOOKUPS: usize = 6;
const MAX_COLUMNS: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct LookupDescriptor {
    rank_len: u32,
    first_id: u32,
    key_count: u32,
    keys: [u32; MAX_KEYS],
    /// The start of each level's values, their number, and the start of its offsets.
    levels: [[u32; 3]; MAX_KEYS + 1],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct FactorDescriptor {
    trie: LookupDescriptor,
    has_message: u32,
    least: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct StepDescriptor {
    source_count: u32,
    lookup_count: u32,
    factor_count: u32,
    not_equal_count: u32,
    carried_count: u32,
    not_equal: [u32; MAX_COLUMNS],
    carried: [u32; MAX_COLUMNS],
    lookups: [LookupDescriptor; MAX_LOOKUPS],
    factors: [FactorDescriptor; MAX_LOOKUPS],
}

/// How the columns of a batch address a bit matrix.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct MarkingDescriptor {
    key_count: u32,
    row_words: u32,
    is_packed: u32,
    key_lens: [u32; MAX_COLUMNS],
    columns: [u32; MAX_COLUMNS],
}

impl MarkingDescriptor {
    /// Stands for the variable that the last step binds.
    pub const CANDIDATE: usize = u32::MAX as usize;

    /// `None` if there are more columns than the kernels have room for.
    pub fn new(shape: &BitShape, columns: &[usize]) -> Option<Self> {
        let key_lens = Vec::from_iter(shape.key_lens.iter().map(|&len| len as usize));
        Some(Self {
            key_count: key_lens.len() as u32,
            row_words: shape.row_words,
            is_packed: (columns.len() == key_lens.len() + 2).into(),
            key_lens: padded(&key_lens)?,
            columns: padded(columns)?,
        })
    }
}

impl StepDescriptor {
    /// `None` if the step has more of anything than the kernels have room for.
    pub fn new(step: &Step) -> Option<Self> {
        let carried = match &step.action {
            Action::Extend { carried } => &carried[..],
            Action::Count { .. } => &[],
        };
        let mut descriptor = Self {
            source_count: step.sources.len() as u32,
            lookup_count: step.lookups().count() as u32,
            factor_count: step.factors.len() as u32,
            not_equal_count: step.not_equal.len() as u32,
            carried_count: carried.len() as u32,
            not_equal: padded(&step.not_equal)?,
            carried: padded(carried)?,
            ..Self::zeroed()
        };
        for (index, lookup) in step.lookups().enumerate() {
            *descriptor.lookups.get_mut(index)? =
                LookupDescriptor::new(&lookup.trie, &lookup.keys)?;
        }
        for (index, factor) in step.factors.iter().enumerate() {
            *descriptor.factors.get_mut(index)? = FactorDescriptor {
                trie: LookupDescriptor::new(&factor.trie, &[])?,
                has_message: factor.message.is_some().into(),
                least: factor.is_optional.into(),
            };
        }
        Some(descriptor)
    }
}

impl LookupDescriptor {
    fn new(trie: &Trie, keys: &[usize]) -> Option<Self> {
        let mut levels = [[0; 3]; MAX_KEYS + 1];
        for (words, level) in levels.iter_mut().zip(trie.levels()) {
            *words = [level.values, level.len, level.offsets];
        }
        let rank_table = trie.rank_table();
        Some(Self {
            rank_len: rank_table.len,
            first_id: rank_table.first_id,
            key_count: keys.len() as u32,
            keys: padded(keys)?,
            levels,
        })
    }
}

fn padded<const N: usize>(columns: &[usize]) -> Option<[u32; N]> {
    let mut words = [0; N];
    for (index, &column) in columns.iter().enumerate() {
        *words.get_mut(index)? = column as u32;
    }
    Some(words)
}
