//! Finds the number types behind typedefs, and the sizes of structs: the driver reports only names.
//!
//! The compiler is asked, in a second build: for each question, an empty kernel is added whose
//! required group size is the answer.

use std::collections::HashMap;
use std::fmt::Write;

use super::signature::{NumberType, is_image};
use super::source::Source;
use crate::driver::Describing;
use crate::{Device, ElementType, Result};

/// A size is asked for in this many bytes, since a group cannot be as large as a struct.
const SIZE_DIGITS: usize = 3;

/// What is behind a name.
#[derive(Clone, Copy)]
pub struct Resolved {
    pub number: Option<NumberType>,
    pub size: Option<usize>,
}

/// What the compiler can tell of `names`.
pub fn resolve(
    device: Device,
    source: &Source,
    names: &[String],
) -> Result<HashMap<String, Resolved>> {
    // An incomplete struct has no size. Where both fail, the types are passed as bytes.
    match ask(device, source, names, SIZE_DIGITS)? {
        Some(resolved) => Ok(resolved),
        None => Ok(ask(device, source, names, 0)?.unwrap_or_default()),
    }
}

fn ask(
    device: Device,
    source: &Source,
    names: &[String],
    digits: usize,
) -> Result<Option<HashMap<String, Resolved>>> {
    let has_f64 = device.info().has_f64;
    let exists = |number: &NumberType| match number.element {
        ElementType::F64 => has_f64,
        ElementType::F16 => number.lanes == 1,
        _ => true,
    };
    let candidates: Vec<_> = NumberType::all().filter(exists).collect();
    let mut probe = format!("{}\n\n", source.text);
    if has_f64 {
        probe.push_str("#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n");
    }
    for (at, name) in names.iter().enumerate() {
        let position = (1..).zip(&candidates).map(|(position, number)| {
            format!("{position} * __builtin_types_compatible_p({name}, {number})")
        });
        let sizes = (0..digits).map(|digit| format!("(sizeof({name}) >> {} & 255)", 8 * digit));
        for (question, answer) in
            [Vec::from_iter(position).join(" + ")].into_iter().chain(sizes).enumerate()
        {
            let _ = writeln!(
                probe,
                "kernel __attribute__((reqd_work_group_size(1 + {answer}, 1, 1))) void atomese_type_{at}_{question}(void) {{}}"
            );
        }
    }
    let Ok(program) = device.compile_with(
        &probe,
        &source.flags,
        Describing::Nothing,
        source.is_self_contained,
    )?
    else {
        return Ok(None);
    };
    let mut resolved = HashMap::new();
    for (at, name) in names.iter().enumerate() {
        let answer = |question| {
            let kernel = program.kernel(&format!("atomese_type_{at}_{question}")).ok()?;
            kernel.limits.required_group.map(|[size, ..]| size - 1)
        };
        let number =
            answer(0).and_then(|position| candidates.get(position.checked_sub(1)?)).copied();
        let size =
            (0..digits).map(|digit| Some(answer(digit + 1)? << (8 * digit))).sum::<Option<usize>>();
        resolved.insert(name.clone(), Resolved { number, size: size.filter(|size| *size > 0) });
    }
    Ok(Some(resolved))
}

/// Whether `name` could be a typedef, an enum, a struct or a union.
pub fn is_users_own(name: &str) -> bool {
    let identifier = ["enum ", "struct ", "union "]
        .iter()
        .find_map(|tag| name.strip_prefix(tag))
        .unwrap_or(name);
    !matches!(name, "" | "void" | "sampler_t")
        && !is_image(name)
        && identifier.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
}
