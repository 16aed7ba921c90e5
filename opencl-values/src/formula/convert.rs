//! Makes an array of any type and length from a vector on a device, without leaving the device.

use std::sync::Arc;

use super::passes::{reading, scalar, writing};
use super::source::ENABLE_DOUBLES;
use super::{DeviceVector, Runner};
use crate::device::Buffer;
use crate::element::Bits;
use crate::{Array, ElementType, Result, Scalar};

const GROUP: usize = 256;

impl DeviceVector {
    /// A separate array of these numbers, converted, and cut or padded with zeros to `len`.
    /// A number that the type cannot hold is an error, so converting to integers waits.
    pub fn to_array(&self, element: ElementType, len: usize) -> Result<Array> {
        let from = self.array.element_type();
        if element == from && len == self.len() {
            return self.array.duplicate().reshape(&[len]);
        }
        let bytes = (self.len() * from.size()).saturating_add(len.saturating_mul(element.size()));
        let has_types = self.device.info().has_f64 || !uses_doubles(from, element);
        if has_types && len > 0 && bytes <= self.device.budget() {
            match self.converted(element, len) {
                Ok(Some(buffer)) => return Ok(Array::in_buffer(element, len, Arc::new(buffer))),
                Err(error) if !error.is_beyond_device() => return Err(error),
                _ => {}
            }
        }
        // This also finds the number that does not fit.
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
    fn converted(&self, to: ElementType, len: usize) -> Result<Option<Buffer>> {
        let (device, from) = (self.device, self.array.element_type());
        let built = Runner::of(device)
            .conversions
            .get(&from, &to, || source(from, to))?;
        device.0.dispatcher.make_room()?;
        let input = self.array.place_on(device)?;
        let output = Buffer::new(device, len.saturating_mul(to.size()))?;
        let misfit = Buffer::new(device, size_of::<u32>())?;
        let can_fail = can_fail(from, to);
        if can_fail {
            misfit.fill(Bits::zero(ElementType::U32))?;
        }
        let operands = vec![
            reading(&input.buffer),
            scalar(ElementType::U64, input.offset / from.size()),
            scalar(ElementType::U64, self.len()),
            writing(&output),
            scalar(ElementType::U64, len),
            writing(&misfit),
        ];
        let group = GROUP.min(built.largest_group);
        built.launch("convert", operands, len.div_ceil(group), group)?;
        let fits = !can_fail || *misfit.download(ElementType::U32)? == [0; 4];
        Ok(fits.then_some(output))
    }
}

fn can_fail(from: ElementType, to: ElementType) -> bool {
    let may_round = from.is_long_integer() && to == ElementType::F64;
    may_round || (to.is_integer() && to != from && from != ElementType::Bool)
}

fn uses_doubles(from: ElementType, to: ElementType) -> bool {
    from == ElementType::F64 || to == ElementType::F64
}

fn source(from: ElementType, to: ElementType) -> String {
    let (stored, b) = (from.opencl_name(), to.opencl_name());
    let (a, load) = match from {
        ElementType::F16 => ("float", "vload_half(skip + i, in)"),
        ElementType::Bool => ("uchar", "in[skip + i] != 0"),
        _ => (stored, "in[skip + i]"),
    };
    let converted = if to.is_integer() {
        format!("convert_{b}_sat(x)")
    } else {
        "x".into()
    };
    let store = match to {
        ElementType::F16 if from == ElementType::F64 => "vstore_half(x, i, out);".into(),
        ElementType::F16 => "vstore_half((float)x, i, out);".into(),
        ElementType::Bool => "out[i] = x != 0;".into(),
        _ => format!("const {b} y = {converted};\n    out[i] = y;"),
    };
    let fits = if !can_fail(from, to) {
        "true".into()
    } else if to == ElementType::F64 {
        // The largest integer rounds up to a double that saturates back to it.
        let bits = if from == ElementType::I64 { 63 } else { 64 };
        format!("convert_{a}_sat(y) == x && y < 0x1p{bits}")
    } else if from.is_integer() {
        format!("convert_{a}_sat(y) == x")
    } else {
        // The largest integer may round up to the first float that is out of range.
        let bits = 8 * to.size() - usize::from(!b.starts_with('u'));
        format!("({a})y == x && x < 0x1p{bits}f")
    };
    let doubles = if uses_doubles(from, to) {
        ENABLE_DOUBLES
    } else {
        ""
    };
    format!(
        "{doubles}
kernel void convert(global const {stored} *in, ulong skip, ulong in_len, global {b} *out, ulong len, global uint *misfit)
{{
    const ulong i = get_global_id(0);
    if (i >= len)
        return;
    const {a} x = i < in_len ? {load} : 0;
    {store}
    if (!({fits}))
        atomic_or(misfit, 1);
}}
"
    )
}
