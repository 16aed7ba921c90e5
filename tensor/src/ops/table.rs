//! The table of elementwise functions. A new function needs a row here, and nothing else.
//!
//! From a row come the variant of `Unary` or `Binary`, the CPU's SIMD loop, the OpenCL source, the
//! link that scripts call, its help text, and the method of `Formula`.

/// Hands the table of elementwise functions to the macro `$consumer`, after any `$prefix`.
///
/// A row has the function's variant, its name in Rust, and its name in scripts. Then come its
/// [`Cost`](crate::Cost), its documentation, and its definitions in Rust and in OpenCL C. The Rust
/// is generic over `T: Float`. In the OpenCL C, `$x` and `$y` are the operands, and `$T` their type.
#[macro_export]
macro_rules! elementwise_functions {
    ($consumer:ident $(, $prefix:tt)?) => {
        $consumer! {
            $($prefix)?
            unary {
                Floor, floor, FloorLink: Cheap, "Rounds each element down.",
                    |x| x.floor(), "floor($x)";
                // The sign of a computed NaN differs between processors, so it must not count.
                Heaviside, heaviside, HeavisideLink: Cheap, "1 for each element from +0 upward, and else 0.",
                    |x| from_bool(x >= T::zero() && x.is_sign_positive()),
                    "$x >= 0 && !signbit($x)";
                Log2, log2, Log2Link: Costly, "The logarithm of each element to base 2.",
                    |x| x.log2(), "log2($x)";
                Sine, sin, SineLink: Costly, "The sine of each element, in radians.",
                    |x| x.sin(), "sin($x)";
                Cosine, cos, CosineLink: Costly, "The cosine of each element, in radians.",
                    |x| x.cos(), "cos($x)";
                Tan, tan, TanLink: Costly, "The tangent of each element, in radians.",
                    |x| x.tan(), "tan($x)";
                Exp, exp, ExpLink: Costly, "The natural exponential of each element.",
                    |x| x.exp(), "exp($x)";
                Abs, abs, AbsLink: Cheap, "The absolute value of each element.",
                    |x| x.abs(), "fabs($x)";
                Sqrt, sqrt, SqrtLink: Cheap, "The square root of each element.",
                    |x| x.sqrt(), "sqrt($x)";
                Log, ln, LogLink: Costly, "The natural logarithm of each element.",
                    |x| x.ln(), "log($x)";
                Tanh, tanh, TanhLink: Costly, "The hyperbolic tangent of each element.",
                    |x| x.tanh(), "tanh($x)";
                Sigmoid, sigmoid, SigmoidLink: Costly, "The logistic function of each element.",
                    |x| (T::one() + (-x).exp()).recip(), "1 / (1 + exp(-$x))";
            }
            binary {
                Power, pow, PowLink: Costly, "The power. One element spreads; otherwise cut to the shorter.",
                    |base, exponent| power(base, exponent), "power_$T($x, $y)";
            }
        }
    };
}
