//! The table of elementwise functions. A new function needs a row here, and nothing else.
//!
//! From a row come the variant of `Unary` or `Binary`, the CPU's SIMD loop, the OpenCL source, the
//! gradient, the link that scripts call, its help text, and the method of `Formula`.

/// Hands the table of elementwise functions to the macro `$consumer`, after any `$prefix`.
///
/// A row has the function's variant, its name in Rust, and its name in scripts. Then come its
/// [`Cost`](crate::Cost), its documentation, and its definitions in Rust and in OpenCL C. The Rust
/// is generic over `T: Float`. In the OpenCL C, `$x` and `$y` are the operands, and `$T` their type.
/// Last comes its derivative by each operand, from the operands and the result.
#[macro_export]
macro_rules! elementwise_functions {
    ($consumer:ident $(, $prefix:tt)?) => {
        $consumer! {
            $($prefix)?
            unary {
                Floor, floor, FloorLink: Cheap, "Rounds each element down.",
                    |x| x.floor(), "floor($x)",
                    |x, _| x.constant(0.0);
                // The sign of a computed NaN differs between processors, so it must not count.
                Heaviside, heaviside, HeavisideLink: Cheap, "1 for each element from +0 upward, and else 0.",
                    |x| from_bool(x >= T::zero() && x.is_sign_positive()),
                    "$x >= 0 && !signbit($x)",
                    |x, _| x.constant(0.0);
                Log2, log2, Log2Link: Costly, "The logarithm of each element to base 2.",
                    |x| x.log2(), "log2($x)",
                    |x, _| std::f64::consts::LOG2_E / x;
                Sine, sin, SineLink: Costly, "The sine of each element, in radians.",
                    |x| x.sin(), "sin($x)",
                    |x, _| x.map(Unary::Cosine);
                Cosine, cos, CosineLink: Costly, "The cosine of each element, in radians.",
                    |x| x.cos(), "cos($x)",
                    |x, _| -1.0 * x.map(Unary::Sine);
                Tan, tan, TanLink: Costly, "The tangent of each element, in radians.",
                    |x| x.tan(), "tan($x)",
                    |_, y| 1.0 + y * y;
                Exp, exp, ExpLink: Costly, "The natural exponential of each element.",
                    |x| x.exp(), "exp($x)",
                    |_, y| y.clone();
                Abs, abs, AbsLink: Cheap, "The absolute value of each element.",
                    |x| x.abs(), "fabs($x)",
                    |x, _| x.is_positive() - (-1.0 * x).is_positive();
                Sqrt, sqrt, SqrtLink: Cheap, "The square root of each element.",
                    |x| x.sqrt(), "sqrt($x)",
                    |_, y| 0.5 / y;
                Log, ln, LogLink: Costly, "The natural logarithm of each element.",
                    |x| x.ln(), "log($x)",
                    |x, _| 1.0 / x;
                Tanh, tanh, TanhLink: Costly, "The hyperbolic tangent of each element.",
                    |x| x.tanh(), "tanh($x)",
                    |_, y| 1.0 - y * y;
                Sigmoid, sigmoid, SigmoidLink: Costly, "The logistic function of each element.",
                    |x| (T::one() + (-x).exp()).recip(), "1 / (1 + exp(-$x))",
                    |_, y| y * (1.0 - y);
                Relu, relu, ReluLink: Cheap, "Each element, or 0 if it is negative.",
                    |x| if x < T::zero() { T::zero() } else { x }, "$x < 0 ? 0 : $x",
                    |x, _| x.is_positive();
                LogSigmoid, log_sigmoid, LogSigmoidLink: Costly, "The logarithm of the logistic function, which never overflows.",
                    |x| x.min(T::zero()) - (-x.abs()).exp().ln_1p(), "fmin($x, 0) - log1p(exp(-fabs($x)))",
                    |x, _| (-1.0 * x).map(Unary::Sigmoid);
            }
            binary {
                Power, pow, PowLink: Costly, "The power. One element spreads; otherwise cut to the shorter.",
                    |base, exponent| power(base, exponent), "power_$T($x, $y)",
                    |base, exponent, y| [
                        exponent.or_zero(exponent * base.zip(Binary::Power, &(-1.0 + exponent))),
                        y.or_zero(y * base.map(Unary::Log)),
                    ];
            }
        }
    };
}
