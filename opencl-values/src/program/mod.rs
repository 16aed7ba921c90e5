//! Compiled programs and their kernels.
//!
//! `source` expands a program's files, `compile` builds them, and `signature` describes each
//! parameter. What the driver does not report, such as typedefs and the layout of structs, is found
//! by compiling small probes after the user's source.

mod cache;
mod compile;
mod log;
mod shifted;
mod signature;
mod source;
mod spirv;
mod struct_layout;
mod typedefs;
mod variables;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

pub use signature::Parameter;
pub use source::BuildOptions;
use source::Source;
use variables::Variables;

use crate::device::{KernelObject, digest};
use crate::driver::{self, KernelLimits};
use crate::structs::Layout;
use crate::{Device, Error, ProgramFileError, Result};

/// OpenCL C, compiled for one device.
///
/// A kernel is native code. Its arguments are checked against its signature, but nothing can
/// stop it from indexing past their ends, which on a CPU device overwrites the host's memory.
#[derive(Clone, Debug)]
pub struct Program {
    name: Arc<str>,
    device: Device,
    build: Arc<Build>,
}

/// What came of one run of the compiler.
#[derive(Debug)]
struct Build {
    kernels: Vec<Kernel>,
    warnings: String,
    /// Builds with the same digest can stand for each other. One has none if it has variables, or
    /// if the compiler has read files by itself.
    digest: Option<[u8; 32]>,
}

impl Program {
    /// Compiles `source`. Messages and the compiler's log call it `name`.
    pub fn from_source(device: Device, name: &str, source: &str) -> Result<Self> {
        Self::from_source_with(device, name, source, &BuildOptions::default())
    }

    /// Like [`Self::from_source`], with options. A program that was built before, from the same
    /// text, included files and options, comes from the cache in memory or the one on disk.
    pub fn from_source_with(
        device: Device,
        name: &str,
        source: &str,
        options: &BuildOptions,
    ) -> Result<Self> {
        let source =
            Source::new(Path::new(name), source, options).map_err(|cause| cause.at(name))?;
        let source = Arc::new(source);
        let digest = source
            .is_self_contained
            .then(|| digest(&[&source.flags, &source.text]));
        let build = || Build::of_source(device, name, &source, digest);
        let build = match digest {
            Some(digest) => cache::get_or_build(device, digest, build)?,
            None => Arc::new(build()?),
        };
        Ok(Self {
            name: name.into(),
            device,
            build,
        })
    }

    /// Reads and compiles a file of OpenCL C, or of SPIR-V.
    pub fn from_file(device: Device, path: impl AsRef<Path>) -> Result<Self> {
        Self::from_file_with(device, path, &BuildOptions::default())
    }

    /// Like [`Self::from_file`], with options.
    pub fn from_file_with(
        device: Device,
        path: impl AsRef<Path>,
        options: &BuildOptions,
    ) -> Result<Self> {
        let path = path.as_ref();
        let name = path.to_string_lossy();
        let bytes = source::read_file(path).map_err(|cause| cause.at(path))?;
        if path.extension() == Some("spv".as_ref()) || spirv::is_module(&bytes) {
            return Self::from_spirv(device, &name, &bytes, options);
        }
        if bytes.is_empty() {
            return Err(ProgramFileError::Empty.at(path));
        }
        let text = source::as_text(bytes).map_err(|cause| cause.at(path))?;
        Self::from_source_with(device, &name, &text, options)
    }

    /// Passes a SPIR-V module to a device that [takes it](crate::DeviceInfo::has_spirv).
    pub fn from_spirv(
        device: Device,
        name: &str,
        module: &[u8],
        options: &BuildOptions,
    ) -> Result<Self> {
        let build = Build::of_spirv(device, name, module, options)?;
        Ok(Self {
            name: name.into(),
            device,
            build: Arc::new(build),
        })
    }

    /// The compiler's warnings, one on each line. They are kept with a cached binary.
    pub fn warnings(&self) -> String {
        log::name_the_source(&self.build.warnings, &self.name)
    }

    /// Equal for programs of one device that can stand for each other. `None` if no other can.
    pub(crate) fn digest(&self) -> Option<[u8; 32]> {
        self.build.digest
    }

    /// The device that the program was compiled for.
    pub fn device(&self) -> Device {
        self.device
    }

    /// All kernels of the program.
    pub fn kernels(&self) -> &[Kernel] {
        &self.build.kernels
    }

    /// The kernel with this name.
    pub fn kernel(&self, name: &str) -> Result<&Kernel> {
        let kernels = self.kernels();
        match kernels.iter().find(|kernel| kernel.name() == name) {
            Some(kernel) => Ok(kernel),
            None => Err(Error::UnknownKernel {
                program: self.name.to_string(),
                name: name.into(),
                known: kernels.iter().map(Kernel::name).map(String::from).collect(),
            }),
        }
    }
}

impl Build {
    fn of_source(
        device: Device,
        name: &str,
        source: &Arc<Source>,
        digest: Option<[u8; 32]>,
    ) -> Result<Self> {
        variables::check_support(device, name, source)?;
        let output = compile::kernels(device, name, source)?;
        let has_variables = variables::are_allowed(device, &source.flags)
            && output.program.variable_bytes() != Some(0);
        let variables = has_variables.then(Arc::default);
        let mut kernels = Vec::new();
        for (name, kernel) in output.kernels {
            let parameters = kernel
                .parameters()?
                .into_iter()
                .map(Parameter::new)
                .collect();
            let compiled = Compiled::new(device, name, kernel, parameters, variables.clone());
            kernels.push(Compiled {
                source: Some(Arc::clone(source)),
                ..compiled
            });
        }
        let parameters = kernels.iter_mut().flat_map(|kernel| &mut kernel.parameters);
        typedefs::resolve(device, source, parameters)?;
        Ok(Self {
            kernels: kernels.into_iter().map(Kernel::new).collect(),
            warnings: log::warnings(&output.program.log()),
            digest: if has_variables { None } else { digest },
        })
    }

    fn of_spirv(device: Device, name: &str, module: &[u8], options: &BuildOptions) -> Result<Self> {
        let info = device.info();
        if !info.has_spirv {
            return Err(ProgramFileError::SpirvUnsupported {
                device: info.name.clone(),
            }
            .at(name));
        }
        let module = spirv::Module::read(module).map_err(|cause| cause.at(name))?;
        let bytes = bytemuck::cast_slice(module.words());
        let output = match device.compile_spirv(bytes, &options.flags)? {
            Ok(program) => compile::Output::of(program)?,
            Err(log) => {
                return Err(Error::Build {
                    program: name.into(),
                    device: info.name.clone(),
                    log,
                });
            }
        };

        let has_variables = output.program.variable_bytes() > Some(0);
        let variables = has_variables.then(Arc::default);
        let mut kernels = Vec::new();
        for (kernel_name, kernel) in output.kernels {
            let described = module
                .parameters(&kernel_name)
                .map_err(|cause| cause.at(name))?;
            if described.len() != kernel.parameter_count() {
                return Err(ProgramFileError::OtherParameters {
                    kernel: kernel_name,
                }
                .at(name));
            }
            let (parameters, layouts): (_, Vec<_>) = described.into_iter().unzip();
            let mut compiled =
                Compiled::new(device, kernel_name, kernel, parameters, variables.clone());
            compiled.layouts = layouts.into_iter().map(OnceLock::from).collect();
            kernels.push(Kernel::new(compiled));
        }
        Ok(Self {
            kernels,
            warnings: log::warnings(&output.program.log()),
            digest: (!has_variables).then(|| digest(&[options.flags.as_bytes(), bytes])),
        })
    }
}

/// A kernel of a [`Program`]. It prints as its declaration, and any thread may use it.
#[derive(Clone)]
pub struct Kernel {
    pub(crate) compiled: Arc<Compiled>,
}

pub(crate) struct Compiled {
    device: Device,
    parameters: Vec<Parameter>,
    /// For each parameter, the members of its struct, once they have been asked for.
    layouts: Vec<OnceLock<Option<Layout>>>,
    pub object: Arc<KernelObject>,
    pub limits: KernelLimits,
    /// `None` for SPIR-V.
    source: Option<Arc<Source>>,
    /// The variant that takes offsets, once it has been asked for.
    shifted: OnceLock<Option<Arc<KernelObject>>>,
    /// Present if its program may have program-scope variables.
    variables: Option<Arc<Variables>>,
}

impl Compiled {
    fn new(
        device: Device,
        name: String,
        kernel: driver::Kernel,
        parameters: Vec<Parameter>,
        variables: Option<Arc<Variables>>,
    ) -> Self {
        let limits = kernel.limits;
        let object = match &variables {
            Some(variables) => {
                KernelObject::ordered(name, kernel, Arc::clone(&variables.last_launch))
            }
            None => KernelObject::new(name, kernel),
        };
        Self {
            device,
            layouts: vec![OnceLock::new(); parameters.len()],
            parameters,
            object: Arc::new(object),
            limits,
            source: None,
            shifted: OnceLock::new(),
            variables,
        }
    }
}

impl Kernel {
    fn new(compiled: Compiled) -> Self {
        Self {
            compiled: Arc::new(compiled),
        }
    }

    /// The name in the source.
    pub fn name(&self) -> &str {
        &self.compiled.object.name
    }

    /// The parameters in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.compiled.parameters
    }

    /// The device that the kernel runs on.
    pub fn device(&self) -> Device {
        self.compiled.device
    }

    /// The text of its program, unless that is SPIR-V.
    pub(crate) fn source_text(&self) -> Option<&str> {
        Some(&self.compiled.source.as_ref()?.text)
    }

    /// The most work-items that one of its groups can have.
    pub fn largest_group(&self) -> usize {
        self.compiled.limits.largest_group
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.compiled, &other.compiled)
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<_> = self.parameters().iter().map(Parameter::to_string).collect();
        write!(out, "{}({})", self.name(), parameters.join(", "))
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Kernel({self})")
    }
}
