//! Builds the variant of a kernel that takes its arrays at any offset.
//!
//! A driver addresses a part of a buffer only at multiples of the device's alignment. The variant
//! takes an offset for each array after the kernel's own parameters, and calls the kernel.

use std::sync::Arc;

use super::Kernel;
use crate::AddressSpace;
use crate::device::Entry;
use crate::driver::Describing;

impl Kernel {
    /// The variant, which is built when first asked for. There is none for SPIR-V, nor where a
    /// kernel that declares local memory cannot be called, which OpenCL leaves to the driver.
    pub(crate) fn shifted(&self) -> Option<&Arc<Entry>> {
        self.0.shifted.get_or_init(|| self.build_shifted()).as_ref()
    }

    fn build_shifted(&self) -> Option<Arc<Entry>> {
        let (device, source) = (self.device(), self.0.source.as_ref()?);
        if self.0.limits.local_memory > 0 && device.info().platform != "NVIDIA CUDA" {
            return None;
        }
        let (mut declared, mut offsets, mut passed) = (Vec::new(), Vec::new(), Vec::new());
        for (at, parameter) in self.parameters().iter().enumerate() {
            let (name, ty) = (format!("atomese_{at}"), &parameter.type_name);
            let space = if parameter.address_space() == AddressSpace::Constant {
                "constant"
            } else {
                "global"
            };
            if parameter.is_array() {
                declared.push(format!("{space} char *{name}"));
                offsets.push(format!("ulong {name}_offset"));
                passed.push(format!("({space} void *)({name} + {name}_offset)"));
            } else {
                let is_local = parameter.address_space() == AddressSpace::Local;
                declared.push(if is_local {
                    format!("local {ty} *{name}")
                } else {
                    format!("{ty} {name}")
                });
                passed.push(name);
            }
        }
        let name = format!("{}_shifted_by_atomese", self.name());
        let (declared, passed) = ([declared, offsets].concat().join(", "), passed.join(", "));
        let text = format!(
            "{}\n\nkernel void {name}({declared}) {{ {}({passed}); }}\n",
            source.text,
            self.name()
        );
        let program = device
            .compile_with(&text, &source.flags, Describing::Nothing, source.is_self_contained)
            .ok()?
            .ok()?;
        let kernel = program.kernel(&name).ok()?;
        (kernel.limits.largest_group >= self.largest_group())
            .then(|| Arc::new(Entry::new(self.name().into(), kernel)))
    }
}
