//! Compiles a user's source, alone or with a probe of ours after it.

use super::log::name_the_source;
use super::source::Source;
use super::variables;
use crate::driver::{self, BuildKind, BuildOutcome};
use crate::{Device, Error, Result};

/// A program that compiled, with its kernels in the order of the source.
pub struct Output {
    pub program: driver::Program,
    pub kernels: Vec<(String, driver::Kernel)>,
}

impl Output {
    pub fn of(program: driver::Program) -> Result<Self> {
        let mut kernels = Vec::new();
        for name in program.kernel_names()? {
            let kernel = program.kernel(&name)?;
            kernels.push((name, kernel));
        }
        Ok(Self { program, kernels })
    }
}

/// Compiles `source`. An error's log calls it `name`.
pub fn kernels(device: Device, name: &str, source: &Source) -> Result<Output> {
    let log = match compile(device, "", source, BuildKind::WithParameterInfo)? {
        Ok(program) => return Output::of(program),
        Err(log) => log,
    };
    if log.contains("ptxas")
        && let Some(output) = with_parameterless_apart(device, source)?
    {
        return Ok(output);
    }
    let device = device.info().name.clone();
    Err(Error::Build {
        program: name.into(),
        device,
        log: name_the_source(&log, name),
    })
}

fn compile(device: Device, prefix: &str, source: &Source, kind: BuildKind) -> Result<BuildOutcome> {
    let text = [prefix, &source.text].concat();
    let flags = source.flags.clone() + &variables::separating_flag(device, &source.flags);
    device.compile_with(&text, &flags, kind, source.is_self_contained)
}

/// Builds `source` with code of ours after it. `None` if that does not compile.
pub fn with_appendix(
    device: Device,
    source: &Source,
    appendix: &str,
) -> Result<Option<driver::Program>> {
    let text = format!("{}\n\n{appendix}", source.text);
    // The user has had the warnings already, and these flags are not meant for the appendix.
    let mut flags: Vec<&str> = source.flags.split_whitespace().collect();
    flags.retain(|flag| !["-Werror", "-cl-opt-disable"].contains(flag));
    flags.push("-w");
    let outcome = device.compile_with(
        &text,
        &flags.join(" "),
        BuildKind::Plain,
        source.is_self_contained,
    )?;
    Ok(outcome.ok())
}

/// NVIDIA's assembler rejects the description of a kernel without parameters. Those kernels are
/// taken from a build without descriptions, and the rest from one where they have a parameter.
fn with_parameterless_apart(device: Device, source: &Source) -> Result<Option<Output>> {
    let Ok(bare) = compile(device, "", source, BuildKind::Plain)? else {
        return Ok(None);
    };
    let mut output = Output::of(bare)?;
    let mut macros = String::new();
    for (name, kernel) in &output.kernels {
        if kernel.is_parameterless() {
            macros += &format!("#define {name}(none) {name}(int unused)\n");
        }
    }
    let Ok(described) = compile(device, &macros, source, BuildKind::WithParameterInfo)? else {
        return Ok(None);
    };
    for (name, kernel) in &mut output.kernels {
        if !kernel.is_parameterless() {
            *kernel = described.kernel(name)?;
        }
    }
    Ok(Some(output))
}
