//! The arguments of a job, and their check against the kernel's parameters.

use crate::element::Bits;
use crate::{AddressSpace, Array, Error, Kernel, Parameter, Result, Scalar};

/// What a job passes for one parameter. Arrays and numbers convert with `into()`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Arg {
    /// An array, for a `global` or `constant` pointer to its element type.
    Array(Array),
    /// A number, converted to the parameter's type if that can hold it.
    Scalar(Scalar),
    /// A new array of this many zeros, of the type that the parameter points to.
    Output(usize),
    /// Room for this many values in each work-group, for a `local` pointer.
    Local(usize),
}

impl From<Array> for Arg {
    fn from(array: Array) -> Self {
        Self::Array(array)
    }
}

impl From<&Array> for Arg {
    fn from(array: &Array) -> Self {
        Self::Array(array.clone())
    }
}

impl<T: Into<Scalar>> From<T> for Arg {
    fn from(number: T) -> Self {
        Self::Scalar(number.into())
    }
}

/// An argument that fits its parameter.
#[derive(Clone)]
pub enum Checked {
    Input(Array),
    Output(Array),
    Scalar(Bits),
    LocalBytes(usize),
}

impl Checked {
    #[inline]
    pub fn array(&self) -> Option<&Array> {
        match self {
            Self::Input(array) | Self::Output(array) => Some(array),
            _ => None,
        }
    }
}

impl Kernel {
    /// Adds `argument` to `checked` if it fits the parameter at `index`, which exists.
    #[inline]
    pub(super) fn check(
        &self,
        index: usize,
        argument: Arg,
        checked: &mut Vec<Checked>,
    ) -> Result<()> {
        let parameter = &self.parameters()[index];
        let element = parameter.stored_type();
        match argument {
            Arg::Array(array) if parameter.is_array() && array.element_type() == element => {
                match (parameter.is_output(), array.is_writable()) {
                    (false, _) => checked.push(Checked::Input(array)),
                    (true, true) => checked.push(Checked::Output(array)),
                    (true, false) => {
                        let got = "a snapshot, which cannot be written".into();
                        return Err(self.wrong_argument(index, got));
                    }
                }
            }
            Arg::Scalar(number) if takes_number(parameter) => match element.try_encode(number) {
                Some(bits) => checked.push(Checked::Scalar(bits)),
                None => return Err(self.misfit(index, number.into())),
            },
            Arg::Output(len) if parameter.is_array() && parameter.is_output() => {
                let zeros = Array::zeros(element, &[len.saturating_mul(parameter.stride())])?;
                checked.push(Checked::Output(zeros));
            }
            Arg::Local(len @ 1..) if parameter.address_space() == AddressSpace::Local => {
                checked.push(Checked::LocalBytes(parameter.bytes_of(len)));
            }
            other => return Err(self.misfit(index, other)),
        }
        Ok(())
    }

    #[cold]
    fn misfit(&self, index: usize, argument: Arg) -> Error {
        let got = match argument {
            Arg::Scalar(number) => format!("the number {number}"),
            Arg::Array(array) => format!("a vector of {}", array.element_type()),
            Arg::Output(_) => "a request for an output".into(),
            Arg::Local(len) => format!("local memory for {len} values"),
        };
        self.wrong_argument(index, got)
    }

    /// The error for passing what `got` describes to the parameter at `index`.
    #[cold]
    pub(crate) fn wrong_argument(&self, index: usize, got: String) -> Error {
        let parameter = &self.parameters()[index];
        Error::Argument {
            kernel: self.name().into(),
            parameter: parameter.to_string(),
            position: index + 1,
            got,
            help: what_fits(parameter),
        }
    }

    /// Checks that the kernel has `got` parameters.
    #[inline]
    pub(super) fn check_count(&self, got: usize) -> Result<()> {
        let expected = self.parameters().len();
        if got == expected {
            return Ok(());
        }
        let (kernel, declaration) = (self.name().into(), self.to_string());
        Err(Error::ArgumentCount { kernel, declaration, expected, got })
    }
}

fn takes_number(parameter: &Parameter) -> bool {
    parameter.address_space() == AddressSpace::Private
        && parameter.element_type().is_some()
        && parameter.stride() == 1
}

fn what_fits(parameter: &Parameter) -> String {
    let element = parameter.stored_type();
    if parameter.is_array() {
        let writable = if parameter.is_output() { "writable " } else { "" };
        format!("pass a {writable}vector of {element}, or change the parameter's type")
    } else if parameter.address_space() == AddressSpace::Local {
        "ask for local memory of one value or more, in a direct call".into()
    } else if !takes_number(parameter) {
        "only pointers and single numbers can be passed; change the parameter's type".into()
    } else if element.is_integer() {
        format!("pass one whole number in the range of {element}")
    } else {
        "pass one number".into()
    }
}
