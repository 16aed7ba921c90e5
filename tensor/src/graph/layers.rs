//! Builds the routines that only models need: cross-entropy, and the scores of pairs of rows.

use super::linear_algebra::{CallBuilder, Dimensions, check_indices, common_floats, mismatch};
use super::{Tensor, repeat};
use crate::backend::{Pairing, Pairs, Precision, Routine};
use crate::buffer::Element;
use crate::error::{Result, ShapeError};
use crate::tuning::WORK_PER_EXPONENTIAL;

impl Tensor {
    /// For each row of these logits, minus the log-softmax at its target. Those must be in range.
    pub fn cross_entropy(self, targets: Self) -> Result<Self> {
        check_indices("a cross-entropy", &targets)?;
        let Dimensions { height, width, .. } = Dimensions::of(&self)?;
        if height != targets.len() {
            return Err(mismatch(
                "a cross-entropy",
                self.extents(),
                targets.extents(),
            ));
        }
        let logits = self.into_floats();
        let call = CallBuilder {
            routine: Routine::CrossEntropy { width },
            element: logits.element(),
            len: height,
            work: logits.len() * WORK_PER_EXPONENTIAL,
            extra_bytes: 0,
        };
        Ok(call.build([logits, targets]))
    }

    /// The gradient of [`Self::cross_entropy`], whose second output is `normalizers`.
    pub(crate) fn cross_entropy_gradient(
        self,
        targets: Self,
        normalizers: Self,
        weights: Self,
        precision: Precision,
    ) -> Self {
        let call = CallBuilder {
            routine: Routine::CrossEntropyGradient {
                width: self.len() / targets.len(),
                precision,
            },
            element: self.element(),
            len: self.len(),
            work: self.len() * WORK_PER_EXPONENTIAL,
            extra_bytes: 0,
        };
        call.build([self, targets, normalizers, weights])
    }

    /// A row of scores for each row of this matrix: against the rows of `table` that its row of
    /// `candidates` names, or else against all. The candidates must be in range.
    pub fn pair_scores(
        self,
        table: Self,
        candidates: Option<Self>,
        pairing: Pairing,
    ) -> Result<Self> {
        const OPERATION: &str = "scoring pairs";
        let Dimensions { height, width, .. } = Dimensions::of(&self)?;
        let rows = Dimensions::of(&table)?;
        if rows.width != width {
            return Err(mismatch(OPERATION, self.extents(), table.extents()));
        }
        if pairing == Pairing::Moduli && width % 2 == 1 {
            let expected = "rows of real parts, and then as many imaginary ones";
            return Err(ShapeError::ElementType {
                operation: OPERATION,
                expected,
            }
            .into());
        }
        let mut count = rows.height;
        if let Some(candidates) = &candidates {
            check_indices(OPERATION, candidates)?;
            let given = Dimensions::of(candidates)?;
            if given.height != height {
                return Err(mismatch(OPERATION, self.extents(), candidates.extents()));
            }
            count = given.width;
        } else if pairing == Pairing::Dot {
            return self.matmul(table.transpose()?)?.reshape(&[height, count]);
        }

        let len = height * count;
        let [queries, table] = common_floats(self, table);
        let element = queries.element();
        if queries.is_empty() || table.is_empty() {
            return Self::zeros(element, len).reshape(&[height, count]);
        }
        let operands = match candidates {
            // A lookup gives a large table a sparse gradient.
            Some(candidates) if len < rows.height => {
                let positions = Self::positions(Element::U32, len);
                vec![queries, table.take_rows(candidates.flatten())?, positions]
            }
            _ => [queries, table].into_iter().chain(candidates).collect(),
        };
        let call = CallBuilder {
            routine: Routine::PairScores(Pairs {
                pairing,
                width,
                count,
            }),
            element,
            len,
            work: len.saturating_mul(width),
            extra_bytes: 0,
        };
        call.build(operands).reshape(&[height, count])
    }

    /// The gradient of the pair scores of these `operands`, with respect to the first or the second.
    pub(crate) fn pair_gradient(
        pairs: Pairs,
        operands: &[Self],
        weights: Self,
        of_table: bool,
    ) -> Self {
        let all = || {
            let positions = Self::positions(Element::U32, pairs.count);
            repeat(positions, pairs.count, weights.len() / pairs.count)
        };
        let candidates = operands.get(2).cloned().unwrap_or_else(all);
        let call = CallBuilder {
            routine: Routine::PairGradient { pairs, of_table },
            element: weights.element(),
            len: operands[usize::from(of_table)].len(),
            work: weights.len().saturating_mul(pairs.width),
            extra_bytes: weights.len() * 5 * size_of::<u32>(),
        };
        call.build([
            operands[0].clone(),
            operands[1].clone(),
            candidates,
            weights,
        ])
    }
}
