//! Procedures for the shapes of device vectors, and for views of them.

use opencl_values::{Array, Ragged};
use sexpr::{Args, Native, Result, Value};

use super::vectors::{array, element_type};
use super::{device_error, downcast, to_scheme};
use crate::scheme::opencl::as_size;

pub const NATIVES: &[Native] = &[
    Native::new(
        "opencl-shape vector",
        "The list of a device vector's extents.",
        |_, args| {
            let shape = array(args, 0)?.shape();
            Ok(Value::list(shape.iter().copied()))
        },
    ),
    Native::new(
        "opencl-reshape vector shape",
        "A view of the same elements with a list of extents. One may be -1, for the rest. \
The last axis varies fastest.",
        |_, args| {
            let array = array(args, 0)?;
            view_result(array.reshape(&shape_of(args, 1, Some(array.len()))?))
        },
    ),
    Native::new(
        "opencl-slice vector start [end]",
        "A view of some indices along the first axis.",
        |_, args| {
            let array = array(args, 0)?;
            let start = args.index(1)?;
            view_result(match args.optional(2, Args::index)? {
                Some(end) => array.slice(start..end),
                None => array.slice(start..),
            })
        },
    ),
    Native::new(
        "opencl-row vector index",
        "A view of one row of an array, an OpenclLinkValue or an OpenclStringValue.",
        |_, args| match downcast::<Ragged>(&args[0]) {
            Some(rows) => view_result(rows.row(args.index(1)?)),
            None => view_result(array(args, 0)?.row(args.index(1)?)),
        },
    ),
    Native::new(
        "opencl-cast vector type",
        "A flat view of the same bytes as another type.",
        |_, args| view_result(array(args, 0)?.cast(element_type(args, 1)?)),
    ),
    Native::new(
        "opencl-dimensions vector",
        "The extents as a read-only device vector of u32, for a kernel's uint buffer.",
        |_, args| view_result(array(args, 0)?.dimensions()),
    ),
    Native::new(
        "opencl-elements rows",
        "The device vector of all elements of an OpenclLinkValue or an OpenclStringValue.",
        |_, args| Ok(to_scheme(rows(args)?.elements().clone())),
    ),
    Native::new(
        "opencl-offsets rows",
        "The read-only u32 vector of where each row starts, and the last one ends.",
        |_, args| Ok(to_scheme(rows(args)?.offsets().clone())),
    ),
];

fn view_result(array: opencl_values::Result<Array>) -> Result<Value> {
    array.map(to_scheme).map_err(device_error)
}

fn rows(args: Args<'_>) -> Result<&Ragged> {
    args.expect(0, "an OpenclLinkValue or an OpenclStringValue", downcast)
}

/// A length, or a list of extents.
pub fn shape(args: Args<'_>, position: usize) -> Result<Vec<usize>> {
    shape_of(args, position, None)
}

/// A length, or a list of extents. If the number of elements `len` is known, one extent may be -1,
/// which stands for the rest.
fn shape_of(args: Args<'_>, position: usize, len: Option<usize>) -> Result<Vec<usize>> {
    let Some(items) = args[position].list_items() else {
        return Ok(vec![args.index(position)?]);
    };
    let mut extents = Vec::new();
    let mut open_axis = None;
    for item in &items {
        if matches!(item, Value::Int(-1)) && len.is_some() && open_axis.is_none() {
            open_axis = Some(extents.len());
            extents.push(1);
        } else {
            extents.push(as_size(item).ok_or_else(|| args.wrong(position, "a list of extents"))?);
        }
    }
    if let (Some(axis), Some(len)) = (open_axis, len) {
        let others = extents.iter().copied().fold(1, usize::saturating_mul);
        extents[axis] = len / others.max(1);
    }
    Ok(extents)
}
