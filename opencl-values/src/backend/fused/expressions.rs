//! Writes a kernel's steps as OpenCL C. Only numbers go into the text, and never a user's name.

use tensor::backend::{Instruction, Kernel, Step, StepId};
use tensor::limits::MAX_MULTIPLIED_EXPONENT;
use tensor::{Binary, Cost, Element};

use crate::backend::storage_type;

pub(super) fn type_name(element: Element) -> &'static str {
    storage_type(element).opencl_name()
}

/// Whether a step becomes a long routine of the device's maths library.
pub(super) fn is_costly(step: &Step) -> bool {
    match step.instruction {
        Instruction::Unary(op, _) => op.cost() == Cost::Costly,
        Instruction::Binary(op, ..) => op.cost() == Cost::Costly,
        _ => false,
    }
}

/// The functions that the steps call, besides OpenCL's own.
pub(super) fn helper_functions(kernel: &Kernel) -> String {
    let mut text = String::new();
    if kernel
        .steps
        .iter()
        .any(|step| matches!(step.instruction, Instruction::Random { .. }))
    {
        text += &kernels::builtin::source("random.cl");
    }
    for element in [Element::F32, Element::F64] {
        let is_power = |step: &Step| {
            step.element == element
                && matches!(step.instruction, Instruction::Binary(Binary::Power, ..))
        };
        if kernel.steps.iter().any(is_power) {
            text += &kernels::builtin::source("power.cl")
                .replace("REAL", type_name(element))
                .replace("LARGEST", &MAX_MULTIPLIED_EXPONENT.to_string());
        }
    }
    text
}

/// The body of a function that stores the `side_outputs` and returns `result`. Steps that neither
/// needs are left out.
pub(super) fn function_body(kernel: &Kernel, result: StepId, side_outputs: &[StepId]) -> String {
    let mut is_needed = vec![false; kernel.steps.len()];
    for step in side_outputs.iter().chain([&result]) {
        is_needed[step.index()] = true;
    }
    for (id, step) in kernel.numbered_steps().rev() {
        if is_needed[id.index()] {
            for operand in step.instruction.operands() {
                is_needed[operand.index()] = true;
            }
        }
    }

    let mut body = String::new();
    for (id, step) in kernel.numbered_steps() {
        if is_needed[id.index()] {
            body += &window_place(id, step);
            body += &format!(
                "    const {} {id} = {};\n",
                type_name(step.element),
                expression(kernel, id, step)
            );
        }
    }
    for (index, step) in side_outputs.iter().enumerate() {
        body += &format!("    output{index}[i] = {step};\n");
    }
    body + &format!("    return {result};\n")
}

/// Where a window reads. With the division out of the way, its load needs no branch, and overlaps with others.
fn window_place(id: StepId, step: &Step) -> String {
    let Instruction::LoadWindow {
        pitch,
        shift,
        width,
        ..
    } = step.instruction
    else {
        return String::new();
    };
    let position = if step.is_uniform { "0" } else { "(origin + i)" };
    format!(
        "    const ulong {id}_column = {position} % {width} + {shift};\n    \
         const ulong {id}_place = {position} / {width} * {pitch} + {id}_column;\n"
    )
}

/// `i` is the position in this launch, and `origin + i` that in the whole tensor.
fn expression(kernel: &Kernel, id: StepId, step: &Step) -> String {
    let ty = type_name(step.element);
    match step.instruction {
        Instruction::Load { input } if step.is_uniform => format!("{input}[0]"),
        // The caller has loaded it, perhaps as a part of a pack.
        Instruction::Load { input } => format!("x{}", input.index()),
        Instruction::LoadPadded { input, fill } => {
            format!("i < len{} ? ({ty}){input}[i] : {fill}", input.index())
        }
        Instruction::LoadRepeated {
            input,
            inner,
            period,
        } => {
            format!("{input}[(origin + i) / {period} * {inner} + (origin + i) % {inner}]")
        }
        Instruction::LoadWindow { input, pitch, .. } => {
            format!("{id}_column < {pitch} ? ({ty}){input}[{id}_place] : 0")
        }
        Instruction::Gather { input, index } if kernel[index].element == Element::U32 => {
            format!(
                "{index} < len{} ? ({ty}){input}[{index}] : 0",
                input.index()
            )
        }
        Instruction::Gather { input, index } => {
            format!(
                "{input}[min(convert_ulong_sat(round({index})), len{} - 1)]",
                input.index()
            )
        }
        Instruction::Constant { bits } => bits.to_string(),
        Instruction::Position => "origin + i".into(),
        Instruction::Random { seed } if step.element == Element::F32 => {
            format!("(random_bits({seed}, i) >> 40) * 0x1p-24f")
        }
        Instruction::Random { seed } => format!("(random_bits({seed}, i) >> 11) * 0x1p-53"),
        Instruction::Unary(op, x) => fill_in(op.opencl_template(), ty, x, x),
        Instruction::Binary(op, x, y) => fill_in(op.opencl_template(), ty, x, y),
        Instruction::Select {
            mask,
            if_true,
            if_false,
        } => format!("{mask} ? {if_true} : {if_false}"),
        Instruction::Convert(x) => match step.element {
            Element::Bool => format!("{x} != 0"),
            Element::U32 => format!("convert_uint_sat({x})"),
            Element::F32 | Element::F64 => x.to_string(),
        },
    }
}

fn fill_in(template: &str, ty: &str, x: StepId, y: StepId) -> String {
    template
        .replace("$x", &x.to_string())
        .replace("$y", &y.to_string())
        .replace("$T", ty)
}
