//! Settles a job's launch sizes, and refuses those that the device cannot run.

use super::argument::Checked;
use super::global_offset;
use crate::range::Grid;
use crate::{Extents, Kernel, Parameter, Range};

/// The most work-items in one launch. Drivers abort or overflow on counts near the range of
/// their own integers.
const MOST_ITEMS: u64 = 1 << 40;

/// The sizes of a launch. The error is the cause of the refusal.
pub fn settle(kernel: &Kernel, arguments: &[Checked], range: Range) -> Result<Grid, String> {
    let items = match range.items {
        Some(items) => items,
        None => common_length(kernel, arguments)?.into(),
    };
    if items.count() as u64 > MOST_ITEMS {
        return Err(format!(
            "{:?} work-items are more than 2^40",
            items.as_slice()
        ));
    }
    if let Some(offset) = range.offset {
        check_offset(items, offset)?;
    }
    let required = kernel.0.limits.required_group;
    let group = range.group.or(required.map(|sizes| Extents {
        sizes,
        axes: items.axes,
    }));
    if let Some(group) = group {
        check_group(kernel, items, group)?;
    }
    let needed = arguments
        .iter()
        .fold(kernel.0.limits.local_memory, |sum, it| match it {
            Checked::LocalBytes(bytes) => sum.saturating_add(*bytes as u64),
            _ => sum,
        });
    let available = kernel.device().info().local_memory;
    if needed > available {
        return Err(format!(
            "it needs {needed} bytes of local memory; the device has {available}"
        ));
    }
    let offset = range
        .offset
        .filter(|offset| offset.as_slice().iter().any(|id| *id > 0));
    if offset.is_some() && range.items.is_none() {
        check_allows_for_offset(kernel)?;
    }
    Ok(Grid {
        items,
        group,
        offset,
    })
}

/// With a work-item for each element, ids that start at an offset end past the vectors.
fn check_allows_for_offset(kernel: &Kernel) -> Result<(), String> {
    if kernel
        .source_text()
        .is_some_and(|text| global_offset::is_read_by(text, kernel.name()))
    {
        return Ok(());
    }
    Err(
        "from that offset, its ids would pass the end of its vectors, \
         so name the number of work-items"
            .into(),
    )
}

fn check_offset(items: Extents, offset: Extents) -> Result<(), String> {
    let (items, offset) = (items.as_slice(), offset.as_slice());
    if offset.len() != items.len() {
        return Err(format!(
            "the offset {offset:?} and the {items:?} work-items differ in their axes"
        ));
    }
    if offset.iter().any(|first| *first as u64 > MOST_ITEMS) {
        return Err(format!("the offset {offset:?} is more than 2^40"));
    }
    Ok(())
}

fn common_length(kernel: &Kernel, arguments: &[Checked]) -> Result<usize, String> {
    let arrays = (arguments.iter().zip(kernel.parameters()))
        .filter_map(|(argument, parameter)| Some((argument.array()?, parameter)));
    let is_unknown = |parameter: &Parameter| {
        parameter.element_type().is_none() && parameter.struct_size().is_none()
    };
    let mut lengths = arrays
        .clone()
        .map(|(array, parameter)| match parameter.bytes_of(1) {
            size if size == array.element_type().size() => (array.len(), parameter),
            size => (array.byte_range().len() / size, parameter),
        });
    let (len, first) = lengths
        .next()
        .ok_or("it has no vector, so name the number of work-items")?;
    if arrays.clone().any(|(_, parameter)| is_unknown(parameter)) {
        return Err("it takes a vector of unknown type, so name the number of work-items".into());
    }
    match lengths.find(|(other, _)| *other != len) {
        None => Ok(len),
        Some((other, second)) => Err(format!(
            "`{}` has {len} elements and `{}` has {other}, so name the number of work-items",
            first.name(),
            second.name()
        )),
    }
}

fn check_group(kernel: &Kernel, items: Extents, group: Extents) -> Result<(), String> {
    let (sizes, largest) = (group.as_slice(), kernel.largest_group());
    let extents = &kernel.device().info().group_extents;
    let divides = |(all, part): (&usize, usize)| all.checked_rem(part) == Some(0);
    if let Some(required) = kernel
        .0
        .limits
        .required_group
        .filter(|it| *it != group.sizes)
    {
        Err(format!("it requires groups of {required:?}, not {sizes:?}"))
    } else if group.count() > largest || sizes.iter().zip(extents).any(|(size, most)| size > most) {
        Err(format!(
            "a group of {sizes:?} is too large; the limits are {largest} in all and {extents:?}"
        ))
    } else if group.axes != items.axes || !items.sizes.iter().zip(group.sizes).all(divides) {
        Err(format!(
            "groups of {sizes:?} do not divide {:?} work-items",
            items.as_slice()
        ))
    } else {
        Ok(())
    }
}
