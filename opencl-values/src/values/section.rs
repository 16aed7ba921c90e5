//! Turns a `Section` into a job, by the rules of the `*-write-*` message: there is one length,
//! immutable vectors are cut or padded to it, and the kernel is told it.
//!
//! The arguments are executed, each result is classified by its parameter, the length is found
//! from all of them, and then each is bound.

use std::sync::Arc;

use atomspace::types::{Connector, ConnectorSeq, ListLink, Node};
use atomspace::{Atom, Context, Error, Result, Value};
use smallvec::SmallVec;

use super::direct::with_article;
use super::numbers::{Numbers, upload_target};
use crate::backend::DeviceVector;
use crate::limits::MAX_WORK_ITEMS;
use crate::{AddressSpace, Arg, Array, Job, Kernel, LaunchError, Parameter, Ragged, Range, Scalar};

/// The length as a finished job shows it.
pub struct LengthArgument {
    /// Its position among the arguments.
    pub index: usize,
    pub connector: Atom,
}

/// What an argument executes to, for one parameter.
enum Executed {
    Value(Value),
    /// The number in a `Connector`.
    Connector(Value),
    /// The elements or the offsets of ragged rows.
    Ragged {
        array: Array,
        rows: usize,
    },
}

/// An argument that waits for the length.
enum Operand {
    Device(Array),
    Ragged {
        array: Array,
        rows: usize,
    },
    /// An immutable vector on the host.
    Host(Numbers),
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
) -> Result<(Job, Option<LengthArgument>)> {
    let operands = operands(context, kernel, arguments)?;
    let length = find_length(kernel, &operands)?;
    let length_index = operands
        .iter()
        .position(|operand| matches!(operand, Operand::Length(_)));

    let mut bound = Vec::with_capacity(operands.len());
    for (index, operand) in operands.into_iter().enumerate() {
        bound.push(match bind_operand(kernel, index, operand, length) {
            Err(crate::Error::OutOfRange { number, .. }) => {
                let got = format!("a vector that holds {number}");
                return Err(kernel.wrong_argument(index, got).into());
            }
            argument => argument?,
        });
    }
    let job = kernel.job(bound, Range::default().items(length))?;

    let Some(index) = length_index else {
        return Ok((job, None));
    };
    let space = context.space();
    let connector = space.link(Connector, &[space.number([length as f64])?])?;
    Ok((job, Some(LengthArgument { index, connector })))
}

fn bind_operand(
    kernel: &Kernel,
    index: usize,
    operand: Operand,
    length: usize,
) -> crate::Result<Arg> {
    let parameter = &kernel.parameters()[index];
    let element = parameter.stored_type();
    Ok(match operand {
        Operand::Device(array) if array.len() < length => {
            return Err(kernel.refuse(LaunchError::ShortVector {
                length,
                parameter: parameter.name().into(),
                len: array.len(),
            }));
        }
        Operand::Ragged { rows, .. } if rows < length => {
            return Err(kernel.refuse(LaunchError::TooFewRows {
                length,
                parameter: parameter.name().into(),
                rows,
            }));
        }
        Operand::Device(array) | Operand::Ragged { array, .. } => array.into(),
        Operand::Host(numbers) => {
            // Padding is done on the host, which must not fill up with what no device can take.
            let info = kernel.device().info();
            let bytes = parameter.bytes_of(length);
            if bytes as u64 > info.largest_buffer {
                return Err(crate::Error::OutOfMemory {
                    place: info.name.clone(),
                    bytes,
                });
            }
            numbers
                .to_array(element, length, upload_target(kernel, parameter))?
                .into()
        }
        Operand::Computed(vector) => vector.to_array(element, length)?.into(),
        Operand::Scalar(number) => number.into(),
        Operand::Length(_) => length.into(),
    })
}

fn takes_length(parameter: &Parameter) -> bool {
    parameter.address_space() == AddressSpace::Private && parameter.stored_type().is_integer()
}

/// An operand for each parameter. The length goes where a `Connector` meets an integer parameter,
/// or else to the last parameter if that is an integer.
fn operands(context: &mut Context, kernel: &Kernel, arguments: &[Atom]) -> Result<Vec<Operand>> {
    let parameters = kernel.parameters();
    let arguments = execute_all(context, arguments)?;
    let connector_index = arguments
        .iter()
        .zip(parameters)
        .position(|(argument, parameter)| {
            matches!(argument, Executed::Connector(_)) && takes_length(parameter)
        });
    let appends_length = connector_index.is_none() && parameters.last().is_some_and(takes_length);

    if appends_length && arguments.len() == parameters.len() {
        // Taking one argument too many for the length would send the kernel past its vectors.
        let position = parameters.len();
        let parameter = parameters[position - 1].to_string();
        return Err(kernel
            .refuse(LaunchError::ArgumentForLength {
                parameter,
                position,
            })
            .into());
    }
    kernel.check_count(
        parameters.len() - usize::from(appends_length),
        arguments.len(),
    )?;

    let mut operands = Vec::with_capacity(parameters.len());
    for (index, argument) in arguments.into_iter().enumerate() {
        operands.push(match classify(context, kernel, index, argument)? {
            Operand::Scalar(number) if connector_index == Some(index) => {
                Operand::Length(number.to_f64())
            }
            other => other,
        });
    }
    if appends_length {
        operands.push(Operand::Length(-1.0));
    }
    Ok(operands)
}

fn execute_all(context: &mut Context, arguments: &[Atom]) -> Result<SmallVec<[Executed; 4]>> {
    let mut executed = SmallVec::new();
    for atom in arguments {
        if atom.atom_type() == Connector
            && let [number] = atom.members()
        {
            executed.push(Executed::Connector(context.compute(number)?));
            continue;
        }
        let value = context.compute(atom)?;
        let Some(ragged) = value.downcast_ref::<Ragged>() else {
            executed.push(Executed::Value(value));
            continue;
        };
        for array in [ragged.elements(), ragged.offsets()] {
            executed.push(Executed::Ragged {
                array: array.clone(),
                rows: ragged.len(),
            });
        }
    }
    Ok(executed)
}

fn classify(
    context: &mut Context,
    kernel: &Kernel,
    index: usize,
    argument: Executed,
) -> Result<Operand> {
    let parameter = &kernel.parameters()[index];
    let wrong = |got| Err(kernel.wrong_argument(index, got).into());
    let value = match argument {
        Executed::Ragged { array, rows } => return Ok(Operand::Ragged { array, rows }),
        Executed::Connector(_) if parameter.is_array() => return wrong("a Connector".into()),
        Executed::Connector(value) | Executed::Value(value) => value,
    };
    if !parameter.is_array() {
        return match Numbers::of(context, &value)? {
            Some(one) if one.len() == 1 => Ok(Operand::Scalar(one.at(0))),
            Some(many) => wrong(format!(
                "{} of {} numbers",
                with_article(&value),
                many.len()
            )),
            None => wrong(with_article(&value)),
        };
    }

    let holds_single_numbers = parameter.element_type().is_some() && parameter.stride() <= 1;
    if let Some(array) = value.downcast_ref::<Array>()
        && (holds_single_numbers || array.element_type().size() == parameter.bytes_of(1))
    {
        return Ok(Operand::Device(array.clone()));
    }
    if !holds_single_numbers {
        let parameter = parameter.to_string();
        return Err(kernel
            .refuse(LaunchError::NotSingleNumbers { parameter })
            .into());
    }
    if let Some(vector) = DeviceVector::of_value(&value)? {
        return Ok(Operand::Computed(vector));
    }
    match Numbers::of(context, &value)? {
        Some(numbers) => Ok(Operand::Host(numbers)),
        None => wrong(with_article(&value)),
    }
}

/// The length that a `Connector` gives, or else that of the shortest vector.
fn find_length(kernel: &Kernel, operands: &[Operand]) -> crate::Result<usize> {
    let mut shortest = None;
    for operand in operands {
        let len = match *operand {
            Operand::Length(length) if length.is_nan() || length > MAX_WORK_ITEMS as f64 => {
                return Err(kernel.refuse(LaunchError::BadLength { length }));
            }
            Operand::Length(length) if length >= 0.0 => return Ok(length.round() as usize),
            Operand::Length(_) | Operand::Scalar(_) => continue,
            Operand::Device(ref array) => array.len(),
            Operand::Ragged { rows, .. } => rows,
            Operand::Host(ref numbers) => numbers.len(),
            Operand::Computed(ref vector) => vector.len(),
        };
        shortest = Some(len.min(shortest.unwrap_or(len)));
    }
    shortest.ok_or_else(|| kernel.refuse(LaunchError::NoLength))
}
