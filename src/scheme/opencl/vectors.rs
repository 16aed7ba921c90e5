//! Procedures that make, fill and read device vectors of any element type, exactly.

use opencl_values::{Array, ElementType, Scalar, watch_for_interrupts};
use sexpr::{Args, Native, Result, Value, Vm};

use super::{held, thrown, wrapped};

/// A list takes many times the memory of the vector that it comes from.
const LONGEST_LIST: usize = 1 << 27;

pub const NATIVES: &[Native] = &[
    Native::new(
        "opencl-vector type numbers",
        "A device vector of a list or vector of numbers, or of those in a value or a matrix.\n\
         The type is one of 'f64 'f32 'i8 'i16 'i32 'i64 'u8 'u16 'u32 'u64 'f16 'bool,\n\
         'complex-f32 and 'complex-f64. A complex number is a pair of its parts.",
        |_, args| converted(args, 1, element_type(args, 0)?).map(wrapped),
    ),
    Native::new(
        "opencl-make-vector type length [fill]",
        "A device vector of zeros, or of one number. The length may be a list of extents.\n\
         It is filled on the device, when first used.",
        |_, args| {
            let fill = args.optional(2, |args, at| args.expect(at, "a number", scalar))?;
            let fill = fill.unwrap_or(Scalar::Integer(0));
            let array = Array::filled(element_type(args, 0)?, &super::views::shape(args, 1)?, fill);
            array.map(wrapped).map_err(thrown)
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
        |_, args| Ok(wrapped(array(args, 0)?.duplicate())),
    ),
    Native::new(
        "opencl-vector-assign! vector numbers",
        "Replaces all elements by those of a list, a vector or another device vector.\n\
         Jobs that were started before still see the old ones.",
        |_, args| {
            let target = array(args, 0)?;
            let numbers = match held::<Array>(&args[1]) {
                Some(other) => other.clone(),
                None => converted(args, 1, target.element_type())?,
            };
            target.assign(&numbers).map(Value::from).map_err(thrown)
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
        Value::Pair(pair) => {
            return Some(Scalar::Complex(pair.car().to_f64()?, pair.cdr().to_f64()?));
        }
        _ => None,
    };
    whole
        .map(Scalar::Integer)
        .or_else(|| value.to_f64().map(Scalar::Real))
}

pub fn array(args: Args<'_>, at: usize) -> Result<&Array> {
    args.expect(at, "a device vector", held)
}

pub fn element_type(args: Args<'_>, at: usize) -> Result<ElementType> {
    let name = args.symbol(at)?.name();
    let found = ElementType::ALL
        .iter()
        .copied()
        .find(|element| element.name() == name);
    found.ok_or_else(|| {
        args.wrong(
            at,
            "one of f64 f32 i8 i16 i32 i64 u8 u16 u32 u64 f16 bool complex-f32 complex-f64",
        )
    })
}

fn converted(args: Args<'_>, at: usize, element: ElementType) -> Result<Array> {
    if let Some(value) = args[at].to_atomese() {
        let numbers = value.to_floats()?;
        return Array::from_scalars(element, numbers.iter().map(|&it| Scalar::Real(it)))
            .map_err(thrown);
    }
    let numbers: Vec<_> = args.expect(at, "a list or vector of numbers", |value| {
        value
            .vector_items()
            .or_else(|| value.list_items())?
            .iter()
            .map(scalar)
            .collect()
    })?;
    Array::from_scalars(element, numbers.into_iter()).map_err(thrown)
}

fn to_list(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let array = array(args, 0)?;
    if array.len() > LONGEST_LIST {
        let help = format!("a list can have {LONGEST_LIST} items");
        return Err(sexpr::Error::out_of_range(0, &array.len().into()).with_help(help));
    }
    watch_for_interrupts(vm.session());
    Ok(Value::list(array.scalars().map_err(thrown)?.map(
        |number| match number {
            Scalar::Real(real) => Value::Float(real),
            Scalar::Complex(real, imaginary) => {
                Value::cons(Value::Float(real), Value::Float(imaginary))
            }
            Scalar::Integer(bit) if array.element_type() == ElementType::Bool => {
                Value::Bool(bit != 0)
            }
            Scalar::Integer(whole) => {
                i64::try_from(whole).map_or((whole as u64).into(), Value::Int)
            }
        },
    )))
}
