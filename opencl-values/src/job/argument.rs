//! The arguments of a job, and their check against the kernel's parameters.

use std::sync::Arc;

use crate::element::ElementBits;
use crate::{
    AddressSpace, Array, Element, ElementType, Error, Kernel, LaunchError, Parameter, Result,
    Scalar,
};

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
    /// A null pointer, for a `global` or `constant` one.
    Null,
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
    Null,
    Scalar(ElementBits),
    LocalBytes(usize),
    Packed(Box<Packed>),
}

/// A vector or a struct that is passed by value.
#[derive(Clone)]
pub struct Packed {
    pub given: Arg,
    pub bytes: Arc<[u8]>,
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
            Arg::Array(array) if parameter.is_array() && self.takes(index, &array)? => {
                if parameter.bytes_of(1) != array.element_type().size() {
                    self.check_whole_values(index, &array)?;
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
            Arg::Null if parameter.is_array() => checked.push(Checked::Null),
            Arg::Scalar(_) | Arg::Lanes(_) | Arg::Array(_)
                if element == ElementType::F16
                    && is_by_value(parameter)
                    && !self.device().info().has_f16 =>
            {
                return Err(self.refuse(LaunchError::NoHalf {
                    device: self.device().info().name.clone(),
                    parameter: parameter.to_string(),
                }));
            }
            Arg::Scalar(number) if takes_number(parameter) => match parameter.encode(number) {
                Some(bits) => checked.push(Checked::Scalar(bits)),
                None => return Err(self.mismatch(index, number.into())),
            },
            Arg::Output(len) if parameter.is_array() && parameter.is_output() => {
                let zeros = Array::zeros(element, &[len.saturating_mul(parameter.stride())])?;
                checked.push(Checked::Output(zeros));
            }
            Arg::Local(len @ 1..) if parameter.address_space() == AddressSpace::Local => {
                checked.push(Checked::LocalBytes(parameter.bytes_of(len)));
            }
            given => {
                let Some(bytes) = pack(parameter, &given)? else {
                    return Err(self.mismatch(index, given));
                };
                let bytes = bytes.into();
                checked.push(Checked::Packed(Box::new(Packed { given, bytes })));
            }
        }
        Ok(())
    }

    /// Whether the pointer at `index` takes such elements. One to a struct that is nothing but
    /// numbers of one type takes those.
    #[inline]
    fn takes(&self, index: usize, array: &Array) -> Result<bool> {
        let parameter = &self.parameters()[index];
        let element = array.element_type();
        if parameter.takes(element) {
            return Ok(true);
        }
        if parameter.struct_size().is_none() || element.is_struct() {
            return Ok(false);
        }
        Ok(self
            .layout(index)?
            .is_some_and(|layout| layout.is_made_of(element)))
    }

    /// Checks an array whose elements are parts of what the pointer at `index` points to.
    #[cold]
    fn check_whole_values(&self, index: usize, array: &Array) -> Result<()> {
        let parameter = &self.parameters()[index];
        let element = array.element_type();
        let bytes = array.byte_range();
        let size = parameter.bytes_of(1);
        let has_padding = parameter.lanes() == Some(3);
        let got = if !bytes.len().is_multiple_of(size) {
            format!(
                "a vector of {} {element}, which ends inside an element",
                array.len()
            )
        } else if has_padding && matches!(array.shape(), [_, .., 3]) && element != ElementType::U8 {
            format!("rows of 3 {element}")
        } else if !bytes.start.is_multiple_of(parameter.alignment()) {
            let got = format!(
                "a view that starts at byte {}, which is not aligned for that type",
                bytes.start
            );
            return Err(self.wrong_argument(index, got));
        } else {
            return Ok(());
        };
        let mut help = format!(
            "each element takes the room of {} {element}",
            size / element.size()
        );
        if has_padding {
            help +=
                "; pad each three numbers with a fourth, or point to single ones and use vload3";
        }
        Err(self.argument_error(index, got, help))
    }

    #[cold]
    fn mismatch(&self, index: usize, argument: Arg) -> Error {
        let got = match argument {
            Arg::Scalar(number) => format!("the number {number}"),
            Arg::Array(array) if array.element_type().is_struct() => {
                format!(
                    "`{}`, of {} bytes each",
                    array.element_type(),
                    array.element_type().size()
                )
            }
            Arg::Array(array) if is_by_value(&self.parameters()[index]) => {
                format!("a vector of {} {}", array.len(), array.element_type())
            }
            Arg::Array(array) => format!("a vector of {}", array.element_type()),
            Arg::Null => "a null pointer".into(),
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
        self.argument_error(index, got, what_fits(&self.parameters()[index]))
    }

    fn argument_error(&self, index: usize, got: String, help: String) -> Error {
        let parameter = self.parameters()[index].to_string();
        Error::Argument {
            kernel: self.name().into(),
            parameter,
            position: index + 1,
            got,
            help,
        }
    }

    /// The error for a launch that cannot be made.
    #[cold]
    pub(crate) fn refuse(&self, cause: LaunchError) -> Error {
        Error::Launch {
            kernel: self.name().into(),
            cause,
        }
    }

    /// Checks the number of arguments.
    #[inline]
    pub(crate) fn check_count(&self, expected: usize, got: usize) -> Result<()> {
        if got == expected {
            return Ok(());
        }
        Err(Error::ArgumentCount {
            kernel: self.name().into(),
            declaration: self.to_string(),
            expected,
            got,
        })
    }
}

fn is_by_value(parameter: &Parameter) -> bool {
    parameter.address_space() == AddressSpace::Private
}

/// The bytes of a vector or a struct that is passed by value, if the argument is one that fits.
#[cold]
fn pack(parameter: &Parameter, argument: &Arg) -> Result<Option<Vec<u8>>> {
    if !is_by_value(parameter) {
        return Ok(None);
    }
    Ok(match argument {
        Arg::Lanes(lanes) => pack_lanes(parameter, lanes),
        Arg::Scalar(Scalar::Complex(real, imaginary)) => {
            pack_lanes(parameter, &[(*real).into(), (*imaginary).into()])
        }
        Arg::Array(array) if is_one_value(parameter, array) => Some(array.bytes()?.to_vec()),
        _ => None,
    })
}

fn pack_lanes(parameter: &Parameter, lanes: &[Scalar]) -> Option<Vec<u8>> {
    if parameter.lanes() != Some(lanes.len()) {
        return None;
    }
    let mut bytes = Vec::new();
    for lane in lanes {
        bytes.extend_from_slice(parameter.encode(*lane)?.bytes());
    }
    bytes.resize(parameter.bytes_of(1), 0);
    Some(bytes)
}

/// Whether the array is exactly one vector or struct of the parameter's type.
fn is_one_value(parameter: &Parameter, array: &Array) -> bool {
    let is_compound = matches!(parameter.lanes(), Some(2..)) || parameter.struct_size().is_some();
    is_compound
        && parameter.takes(array.element_type())
        && array.byte_range().len() == parameter.bytes_of(1)
}

fn takes_number(parameter: &Parameter) -> bool {
    parameter.address_space() == AddressSpace::Private
        && parameter.element_type().is_some()
        && parameter.stride() == 1
}

/// The help of an error: what to pass for this parameter.
fn what_fits(parameter: &Parameter) -> String {
    let element = parameter.stored_type();
    if let Some(size) = parameter.struct_size()
        && parameter.address_space() != AddressSpace::Local
    {
        format!(
            "pass its fields in order, structs of that name, or their bytes as u8: it has {size} bytes here"
        )
    } else if parameter.is_array() {
        let writable = if parameter.is_output() {
            "writable "
        } else {
            ""
        };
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
