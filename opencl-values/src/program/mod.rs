//! Compiled programs and their kernels.

mod compile;
mod shifted;
mod signature;
mod source;
mod typedefs;

use std::collections::VecDeque;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

pub use signature::Parameter;
pub use source::BuildOptions;
use source::Source;

use crate::device::{Entry, digest};
use crate::driver::{self, KernelLimits};
use crate::{Device, Error, Result};

/// How many programs stay in memory after their last use.
const MOST_KEPT: usize = 256;

/// It is locked while its program is built, so that threads which want the same one share a build.
type Slot = Arc<Mutex<Option<Arc<[Kernel]>>>>;

/// Programs by their device and the digest of their source and options, the last used first.
static KEPT: Mutex<VecDeque<(Device, [u8; 32], Slot)>> = Mutex::new(VecDeque::new());

fn slot(device: Device, source: &Source) -> Slot {
    if !source.is_self_contained {
        return Slot::default();
    }
    let (key, mut kept) = (digest(&[&source.flags, &source.text]), KEPT.lock());
    let found =
        kept.iter().position(|it| it.0 == device && it.1 == key).and_then(|at| kept.remove(at));
    let slot = found.map(|it| it.2).unwrap_or_default();
    kept.truncate(MOST_KEPT - 1);
    kept.push_front((device, key, Arc::clone(&slot)));
    slot
}

/// The first bytes of a SPIR-V module, in either byte order.
const SPIRV_MAGIC: [[u8; 4]; 2] = [[3, 2, 0x23, 7], [7, 0x23, 2, 3]];

/// OpenCL C, compiled for one device.
///
/// A kernel is native code. Its arguments are checked against its signature, but nothing can
/// stop it from indexing past their ends, which on a CPU device overwrites the host's memory.
#[derive(Clone, Debug)]
pub struct Program {
    name: Arc<str>,
    device: Device,
    kernels: Arc<[Kernel]>,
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
        let source = Arc::new(Source::new(name, source, options)?);
        let kernels = match &mut *slot(device, &source).lock() {
            Some(kernels) => Arc::clone(kernels),
            empty => Arc::clone(empty.insert(described(
                device,
                compile::kernels(device, name, &source)?,
                Some(&source),
            )?)),
        };
        Ok(Self { name: name.into(), device, kernels })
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
        let (path, name) = (path.as_ref(), path.as_ref().to_string_lossy());
        let refusal = |cause| Error::ProgramFile { path: path.into(), cause };
        let bytes = source::read_file(path).map_err(refusal)?;
        if path.extension().is_some_and(|it| it == "spv") || is_spirv(&bytes) {
            return Self::from_spirv(device, &name, &bytes, options);
        }
        if bytes.is_empty() {
            return Err(refusal("it is empty".into()));
        }
        Self::from_source_with(device, &name, &source::as_text(bytes).map_err(refusal)?, options)
    }

    /// Passes a SPIR-V module to a device that [takes it](crate::DeviceInfo::has_spirv).
    /// The driver must be able to describe its kernels' parameters.
    pub fn from_spirv(
        device: Device,
        name: &str,
        module: &[u8],
        options: &BuildOptions,
    ) -> Result<Self> {
        let refusal = |cause| Err(Error::ProgramFile { path: name.into(), cause });
        let info = device.info();
        if !info.has_spirv {
            return refusal(format!("{} does not take SPIR-V; give OpenCL C source", info.name));
        }
        if !is_spirv(module) || !module.len().is_multiple_of(4) {
            return refusal("it is not a SPIR-V module".into());
        }
        let failure = |log| Error::Build { program: name.into(), device: info.name.clone(), log };
        let program = device.compile_spirv(module, &options.flags)?.map_err(failure)?;
        Ok(Self {
            name: name.into(),
            device,
            kernels: described(device, compile::each_kernel(&program)?, None)?,
        })
    }

    /// The device that the program was compiled for.
    pub fn device(&self) -> Device {
        self.device
    }

    /// All kernels of the program.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The kernel with this name.
    pub fn kernel(&self, name: &str) -> Result<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name() == name).ok_or_else(|| {
            Error::UnknownKernel {
                program: self.name.to_string(),
                name: name.into(),
                known: self.kernels.iter().map(|kernel| kernel.name().into()).collect(),
            }
        })
    }
}

fn is_spirv(bytes: &[u8]) -> bool {
    SPIRV_MAGIC.iter().any(|magic| bytes.starts_with(magic))
}

fn described(
    device: Device,
    built: Vec<(String, driver::Kernel)>,
    source: Option<&Arc<Source>>,
) -> Result<Arc<[Kernel]>> {
    let mut kernels = Vec::new();
    for (name, kernel) in built {
        let parameters = kernel.parameters()?.into_iter().map(Parameter::new).collect();
        let (limits, entry) = (kernel.limits, Arc::new(Entry::new(name, kernel)));
        kernels.push(Compiled {
            device,
            entry,
            parameters,
            limits,
            source: source.cloned(),
            shifted: OnceLock::new(),
        });
    }
    source.map_or(Ok(()), |source| resolve_typedefs(device, source, &mut kernels))?;
    Ok(kernels.into_iter().map(|kernel| Kernel(Arc::new(kernel))).collect())
}

fn resolve_typedefs(device: Device, source: &Source, kernels: &mut [Compiled]) -> Result<()> {
    let unknown: Vec<_> = (kernels.iter_mut().flat_map(|kernel| &mut kernel.parameters))
        .filter(|it| it.number.is_none() && typedefs::is_users_own(&it.type_name))
        .collect();
    let mut names: Vec<_> = unknown.iter().map(|parameter| parameter.type_name.clone()).collect();
    names.sort();
    names.dedup();
    if !names.is_empty() {
        let resolved = typedefs::resolve(device, source, &names)?;
        for parameter in unknown {
            if let Some(found) = resolved.get(&parameter.type_name) {
                parameter.number = found.number;
                parameter.struct_size = found.size.filter(|_| found.number.is_none());
            }
        }
    }
    Ok(())
}

/// A kernel of a [`Program`]. It prints as its declaration, and any thread may use it.
#[derive(Clone)]
pub struct Kernel(pub(crate) Arc<Compiled>);

pub(crate) struct Compiled {
    device: Device,
    parameters: Box<[Parameter]>,
    pub entry: Arc<Entry>,
    pub limits: KernelLimits,
    source: Option<Arc<Source>>,
    shifted: OnceLock<Option<Arc<Entry>>>,
}

impl Kernel {
    /// The name in the source.
    pub fn name(&self) -> &str {
        &self.0.entry.name
    }

    /// The parameters in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.0.parameters
    }

    /// The device that the kernel runs on.
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// The most work-items that one of its groups can have.
    pub fn largest_group(&self) -> usize {
        self.0.limits.largest_group
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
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
