//! Program-scope variables: state that belongs to one build, and that no argument shows.
//!
//! A program that may have any is never shared or built a second time, and its launches keep their
//! order.

use std::sync::{Arc, OnceLock};

use super::Kernel;
use super::source::Source;
use crate::device::Ticket;
use crate::driver::BuildKind;
use crate::range::Grid;
use crate::{Device, Error, LaunchError, Result};

/// What the kernels of a program with variables have in common.
#[derive(Default)]
pub struct Variables {
    pub last_launch: Arc<Ticket>,
    /// The kernel and the sizes of the first launch, on PoCL.
    first_launch: OnceLock<(String, Grid)>,
    /// Whether the source really declares any, once that has been asked.
    are_declared: OnceLock<bool>,
}

/// Whether the options name a version of the language in which the device takes variables.
pub fn are_allowed(device: Device, flags: &str) -> bool {
    let mut versions = flags
        .split_whitespace()
        .filter_map(|flag| flag.strip_prefix("-cl-std="));
    match versions.next_back() {
        None => false,
        Some(version) if version.starts_with("CL1") => false,
        Some(version) => !(version.starts_with("CL3") && has_variables_by_accident(device)),
    }
}

/// Before version 4, PoCL offers no variables, but compiles them as OpenCL C 2.0. It makes a library
/// for each kernel and launch size, and each library gets its own.
fn has_variables_by_accident(device: Device) -> bool {
    let info = device.info();
    let major = info
        .driver
        .split('.')
        .next()
        .and_then(|major| major.parse::<u32>().ok());
    info.is_pocl() && major.is_some_and(|major| major < 4)
}

/// Refuses variables that the compiler would take and the driver cannot run: rusticl aborts on them.
pub fn check_support(device: Device, name: &str, source: &Source) -> Result<()> {
    let info = device.info();
    if info.platform != "rusticl"
        || !are_allowed(device, &source.flags)
        || !declares_any(device, source)
    {
        return Ok(());
    }
    let cause = "it has no program-scope variables; keep the state in a vector";
    Err(Error::Unsupported {
        place: info.name.clone(),
        program: name.into(),
        cause,
    })
}

/// An option that keeps PoCL from giving two builds of one source the same libraries.
pub fn separating_flag(device: Device, flags: &str) -> String {
    if has_variables_by_accident(device) && are_allowed(device, flags) {
        format!(" -D ATOMESE_BUILD={}", device.next_id())
    } else {
        String::new()
    }
}

impl Kernel {
    /// Refuses a launch that would not see the variables which earlier ones have written.
    #[inline]
    pub(crate) fn check_variables(&self, grid: &Grid) -> Result<()> {
        match (&self.compiled.variables, &self.compiled.source) {
            (Some(variables), Some(source)) if has_variables_by_accident(self.device()) => {
                variables.admit(self, source, grid)
            }
            _ => Ok(()),
        }
    }
}

impl Variables {
    #[cold]
    fn admit(&self, kernel: &Kernel, source: &Source, grid: &Grid) -> Result<()> {
        let (first, first_grid) = self
            .first_launch
            .get_or_init(|| (kernel.name().into(), *grid));
        if first == kernel.name() && first_grid == grid {
            return Ok(());
        }
        if !*self
            .are_declared
            .get_or_init(|| declares_any(kernel.device(), source))
        {
            return Ok(());
        }
        Err(kernel.refuse(LaunchError::SeparateVariables {
            version: kernel.device().info().driver.clone(),
            first_kernel: first.clone(),
            items: first_grid.items.as_slice().into(),
        }))
    }
}

/// Builds the source in a version of the language where they are optional, and looks for the
/// complaint of a device that lacks them.
fn declares_any(device: Device, source: &Source) -> bool {
    let others = source
        .flags
        .split_whitespace()
        .filter(|flag| !flag.starts_with("-cl-std="));
    let flags = Vec::from_iter(others.chain(["-cl-std=CL3.0", "-w"])).join(" ");
    match device.compile_with(&source.text, &flags, BuildKind::Plain, false) {
        Ok(Ok(_)) => false,
        Ok(Err(log)) => {
            log.contains("must reside in constant") || log.contains("cannot be declared static")
        }
        Err(_) => true,
    }
}
