//! [`Formula`]: builds the numeric links from Rust, with ordinary operators and methods.

use std::ops;

use super::Context;
use crate::error::Result;
use crate::matrix::{Matrix, Side};
use crate::store::Atom;
use crate::types::{self, Type};
use crate::value::tensor::TensorValue;
use crate::value::{Value, Vector};

/// An Atomese formula that belongs to no space. Building one computes nothing, and it can be
/// computed again and again. Operands can be formulas, numbers, vectors, values or atoms.
///
/// One element is broadcast. Any other difference in length is an [error](crate::ShapeError), where
/// a script would pad or truncate.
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
pub struct Formula {
    atom: Atom,
}

pub(super) fn expect_atom(atom: Result<Atom>) -> Formula {
    Formula {
        atom: atom.expect("there is room for one more atom"),
    }
}

pub(super) fn link<const N: usize>(ty: Type, members: [&Formula; N]) -> Formula {
    expect_atom(Atom::unchecked_link(ty, &members.map(Formula::as_atom)))
}

/// Defines methods that each make one link, whose members are `self` and then the arguments.
macro_rules! methods {
    ($($method:ident($($argument:ident),*): $ty:ident, $doc:literal;)*) => {$(
        #[doc = concat!($doc, " See [`", stringify!($ty), "`](types::", stringify!($ty), ").")]
        #[must_use]
        pub fn $method(&self $(, $argument: impl Into<Self>)*) -> Self {
            link(types::$ty, [self $(, &$argument.into())*])
        }
    )*};
}

/// Defines a method for each row of the table of elementwise functions.
macro_rules! function_methods {
    (
        unary { $($_u:ident, $unary:ident, $unary_link:ident: $_u_cost:ident, $unary_doc:literal, $($_u_code:expr),+;)* }
        binary { $(
            $_b:ident, $binary:ident, $binary_link:ident: $_b_cost:ident, $binary_doc:literal,
            |$_left:ident, $right:ident| $($_b_code:expr),+;
        )* }
    ) => {
        methods! {
            $($unary(): $unary_link, $unary_doc;)*
            $($binary($right): $binary_link, $binary_doc;)*
        }
    };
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

    tensor::elementwise_functions!(function_methods);

    methods! {
    sum(): AccumulateLink, "The sum of the elements.";
    mean(): MeanLink, "The mean of the elements.";
    running_sum(): RunningSumLink, "The sum up to each element.";
    min_element(): MinElementLink, "The least element.";
    max_element(): MaxElementLink, "The greatest element.";
    arg_min(): ArgMinLink, "The position of the least element.";
    arg_max(): ArgMaxLink, "The position of the greatest element.";
    less_than(other): BoolLessThanLink, "A bit for each pair of elements.";
    greater_than(other): BoolGreaterThanLink, "A bit for each pair of elements.";
    equal_to(other): BoolEqualLink, "A bit for each pair of elements.";
    choose(chosen, other): WhereLink, "`chosen` where this mask is true, and else `other`.";
    transpose(): TransposeLink, "Rows for columns.";
    softmax(): SoftmaxLink, "The softmax of a vector, or of each row.";
    log_softmax(): LogSoftmaxLink, "Its logarithm.";
    cross_entropy(targets): CrossEntropyLink, "For each row, minus its log-softmax at its target.";
    rows_at(indices): RowsAtLink, "The rows at these positions.";
    pass_messages(features): PassMessagesLink, "The sum of the features that reach each node of this graph.";
    dropout(rate): DropoutLink, "Sets a share of the elements to 0 at random.";
    shuffle(): ShuffleLink, "The rows in a random order.";
    stop_gradient(): StopGradientLink, "The same numbers, through which no gradient passes.";
    }

    /// The elements at these positions. See [`ElementOfLink`](types::ElementOfLink).
    #[must_use]
    pub fn at(&self, positions: impl Into<Self>) -> Self {
        link(types::ElementOfLink, [&positions.into(), self])
    }

    /// The elements where the mask is true. See [`DecimateLink`](types::DecimateLink).
    #[must_use]
    pub fn keep(&self, mask: impl Into<Self>) -> Self {
        link(types::DecimateLink, [&mask.into(), self])
    }

    /// The same numbers as a `FloatValue`, `Float32Value`, `BoolValue` or a device's own type.
    #[must_use]
    pub fn convert(&self, ty: Type) -> Self {
        link(
            types::ConvertLink,
            [&expect_atom(Atom::node(types::TypeNode, ty.name())), self],
        )
    }

    /// The same elements with these extents, so that they broadcast and have axes.
    #[must_use]
    pub fn reshape(&self, extents: &[usize]) -> Self {
        let extents: Vec<_> = extents.iter().map(|&extent| extent as f64).collect();
        link(
            types::ReshapeLink,
            [&expect_atom(Atom::number(extents)), self],
        )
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
            [&expect_atom(Atom::node(types::ItemNode, device)), self],
        )
    }

    /// The formula as an atom. A space can hold it unless it was given a vector or a value.
    /// Executing that atom treats unequal lengths as a script does.
    pub fn as_atom(&self) -> &Atom {
        &self.atom
    }

    /// Computes the formula. A result that a device computes stays there until it is read.
    pub fn compute(&self, context: &mut Context) -> Result<Value> {
        let outer = std::mem::replace(&mut context.refuses_unequal_lengths, true);
        let result = context.compute(&self.atom);
        context.refuses_unequal_lengths = outer;
        result
    }
}

impl Matrix {
    /// For formulas over the entries of this sparse matrix: each one's row's number in `vector`.
    pub fn by_row(&self, context: &Context, vector: &Self) -> Result<Formula> {
        self.expand_to_formula(context, vector, Side::Rows)
    }

    /// Like [`Self::by_row`], with each entry's column's number.
    pub fn by_column(&self, context: &Context, vector: &Self) -> Result<Formula> {
        self.expand_to_formula(context, vector, Side::Columns)
    }

    fn expand_to_formula(&self, context: &Context, vector: &Self, side: Side) -> Result<Formula> {
        let expanded = self.lazy().expand(vector.lazy(), side)?;
        Ok(TensorValue::wrap(expanded.into_tensor(), context.options.clone()).into())
    }
}

macro_rules! operands {
    ($($from:ty => |$operand:ident| $formula:expr;)*) => {$(
        impl From<$from> for Formula {
            fn from($operand: $from) -> Self {
                $formula
            }
        }
    )*};
}

operands! {
    f64 => |number| expect_atom(Atom::number([number]));
    &Formula => |formula| formula.clone();
    Atom => |atom| Self { atom };
    &Atom => |atom| atom.clone().into();
    Value => |value| match value {
        Value::Atom(atom) => atom.into(),
        other => expect_atom(Atom::shim(other)),
    };
    &Value => |value| value.clone().into();
    &Matrix => |matrix| Value::from(matrix.clone()).into();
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
