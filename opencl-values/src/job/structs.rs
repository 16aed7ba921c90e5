//! Passes a [`Struct`](crate::Struct) whose own layout is not the kernel's, through a copy that is.

use crate::structs::FieldMapping;
use crate::{Array, Kernel, Result};

/// An argument that the kernel gets in another layout.
pub struct Conversion {
    /// Its position among the arguments.
    pub index: usize,
    pub given: Array,
    /// What the kernel gets.
    pub declared: Array,
    mapping: FieldMapping,
}

impl Conversion {
    /// `None` if the parameter at `index` takes the array as it is, or not at all.
    #[cold]
    pub fn new(kernel: &Kernel, index: usize, given: &Array) -> Result<Option<Self>> {
        let parameter = &kernel.parameters()[index];
        let (Some(fields), Some(_)) = (given.fields(), parameter.struct_size()) else {
            return Ok(None);
        };
        let Some(layout) = kernel.layout(index)? else {
            let got = "fields, and the compiler does not tell where that struct has its own";
            return Err(kernel.wrong_argument(index, got.into()));
        };
        let mapping = match FieldMapping::find(fields, layout, kernel.may_take_unions()) {
            Ok(Some(mapping)) => mapping,
            Ok(None) => return Ok(None),
            Err(mismatch) => return Err(kernel.wrong_argument(index, mismatch.to_string())),
        };
        let mut declared = Array::from(mapping.to_declared(&given.bytes()?));
        if parameter.is_output() && !given.is_writable() {
            // The check of the arguments then refuses the copy, as it would the original.
            declared = declared.snapshot();
        }
        Ok(Some(Self {
            index,
            given: given.clone(),
            declared,
            mapping,
        }))
    }

    /// Brings the kernel's copy up to date.
    pub fn copy_in(&self) -> Result<()> {
        self.declared
            .write(self.mapping.to_declared(&self.given.bytes()?))
    }

    /// Waits for the kernel, and passes on what it wrote.
    pub fn copy_out(&self) -> Result<()> {
        self.given
            .write(self.mapping.to_given(&self.declared.bytes()?))
    }
}
