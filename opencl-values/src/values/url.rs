//! The name of an `OpenclNode`: `opencl://PLATFORM:DEVICE/PATH`.

use crate::{BuildOptions, Device, Error, Program, Result, Selector};

/// A path that starts with this names a file of the embedded kernel library.
const LIBRARY: &str = "/@kernels/";

/// This and a hexadecimal number end the name of a node that holds a further build of a file.
const BUILD: &str = "#build=";

pub struct Url {
    pub text: String,
    selector: Selector,
    path: String,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self> {
        let parts = || {
            let (platform, rest) = text.strip_prefix("opencl://")?.split_once(':')?;
            let (device, path) = rest.split_at(rest.find('/')?);
            let selector = Selector::of_parts(platform, device);
            let path = without_build(path);
            text.contains('.').then(|| Self {
                text: text.into(),
                selector,
                path: path.into(),
            })
        };
        parts().ok_or_else(|| Error::BadUrl(text.into()))
    }

    /// The name of the node for another build of the same file.
    pub fn of_build(&self, number: u64) -> String {
        format!("{}{BUILD}{number:016x}", without_build(&self.text))
    }

    /// Finds the device, and compiles `source`, or else the file as it is now.
    pub fn build(&self, source: Option<&str>, options: &BuildOptions) -> Result<Program> {
        let device = Device::open(&self.selector)?;
        if let Some(source) = source {
            return Program::from_source_with(device, &self.path, source, options);
        }
        let Some(name) = self.path.strip_prefix(LIBRARY) else {
            return Program::from_file_with(device, &self.path, options);
        };
        let source = kernels::find(name).ok_or_else(|| {
            let names: Vec<_> = kernels::ALL.iter().map(|source| source.name).collect();
            let cause = format!("the kernel library has only {}", names.join(", "));
            Error::ProgramFile {
                path: self.path.as_str().into(),
                cause,
            }
        })?;
        Program::from_source_with(device, source.name, source.text, options)
    }
}

fn without_build(text: &str) -> &str {
    match text.rsplit_once(BUILD) {
        Some((start, number)) if number.len() == 16 && u64::from_str_radix(number, 16).is_ok() => {
            start
        }
        _ => text,
    }
}
