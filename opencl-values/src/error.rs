//! What can go wrong between a program and its device.

use std::path::PathBuf;

use crate::ElementType;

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
    ProgramFile { path: PathBuf, cause: String },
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
    Launch { kernel: String, cause: String },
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
    Failed { work: String, cause: Box<Error> },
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
    #[error("the job has not been run")]
    NotRun,
    #[error("interrupted")]
    Interrupted,
    #[error("the process is exiting")]
    Exiting,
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
