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
        if element == self.stored && len == self.len() {
            return self.share();
        }
        let has_types = self.buffer.device.info().has_f64 || !uses_doubles(self.stored, element);
        if has_types
            && len > 0
            && let Some(buffer) = self.converted(element, len)?
        {
            return Array::in_buffer(element, len, Arc::new(buffer));
        }
        // This also finds the number that does not fit.
        let mut numbers = self.share()?.scalars()?;
        Array::from_scalars(element, (0..len).map(|_| numbers.next().unwrap_or(Scalar::Integer(0))))
    }

    /// `None` if a number does not fit.
    fn converted(&self, to: ElementType, len: usize) -> Result<Option<Buffer>> {
        let (device, from) = (self.buffer.device, self.stored);
        let built = Runner::of(device).conversions.get(&from, &to, || source(from, to))?;
        device.0.dispatcher.make_room()?;
        let output = Buffer::new(device, len.saturating_mul(to.size()))?;
        let misfit = Buffer::new(device, size_of::<u32>())?;
        let can_fail = to.is_integer() && to != from;
        if can_fail {
            misfit.fill(Bits::zero(ElementType::U32))?;
        }
        let operands = vec![
            reading(&self.buffer),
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

fn uses_doubles(from: ElementType, to: ElementType) -> bool {
    from == ElementType::F64 || to == ElementType::F64
}

fn source(from: ElementType, to: ElementType) -> String {
    let (a, b) = (from.opencl_name(), to.opencl_name());
    let converted = if to.is_integer() { format!("convert_{b}_sat(x)") } else { "x".into() };
    let fits = if !to.is_integer() || to == from {
        "true".into()
    } else if from.is_integer() {
        format!("convert_{a}_sat(y) == x")
    } else {
        // The largest integer may round up to the first float that is out of range.
        let bits = 8 * to.size() - usize::from(!b.starts_with('u'));
        format!("({a})y == x && x < 0x1p{bits}f")
    };
    let doubles = if uses_doubles(from, to) { ENABLE_DOUBLES } else { "" };
    format!(
        "{doubles}
kernel void convert(global const {a} *in, ulong in_len, global {b} *out, ulong len, global uint *misfit)
{{
    const ulong i = get_global_id(0);
    if (i >= len)
        return;
    const {a} x = i < in_len ? in[i] : 0;
    const {b} y = {converted};
    out[i] = y;
    if (!({fits}))
        atomic_or(misfit, 1);
}}
"
    )
}
