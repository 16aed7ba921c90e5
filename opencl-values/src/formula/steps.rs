//! Writes a kernel's steps as OpenCL C. Only numbers go into the text, and never a user's name.

use atomspace::backend::{
    Binary, Element, Instruction, Kernel, LARGEST_MULTIPLIED_POWER, Step, Unary,
};

use crate::ElementType;

pub fn stored_type(element: Element) -> ElementType {
    match element {
        Element::Bool => ElementType::U8,
        Element::F32 => ElementType::F32,
        Element::F64 => ElementType::F64,
    }
}

pub fn type_name(element: Element) -> &'static str {
    stored_type(element).opencl_name()
}

/// The input that a step reads at every position in turn. The caller loads it, and may do so for
/// several positions at once.
pub fn streamed(step: &Step) -> Option<usize> {
    match step.instruction {
        Instruction::Load { input } if !step.is_uniform => Some(input),
        _ => None,
    }
}

/// Whether a step becomes a long routine.
pub fn is_long(step: &Step) -> bool {
    use Unary::{Cosine, Exp, Log, Log2, Sine, Tan, Tanh};
    matches!(
        step.instruction,
        Instruction::Unary(Exp | Log | Log2 | Sine | Cosine | Tan | Tanh, _)
            | Instruction::Binary(Binary::Power, ..)
    )
}

/// The functions that the steps call, besides OpenCL's own.
pub fn routines(kernel: &Kernel) -> String {
    let mut text = String::new();
    if kernel
        .steps
        .iter()
        .any(|step| matches!(step.instruction, Instruction::Random { .. }))
    {
        text += include_str!("random.cl");
    }
    for element in [Element::F32, Element::F64] {
        let is_power = |step: &Step| {
            step.element == element
                && matches!(step.instruction, Instruction::Binary(Binary::Power, ..))
        };
        if kernel.steps.iter().any(is_power) {
            text += &include_str!("power.cl")
                .replace("REAL", type_name(element))
                .replace("LARGEST", &LARGEST_MULTIPLIED_POWER.to_string());
        }
    }
    text
}

/// The statements that compute and return the step `result`.
pub fn statements(kernel: &Kernel, result: usize) -> String {
    let mut is_needed = vec![false; result + 1];
    is_needed[result] = true;
    let mut lines = vec![format!("    return v{result};\n")];
    for (at, step) in kernel.steps[..=result].iter().enumerate().rev() {
        if is_needed[at] {
            step.instruction
                .operands()
                .for_each(|operand| is_needed[operand] = true);
            let ty = type_name(step.element);
            lines.push(format!("    const {ty} v{at} = {};\n", expression(step)));
        }
    }
    lines.into_iter().rev().collect()
}

fn expression(step: &Step) -> String {
    let ty = type_name(step.element);
    match step.instruction {
        Instruction::Load { input } if step.is_uniform => format!("input{input}[0]"),
        Instruction::Load { input } => format!("x{input}"),
        Instruction::LoadPadded { input, fill } => {
            format!("i < len{input} ? ({ty})input{input}[i] : v{fill}")
        }
        Instruction::Gather { input, position } => {
            format!("input{input}[min(convert_ulong_sat(round(v{position})), len{input} - 1)]")
        }
        Instruction::Constant { argument } => format!("argument{argument}"),
        Instruction::LoadRepeated { input, argument } => {
            let (inner, period) = (
                format!("argument{argument}"),
                format!("argument{}", argument + 1),
            );
            format!("input{input}[(origin + i) / {period} * {inner} + (origin + i) % {inner}]")
        }
        Instruction::Position => "origin + i".into(),
        Instruction::Random { argument } if step.element == Element::F32 => {
            format!("(random_bits(argument{argument}, i) >> 40) * 0x1p-24f")
        }
        Instruction::Random { argument } => {
            format!("(random_bits(argument{argument}, i) >> 11) * 0x1p-53")
        }
        Instruction::Unary(op, a) => unary(op, a),
        Instruction::Binary(op, a, b) => binary(op, ty, a, b),
        Instruction::Choose(mask, a, b) => format!("v{mask} ? v{a} : v{b}"),
        Instruction::Convert(a) if step.element == Element::Bool => format!("v{a} != 0"),
        Instruction::Convert(a) => format!("v{a}"),
    }
}

fn unary(op: Unary, a: usize) -> String {
    let function = match op {
        Unary::Heaviside => return format!("v{a} >= 0 && !signbit(v{a})"),
        Unary::Not => return format!("!v{a}"),
        Unary::Floor => "floor",
        Unary::Abs => "fabs",
        Unary::Sqrt => "sqrt",
        Unary::Exp => "exp",
        Unary::Log => "log",
        Unary::Log2 => "log2",
        Unary::Sine => "sin",
        Unary::Cosine => "cos",
        Unary::Tan => "tan",
        Unary::Tanh => "tanh",
    };
    format!("{function}(v{a})")
}

fn binary(op: Binary, ty: &str, a: usize, b: usize) -> String {
    let operator = match op {
        Binary::Power => return format!("power_{ty}(v{a}, v{b})"),
        Binary::Min => return format!("v{b} < v{a} || isnan(v{a}) ? v{b} : v{a}"),
        Binary::Max => return format!("v{b} > v{a} || isnan(v{a}) ? v{b} : v{a}"),
        Binary::Add => "+",
        Binary::Subtract => "-",
        Binary::Multiply => "*",
        Binary::Divide => "/",
        Binary::Less => "<",
        Binary::Equal => "==",
        Binary::And => "&",
        Binary::Or => "|",
    };
    format!("v{a} {operator} v{b}")
}
