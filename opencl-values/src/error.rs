//! What can go wrong between a program and its device.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::ElementType;
use crate::limits::{MAX_INCLUDE_DEPTH, MAX_INCLUSIONS, MAX_SOURCE_BYTES};

/// The result of a call that involves a device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call that involves a device failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(
    missing_docs,
    reason = "each message says what its variant and fields mean"
)]
pub enum Error {
    #[error(
        "OpenCL is not installed: its loader library was not found\n\
         help: install ocl-icd-libopencl1 and your GPU's driver, or pocl-opencl-icd for the CPU"
    )]
    NoLibrary,
    #[error(
        "no OpenCL platform with a device was found\n\
         help: install your GPU's driver, or pocl-opencl-icd for the CPU"
    )]
    NoPlatform,
    #[error("no OpenCL device matches `{wanted}`\nhelp: the devices are {}", quoted(.known))]
    NoSuchDevice { wanted: String, known: Vec<String> },
    #[error(
        "`{0}` does not name a device\n\
         help: use auto, cpu, gpu, an index, or PLATFORM:DEVICE with parts of their names"
    )]
    BadSelector(String),
    #[error("cannot use {} as an OpenCL program: {cause}", .path.display())]
    ProgramFile {
        path: PathBuf,
        #[source]
        cause: ProgramFileError,
    },
    #[error("{program} does not compile for {device}:\n{log}")]
    Build {
        program: String,
        device: String,
        log: String,
    },
    #[error("{program} has no kernel `{name}`\nhelp: {}", kernel_help(.name, .known))]
    UnknownKernel {
        program: String,
        name: String,
        known: Vec<String>,
    },
    #[error(
        "kernel `{kernel}` takes {expected} argument{}, but got {got}\nhelp: it is `{declaration}`",
        if *.expected == 1 { "" } else { "s" }
    )]
    ArgumentCount {
        kernel: String,
        declaration: String,
        expected: usize,
        got: usize,
    },
    #[error(
        "kernel `{kernel}` takes `{parameter}` as argument {position}, but got {got}\nhelp: {help}"
    )]
    Argument {
        kernel: String,
        parameter: String,
        position: usize,
        got: String,
        help: String,
    },
    #[error("kernel `{kernel}` cannot be launched: {cause}")]
    Launch {
        kernel: String,
        #[source]
        cause: LaunchError,
    },
    #[error("the array holds {actual} elements, not {wanted}")]
    ElementType {
        actual: ElementType,
        wanted: ElementType,
    },
    #[error("the array has {actual} elements, not {wanted}")]
    Length { actual: usize, wanted: usize },
    #[error("{number} is not a value of type {element}")]
    OutOfRange {
        number: String,
        element: ElementType,
    },
    #[error(
        "the 64-bit integer {0} would change as a double\n\
         help: read it with opencl-vector->list, or compute on it in a kernel"
    )]
    InexactInteger(i128),
    #[error("a vector type has 2, 3, 4, 8 or 16 lanes, not {0}")]
    Lanes(usize),
    #[error("the array is a snapshot, which cannot be changed")]
    ReadOnly,
    #[error("an array of {element} with the shape {shape:?} is larger than any memory")]
    Shape {
        shape: Vec<usize>,
        element: ElementType,
    },
    #[error("an array with the shape {shape:?} has no {wanted}")]
    View { shape: Vec<usize>, wanted: String },
    #[error("the array is already connected to {0}\nhelp: disconnect it first")]
    AlreadyConnected(String),
    #[error("the array is not connected to a device\nhelp: connect it first")]
    NotConnected,
    #[error("{place} has no room for {bytes} bytes at once: its memory budget is {budget}")]
    OverBudget {
        place: String,
        bytes: usize,
        budget: usize,
    },
    #[error("{place} cannot run {program}: {cause}")]
    Unsupported {
        place: String,
        program: String,
        cause: &'static str,
    },
    #[error("ATOMESE_DEVICE_MEMORY is `{0}`\nhelp: give a size such as 512M or 8G")]
    BadBudget(String),
    #[error("the rows are not valid: {0}")]
    Rows(&'static str),
    #[error("{place} has no room for a buffer of {bytes} bytes")]
    OutOfMemory { place: String, bytes: usize },
    #[error("{work} failed on the device: {cause}")]
    Failed {
        work: String,
        #[source]
        cause: Box<Error>,
    },
    #[error("{call} gave {} ({code})", opencl3::error_codes::error_text(*.code))]
    Driver { call: &'static str, code: i32 },
    #[error(
        "`{0}` is not an OpenCL URL\n\
         help: write opencl://PLATFORM:DEVICE/PATH, as in opencl://:/home/me/kernels.cl"
    )]
    BadUrl(String),
    #[error("{0} is not open\nhelp: open it, with opencl-open or *-open-*")]
    NotOpen(String),
    #[error("{0} is already open")]
    AlreadyOpen(String),
    #[error("nothing is pending on {0}, and no other thread could write to it")]
    NothingPending(String),
    #[error("the OpenclNode was made before `register` was called")]
    NotRegistered,
    #[error("the job has not been run")]
    NotRun,
    #[error("interrupted")]
    Interrupted,
    #[error("the process is exiting")]
    Exiting,
}

/// Why a file cannot be used as a program.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(
    missing_docs,
    reason = "each message says what its variant and fields mean"
)]
pub enum ProgramFileError {
    #[error("{0}")]
    Io(#[source] IoError),
    #[error("it is not a plain file")]
    NotAFile,
    #[error("it is empty")]
    Empty,
    #[error("it is larger than {} MiB", MAX_SOURCE_BYTES >> 20)]
    TooLarge,
    #[error("it is binary or UTF-16; save it as UTF-8")]
    NotText,
    #[error("it holds a NUL character")]
    Nul,
    #[error("{name:?} as {value:?} is not a macro of one line")]
    BadMacro { name: String, value: String },
    #[error("it includes {}: {cause}", .path.display())]
    Include {
        path: PathBuf,
        #[source]
        cause: Box<Self>,
    },
    #[error(
        "it includes more than {MAX_INCLUSIONS} files, {MAX_INCLUDE_DEPTH} levels or {} MiB",
        MAX_SOURCE_BYTES >> 20
    )]
    TooManyIncludes,
    #[error("the kernel library has only {}", .known.join(", "))]
    NotInLibrary { known: Vec<&'static str> },
    #[error("{device} does not take SPIR-V; give OpenCL C source")]
    SpirvUnsupported { device: String },
    #[error("it is not a SPIR-V module")]
    NotSpirv,
    #[error("its SPIR-V is damaged or cut short at byte {offset}")]
    DamagedSpirv { offset: usize },
    #[error("its SPIR-V has no OpenCL kernel; a Vulkan shader is none")]
    NoKernel,
    #[error("it does not declare `{kernel}`")]
    Undeclared { kernel: String },
    #[error("the driver gives `{kernel}` other parameters")]
    OtherParameters { kernel: String },
}

/// An error of the operating system that can be cloned. Two are equal if they are of one kind.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct IoError(Arc<io::Error>);

impl IoError {
    /// What sort of error it is.
    pub fn kind(&self) -> io::ErrorKind {
        self.0.kind()
    }
}

impl PartialEq for IoError {
    fn eq(&self, other: &Self) -> bool {
        self.kind() == other.kind()
    }
}

impl From<io::Error> for ProgramFileError {
    fn from(error: io::Error) -> Self {
        Self::Io(IoError(Arc::new(error)))
    }
}

impl ProgramFileError {
    /// The error with the file that it is about.
    pub(crate) fn at(self, path: impl Into<PathBuf>) -> Error {
        Error::ProgramFile {
            path: path.into(),
            cause: self,
        }
    }
}

/// Why a kernel cannot be launched, though each argument fits its parameter.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(
    missing_docs,
    reason = "each message says what its variant and fields mean"
)]
pub enum LaunchError {
    #[error("{items:?} work-items are more than 2^40")]
    TooManyItems { items: Vec<usize> },
    #[error("it has no vector, so name the number of work-items")]
    NoVector,
    #[error("it takes a vector of unknown type, so name the number of work-items")]
    UnknownElementSize,
    #[error(
        "`{first}` has {first_len} elements and `{second}` has {second_len}, \
         so name the number of work-items"
    )]
    UnequalLengths {
        first: String,
        first_len: usize,
        second: String,
        second_len: usize,
    },
    #[error("the offset {offset:?} and the {items:?} work-items differ in their axes")]
    OffsetAxes {
        offset: Vec<usize>,
        items: Vec<usize>,
    },
    #[error("the offset {offset:?} is more than 2^40")]
    OffsetTooLarge { offset: Vec<usize> },
    #[error(
        "from that offset, its ids would pass the end of its vectors, \
         so name the number of work-items"
    )]
    OffsetPastVectors,
    #[error("it requires groups of {required:?}, not {group:?}")]
    RequiredGroup {
        required: [usize; 3],
        group: Vec<usize>,
    },
    #[error(
        "a group of {group:?} is too large; the limits are {max_items} in all and {max_extents:?}"
    )]
    GroupTooLarge {
        group: Vec<usize>,
        max_items: usize,
        max_extents: Vec<usize>,
    },
    #[error("groups of {group:?} do not divide {items:?} work-items")]
    GroupDoesNotDivide {
        group: Vec<usize>,
        items: Vec<usize>,
    },
    #[error("it needs {needed} bytes of local memory; the device has {available}")]
    LocalMemory { needed: u64, available: u64 },
    #[error("`{written}`, which it may write, overlaps `{other}`; pass a copy")]
    PartialOverlap { written: String, other: String },
    #[error("the array for `{parameter}` is connected as read-only")]
    ReadOnly { parameter: String },
    #[error("the array for `{parameter}` is connected as write-only")]
    WriteOnly { parameter: String },
    #[error("{device} cannot take `{parameter}`, since it lacks cl_khr_fp16")]
    NoHalf { device: String, parameter: String },
    #[error(
        "PoCL {version} keeps a program's variables apart for each kernel and launch size, and \
         `{first_kernel}` has run with {items:?} work-items\n\
         help: keep the state in a vector, or use PoCL 4 or later"
    )]
    SeparateVariables {
        version: String,
        first_kernel: String,
        items: Vec<usize>,
    },
    #[error("no vector or Connector gives its length")]
    NoLength,
    #[error("{length} is not a possible length")]
    BadLength { length: f64 },
    #[error(
        "`{parameter}` gets the length, so leave argument {position} out or make it a Connector; \
         a direct call can pass any number there"
    )]
    ArgumentForLength { parameter: String, position: usize },
    #[error("the length is {length}, but the device vector for `{parameter}` has {len} elements")]
    ShortVector {
        length: usize,
        parameter: String,
        len: usize,
    },
    #[error("the length is {length}, but `{parameter}` has {rows} rows")]
    TooFewRows {
        length: usize,
        parameter: String,
        rows: usize,
    },
    #[error("`{parameter}` does not hold single numbers; use a direct call")]
    NotSingleNumbers { parameter: String },
}

impl Error {
    /// Whether the work is sound, and only too much for this device, so that the CPU can do it.
    pub(crate) fn is_beyond_device(&self) -> bool {
        matches!(
            self,
            Self::OverBudget { .. } | Self::OutOfMemory { .. } | Self::Unsupported { .. }
        )
    }
}

impl From<Error> for atomspace::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Interrupted => atomspace::WaitError::Interrupted.into(),
            other => Self::foreign(other),
        }
    }
}

impl From<Error> for tensor::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Interrupted => Self::Cancelled,
            error if error.is_beyond_device() => Self::BeyondDevice(Box::new(error)),
            error => Self::Device(Box::new(error)),
        }
    }
}

fn quoted(names: &[String]) -> String {
    names
        .iter()
        .map(|name| format!("`{name}`"))
        .collect::<Vec<_>>()
        .join(", ")
}

fn kernel_help(name: &str, known: &[String]) -> String {
    let distances = known
        .iter()
        .map(|other| (strsim::damerau_levenshtein(name, other), other));
    match distances.min() {
        None => "it has no kernels at all".into(),
        Some((0..=2, near)) => format!("did you mean `{near}`? Its kernels are {}", quoted(known)),
        Some(_) => format!("its kernels are {}", quoted(known)),
    }
}
