//! The arguments of a job, and their check against the kernel's parameters.

use std::sync::Arc;

use crate::element::Bits;
use crate::{AddressSpace, Array, Element, ElementType, Error, Kernel, Parameter, Result, Scalar};

/// What a job passes for one parameter. Arrays and numbers convert with `into()`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Arg {
    /// An array, for a `global` or `constant` pointer to its element type.
    /// For a vector or a struct that is passed by value, an array of exactly that one value.
    Array(Array),
    /// A number, converted to the parameter's type if that can hold it.
    Scalar(Scalar),
    /// A number for each lane of a vector type such as `float4`, each converted.
    Lanes(Arc<[Scalar]>),
    /// A new array of this many zeros, of the type that the parameter points to.
    Output(usize),
    /// Room for this many values in each work-group, for a `local` pointer.
    Local(usize),
}

impl Arg {
    /// A struct, to be passed by value.
    pub fn value<T: Element>(value: T) -> Self {
        Self::Array(vec![value].into())
    }

    /// The lanes of a vector type, to be passed by value.
    pub fn lanes(lanes: impl IntoIterator<Item: Into<Scalar>>) -> Self {
        Self::Lanes(lanes.into_iter().map(Into::into).collect())
    }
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
    /// A vector or a struct by value, as it was given and as the kernel gets it.
    Packed(Box<(Arg, Arc<[u8]>)>),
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
            Arg::Array(array) if parameter.is_array() && parameter.takes(array.element_type()) => {
                let start = array.byte_range().start;
                if start > 0 && !start.is_multiple_of(alignment(parameter)) {
                    let got = format!(
                        "a view that starts at byte {start}, which is not aligned for that type"
                    );
                    return Err(self.wrong_argument(index, got));
                }
                match (parameter.is_output(), array.is_writable()) {
                    (false, _) => checked.push(Checked::Input(array)),
                    (true, true) => checked.push(Checked::Output(array)),
                    (true, false) => {
                        let got = "a snapshot, which cannot be written".into();
                        return Err(self.wrong_argument(index, got));
                    }
                }
            }
            Arg::Scalar(_) | Arg::Lanes(_) | Arg::Array(_)
                if element == ElementType::F16
                    && is_by_value(parameter)
                    && !self.device().info().has_f16 =>
            {
                let cause = format!(
                    "{} cannot take `{parameter}`, since it lacks cl_khr_fp16",
                    self.device().info().name
                );
                return Err(Error::Launch { kernel: self.name().into(), cause });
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
            other => match packed(parameter, &other)? {
                Some(bytes) => checked.push(Checked::Packed(Box::new((other, bytes.into())))),
                None => return Err(self.misfit(index, other)),
            },
        }
        Ok(())
    }

    #[cold]
    fn misfit(&self, index: usize, argument: Arg) -> Error {
        let got = match argument {
            Arg::Scalar(number) => format!("the number {number}"),
            Arg::Array(array) if array.element_type().is_struct() => {
                format!("`{}`, of {} bytes each", array.element_type(), array.element_type().size())
            }
            Arg::Array(array) => format!("a vector of {}", array.element_type()),
            Arg::Lanes(lanes) => format!(
                "the numbers ({})",
                Vec::from_iter(lanes.iter().map(Scalar::to_string)).join(" ")
            ),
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

fn is_by_value(parameter: &Parameter) -> bool {
    parameter.address_space() == AddressSpace::Private
}

/// A struct's alignment is not known, but divides its size.
pub(super) fn alignment(parameter: &Parameter) -> usize {
    1 << parameter.bytes_of(1).trailing_zeros()
}

/// The bytes of a vector or a struct that is passed by value, if the argument is one that fits.
#[cold]
fn packed(parameter: &Parameter, argument: &Arg) -> Result<Option<Vec<u8>>> {
    let size = parameter.bytes_of(1);
    let encode = |lanes: &[Scalar]| {
        let mut bytes = Vec::with_capacity(size);
        for lane in lanes {
            bytes.extend_from_slice(parameter.stored_type().try_encode(*lane)?.bytes());
        }
        bytes.resize(size, 0);
        (parameter.lanes() == Some(lanes.len())).then_some(bytes)
    };
    Ok(match argument {
        _ if !is_by_value(parameter) => None,
        Arg::Lanes(lanes) => encode(lanes),
        Arg::Scalar(Scalar::Complex(real, imaginary)) => {
            encode(&[(*real).into(), (*imaginary).into()])
        }
        Arg::Array(array) if parameter.takes(array.element_type()) => {
            let is_known = parameter.lanes().is_some_and(|lanes| lanes > 1)
                || parameter.struct_size().is_some();
            let fits = is_known && array.byte_range().len() == size;
            fits.then(|| array.bytes()).transpose()?.map(|bytes| bytes.to_vec())
        }
        _ => None,
    })
}

fn takes_number(parameter: &Parameter) -> bool {
    parameter.address_space() == AddressSpace::Private
        && parameter.element_type().is_some()
        && parameter.stride() == 1
}

fn what_fits(parameter: &Parameter) -> String {
    let element = parameter.stored_type();
    if let Some(size) =
        parameter.struct_size().filter(|_| parameter.address_space() != AddressSpace::Local)
    {
        format!("pass structs of that name, which has {size} bytes here, or their bytes as u8")
    } else if parameter.is_array() {
        let writable = if parameter.is_output() { "writable " } else { "" };
        format!("pass a {writable}vector of {element}, or change the parameter's type")
    } else if parameter.address_space() == AddressSpace::Local {
        "ask for local memory of one value or more, in a direct call".into()
    } else if let Some(lanes @ 2..) = parameter.lanes() {
        format!("pass {lanes} numbers in the range of {element}, in a direct call")
    } else if !takes_number(parameter) {
        "images and samplers cannot be passed; change the parameter's type".into()
    } else if element.is_integer() {
        format!("pass one whole number in the range of {element}")
    } else {
        "pass one number".into()
    }
}
