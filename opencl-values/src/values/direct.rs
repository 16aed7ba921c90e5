//! The arguments of a direct call, which cuts, pads and converts no vector.

use atomspace::{Context, Result, Value};

use super::numbers::{Numbers, upload_target};
use crate::backend::DeviceVector;
use crate::{AddressSpace, Arg, Array, Job, Kernel, Ragged, Range};

/// An argument of a [`JobValue`](super::JobValue). Values and [`Arg`]s convert with `into()`.
#[derive(Clone, Debug)]
pub enum Given {
    /// A device vector, which the kernel gets itself; an immutable vector, of which it gets a
    /// copy; one number, for a scalar; or an atom that executes to any of these.
    Value(Value),
    /// An argument that needs no looking up.
    Arg(Arg),
    /// Scheme's `#f`: a null pointer, or the number 0.
    False,
}

/// What `#f` is to the parameter at `index`.
pub fn false_for(kernel: &Kernel, index: usize) -> Arg {
    if kernel.parameters()[index].is_array() {
        Arg::Null
    } else {
        0.into()
    }
}

impl From<Value> for Given {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl<T: Into<Arg>> From<T> for Given {
    fn from(argument: T) -> Self {
        Self::Arg(argument.into())
    }
}

/// Looks the arguments up, and checks them against `kernel`.
#[inline]
pub fn bind(
    context: &mut Context,
    kernel: &Kernel,
    arguments: impl ExactSizeIterator<Item = Given>,
    range: Range,
) -> Result<Job> {
    if arguments.len() < kernel.parameters().len() {
        return bind_with_rows(context, kernel, arguments.collect(), range);
    }
    kernel.job_with(arguments, range, |index, argument| match argument {
        Given::Arg(argument) => Ok(argument),
        Given::False => Ok(false_for(kernel, index)),
        Given::Value(value) => look_up(context, kernel, index, value),
    })
}

/// Ragged rows fill two parameters, and by default there is a work-item for each row.
#[cold]
fn bind_with_rows(
    context: &mut Context,
    kernel: &Kernel,
    given: Vec<Given>,
    mut range: Range,
) -> Result<Job> {
    let mut arguments = Vec::new();
    for argument in given {
        let Given::Value(value) = argument else {
            arguments.push(argument);
            continue;
        };
        let value = executed(context, value)?;
        match value.downcast_ref::<Ragged>() {
            Some(rows) => {
                range.items.get_or_insert(rows.len().into());
                arguments.extend([rows.elements().into(), rows.offsets().into()]);
            }
            None => arguments.push(value.into()),
        }
    }
    kernel.job_with(
        arguments.into_iter(),
        range,
        |index, argument| match argument {
            Given::Arg(argument) => Ok(argument),
            Given::False => Ok(false_for(kernel, index)),
            Given::Value(value) => as_argument(context, kernel, index, value),
        },
    )
}

fn look_up(context: &mut Context, kernel: &Kernel, index: usize, value: Value) -> Result<Arg> {
    let value = executed(context, value)?;
    as_argument(context, kernel, index, value)
}

fn as_argument(context: &mut Context, kernel: &Kernel, index: usize, value: Value) -> Result<Arg> {
    if let Some(array) = value.downcast_ref::<Array>() {
        return Ok(array.into());
    }
    let parameter = &kernel.parameters()[index];
    if parameter.is_array()
        && let Some(vector) = DeviceVector::of_value(&value)?
    {
        let element = vector.element_type();
        if element == parameter.stored_type() {
            return Ok(vector.to_array(element, vector.len())?.into());
        }
        let got = format!("{} ({element})", with_article(&value));
        return Err(kernel.wrong_argument(index, got).into());
    }
    if value.is_a(atomspace::types::BoolValue)
        && parameter.is_array()
        && let Value::Bool(bits) = &*context.contents(&value)?
    {
        return Ok(Array::from_bools(bits).into());
    }
    match Numbers::of(context, &value)? {
        Some(numbers) if parameter.is_array() => {
            let element = numbers.element_type();
            if element == parameter.stored_type() {
                return Ok(numbers
                    .to_array(element, numbers.len(), upload_target(kernel, parameter))?
                    .into());
            }
            let got = format!("{} ({element})", with_article(&value));
            Err(kernel.wrong_argument(index, got).into())
        }
        Some(one) if one.len() == 1 && parameter.address_space() == AddressSpace::Private => {
            Ok(one.at(0).into())
        }
        Some(many) if parameter.lanes() == Some(many.len()) => {
            Ok(Arg::lanes((0..many.len()).map(|at| many.at(at))))
        }
        _ => Err(kernel.wrong_argument(index, with_article(&value)).into()),
    }
}

/// What an atom executes to. Any other value is itself.
pub fn executed(context: &mut Context, value: Value) -> Result<Value> {
    match &value {
        Value::Atom(atom) => context.compute(atom),
        _ => Ok(value),
    }
}

/// The value's type with its article, for messages.
pub fn with_article(value: &Value) -> String {
    let name = value.value_type().name();
    let article = if name.starts_with(['A', 'E', 'I', 'O']) {
        "an"
    } else {
        "a"
    };
    format!("{article} {name}")
}
