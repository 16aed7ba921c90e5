//! Formulas written in Rust, with ordinary operators.

use std::ops;

use super::Context;
use crate::error::Result;
use crate::store::Atom;
use crate::types::{self, Type};
use crate::value::{Value, Vector};

/// An Atomese formula that belongs to no space. Building one computes nothing, and it can be
/// computed again and again. Operands can be formulas, numbers, vectors, values or atoms.
///
/// ```
/// use atomese_atomspace::{AtomSpace, Context, Formula, Session, Value, types::*};
///
/// let space = AtomSpace::new();
/// let (cat, size) = (space.node(ConceptNode, "cat")?, space.node(PredicateNode, "size")?);
/// space.set_value(&cat, &size, [4.0, 6.0])?;
///
/// let offset = Formula::value_of(&cat, &size) - vec![1.0, 2.0];
/// let distance = (&offset * &offset).sum().sqrt();
/// let mut context = Context::new(&Session::new(), space);
/// assert_eq!(distance.compute(&mut context)?, Value::from([5.0]));
/// # Ok::<(), atomese_atomspace::Error>(())
/// ```
///
/// # Panics
/// Building one panics if the process has no memory left for even one more atom.
#[derive(Clone, Debug)]
pub struct Formula(Atom);

fn made(atom: Result<Atom>) -> Formula {
    Formula(atom.expect("there is room for one more atom"))
}

fn link<const N: usize>(ty: Type, members: [&Formula; N]) -> Formula {
    made(Atom::unchecked_link(ty, &members.map(Formula::as_atom)))
}

macro_rules! links {
    ($($method:ident($($other:ident),*): $ty:ident($($member:ident),*), $doc:literal;)*) => {$(
        #[doc = concat!($doc, " See [`", stringify!($ty), "`](types::", stringify!($ty), ").")]
        #[must_use]
        pub fn $method(&self $(, $other: impl Into<Self>)*) -> Self {
            links!(@call $ty, self, [$($other)*], [$($member)*])
        }
    )*};
    (@call $ty:ident, $self:ident, [$($other:ident)*], []) => { link(types::$ty, [$self $(, &$other.into())*]) };
    (@call $ty:ident, $self:ident, [$other:ident], [$first:ident]) => { link(types::$ty, [&$first.into(), $self]) };
}

impl Formula {
    /// The vector under `key`, read anew each time that the formula is computed.
    pub fn value_of(atom: &Atom, key: &Atom) -> Self {
        link(types::FloatValueOfLink, [&atom.into(), &key.into()])
    }

    /// 0, 1, 2 and so on, made where it is used.
    pub fn range(len: usize) -> Self {
        link(types::RangeLink, [&(len as f64).into()])
    }

    /// One number, repeated.
    pub fn fill(len: usize, number: impl Into<Self>) -> Self {
        link(types::FillLink, [&(len as f64).into(), &number.into()])
    }

    /// Uniform numbers in [0, 1), the same for one seed on every device.
    pub fn random(len: usize, seed: u32) -> Self {
        link(
            types::RandomVectorLink,
            [&(len as f64).into(), &f64::from(seed).into()],
        )
    }

    links! {
        floor(): FloorLink(), "Rounds down.";
        heaviside(): HeavisideLink(), "1 from zero upward, and else 0.";
        abs(): AbsLink(), "The absolute value.";
        sqrt(): SqrtLink(), "The square root.";
        exp(): ExpLink(), "The natural exponential.";
        ln(): LogLink(), "The natural logarithm.";
        log2(): Log2Link(), "The logarithm to base 2.";
        sin(): SineLink(), "The sine.";
        cos(): CosineLink(), "The cosine.";
        tan(): TanLink(), "The tangent.";
        tanh(): TanhLink(), "The hyperbolic tangent.";
        pow(exponent): PowLink(), "The power.";
        sum(): AccumulateLink(), "The sum of the elements.";
        mean(): MeanLink(), "The mean of the elements.";
        running_sum(): RunningSumLink(), "The sum up to each element.";
        min_element(): MinElementLink(), "The least element.";
        max_element(): MaxElementLink(), "The greatest element.";
        arg_min(): ArgMinLink(), "The position of the least element.";
        arg_max(): ArgMaxLink(), "The position of the greatest element.";
        less_than(other): BoolLessThanLink(), "A bit for each pair of elements.";
        greater_than(other): BoolGreaterThanLink(), "A bit for each pair of elements.";
        equal_to(other): BoolEqualLink(), "A bit for each pair of elements.";
        choose(chosen, other): WhereLink(), "`chosen` where this mask is true, and else `other`.";
        at(positions): ElementOfLink(positions), "The elements at these positions.";
        keep(mask): DecimateLink(mask), "The elements where the mask is true.";
    }

    /// The same numbers as a `FloatValue`, `Float32Value`, `BoolValue` or a device's own type.
    #[must_use]
    pub fn convert(&self, ty: Type) -> Self {
        link(
            types::ConvertLink,
            [&made(Atom::node(types::TypeNode, ty.name())), self],
        )
    }

    /// The same elements with these extents, so that they broadcast and have axes.
    #[must_use]
    pub fn reshape(&self, extents: &[usize]) -> Self {
        let extents: Vec<_> = extents.iter().map(|&extent| extent as f64).collect();
        link(types::ReshapeLink, [&made(Atom::number(extents)), self])
    }

    /// This sum, mean or extreme, taken along one axis: `x.sum().along(0)`. -1 is the last.
    #[must_use]
    pub fn along(&self, axis: i32) -> Self {
        link(types::AlongAxisLink, [&f64::from(axis).into(), self])
    }

    /// The same formula, computed on `cpu`, `gpu` or the device with this name.
    #[must_use]
    pub fn on_device(&self, device: &str) -> Self {
        link(
            types::OnDeviceLink,
            [&made(Atom::node(types::ItemNode, device)), self],
        )
    }

    /// The formula as an atom. A space can hold it unless it was given a vector or a value.
    pub fn as_atom(&self) -> &Atom {
        &self.0
    }

    /// Computes the formula. A result that a device computes stays there until it is read.
    pub fn compute(&self, context: &mut Context) -> Result<Value> {
        context.compute(&self.0)
    }
}

macro_rules! operands {
    ($($from:ty => |$it:ident| $formula:expr;)*) => {$(
        impl From<$from> for Formula {
            fn from($it: $from) -> Self {
                $formula
            }
        }
    )*};
}

operands! {
    f64 => |number| made(Atom::number([number]));
    &Formula => |formula| formula.clone();
    Atom => |atom| Self(atom);
    &Atom => |atom| Self(atom.clone());
    Value => |value| if let Value::Atom(atom) = value { Self(atom) } else { made(Atom::shim(value)) };
    &Value => |value| value.clone().into();
}

impl<T: 'static> From<Vec<T>> for Formula
where
    Value: From<Vector<T>>,
{
    fn from(items: Vec<T>) -> Self {
        Value::from(Vector::from(items)).into()
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident: $ty:ident $(, $number:ty)?;)*) => {$(
        operators!(@for Formula, $trait::$method: $ty $(, $number)?);
        operators!(@for &Formula, $trait::$method: $ty $(, $number)?);
    )*};
    (@for $formula:ty, $trait:ident::$method:ident: $ty:ident $(, $number:ty)?) => {
        impl<T: Into<Formula>> ops::$trait<T> for $formula {
            type Output = Formula;

            fn $method(self, other: T) -> Formula {
                link(types::$ty, [&self.into(), &other.into()])
            }
        }

        $(impl ops::$trait<$formula> for $number {
            type Output = Formula;

            fn $method(self, other: $formula) -> Formula {
                link(types::$ty, [&self.into(), &other.into()])
            }
        })?
    };
    (@unary $($formula:ty),*) => {$(
        impl ops::Neg for $formula {
            type Output = Formula;

            fn neg(self) -> Formula {
                self * -1.0
            }
        }

        impl ops::Not for $formula {
            type Output = Formula;

            fn not(self) -> Formula {
                link(types::BoolNotLink, [&self.into()])
            }
        }
    )*};
}

operators! {
    Add::add: PlusLink, f64;
    Sub::sub: MinusLink, f64;
    Mul::mul: TimesLink, f64;
    Div::div: DivideLink, f64;
    BitAnd::bitand: BoolAndLink;
    BitOr::bitor: BoolOrLink;
}
operators!(@unary Formula, &Formula);
