//! Passes a [`Struct`](crate::Struct) whose own layout is not the kernel's, through a copy that is.

use crate::structs::Fit;
use crate::{Array, Kernel, Result};

/// An argument that the kernel gets in another layout.
pub struct Conversion {
    /// Its position among the arguments.
    pub index: usize,
    pub given: Array,
    /// What the kernel gets.
    pub declared: Array,
    fit: Fit,
}

impl Conversion {
    /// `None` if the parameter at `index` takes the array as it is, or not at all.
    #[cold]
    pub fn new(kernel: &Kernel, index: usize, given: &Array) -> Result<Option<Self>> {
        let parameter = &kernel.parameters()[index];
        let Some(fields) = given.fields().filter(|_| parameter.struct_size().is_some()) else {
            return Ok(None);
        };
        let Some(layout) = kernel.layout(index)? else {
            let got = "fields, and the compiler does not tell where that struct has its own";
            return Err(kernel.wrong_argument(index, got.into()));
        };
        let fit = Fit::find(fields, layout, kernel.may_take_unions());
        let Some(fit) = fit.map_err(|got| kernel.wrong_argument(index, got))? else {
            return Ok(None);
        };
        let declared = Array::from(fit.to_declared(&given.bytes()?));
        let is_refused = parameter.is_output() && !given.is_writable();
        let declared = if is_refused {
            declared.snapshot()
        } else {
            declared
        };
        Ok(Some(Self {
            index,
            given: given.clone(),
            declared,
            fit,
        }))
    }

    /// Brings the kernel's copy up to date.
    pub fn copy_in(&self) -> Result<()> {
        self.declared
            .write(self.fit.to_declared(&self.given.bytes()?))
    }

    /// Waits for the kernel, and passes on what it wrote.
    pub fn copy_out(&self) -> Result<()> {
        self.given.write(self.fit.to_given(&self.declared.bytes()?))
    }
}
