//! Procedures that call kernels directly, and make, run and await jobs.

use opencl_values::{Arg, Array, Device, Extents, Given, JobValue, Range, watch_for_interrupts};
use sexpr::{Args, Error, Foreign, Native, Result, Value, Vm};

use super::devices::node;
use super::memory::PendingTransfer;
use super::vectors::scalar;
use super::{device_error, downcast, to_scheme};
use crate::scheme::opencl::as_size;

pub const NATIVES: &[Native] = &[
    Native::new(
        "opencl-call node kernel argument ...",
        "Starts a kernel, and returns its OpenclJobValue without waiting.\n\
         After the arguments, #:items, #:group and #:offset take a size, or a list of two or three.\n\
         #f is a null pointer.",
        call,
    ),
    Native::new(
        "opencl-job node kernel argument ...",
        "Like opencl-call, but the job only finds its kernel and vectors on its first run.",
        |_, args| {
            let (arguments, range) = arguments_and_range(args)?;
            Ok(to_scheme(JobValue::new(
                node(args, 0)?,
                &args.string(1)?,
                arguments.collect(),
                range,
            )))
        },
    ),
    Native::new(
        "opencl-run job",
        "Starts a job, for the first time or again, and returns it without waiting.",
        |vm, args| {
            job(args, 0)?.run(vm.context())?;
            Ok(args[0].clone())
        },
    ),
    Native::new(
        "opencl-wait [job-or-vector]",
        "Waits for a job or a transfer, for the jobs that write a vector, or for all work. \
Downloads nothing.",
        wait,
    ),
    Native::new(
        "opencl-result job [which]",
        "A job's first opencl-output, or else the first vector that its kernel may write.\n\
         `which` is a parameter's name, or an index among the vectors that the kernel may write.",
        result,
    ),
    Native::new(
        "opencl-output length",
        "An argument that asks for a new vector of zeros, of the parameter's type.",
        |_, args| Ok(request(Arg::Output(args.index(0)?))),
    ),
    Native::new(
        "opencl-local length",
        "An argument that asks for local memory of this many values in each work-group.",
        |_, args| Ok(request(Arg::Local(args.index(0)?))),
    ),
];

/// An argument that the job makes for itself.
struct Request {
    argument: Arg,
}

fn request(argument: Arg) -> Value {
    Value::foreign(Request { argument })
}

impl Foreign for Request {
    fn describe(&self) -> String {
        format!("#<opencl-{:?}>", self.argument).to_lowercase()
    }
}

fn job(args: Args<'_>, position: usize) -> Result<&JobValue> {
    args.expect(position, "an OpenclJobValue", downcast)
}

fn call(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let node = node(args, 0)?;
    let kernel = args.string(1)?;
    let (arguments, range) = arguments_and_range(args)?;
    Ok(to_scheme(JobValue::call(
        vm.context(),
        node,
        &kernel,
        arguments,
        range,
    )?))
}

fn result(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let job = job(args, 0)?;
    let found = match args.get(1) {
        None => job.result(),
        Some(Value::String(_)) => job.array(&args.string(1)?),
        Some(_) => {
            let index = args.index(1)?;
            job.outputs().map(|outputs| outputs.get(index).cloned())
        }
    };
    if let Some(array) = found.map_err(device_error)? {
        return Ok(to_scheme(array));
    }
    let which = args.get(1).cloned().unwrap_or(Value::Int(0));
    let help = match which {
        Value::String(_) => "no parameter of that name got a vector".into(),
        _ => format!(
            "the kernel has {} outputs",
            job.outputs().map_err(device_error)?.len()
        ),
    };
    Err(Error::out_of_range(1, &which).with_help(help))
}

fn wait(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    watch_for_interrupts(vm.session());
    let Some(awaited) = args.first() else {
        for device in Device::opened() {
            device.finish().map_err(device_error)?;
        }
        return Ok(Value::default());
    };
    let outcome = if let Some(job) = downcast::<JobValue>(awaited) {
        job.wait()
    } else if let Some(array) = downcast::<Array>(awaited) {
        array.wait()
    } else {
        let expected = "a job or a device vector, or a transfer";
        let pending = args.expect(0, expected, Value::downcast::<PendingTransfer>)?;
        pending.transfer.wait()
    };
    outcome.map_err(device_error)?;
    Ok(awaited.clone())
}

/// Reads what follows the node and the kernel's name: the kernel's arguments, and then the keywords
/// of its range.
#[inline]
fn arguments_and_range(
    args: Args<'_>,
) -> Result<(impl ExactSizeIterator<Item = Given> + Clone, Range)> {
    let arguments = &args.0[2..];
    let count = arguments
        .iter()
        .take_while(|value| is_argument(value))
        .count();
    let mut range = Range::default();
    for position in (2 + count..args.len()).step_by(2) {
        let sizes = || args.expect(position + 1, "a size, or a list of one to three", extents);
        range = match &args[position] {
            Value::Keyword(keyword) if keyword.name() == "items" => range.items(sizes()?),
            Value::Keyword(keyword) if keyword.name() == "group" => range.group(sizes()?),
            Value::Keyword(keyword) if keyword.name() == "offset" => range.offset(sizes()?),
            other if matches!(other, Value::Keyword(_)) || position > 2 + count => {
                return Err(args.wrong(position, "#:items, #:group or #:offset"));
            }
            _ => return Err(args.wrong(position, "a number, a vector or an atom")),
        };
    }
    Ok((arguments[..count].iter().map(given), range))
}

#[inline]
fn is_argument(value: &Value) -> bool {
    matches!(value, Value::Atomese(_) | Value::Atom(_))
        || value.is_number()
        || value.downcast::<Request>().is_some()
        || scalar(value).is_some()
        || lanes(value).is_some()
}

/// Converts a value for which [`is_argument`] holds.
#[inline]
fn given(argument: &Value) -> Given {
    match argument {
        Value::Atomese(value) => match value.downcast_ref::<Array>() {
            Some(array) => array.into(),
            None => Given::Value((**value).clone()),
        },
        Value::Atom(atom) => Given::Value(atom.into()),
        Value::Bool(false) => Given::False,
        other => match other.downcast() {
            Some(Request { argument }) => argument.clone().into(),
            None => scalar(other)
                .map(Arg::from)
                .or_else(|| lanes(other))
                .unwrap_or(f64::NAN.into())
                .into(),
        },
    }
}

/// A list or a Scheme vector of numbers, for a vector type.
fn lanes(value: &Value) -> Option<Arg> {
    let items = value.vector_items().or_else(|| value.list_items())?;
    items
        .iter()
        .map(scalar)
        .collect::<Option<_>>()
        .map(Arg::Lanes)
}

/// One size, or a list of up to three.
fn extents(value: &Value) -> Option<Extents> {
    if let Some(size) = as_size(value) {
        return Some(size.into());
    }
    let sizes: Option<Vec<_>> = value.list_items()?.iter().map(as_size).collect();
    Extents::new(&sizes?)
}
