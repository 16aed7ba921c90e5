//! Makes an array of any type and length from a vector on a device, without leaving the device.
//!
//! A conversion that can fail checks each element by converting it back.

use std::sync::Arc;

use super::fused::ENABLE_F64;
use super::programs::{input, output, scalar};
use super::{DeviceVector, OpenclBackend};
use crate::device::Buffer;
use crate::element::ElementBits;
use crate::tuning::GROUP_SIZE;
use crate::{Array, ElementType, Result, Scalar};

#[derive(Clone, Copy)]
struct Conversion {
    from: ElementType,
    to: ElementType,
}

impl DeviceVector {
    /// A separate array of these numbers, converted, and truncated or padded with zeros to `len`.
    /// A number that the type cannot hold is an error, so converting to integers waits.
    pub fn to_array(&self, element: ElementType, len: usize) -> Result<Array> {
        let conversion = Conversion {
            from: self.array.element_type(),
            to: element,
        };
        if conversion.from == element && len == self.len() {
            return self.array.duplicate().reshape(&[len]);
        }

        let bytes = (self.len() * conversion.from.size())
            .saturating_add(len.saturating_mul(element.size()));
        let has_types = self.device.info().has_f64 || !conversion.uses_f64();
        if has_types && len > 0 && bytes <= self.device.budget() {
            match self.convert_on_device(conversion, len) {
                Ok(Some(buffer)) => return Ok(Array::in_buffer(element, len, Arc::new(buffer))),
                Err(error) if !error.is_beyond_device() => return Err(error),
                _ => {}
            }
        }

        // The host does the rest, and also names a number that does not fit.
        if element == ElementType::F64 {
            self.array.check_exact_as_f64()?;
        }
        let mut numbers = self.array.scalars()?;
        Array::from_scalars(
            element,
            (0..len).map(|_| numbers.next().unwrap_or(Scalar::Integer(0))),
        )
    }

    /// `None` if a number does not fit.
    fn convert_on_device(&self, conversion: Conversion, len: usize) -> Result<Option<Buffer>> {
        let Conversion { from, to } = conversion;
        let device = self.device;
        let program = OpenclBackend::of(device)
            .conversions
            .get(&from, &to, || conversion.source())?;
        device.state.dispatcher.make_room()?;
        let source = self.array.place_on(device)?;
        let converted = Buffer::new(device, len.saturating_mul(to.size()))?;
        let has_failed = Buffer::new(device, size_of::<u32>())?;
        if conversion.can_fail() {
            has_failed.fill(ElementBits::zero(ElementType::U32))?;
        }

        let operands = vec![
            input(&source.buffer),
            scalar(ElementType::U64, source.offset / from.size()),
            scalar(ElementType::U64, self.len()),
            output(&converted),
            scalar(ElementType::U64, len),
            output(&has_failed),
        ];
        let group_size = GROUP_SIZE.min(program.max_group_size);
        program.launch("convert", operands, len.div_ceil(group_size), group_size)?;
        if conversion.can_fail() && *has_failed.download(ElementType::U32)? != [0; 4] {
            return Ok(None);
        }
        Ok(Some(converted))
    }
}

impl Conversion {
    fn can_fail(self) -> bool {
        let Self { from, to } = self;
        let may_round = from.is_long_integer() && to == ElementType::F64;
        may_round || (to.is_integer() && to != from && from != ElementType::Bool)
    }

    fn uses_f64(self) -> bool {
        self.from == ElementType::F64 || self.to == ElementType::F64
    }

    /// The C type in which an element is held between its load and its store.
    fn loaded_type(self) -> &'static str {
        match self.from {
            ElementType::F16 => "float",
            ElementType::Bool => "uchar",
            other => other.opencl_name(),
        }
    }

    fn source(self) -> String {
        let load = match self.from {
            ElementType::F16 => "vload_half(skip + i, in)",
            ElementType::Bool => "in[skip + i] != 0",
            _ => "in[skip + i]",
        };
        kernels::builtin::source("convert.cl")
            .replace("PRAGMAS", if self.uses_f64() { ENABLE_F64 } else { "" })
            .replace("FROM", self.from.opencl_name())
            .replace("TO_TYPE", self.to.opencl_name())
            .replace("HELD", self.loaded_type())
            .replace("LOAD", load)
            .replace("STORE", &self.store())
            .replace("FITS", &self.exactness_test())
    }

    /// Statements that write `x` to `out[i]`. If the conversion can fail, they leave it in `y` too.
    fn store(self) -> String {
        let to = self.to.opencl_name();
        match self.to {
            ElementType::F16 if self.from == ElementType::F64 => "vstore_half(x, i, out);".into(),
            ElementType::F16 => "vstore_half((float)x, i, out);".into(),
            ElementType::Bool => "out[i] = x != 0;".into(),
            integer if integer.is_integer() => {
                format!("const {to} y = convert_{to}_sat(x);\n    out[i] = y;")
            }
            _ => format!("const {to} y = x;\n    out[i] = y;"),
        }
    }

    /// An expression that says whether `y` equals `x`.
    fn exactness_test(self) -> String {
        let from = self.loaded_type();
        if !self.can_fail() {
            "true".into()
        } else if self.to == ElementType::F64 {
            // The largest integer rounds up to a double that saturates back to it.
            let bits = if self.from == ElementType::I64 {
                63
            } else {
                64
            };
            format!("convert_{from}_sat(y) == x && y < 0x1p{bits}")
        } else if self.from.is_integer() {
            format!("convert_{from}_sat(y) == x")
        } else {
            // The largest integer may round up to the first float that is out of range.
            let is_signed = !self.to.opencl_name().starts_with('u');
            let bits = 8 * self.to.size() - usize::from(is_signed);
            format!("({from})y == x && x < 0x1p{bits}f")
        }
    }
}
