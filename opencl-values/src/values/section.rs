//! Turns a `Section` into a job, by the rules of the `*-write-*` message: there is one length,
//! immutable vectors are cut or padded to it, and the kernel is told it.

use std::sync::Arc;

use atomspace::types::{Connector, ConnectorSeq, ListLink, Node};
use atomspace::{Atom, Context, Error, Result, Value};
use smallvec::SmallVec;

use super::direct::named;
use super::vector::{Numbers, sharing};
use crate::backend::DeviceVector;
use crate::{AddressSpace, Arg, Array, Job, Kernel, Parameter, Ragged, Range, Scalar};

/// The length as a finished job shows it, and its position among the arguments.
pub type LengthMark = (usize, Atom);

enum Slot {
    Device(Array),
    /// The elements or the offsets of so many ragged rows.
    Rows(Array, usize),
    Private(Numbers),
    /// An immutable vector that a formula left on a device.
    Computed(Arc<DeviceVector>),
    Scalar(Scalar),
    /// The place of the length, and the length itself unless that is negative.
    Length(f64),
}

/// The kernel's name, and the atoms of the arguments.
pub fn split<'a>(context: &mut Context, section: &'a Atom) -> Result<(String, &'a [Atom])> {
    let [name, arguments] = section.members() else {
        return Err(malformed(section));
    };
    if !arguments.is_a(ConnectorSeq) && !arguments.is_a(ListLink) {
        return Err(malformed(section));
    }
    let name = context.compute(name)?;
    let text = match &name {
        Value::Atom(node) if node.is_a(Node) => node.name(),
        Value::String(texts) if !texts.is_empty() => &texts[0],
        _ => {
            return Err(Error::wrong_operand(
                "a job",
                "a node that names its kernel",
                &name,
            ));
        }
    };
    Ok((text.into(), arguments.members()))
}

fn malformed(section: &Atom) -> Error {
    let expected = "the form (Section NAME (ConnectorSeq ARGUMENT ...))";
    Error::wrong_operand("a job", expected, &section.into())
}

/// Executes each argument once, and checks it against `kernel`.
pub fn bind(
    context: &mut Context,
    kernel: &Kernel,
    arguments: &[Atom],
) -> Result<(Job, Option<LengthMark>)> {
    let slots = slots(context, kernel, arguments)?;
    let length = length(kernel, &slots)?;
    let device = kernel.device();
    let mut mark = None;
    let mut bound = Vec::with_capacity(slots.len());
    for (index, (slot, parameter)) in slots.into_iter().zip(kernel.parameters()).enumerate() {
        let element = parameter.stored_type();
        let copied = |array: crate::Result<Array>| match array {
            Err(crate::Error::OutOfRange { number, .. }) => {
                Err(kernel.wrong_argument(index, format!("a vector that holds {number}")))
            }
            array => array.map(Arg::from),
        };
        bound.push(match slot {
            Slot::Device(array) if array.len() < length => {
                let cause = format!(
                    "the length is {length}, but the device vector for `{}` has {} elements",
                    parameter.name(),
                    array.len()
                );
                return Err(refusal(kernel, cause));
            }
            Slot::Rows(_, rows) if rows < length => {
                let cause = format!(
                    "the length is {length}, but `{}` has {rows} rows",
                    parameter.name()
                );
                return Err(refusal(kernel, cause));
            }
            Slot::Device(array) | Slot::Rows(array, _) => Arg::from(array),
            // Padding is done on the host, which must not fill up with what no device can take.
            Slot::Private(_)
                if parameter.bytes_of(length) as u64 > device.info().largest_buffer =>
            {
                let (place, bytes) = (device.info().name.clone(), parameter.bytes_of(length));
                return Err(crate::Error::OutOfMemory { place, bytes }.into());
            }
            Slot::Private(numbers) => {
                copied(numbers.to_array(element, length, sharing(kernel, parameter)))?
            }
            Slot::Computed(held) => copied(held.to_array(element, length))?,
            Slot::Scalar(number) => number.into(),
            Slot::Length(_) => {
                mark = Some(index);
                length.into()
            }
        });
    }
    let job = kernel.job(bound, Range::default().items(length))?;
    let space = context.space();
    let connector = || space.link(Connector, &[space.number([length as f64])?]);
    Ok((
        job,
        mark.map(|index| connector().map(|atom| (index, atom)))
            .transpose()?,
    ))
}

fn takes_length(parameter: &Parameter) -> bool {
    parameter.address_space() == AddressSpace::Private && parameter.stored_type().is_integer()
}

fn slots(context: &mut Context, kernel: &Kernel, arguments: &[Atom]) -> Result<Vec<Slot>> {
    let parameters = kernel.parameters();
    let arguments = executed(context, arguments)?;
    let marked = (arguments.iter().zip(parameters)).position(|(given, parameter)| {
        matches!(given, Given::Connector(_)) && takes_length(parameter)
    });
    let appended = marked.is_none() && parameters.last().is_some_and(takes_length);
    if appended && arguments.len() == parameters.len() {
        // Taking one argument too many for the length would send the kernel past its vectors.
        let cause = format!(
            "`{}` gets the length, so leave argument {} out or make it a Connector; \
             a direct call can pass any number there",
            parameters[parameters.len() - 1],
            parameters.len()
        );
        return Err(refusal(kernel, cause));
    }
    if arguments.len() + usize::from(appended) != parameters.len() {
        let (expected, got) = (parameters.len() - usize::from(appended), arguments.len());
        let (kernel, declaration) = (kernel.name().into(), kernel.to_string());
        return Err(crate::Error::ArgumentCount {
            kernel,
            declaration,
            expected,
            got,
        }
        .into());
    }
    let mut slots = Vec::with_capacity(parameters.len());
    for (index, given) in arguments.into_iter().enumerate() {
        slots.push(match slot(context, kernel, index, given)? {
            Slot::Scalar(number) if marked == Some(index) => Slot::Length(number.to_f64()),
            other => other,
        });
    }
    slots.extend(appended.then_some(Slot::Length(-1.0)));
    Ok(slots)
}

/// What an argument gives for one parameter.
enum Given {
    Value(Value),
    Connector(Value),
    Rows(Array, usize),
}

fn executed(context: &mut Context, arguments: &[Atom]) -> Result<SmallVec<[Given; 4]>> {
    let mut given = SmallVec::new();
    for atom in arguments {
        if let ([number], true) = (atom.members(), atom.atom_type() == Connector) {
            given.push(Given::Connector(context.compute(number)?));
            continue;
        }
        let value = context.compute(atom)?;
        match value.downcast_ref::<Ragged>() {
            Some(rows) => given.extend(
                [rows.elements(), rows.offsets()].map(|it| Given::Rows(it.clone(), rows.len())),
            ),
            None => given.push(Given::Value(value)),
        }
    }
    Ok(given)
}

fn slot(context: &mut Context, kernel: &Kernel, index: usize, given: Given) -> Result<Slot> {
    let parameter = &kernel.parameters()[index];
    let (value, is_connector) = match given {
        Given::Value(value) => (value, false),
        Given::Connector(value) => (value, true),
        Given::Rows(array, rows) => return Ok(Slot::Rows(array, rows)),
    };
    let wrong = |got| Err(kernel.wrong_argument(index, got).into());
    if !parameter.is_array() {
        return match Numbers::of(context, &value)? {
            Some(one) if one.len() == 1 => Ok(Slot::Scalar(one.at(0))),
            Some(many) => wrong(format!("{} of {} numbers", named(&value), many.len())),
            None => wrong(named(&value)),
        };
    }
    if is_connector {
        return wrong("a Connector".into());
    }
    if let Some(array) = value
        .downcast_ref::<Array>()
        .filter(|it| it.element_type().size() == parameter.bytes_of(1))
    {
        return Ok(Slot::Device(array.clone()));
    }
    if parameter.element_type().is_none() || parameter.stride() > 1 {
        let cause = format!("`{parameter}` does not hold single numbers; use a direct call");
        return Err(refusal(kernel, cause));
    }
    match value.downcast_ref::<Array>() {
        Some(array) => Ok(Slot::Device(array.clone())),
        None => match DeviceVector::of_value(&value)? {
            Some(held) => Ok(Slot::Computed(held)),
            None => match Numbers::of(context, &value)? {
                Some(numbers) => Ok(Slot::Private(numbers)),
                None => wrong(named(&value)),
            },
        },
    }
}

fn length(kernel: &Kernel, slots: &[Slot]) -> Result<usize> {
    let mut shortest = None;
    for slot in slots {
        let len = match slot {
            Slot::Length(given) if given.is_nan() || *given > 2_f64.powi(40) => {
                return Err(refusal(kernel, format!("{given} is not a possible length")));
            }
            Slot::Length(given) if *given >= 0.0 => return Ok(given.round() as usize),
            Slot::Length(_) | Slot::Scalar(_) => continue,
            Slot::Device(array) => array.len(),
            Slot::Rows(_, rows) => *rows,
            Slot::Private(numbers) => numbers.len(),
            Slot::Computed(held) => held.len(),
        };
        shortest = Some(len.min(shortest.unwrap_or(len)));
    }
    shortest.ok_or_else(|| refusal(kernel, "no vector or Connector gives its length".into()))
}

fn refusal(kernel: &Kernel, cause: String) -> Error {
    crate::Error::Launch {
        kernel: kernel.name().into(),
        cause,
    }
    .into()
}
