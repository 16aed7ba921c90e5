//! A kernel's parameters, as the compiler saw them.

use std::fmt;

use crate::driver::ParameterInfo;
use crate::element::ElementBits;
use crate::{AddressSpace, ElementType, Scalar};

/// The widths of OpenCL's vector types, with 1 for a plain number.
pub const VECTOR_WIDTHS: [usize; 6] = [1, 2, 3, 4, 8, 16];

/// A number type of OpenCL C, such as `float` or `uint4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberType {
    pub element: ElementType,
    pub lanes: usize,
}

impl NumberType {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::elements().flat_map(|element| VECTOR_WIDTHS.map(|lanes| Self { element, lanes }))
    }

    /// A vector of three takes the room of four.
    pub fn size(self) -> usize {
        self.element.size() * self.lanes.next_power_of_two()
    }

    /// Booleans and complex numbers are other views of these.
    fn elements() -> impl Iterator<Item = ElementType> {
        ElementType::ALL
            .iter()
            .copied()
            .filter(|element| *element != ElementType::Bool && !element.is_complex())
    }

    /// Reads a built-in name. Compilers shorten `unsigned int` to `uint`, but not all of them
    /// do so for every spelling.
    pub fn parse(name: &str) -> Option<Self> {
        let name = name.replace("unsigned ", "u").replace("signed ", "");
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let element = Self::elements().find(|element| element.opencl_name() == stem)?;
        VECTOR_WIDTHS
            .into_iter()
            .map(|lanes| Self { element, lanes })
            .find(|number| number.to_string() == name)
    }
}

impl fmt::Display for NumberType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.element.opencl_name())?;
        if self.lanes > 1 {
            write!(out, "{}", self.lanes)
        } else {
            Ok(())
        }
    }
}

pub fn is_image(type_name: &str) -> bool {
    type_name.starts_with("image") && type_name.ends_with("_t")
}

/// One parameter of a kernel. It prints as it was declared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    name: String,
    /// Without the star of a pointer.
    pub(super) type_name: String,
    /// The type itself, or what an array or an atomic holds. `None` for a struct or an image.
    pub(super) number: Option<NumberType>,
    /// The bytes of one value, if they are known.
    pub(super) size: Option<usize>,
    /// Whether a vector of `u8` stands for its values, as it does for all but plain numbers.
    pub(super) takes_bytes: bool,
    /// Whether its integers have no sign and its structs no name, as in SPIR-V.
    pub(super) is_erased: bool,
    space: AddressSpace,
    is_pointer: bool,
    is_const: bool,
}

impl Parameter {
    pub(super) fn new(info: ParameterInfo) -> Self {
        let mut type_name = String::from(info.type_name.trim_end_matches(['*', ' ']));
        // A pointer to an array is reported with its address space.
        for qualifier in [
            "__global ",
            "__constant ",
            "__local ",
            "const ",
            "volatile ",
        ] {
            type_name = type_name.replace(qualifier, "");
        }
        let number = NumberType::parse(&type_name);
        Self {
            // PoCL renames a parameter that is called after a built-in function, such as `step`.
            name: info.name.trim_start_matches("_cl_").into(),
            number,
            size: number.map(NumberType::size),
            takes_bytes: number.is_none(),
            is_erased: false,
            space: info.space,
            // Images are in the global space too, and a typedef can hide a pointer's star.
            is_pointer: info.space != AddressSpace::Private && !is_image(&type_name),
            is_const: info.is_const,
            type_name,
        }
    }

    /// The name in the source.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where the parameter lives.
    pub fn address_space(&self) -> AddressSpace {
        self.space
    }

    /// The type of its numbers, through any typedef, array or atomic. `None` for a struct or an image.
    pub fn element_type(&self) -> Option<ElementType> {
        self.number.map(|number| number.element)
    }

    /// Whether it is a pointer that the kernel may write through.
    pub fn is_output(&self) -> bool {
        self.is_pointer && !self.is_const && self.space != AddressSpace::Constant
    }

    /// Whether it takes an array.
    pub fn is_array(&self) -> bool {
        self.is_pointer && self.space != AddressSpace::Local
    }

    /// The element type of an array for it. A struct is passed as bytes.
    pub(crate) fn stored_type(&self) -> ElementType {
        self.element_type().unwrap_or(ElementType::U8)
    }

    /// The size of this many of its values.
    pub(crate) fn bytes_of(&self, values: usize) -> usize {
        values.saturating_mul(self.size.unwrap_or(1))
    }

    /// Whether its values can be made of such elements.
    #[inline]
    pub(crate) fn takes(&self, element: ElementType) -> bool {
        use ElementType::{Bool, ComplexF32, ComplexF64, F32, F64, I8, Struct, U8};
        let Some(number) = self.number else {
            return match element {
                U8 => self.takes_bytes,
                _ if self.type_name == "void" => true,
                Struct(_) => self.takes_struct(element),
                _ => false,
            };
        };
        match (number.element, element) {
            (own, _) if own == element => true,
            (U8 | I8, Bool) => true,
            (F32, ComplexF32) | (F64, ComplexF64) if number.lanes == 2 => true,
            (own, _) if self.is_erased => own.with_other_sign() == element,
            (_, U8) => self.takes_bytes,
            _ => false,
        }
    }

    /// Whether a user's struct has its name, with or without `struct`, and its size.
    fn takes_struct(&self, element: ElementType) -> bool {
        let has_name = self.type_name.rsplit(' ').next() == element.name().rsplit(' ').next();
        (has_name || self.is_erased) && self.size.is_none_or(|size| size == element.size())
    }

    /// A number as it is passed for this parameter, if its type can hold that.
    #[inline]
    pub(crate) fn encode(&self, number: Scalar) -> Option<ElementBits> {
        let element = self.stored_type();
        match element.try_encode(number) {
            None if self.is_erased => element.with_other_sign().try_encode(number),
            encoded => encoded,
        }
    }

    /// What the address of a value must be a multiple of. That of a struct is not known, but
    /// divides its size.
    pub(crate) fn alignment(&self) -> usize {
        self.number
            .map_or(1 << self.bytes_of(1).trailing_zeros(), NumberType::size)
    }

    /// How many numbers a value has, if it is made of numbers.
    pub(crate) fn lanes(&self) -> Option<usize> {
        self.number.map(|number| number.lanes)
    }

    pub(crate) fn struct_size(&self) -> Option<usize> {
        self.size.filter(|_| self.number.is_none())
    }

    /// How many numbers one of its values takes up: four for a `float4`, and for a `float3`.
    /// For a struct these are bytes.
    #[inline]
    pub(crate) fn stride(&self) -> usize {
        self.bytes_of(1) >> self.stored_type().size().trailing_zeros()
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            name, type_name, ..
        } = self;
        let qualifiers = match (self.space, self.is_const) {
            _ if !self.is_pointer => return write!(out, "{type_name} {name}"),
            (AddressSpace::Constant, _) => "constant",
            (AddressSpace::Local, _) => "local",
            (_, true) => "global const",
            (_, false) => "global",
        };
        write!(out, "{qualifiers} {type_name} *{name}")
    }
}
