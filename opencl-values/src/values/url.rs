//! The name of an `OpenclNode`: `opencl://PLATFORM:DEVICE/PATH`.

use crate::{BuildOptions, Device, Error, Program, Result, Selector};

/// A path that starts with this names a file of the embedded kernel library.
const LIBRARY: &str = "/@kernels/";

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
            text.contains('.').then(|| Self { text: text.into(), selector, path: path.into() })
        };
        parts().ok_or_else(|| Error::BadUrl(text.into()))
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
            Error::ProgramFile { path: self.path.as_str().into(), cause }
        })?;
        Program::from_source_with(device, source.name, source.text, options)
    }
}
