//! Resolves a job's launch sizes, and refuses those that the device cannot run.

use super::argument::Checked;
use super::global_offset;
use crate::limits::MAX_WORK_ITEMS;
use crate::range::Grid;
use crate::{Array, Extents, Kernel, LaunchError, Parameter, Range};

/// The sizes of a launch, with the defaults filled in.
pub fn resolve(kernel: &Kernel, arguments: &[Checked], range: Range) -> Result<Grid, LaunchError> {
    let items = match range.items {
        Some(items) => items,
        None => common_length(kernel, arguments)?.into(),
    };
    if items.count() as u64 > MAX_WORK_ITEMS {
        return Err(LaunchError::TooManyItems {
            items: items.as_slice().into(),
        });
    }
    if let Some(offset) = range.offset {
        check_offset(items, offset)?;
    }

    let mut group = range.group;
    if let Some(sizes) = kernel.compiled.limits.required_group {
        group.get_or_insert(Extents {
            sizes,
            axes: items.axes,
        });
    }
    if let Some(group) = group {
        check_group(kernel, items, group)?;
    }
    check_local_memory(kernel, arguments)?;

    let offset = range
        .offset
        .filter(|offset| offset.as_slice().iter().any(|id| *id > 0));
    // With a work-item for each element, ids that start at an offset end past the vectors.
    if offset.is_some() && range.items.is_none() && !global_offset::is_read_by(kernel) {
        return Err(LaunchError::OffsetPastVectors);
    }
    Ok(Grid {
        items,
        group,
        offset,
    })
}

/// The number of values in each array, which must be the same for all.
fn common_length(kernel: &Kernel, arguments: &[Checked]) -> Result<usize, LaunchError> {
    let pairs = arguments.iter().zip(kernel.parameters());
    let arrays = pairs.filter_map(|(argument, parameter)| Some((argument.array()?, parameter)));
    let Some((first_array, first)) = arrays.clone().next() else {
        return Err(LaunchError::NoVector);
    };
    for (_, parameter) in arrays.clone() {
        if parameter.element_type().is_none() && parameter.struct_size().is_none() {
            return Err(LaunchError::UnknownElementSize);
        }
    }

    let first_len = value_count(first_array, first);
    for (array, parameter) in arrays.skip(1) {
        let len = value_count(array, parameter);
        if len != first_len {
            return Err(LaunchError::UnequalLengths {
                first: first.name().into(),
                first_len,
                second: parameter.name().into(),
                second_len: len,
            });
        }
    }
    Ok(first_len)
}

/// How many of the values that `parameter` points to are in `array`.
fn value_count(array: &Array, parameter: &Parameter) -> usize {
    let size = parameter.bytes_of(1);
    if size == array.element_type().size() {
        array.len()
    } else {
        array.byte_range().len() / size
    }
}

fn check_offset(items: Extents, offset: Extents) -> Result<(), LaunchError> {
    if offset.axes != items.axes {
        return Err(LaunchError::OffsetAxes {
            offset: offset.as_slice().into(),
            items: items.as_slice().into(),
        });
    }
    let offset = offset.as_slice();
    if offset.iter().any(|first| *first as u64 > MAX_WORK_ITEMS) {
        return Err(LaunchError::OffsetTooLarge {
            offset: offset.into(),
        });
    }
    Ok(())
}

fn check_group(kernel: &Kernel, items: Extents, group: Extents) -> Result<(), LaunchError> {
    let sizes = group.as_slice();
    if let Some(required) = kernel.compiled.limits.required_group
        && required != group.sizes
    {
        return Err(LaunchError::RequiredGroup {
            required,
            group: sizes.into(),
        });
    }

    let max_items = kernel.largest_group();
    let max_extents = &kernel.device().info().group_extents;
    if group.count() > max_items || sizes.iter().zip(max_extents).any(|(size, max)| size > max) {
        return Err(LaunchError::GroupTooLarge {
            group: sizes.into(),
            max_items,
            max_extents: max_extents.clone(),
        });
    }

    let divides = (0..3).all(|axis| items.sizes[axis].checked_rem(group.sizes[axis]) == Some(0));
    if group.axes != items.axes || !divides {
        return Err(LaunchError::GroupDoesNotDivide {
            group: sizes.into(),
            items: items.as_slice().into(),
        });
    }
    Ok(())
}

fn check_local_memory(kernel: &Kernel, arguments: &[Checked]) -> Result<(), LaunchError> {
    let mut needed = kernel.compiled.limits.local_memory;
    for argument in arguments {
        if let Checked::LocalBytes(bytes) = argument {
            needed = needed.saturating_add(*bytes as u64);
        }
    }
    let available = kernel
        .device()
        .info()
        .local_memory_for(kernel.compiled.limits.local_memory);
    if needed > available {
        return Err(LaunchError::LocalMemory { needed, available });
    }
    Ok(())
}
