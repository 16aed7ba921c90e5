//! Launches what models need: `entropy.cl`, `pairs.cl` and `update.cl`.

use tensor::backend::{Pairs, Update};
use tensor::{Optimizer, Pairing};

use super::library::{BuiltFile, Library, arguments, uninitialized, wide_loads};
use crate::backend::loop_bounds;
use crate::{Array, ElementType, Result};

/// `TEAM` of `pairs.cl`.
const ITEMS_PER_SCORE: usize = 8;
/// `RUN` of `entropy.cl`.
const LOGITS_PER_ITEM: usize = 8;

/// The packs in so many elements, if a file is built with [`wide_loads`] for them.
fn packs_in(width: usize) -> usize {
    if wide_loads(&[width]).is_some() {
        width / 4
    } else {
        width
    }
}

/// The elements in one plane of a row.
fn plane_len(pairs: Pairs) -> usize {
    pairs.width
        / if pairs.pairing == Pairing::Moduli {
            2
        } else {
            1
        }
}

impl Library {
    /// `entropy.cl`, and its work-items for each row.
    fn entropy_team(&self, logits: &Array, width: usize) -> Result<(BuiltFile, usize)> {
        let file = self.file("entropy.cl", logits.element_type(), &[])?;
        let team = width
            .div_ceil(LOGITS_PER_ITEM)
            .next_power_of_two()
            .min(file.group_size);
        loop_bounds::check(self.device, "entropy.cl", 3 * width / team)?;
        Ok((file, team))
    }

    /// The losses, and the normalizers.
    pub(super) fn cross_entropy(
        &self,
        logits: Array,
        targets: Array,
        width: usize,
    ) -> Result<[Array; 2]> {
        let (file, team) = self.entropy_team(&logits, width)?;
        let height = targets.len();
        let losses = uninitialized(logits.element_type(), height)?;
        let normalizers = uninitialized(logits.element_type(), height)?;
        let arguments = arguments![&losses, &normalizers, logits, targets, height, width, team];
        file.run_items("losses", height * team, arguments)?;
        Ok([losses, normalizers])
    }

    pub(super) fn cross_entropy_gradient(&self, inputs: [Array; 4], width: usize) -> Result<Array> {
        let [logits, targets, normalizers, weights] = inputs;
        let (file, team) = self.entropy_team(&logits, width)?;
        let height = targets.len();
        let gradient = uninitialized(logits.element_type(), logits.len())?;
        let arguments = arguments![
            &gradient,
            logits,
            targets,
            normalizers,
            weights,
            height,
            width,
            team
        ];
        file.run_items("gradient", height * team, arguments)?;
        Ok(gradient)
    }

    pub(super) fn pairs_file(&self, pairs: Pairs, element: ElementType) -> Result<BuiltFile> {
        let pairing = match pairs.pairing {
            Pairing::Dot => "DOT",
            Pairing::Manhattan => "MANHATTAN",
            Pairing::Squares => "SQUARES",
            _ => "MODULI",
        };
        self.file(
            "pairs.cl",
            element,
            &[Some(pairing), wide_loads(&[plane_len(pairs)])],
        )
    }

    pub(super) fn pair_scores(
        &self,
        queries: Array,
        table: Array,
        candidates: Option<Array>,
        pairs: Pairs,
    ) -> Result<Array> {
        loop_bounds::check(self.device, "pairs.cl", pairs.width)?;
        let element = queries.element_type();
        let len = queries.len() / pairs.width * pairs.count;
        let scores = uninitialized(element, len)?;
        let has_candidates = u32::from(candidates.is_some());
        // A kernel needs some buffer even for a parameter that it does not read.
        let candidates = candidates.unwrap_or_else(|| vec![0_u32].into());
        let packs = packs_in(plane_len(pairs));
        let arguments = arguments![
            &scores,
            queries,
            table,
            candidates,
            has_candidates,
            packs,
            pairs.count,
            len
        ];
        self.pairs_file(pairs, element)?
            .run_items("score", len * ITEMS_PER_SCORE, arguments)?;
        Ok(scores)
    }

    pub(super) fn pair_gradient(
        &self,
        inputs: [Array; 4],
        pairs: Pairs,
        of_table: bool,
    ) -> Result<Array> {
        let [queries, table, candidates, weights] = inputs;
        let element = queries.element_type();
        let file = self.pairs_file(pairs, element)?;
        let height = if of_table { &table } else { &queries }.len() / pairs.width;
        let gradient = uninitialized(element, height * pairs.width)?;
        let packs = packs_in(plane_len(pairs));
        let items = height * packs;
        if !of_table {
            loop_bounds::check(self.device, "pairs.cl", pairs.count)?;
            let arguments = arguments![
                &gradient,
                queries,
                table,
                candidates,
                weights,
                packs,
                pairs.count,
                items
            ];
            file.run_items("query_gradient", items, arguments)?;
            return Ok(gradient);
        }

        let len = candidates.len();
        let sorted = self.sort_indices(candidates, height, element)?;
        let starts = uninitialized(ElementType::U32, height + 1)?;
        let listed_weights = uninitialized(element, len)?;
        let listed_queries = uninitialized(ElementType::U32, len)?;
        let arguments = arguments![
            &starts,
            &listed_weights,
            &listed_queries,
            sorted.keys,
            sorted.indices,
            weights,
            pairs.count,
            len,
            height
        ];
        file.run_items("list_pairs", len.max(height + 1), arguments)?;
        let arguments = arguments![
            &gradient,
            queries,
            table,
            starts,
            listed_weights,
            listed_queries,
            packs,
            items
        ];
        file.run_items("table_gradient", items, arguments)?;
        Ok(gradient)
    }

    pub(super) fn update_file(&self, update: Update, element: ElementType) -> Result<BuiltFile> {
        let optimizer = match update.optimizer {
            Optimizer::Adagrad => "ADAGRAD",
            Optimizer::Adam => "ADAM",
            _ => "SGD",
        };
        self.file(
            "update.cl",
            element,
            &[Some(optimizer), wide_loads(&[update.width])],
        )
    }

    /// Changes the parameter and its state, which are the first of the `inputs`.
    pub(super) fn update(&self, update: Update, inputs: &[Array]) -> Result<()> {
        let (changed, gradient) = inputs.split_at(update.changed_count());
        let weights = &changed[0];
        let element = weights.element_type();
        let height = weights.len() / update.width;
        let packs = packs_in(update.width);
        let file = self.update_file(update, element)?;

        let spare = |element| uninitialized(element, 4);
        let (keys, sources, count) = match &gradient[usize::from(update.is_dense)..] {
            [indices, _] => {
                let sorted = self.sort_indices(indices.clone(), height, element)?;
                (sorted.keys, sorted.indices, indices.len())
            }
            _ => (spare(ElementType::F32)?, spare(ElementType::U32)?, 0),
        };
        let [means, squares, steps] = match changed {
            [_, means, squares, steps] => [means.clone(), squares.clone(), steps.clone()],
            [_, squares] => [
                spare(element)?,
                squares.clone(),
                gradient[gradient.len() - 1].clone(),
            ],
            _ => [
                spare(element)?,
                spare(element)?,
                gradient[gradient.len() - 1].clone(),
            ],
        };
        let rows = &gradient[gradient.len() - 1];
        let dense = if update.is_dense { &gradient[0] } else { rows };
        let is_dense = u32::from(update.is_dense);
        let row_count = if update.is_dense { height } else { count };
        let arguments = arguments![
            weights,
            means,
            squares,
            &steps,
            dense,
            rows,
            &keys,
            sources,
            is_dense,
            count,
            height,
            packs,
            update.rate,
            update.decay
        ];
        file.run_items("step_rows", row_count * packs, arguments)?;
        if update.optimizer == Optimizer::Adam {
            file.run_items(
                "count_step",
                row_count,
                arguments![steps, keys, is_dense, count, height],
            )?;
        }
        Ok(())
    }
}
