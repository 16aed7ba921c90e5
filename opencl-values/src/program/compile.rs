//! Runs a driver's compiler, and makes up for its habits.

use super::source::Source;
use crate::driver::{self, Describing};
use crate::{Device, Error, Result};

/// Compiles `source`, and makes each of its kernels in the order of the source.
pub fn kernels(
    device: Device,
    name: &str,
    source: &Source,
) -> Result<Vec<(String, driver::Kernel)>> {
    let log = match compile(device, "", source, Describing::Parameters)? {
        Ok(program) => return each_kernel(&program),
        Err(log) => log,
    };
    if log.contains("ptxas")
        && let Some(kernels) = with_parameterless_apart(device, source)?
    {
        return Ok(kernels);
    }
    let device = device.info().name.clone();
    Err(Error::Build { program: name.into(), device, log: name_the_source(&log, name) })
}

fn compile(
    device: Device,
    prefix: &str,
    source: &Source,
    describing: Describing,
) -> Result<Result<driver::Program, String>> {
    device.compile_with(
        &[prefix, &source.text].concat(),
        &source.flags,
        describing,
        source.is_self_contained,
    )
}

pub fn each_kernel(program: &driver::Program) -> Result<Vec<(String, driver::Kernel)>> {
    let names = program.kernel_names()?.into_iter();
    names.map(|name| program.kernel(&name).map(|kernel| (name, kernel))).collect()
}

/// NVIDIA's assembler rejects the description of a kernel without parameters. Those kernels are
/// taken from a build without descriptions, and the rest from one where they have a parameter.
fn with_parameterless_apart(
    device: Device,
    source: &Source,
) -> Result<Option<Vec<(String, driver::Kernel)>>> {
    let Ok(bare) = compile(device, "", source, Describing::Nothing)? else { return Ok(None) };
    let mut kernels = each_kernel(&bare)?;
    let macros: String = (kernels.iter().filter(|(_, kernel)| kernel.is_parameterless()))
        .map(|(name, _)| format!("#define {name}(none) {name}(int unused)\n"))
        .collect();
    let Ok(described) = compile(device, &macros, source, Describing::Parameters)? else {
        return Ok(None);
    };
    for (name, kernel) in kernels.iter_mut().filter(|(_, kernel)| !kernel.is_parameterless()) {
        *kernel = described.kernel(name)?;
    }
    Ok(Some(kernels))
}

/// Puts `name` where a log has NVIDIA's or PoCL's own name for the source.
fn name_the_source(log: &str, name: &str) -> String {
    let renamed = log.split_inclusive([' ', '\n', '=']).map(|word| match word.split_once(':') {
        Some((file, place)) if file == "<kernel>" || file.contains("/tempfile_") => {
            format!("{name}:{place}")
        }
        _ => word.into(),
    });
    renamed.collect()
}
