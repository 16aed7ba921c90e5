//! Procedures that make, fill and read device vectors of any element type, exactly.

use opencl_values::{Array, ElementType, Scalar, watch_for_interrupts};
use sexpr::{Args, Native, Result, Value, Vm};

use super::{device_error, downcast, to_scheme};

/// The longest list that `opencl-vector->list` makes. A list takes many times the memory of its
/// vector.
const MAX_LIST_ITEMS: usize = 1 << 27;

pub const NATIVES: &[Native] = &[
    Native::new(
        "opencl-vector type numbers",
        "A device vector of a list or vector of numbers, or of those in a value or a matrix.\n\
         The type is one of 'f64 'f32 'i8 'i16 'i32 'i64 'u8 'u16 'u32 'u64 'f16 'bool,\n\
         'complex-f32 and 'complex-f64. A complex number is a pair of its parts.",
        |_, args| converted(args, 1, element_type(args, 0)?).map(to_scheme),
    ),
    Native::new(
        "opencl-make-vector type length [fill]",
        "A device vector of zeros, or of one number. The length may be a list of extents.\n\
         It is filled on the device, when first used.",
        |_, args| {
            let fill = match args.get(2) {
                Some(_) => args.expect(2, "a number", scalar)?,
                None => Scalar::Integer(0),
            };
            let array = Array::filled(element_type(args, 0)?, &super::views::shape(args, 1)?, fill);
            array.map(to_scheme).map_err(device_error)
        },
    ),
    Native::new(
        "opencl-vector-length vector",
        "The number of elements of a device vector. Nothing is downloaded.",
        |_, args| Ok(array(args, 0)?.len().into()),
    ),
    Native::new(
        "opencl-vector->list vector",
        "The elements of a device vector. Integers stay exact.",
        to_list,
    ),
    Native::new(
        "opencl-vector-copy vector",
        "A separate device vector with the present contents. Nothing is downloaded.",
        |_, args| Ok(to_scheme(array(args, 0)?.duplicate())),
    ),
    Native::new(
        "opencl-vector-assign! vector numbers",
        "Replaces all elements by those of a list, a vector or another device vector.\n\
         Jobs that were started before still see the old ones.",
        |_, args| {
            let target = array(args, 0)?;
            let numbers = match downcast::<Array>(&args[1]) {
                Some(other) => other.clone(),
                None => converted(args, 1, target.element_type())?,
            };
            target
                .assign(&numbers)
                .map(Value::from)
                .map_err(device_error)
        },
    ),
];

/// A Scheme number. An exact integer stays exact.
#[inline]
pub fn scalar(value: &Value) -> Option<Scalar> {
    let whole = match value {
        Value::Int(whole) => Some(i128::from(*whole)),
        Value::Big(whole) => i128::try_from(&**whole).ok(),
        Value::Bool(bit) => Some(i128::from(*bit)),
        Value::Complex(z) => return Some(Scalar::Complex(z.re, z.im)),
        Value::Pair(pair) => {
            return Some(Scalar::Complex(pair.car().to_f64()?, pair.cdr().to_f64()?));
        }
        _ => None,
    };
    whole
        .map(Scalar::Integer)
        .or_else(|| value.to_f64().map(Scalar::Real))
}

pub fn array(args: Args<'_>, position: usize) -> Result<&Array> {
    args.expect(position, "a device vector", downcast)
}

pub fn element_type(args: Args<'_>, position: usize) -> Result<ElementType> {
    let name = args.symbol(position)?.name();
    let found = ElementType::ALL
        .iter()
        .copied()
        .find(|element| element.name() == name);
    found.ok_or_else(|| {
        args.wrong(
            position,
            "one of f64 f32 i8 i16 i32 i64 u8 u16 u32 u64 f16 bool complex-f32 complex-f64",
        )
    })
}

/// The numbers of a value, a list or a Scheme vector, as an array of this element type.
fn converted(args: Args<'_>, position: usize, element: ElementType) -> Result<Array> {
    if let Some(value) = args[position].to_atomese() {
        let numbers = value.to_floats()?;
        let scalars = numbers.iter().copied().map(Scalar::Real);
        return Array::from_scalars(element, scalars).map_err(device_error);
    }
    let numbers: Vec<_> = args.expect(position, "a list or vector of numbers", |value| {
        let items = value.vector_items().or_else(|| value.list_items())?;
        items.iter().map(scalar).collect()
    })?;
    Array::from_scalars(element, numbers.into_iter()).map_err(device_error)
}

fn to_list(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let array = array(args, 0)?;
    if array.len() > MAX_LIST_ITEMS {
        let help = format!("a list can have {MAX_LIST_ITEMS} items");
        return Err(sexpr::Error::out_of_range(0, &array.len().into()).with_help(help));
    }
    watch_for_interrupts(vm.session());
    let is_bool = array.element_type() == ElementType::Bool;
    let to_value = |number| match number {
        Scalar::Real(real) => Value::Float(real),
        Scalar::Complex(real, imaginary) => {
            Value::cons(Value::Float(real), Value::Float(imaginary))
        }
        Scalar::Integer(bit) if is_bool => Value::Bool(bit != 0),
        Scalar::Integer(whole) => match i64::try_from(whole) {
            Ok(small) => Value::Int(small),
            Err(_) => (whole as u64).into(),
        },
    };
    Ok(Value::list(
        array.scalars().map_err(device_error)?.map(to_value),
    ))
}
