//! Procedures for the shapes of device vectors, and for views of them.

use opencl_values::{Array, Ragged};
use sexpr::{Args, Native, Result, Value};

use super::vectors::{array, element_type};
use super::{held, thrown, wrapped};

pub const NATIVES: &[Native] = &[
    Native::new(
        "opencl-shape vector",
        "The list of a device vector's extents.",
        |_, args| {
            Ok(Value::list(
                array(args, 0)?
                    .shape()
                    .iter()
                    .map(|&extent| Value::from(extent)),
            ))
        },
    ),
    Native::new(
        "opencl-reshape vector shape",
        "A view of the same elements with a list of extents. One may be -1, for the rest. The last axis varies fastest.",
        |_, args| {
            let array = array(args, 0)?;
            made(array.reshape(&shape_of(args, 1, Some(array.len()))?))
        },
    ),
    Native::new(
        "opencl-slice vector start [end]",
        "A view of some indices along the first axis.",
        |_, args| {
            let (array, start) = (array(args, 0)?, args.index(1)?);
            made(match args.optional(2, Args::index)? {
                Some(end) => array.slice(start..end),
                None => array.slice(start..),
            })
        },
    ),
    Native::new(
        "opencl-row vector index",
        "A view of one row of an array, an OpenclLinkValue or an OpenclStringValue.",
        |_, args| match held::<Ragged>(&args[0]) {
            Some(rows) => made(rows.row(args.index(1)?)),
            None => made(array(args, 0)?.row(args.index(1)?)),
        },
    ),
    Native::new(
        "opencl-cast vector type",
        "A flat view of the same bytes as another type.",
        |_, args| made(array(args, 0)?.cast(element_type(args, 1)?)),
    ),
    Native::new(
        "opencl-dimensions vector",
        "The extents as a read-only device vector of u32, for a kernel's uint buffer.",
        |_, args| made(array(args, 0)?.dimensions()),
    ),
    Native::new(
        "opencl-elements rows",
        "The device vector of all elements of an OpenclLinkValue or an OpenclStringValue.",
        |_, args| Ok(wrapped(rows(args)?.elements().clone())),
    ),
    Native::new(
        "opencl-offsets rows",
        "The read-only u32 vector of where each row starts, and the last one ends.",
        |_, args| Ok(wrapped(rows(args)?.offsets().clone())),
    ),
];

fn made(array: opencl_values::Result<Array>) -> Result<Value> {
    array.map(wrapped).map_err(thrown)
}

fn rows(args: Args<'_>) -> Result<&Ragged> {
    args.expect(0, "an OpenclLinkValue or an OpenclStringValue", held)
}

/// A length, or a list of extents.
pub fn shape(args: Args<'_>, at: usize) -> Result<Vec<usize>> {
    shape_of(args, at, None)
}

/// With a known number of elements, one extent may be -1.
fn shape_of(args: Args<'_>, at: usize, len: Option<usize>) -> Result<Vec<usize>> {
    let Some(mut items) = args[at].list_items() else {
        return Ok(vec![args.index(at)?]);
    };
    let open = items
        .iter()
        .position(|it| matches!(it, Value::Int(-1)))
        .zip(len);
    if let Some((axis, _)) = open {
        items[axis] = Value::Int(1);
    }
    let extent = |value: &Value| {
        if let Value::Int(extent) = value {
            usize::try_from(*extent).ok()
        } else {
            None
        }
    };
    let mut extents: Vec<_> = args.expect(at, "a list of extents", |_| {
        items.iter().map(extent).collect()
    })?;
    if let Some((axis, len)) = open {
        extents[axis] = len
            / extents
                .iter()
                .fold(1, |all: usize, &it| all.saturating_mul(it))
                .max(1);
    }
    Ok(extents)
}
