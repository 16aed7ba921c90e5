//! Finds the numbers behind typedefs, arrays and atomics, and the sizes of structs. The driver
//! reports only names.
//!
//! The compiler is asked, in a second build: for each question, an empty kernel is added whose
//! required group size is the answer.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::compile;
use super::signature::{NumberType, Parameter, is_image};
use super::source::Source;
use crate::{Device, ElementType, Result, driver};

/// A size is asked for in this many bytes, since a group cannot be as large as a struct.
const SIZE_DIGITS: usize = 3;
/// The most axes of an array type whose elements are found.
const MAX_AXES: usize = 4;

const HAS_ATOMICS: &str = "__OPENCL_C_VERSION__ >= 200";
const HAS_LONG_ATOMICS: &str = "__OPENCL_C_VERSION__ >= 200 \
    && defined(cl_khr_int64_base_atomics) && defined(cl_khr_int64_extended_atomics)";

/// A type that a name may stand for.
struct Candidate {
    name: String,
    number: NumberType,
    /// The preprocessor's test for whether the type exists.
    condition: &'static str,
}

/// What is behind a name.
#[derive(Clone, Copy, Default)]
struct Resolved {
    number: Option<NumberType>,
    is_plain: bool,
    size: Option<usize>,
}

/// Tells each parameter whose type has a name of the user's what that stands for.
pub fn resolve<'a>(
    device: Device,
    source: &Source,
    parameters: impl Iterator<Item = &'a mut Parameter>,
) -> Result<()> {
    let mut unknown = BTreeMap::<String, Vec<&mut Parameter>>::new();
    for parameter in parameters {
        if parameter.number.is_none() && can_be_asked_about(&parameter.type_name) {
            unknown
                .entry(parameter.type_name.clone())
                .or_default()
                .push(parameter);
        }
    }
    if unknown.is_empty() {
        return Ok(());
    }
    let names = Vec::from_iter(unknown.keys().map(String::as_str));
    let answers = ask_about_all(device, source, &names)?;
    for (parameters, resolved) in unknown.into_values().zip(answers) {
        for parameter in parameters {
            parameter.number = resolved.number;
            parameter.size = resolved.size;
            parameter.takes_bytes = !resolved.is_plain;
        }
    }
    Ok(())
}

/// An incomplete struct has no size, which fails the build. Halving finds it, and spares the others.
fn ask_about_all(device: Device, source: &Source, names: &[&str]) -> Result<Vec<Resolved>> {
    if let Some(answers) = ask(device, source, names)? {
        return Ok(answers);
    }
    if names.len() == 1 {
        return Ok(vec![Resolved::default()]);
    }
    let (first, second) = names.split_at(names.len() / 2);
    Ok([
        ask_about_all(device, source, first)?,
        ask_about_all(device, source, second)?,
    ]
    .concat())
}

fn ask(device: Device, source: &Source, names: &[&str]) -> Result<Option<Vec<Resolved>>> {
    let candidates = candidates(device);
    let mut probe = String::new();
    if device.info().has_f64 {
        probe.push_str("#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n");
    }
    if device.info().has_f16 {
        probe.push_str("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n");
    }
    for (at, name) in names.iter().enumerate() {
        write_questions(&mut probe, &format!("atomese_type_{at}"), name, &candidates);
    }
    let Some(program) = compile::with_appendix(device, source, &probe)? else {
        return Ok(None);
    };
    let read = |at| read_answers(&program, &format!("atomese_type_{at}"), &candidates);
    Ok(Some((0..names.len()).map(read).collect()))
}

fn candidates(device: Device) -> Vec<Candidate> {
    use ElementType::{Bool, F16, F32, F64, I32, I64, U32, U64};
    let info = device.info();
    let mut candidates = Vec::new();
    for number in NumberType::all() {
        candidates.push(Candidate {
            name: number.to_string(),
            number,
            condition: "1",
        });
    }
    let single = |element| NumberType { element, lanes: 1 };
    candidates.push(Candidate {
        name: "bool".into(),
        number: single(Bool),
        condition: "1",
    });
    for element in [I32, U32, F32, I64, U64, F64] {
        candidates.push(Candidate {
            name: format!("atomic_{}", element.opencl_name()),
            number: single(element),
            condition: if element.size() == 4 {
                HAS_ATOMICS
            } else {
                HAS_LONG_ATOMICS
            },
        });
    }
    candidates.retain(|candidate| match candidate.number.element {
        F64 => info.has_f64,
        F16 => info.has_f16 || candidate.number.lanes == 1,
        _ => true,
    });
    candidates
}

/// Question 0 is the position of the type among the candidates, from 1; the others are its size.
fn write_questions(probe: &mut String, prefix: &str, name: &str, candidates: &[Candidate]) {
    // Each step takes one axis off an array, which is classed as a pointer, and leaves other types.
    let _ = writeln!(probe, "typedef __typeof__({name}) {prefix}_axis_0;");
    for axis in 0..MAX_AXES {
        let value = format!("(*({prefix}_axis_{axis} *)0)");
        let is_array = format!("__builtin_classify_type({value}) == __builtin_classify_type(\"\")");
        let element = format!("__builtin_choose_expr({is_array}, {value}, &{value})[0]");
        let _ = writeln!(
            probe,
            "typedef __typeof__({element}) {prefix}_axis_{};",
            axis + 1
        );
    }
    let _ = writeln!(probe, "enum {{ {prefix}_position =");
    for (position, candidate) in (1..).zip(candidates) {
        let Candidate {
            name, condition, ..
        } = candidate;
        let is_candidate =
            format!("__builtin_types_compatible_p({prefix}_axis_{MAX_AXES}, {name})");
        let _ = writeln!(
            probe,
            "#if {condition}\n{is_candidate} ? {position} :\n#endif"
        );
    }
    probe.push_str("0 };\n");
    let mut answers = vec![format!("{prefix}_position")];
    for digit in 0..SIZE_DIGITS {
        answers.push(format!("(sizeof({name}) >> {} & 255)", 8 * digit));
    }
    for (question, answer) in answers.iter().enumerate() {
        let attribute = format!("__attribute__((reqd_work_group_size(1 + {answer}, 1, 1)))");
        let _ = writeln!(
            probe,
            "kernel {attribute} void {prefix}_{question}(void) {{}}"
        );
    }
}

fn read_answers(program: &driver::Program, prefix: &str, candidates: &[Candidate]) -> Resolved {
    let answer = |question: usize| {
        let kernel = program.kernel(&format!("{prefix}_{question}")).ok()?;
        kernel.limits.required_group.map(|[size, ..]| size - 1)
    };
    let candidate = answer(0).and_then(|position| candidates.get(position.checked_sub(1)?));
    let digits = (0..SIZE_DIGITS).map(|digit| Some(answer(digit + 1)? << (8 * digit)));
    let size = digits.sum::<Option<usize>>().filter(|size| *size > 0);
    let is_plain = candidate.is_some_and(|Candidate { name, number, .. }| {
        *name == number.to_string() && size == Some(number.size())
    });
    Resolved {
        number: candidate.map(|found| found.number),
        is_plain,
        size,
    }
}

/// Whether `name` is a type that can be written in source, and has values in memory.
fn can_be_asked_about(name: &str) -> bool {
    let is_written = |letter: char| letter.is_alphanumeric() || "_ []".contains(letter);
    let is_opaque = matches!(name, "" | "void" | "sampler_t" | "queue_t") || is_image(name);
    !is_opaque && name.chars().all(is_written)
}
