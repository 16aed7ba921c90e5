//! A vector that is kept in fewer than 32 bits for each number, and reads as a `Float32Value`.

use tensor::{Narrow, NarrowRows, Packing, Unfit};

use super::{ForeignValue, Value, Vector};
use crate::Context;
use crate::error::{Error, MatrixError, Result};
use crate::float_text::Shortest;
use crate::types::{self, Type};

const TYPES: [(Narrow, Type); 3] = [
    (Narrow::F16, types::Float16Value),
    (Narrow::Bf16, types::Bfloat16Value),
    (Narrow::I8, types::Scaled8Value),
];

/// A `Float16Value`, a `Bfloat16Value` or a `Scaled8Value`.
pub struct NarrowValue {
    row: NarrowRows,
}

impl NarrowValue {
    /// The format of one of the three types.
    pub fn format_of(ty: Type) -> Option<Narrow> {
        let found = TYPES.iter().find(|&&(_, own)| own == ty);
        found.map(|&(format, _)| format)
    }

    /// Rounds numbers to a format. Without any, it gives a `Float32Value`.
    pub(crate) fn rounding(format: Narrow, numbers: &[f64]) -> Result<Value> {
        let width = numbers.len();
        if width == 0 {
            return Ok(Value::Float32(Vector::default()));
        }
        let packed = NarrowRows::pack(Packing { format, width }, numbers)?;
        let row = packed.map_err(|unfit| unfit_error(unfit, format, "the vector".into()))?;
        Ok(Value::foreign(Self { row }))
    }

    /// From the words of one row. `None` if there are not as many as the packing has.
    pub fn of_words(packing: Packing, words: Vector<u32>) -> Option<Value> {
        let is_one_row = packing.width > 0 && words.len() == packing.pitch();
        let row = NarrowRows { packing, words };
        is_one_row.then(|| Value::foreign(Self { row }))
    }

    /// Its format and its width.
    pub fn packing(&self) -> Packing {
        self.row.packing
    }

    /// Its packed numbers.
    pub fn words(&self) -> &[u32] {
        &self.row.words
    }
}

pub(crate) fn unfit_error(unfit: Unfit, format: Narrow, place: String) -> Error {
    let number = Shortest(unfit.number).to_string();
    let format = format.name();
    MatrixError::Unfit {
        number,
        format,
        place,
    }
    .into()
}

impl ForeignValue for NarrowValue {
    fn value_type(&self) -> Type {
        TYPES[self.packing().format as usize].1
    }

    fn contents(&self, _: Option<&mut Context>) -> Result<Value> {
        Ok(self.row.unpack(0..self.packing().width)?.into())
    }

    fn known_len(&self) -> Option<usize> {
        Some(self.packing().width)
    }

    /// Rounding these numbers again gives the same words.
    fn recipe(&self) -> Option<Vec<Value>> {
        Some(vec![Value::Float(
            self.contents(None).ok()?.to_floats().ok()?,
        )])
    }
}
