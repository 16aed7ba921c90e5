//! Generates [`Unary`] and [`Binary`] from the table of functions, and adds the operators.

use num_traits::Float;

use crate::limits::MAX_MULTIPLIED_EXPONENT;

/// How much code a function becomes on a device. Kernels unroll only around cheap ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    /// A few instructions.
    Cheap,
    /// A library routine, such as `exp`.
    Costly,
}

/// Receives a function as a closure of a type of its own, so that a loop over it is compiled
/// once for each function, with no branch inside.
pub(crate) trait UnaryVisitor<T> {
    fn visit(self, function: impl Fn(T) -> T);
}

/// The same as [`UnaryVisitor`], for a function of two elements.
pub(crate) trait BinaryVisitor<T> {
    fn visit(self, function: impl Fn(T, T) -> T);
}

/// Defines an enum of functions that all have the same operands.
macro_rules! define_enum {
    (
        $(#[$attribute:meta])* $name:ident($($operand:ident),+), $visitor:ident, $table:tt
    ) => {
        define_enum!(@rows $(#[$attribute])* $name, ($($operand: T),+), ($($operand),+), $visitor, $table);
    };
    (
        @rows $(#[$attribute:meta])* $name:ident, ($($parameter:tt)+), $operands:tt, $visitor:ident,
        {$($variant:ident: $cost:ident, $doc:literal, |$($x:ident),+| $rust:expr, $opencl:literal;)*}
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[doc = $doc] $variant,)*
        }

        #[allow(clippy::redundant_closure, reason = "all rows have one form")]
        impl $name {
            /// The function's result. A Boolean is 0 or 1.
            #[inline(always)]
            pub fn apply<T: Float>(self, $($parameter)+) -> T {
                match self {
                    $(Self::$variant => (|$($x: T),+| $rust)$operands,)*
                }
            }

            #[inline(always)]
            pub(crate) fn accept<T: Float>(self, visitor: impl $visitor<T>) {
                match self {
                    $(Self::$variant => visitor.visit(#[inline(always)] |$($x: T),+| $rust),)*
                }
            }

            /// An expression of OpenCL C, with `$x` and `$y` for the operands and `$T` for their type.
            pub fn opencl_template(self) -> &'static str {
                match self {
                    $(Self::$variant => $opencl,)*
                }
            }

            /// How much code it becomes on a device.
            pub fn cost(self) -> Cost {
                match self {
                    $(Self::$variant => Cost::$cost,)*
                }
            }
        }
    };
}

/// Takes the table's rows without their names, and adds the operators. Those are not in the table,
/// because their links have rules of their own for padding and for symbolic operands.
macro_rules! define_functions {
    (
        unary {$(
            $unary:ident, $_unary_method:ident, $_unary_link:ident: $unary_cost:ident,
            $unary_doc:literal, |$operand:ident| $unary_rust:expr, $unary_opencl:literal, $_unary_derivative:expr;
        )*}
        binary {$(
            $binary:ident, $_binary_method:ident, $_binary_link:ident: $binary_cost:ident,
            $binary_doc:literal, |$left:ident, $right:ident| $binary_rust:expr,
            $binary_opencl:literal, $_binary_derivative:expr;
        )*}
    ) => {
        define_enum! {
            /// A function of one element. `Not` takes a Boolean, and the others a float.
            Unary(x), UnaryVisitor, {
                $($unary: $unary_cost, $unary_doc, |$operand| $unary_rust, $unary_opencl;)*
                Not: Cheap, "Logical negation.", |x| from_bool(x.is_zero()), "!$x";
            }
        }

        define_enum! {
            /// A function of two elements of one type. `And` and `Or` take Booleans, and the
            /// others floats.
            Binary(x, y), BinaryVisitor, {
                $($binary: $binary_cost, $binary_doc, |$left, $right| $binary_rust, $binary_opencl;)*
                Add: Cheap, "The sum.", |x, y| x + y, "$x + $y";
                Subtract: Cheap, "The difference.", |x, y| x - y, "$x - $y";
                Multiply: Cheap, "The product.", |x, y| x * y, "$x * $y";
                Divide: Cheap, "The quotient.", |x, y| x / y, "$x / $y";
                Min: Cheap, "The lesser. Any number beats NaN.",
                    |x, y| if y < x || x.is_nan() { y } else { x }, "$y < $x || isnan($x) ? $y : $x";
                Max: Cheap, "The greater. Any number beats NaN.",
                    |x, y| if y > x || x.is_nan() { y } else { x }, "$y > $x || isnan($x) ? $y : $x";
                Less: Cheap, "Whether the first is less.", |x, y| from_bool(x < y), "$x < $y";
                Equal: Cheap, "Whether both are equal.", |x, y| from_bool(x == y), "$x == $y";
                And: Cheap, "Logical conjunction.",
                    |x, y| from_bool(!x.is_zero() && !y.is_zero()), "$x & $y";
                Or: Cheap, "Logical disjunction.",
                    |x, y| from_bool(!x.is_zero() || !y.is_zero()), "$x | $y";
            }
        }
    };
}

crate::elementwise_functions!(define_functions);

impl Binary {
    /// Whether the result is a Boolean.
    pub fn returns_bool(self) -> bool {
        matches!(self, Self::Less | Self::Equal | Self::And | Self::Or)
    }

    pub(crate) fn takes_bools(self) -> bool {
        matches!(self, Self::And | Self::Or)
    }
}

#[inline(always)]
fn from_bool<T: Float>(is_true: bool) -> T {
    if is_true { T::one() } else { T::zero() }
}

/// Exponentiation by squaring for small whole exponents. `kernels/fused/power.cl` is its twin.
#[inline(always)]
fn power<T: Float>(base: T, exponent: T) -> T {
    let mut remaining = match exponent.abs().to_u32() {
        Some(whole) if exponent.floor() == exponent && whole <= MAX_MULTIPLIED_EXPONENT => whole,
        _ => return base.powf(exponent),
    };
    let mut product = T::one();
    let mut square = base;
    while remaining > 0 {
        if remaining & 1 == 1 {
            product = product * square;
        }
        square = square * square;
        remaining >>= 1;
    }
    if exponent < T::zero() {
        T::one() / product
    } else {
        product
    }
}
