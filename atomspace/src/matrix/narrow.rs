//! Rounds a matrix to a narrow format, which a scatter and later gathers keep.

use tensor::{Data, Narrow, NarrowRows, Packing};

use super::Matrix;
use crate::Context;
use crate::error::Result;
use crate::value::narrow::unfit_error;

impl Matrix {
    /// The same dense rows, rounded to a format, in half or a quarter of the memory of `f32`. They read as
    /// `f32`. A number that the format cannot hold is an error.
    ///
    /// A scatter stores them so, and a search reads them so. Any other operation gives `f32`.
    pub fn narrow(&self, context: &Context, format: Narrow) -> Result<Self> {
        self.operand().expect_dense("narrowing")?;
        let width = self.layout.width();
        if self.data.is_empty() || self.narrow_format() == Some(format) {
            return Ok(self.clone());
        }
        let packing = Packing { format, width };
        let packed = match self.data.to_host(context.monitor())? {
            Data::F32(floats) => NarrowRows::pack(packing, &floats)?,
            other => NarrowRows::pack(packing, &other.to_f64s(context.monitor())?)?,
        };
        let rows = packed.map_err(|unfit| {
            let place = match self.rows() {
                Some(atoms) => format!("the row of {}", atoms[unfit.row].excerpt()),
                None => format!("row {}", unfit.row),
            };
            unfit_error(unfit, format, place)
        })?;
        Ok(Self {
            data: Data::Narrow(rows),
            layout: self.layout.clone(),
        })
    }

    /// The format of its rows, if they are narrow.
    pub fn narrow_format(&self) -> Option<Narrow> {
        match &self.data {
            Data::Narrow(rows) if rows.packing.width == self.layout.width() => {
                Some(rows.packing.format)
            }
            _ => None,
        }
    }
}
