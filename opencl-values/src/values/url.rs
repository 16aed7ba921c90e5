//! The name of an `OpenclNode`: `opencl://PLATFORM:DEVICE/PATH`.

use crate::{BuildOptions, Device, Error, Program, ProgramFileError, Result, Selector};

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
        if let Some(address) = text.strip_prefix("opencl://")
            && let Some((platform, rest)) = address.split_once(':')
            && let Some(slash) = rest.find('/')
            && text.contains('.')
        {
            let (device, path) = rest.split_at(slash);
            return Ok(Self {
                text: text.into(),
                selector: Selector::of_parts(platform, device),
                path: without_build(path).into(),
            });
        }
        Err(Error::BadUrl(text.into()))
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
        let Some(source) = kernels::find(name) else {
            let known = kernels::ALL.iter().map(|source| source.name).collect();
            return Err(ProgramFileError::NotInLibrary { known }.at(&self.path));
        };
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
