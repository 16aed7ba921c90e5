//! Reduces along one axis: in one launch if there are results enough to fill the device, and else
//! in two, of which the second reduces the stretches of the first.

use atomspace::backend::Reduction;

use super::passes::{Passes, reading, scalar, writing};
use super::rounds;
use crate::device::{Buffer, Operand};
use crate::{ElementType, Result};

/// Groups enough to keep a large GPU busy to the end.
const ENOUGH_GROUPS: usize = 4096;
/// An item takes at least so many terms if it can, and at most so many, which bounds rounding.
const FEWEST_TERMS: usize = 8;
const MOST_TERMS: usize = 8192;

pub fn source(reduction: Reduction) -> String {
    let beats = match reduction {
        Reduction::Sum => "",
        _ if reduction.seeks_least() => "#define BEATS <\n",
        _ => "#define BEATS >\n",
    };
    let position = if reduction.gives_position() {
        "double"
    } else {
        "ulong"
    };
    let kernel = |name, inputs| {
        include_str!("along.cl")
            .replace("NAME", name)
            .replace("INPUTS", inputs)
    };
    format!(
        "\n{beats}typedef {position} Position;\n{}\n#define TERM(place, k) candidate(AT(compute, place), k)\n{}\n\
         #undef TERM\n#define TERM(place, k) candidate(found[place], places[place])\n{}",
        include_str!("candidates.cl"),
        kernel("formula", "PARAMETERS"),
        kernel(
            "combine",
            "ulong len, global const Element *found, global const Position *places"
        ),
    )
}

/// How the groups of one launch cover the axis and the results.
struct Tiling {
    extent: usize,
    inner: usize,
    /// The items of a group that work on one result.
    depth: usize,
    parts: usize,
    tiles: usize,
}

impl Tiling {
    fn new(results: usize, extent: usize, inner: usize, items: usize) -> Self {
        let useful = (extent / FEWEST_TERMS).max(1).next_power_of_two();
        let across = if inner == 1 {
            1
        } else {
            results.next_power_of_two().min(64)
        };
        let depth = useful.min(items / across).max(1);
        let tiles = results.div_ceil(items / depth);
        let parts = (ENOUGH_GROUPS / tiles).min(extent / (depth * FEWEST_TERMS * 4));
        Self {
            extent,
            inner,
            depth,
            tiles,
            parts: parts.max(extent.div_ceil(depth * MOST_TERMS)),
        }
    }

    fn operands(&self, outputs: &[Buffer; 2]) -> [Operand; 6] {
        let long = |number: usize| scalar(ElementType::U64, number);
        let depth = scalar(ElementType::U32, self.depth);
        [
            long(self.extent),
            long(self.inner),
            depth,
            long(self.parts),
            writing(&outputs[0]),
            writing(&outputs[1]),
        ]
    }
}

impl Passes<'_> {
    pub fn along(&self, reduction: Reduction, extent: usize, inner: usize) -> Result<Buffer> {
        let (kernel, results) = (self.launch.kernel, self.launch.output_len);
        let items = self.shape.group.min(self.built.largest_group);
        let sizes = [
            kernel.steps[kernel.result].element.size(),
            if reduction == Reduction::Sum {
                0
            } else {
                size_of::<u64>()
            },
        ];
        let buffers = |parts: usize| -> Result<[Buffer; 2]> {
            let is_result = |at| parts == 1 && at == usize::from(reduction.gives_position());
            let make = |at| if is_result(at) { Buffer::new } else { Buffer::scratch }(self.device, parts * results * sizes[at]);
            Ok([make(0)?, make(1)?])
        };
        let first = Tiling::new(results, extent, inner, items);
        let terms = extent.div_ceil(first.parts * first.depth);
        rounds::check(self.device, "a formula", rounds::formula(kernel, terms))?;
        let mut outputs = buffers(first.parts)?;
        self.built.launch(
            "formula",
            self.operands(first.operands(&outputs)),
            first.tiles * first.parts,
            items,
        )?;
        if first.parts > 1 {
            let partial = std::mem::replace(&mut outputs, buffers(1)?);
            let second = Tiling {
                parts: 1,
                ..Tiling::new(results, first.parts, results, items)
            };
            let inputs = [
                scalar(ElementType::U64, first.parts * results),
                reading(&partial[0]),
                reading(&partial[1]),
            ];
            self.built.launch(
                "combine",
                inputs
                    .into_iter()
                    .chain(second.operands(&outputs))
                    .collect(),
                second.tiles,
                items,
            )?;
        }
        let [values, positions] = outputs;
        Ok(if reduction.gives_position() {
            positions
        } else {
            values
        })
    }
}
