//! The procedure that puts a struct together for a kernel.

use opencl_values::{Array, ElementType, Scalar, Struct};
use sexpr::{Args, Native, Result, Value, Vm};

use super::vectors::scalar;
use super::{device_error, downcast, to_scheme};

pub const NATIVES: &[Native] = &[Native::new(
    "opencl-struct field ...",
    "A struct, as a vector of u8. A kernel gets each number where its own declaration has it.\n\
     A field is a list of a type and its numbers, such as '(f32 1 2); \
or a struct, or a device vector.\n\
     A type such as f32x3 is aligned as that vector type in the struct's own bytes too.",
    pack,
)];

/// A list of a type and its numbers.
struct Field {
    element: ElementType,
    is_vector: bool,
    numbers: Vec<Scalar>,
}

impl Field {
    fn parse(value: &Value) -> Option<Self> {
        let items = value.list_items()?;
        let (Value::Symbol(name), numbers) = items.split_first()? else {
            return None;
        };
        // `f32x3` with three numbers is a vector of `f32`.
        let vector_element = name.name().strip_suffix(&format!("x{}", numbers.len()));
        let element_name = vector_element.unwrap_or(name.name());
        Some(Self {
            element: *ElementType::ALL
                .iter()
                .find(|element| element.name() == element_name)?,
            is_vector: vector_element.is_some(),
            numbers: numbers.iter().map(scalar).collect::<Option<_>>()?,
        })
    }
}

fn pack(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    opencl_values::watch_for_interrupts(vm.session());
    let mut packed = Struct::default();
    for position in 0..args.len() {
        let extended = if let Some(array) = downcast::<Array>(&args[position]) {
            packed.nested(array)
        } else {
            let expected = "a list of a type and its numbers, a struct, or a device vector";
            let field = args.expect(position, expected, Field::parse)?;
            if field.is_vector {
                packed.vector(field.element, field.numbers)
            } else {
                packed.field(field.element, field.numbers)
            }
        };
        packed = extended.map_err(device_error)?;
    }
    Ok(to_scheme(Array::from(packed)))
}
