//! Finds the number types behind typedefs, which the driver reports only by name.
//!
//! The compiler is asked, in a second build: for each name, an empty kernel is added whose
//! required group size is the position of the built-in type that the name stands for.

use std::collections::HashMap;
use std::fmt::Write;

use super::signature::{NumberType, is_image};
use crate::driver::Describing;
use crate::{Device, ElementType, Result};

/// The number type of each of `names` that has one.
pub fn resolve(
    device: Device,
    source: &str,
    names: &[String],
) -> Result<HashMap<String, NumberType>> {
    let has_f64 = device.info().has_f64;
    let candidates: Vec<_> =
        NumberType::all().filter(|number| has_f64 || number.element != ElementType::F64).collect();
    let mut probe = format!("{source}\n\n");
    if has_f64 {
        probe.push_str("#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n");
    }
    for (at, name) in names.iter().enumerate() {
        probe.push_str("kernel __attribute__((reqd_work_group_size(1");
        for (position, number) in (1..).zip(&candidates) {
            let _ = write!(probe, " + {position} * __builtin_types_compatible_p({name}, {number})");
        }
        let _ = writeln!(probe, ", 1, 1))) void atomese_typedef_{at}(void) {{}}");
    }
    // A compiler without that built-in leaves the types unknown, and they are passed as bytes.
    let Ok(program) = device.compile(&probe, Describing::Nothing)? else {
        return Ok(HashMap::new());
    };
    let mut resolved = HashMap::new();
    for (at, name) in names.iter().enumerate() {
        let required = program.kernel(&format!("atomese_typedef_{at}"))?.limits.required_group;
        if let Some(number) = required.and_then(|[size, ..]| candidates.get(size.checked_sub(2)?)) {
            resolved.insert(name.clone(), *number);
        }
    }
    Ok(resolved)
}

/// Whether `name` could be a typedef or an enum.
pub fn may_be_number(name: &str) -> bool {
    let identifier = name.strip_prefix("enum ").unwrap_or(name);
    !matches!(name, "" | "void" | "half" | "sampler_t")
        && !is_image(name)
        && identifier.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
}
