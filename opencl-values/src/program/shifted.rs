//! Builds the variant of a kernel that takes its arrays at any offset.
//!
//! A driver addresses a part of a buffer only at multiples of the device's alignment. The variant
//! takes an offset for each array after the kernel's own parameters, and calls the kernel.

use std::sync::Arc;

use super::{Kernel, compile};
use crate::AddressSpace;
use crate::device::KernelObject;

impl Kernel {
    /// The variant, which is built when first asked for, if there can be one.
    pub(crate) fn shifted(&self) -> Option<&Arc<KernelObject>> {
        self.compiled
            .shifted
            .get_or_init(|| self.build_shifted())
            .as_ref()
    }

    fn build_shifted(&self) -> Option<Arc<KernelObject>> {
        // A second build would read the headers as they are now, and have variables of its own.
        let source = self.compiled.source.as_ref()?;
        if !source.is_self_contained || self.compiled.variables.is_some() {
            return None;
        }
        // OpenCL leaves it to the driver whether a kernel that declares local memory can be called.
        if self.compiled.limits.local_memory > 0 && !self.device().info().is_nvidia() {
            return None;
        }
        let name = format!("{}_shifted_by_atomese", self.name());
        let program =
            compile::with_appendix(self.device(), source, &self.shifted_source(&name)).ok()??;
        let kernel = program.kernel(&name).ok()?;
        if kernel.limits.largest_group < self.largest_group() {
            return None;
        }
        Some(Arc::new(KernelObject::new(self.name().into(), kernel)))
    }

    /// The source of the variant.
    fn shifted_source(&self, name: &str) -> String {
        let mut declared = Vec::new();
        let mut offsets = Vec::new();
        let mut passed = Vec::new();
        for (at, parameter) in self.parameters().iter().enumerate() {
            let name = format!("atomese_{at}");
            let space = match parameter.address_space() {
                AddressSpace::Constant => "constant",
                AddressSpace::Local => "local",
                _ => "global",
            };
            if parameter.is_array() {
                declared.push(format!("{space} char *{name}"));
                offsets.push(format!("ulong {name}_offset"));
                // The sum of a null pointer and 0 is not sure to be null.
                passed.push(format!(
                    "({space} void *)({name}_offset ? {name} + {name}_offset : {name})"
                ));
            } else {
                declared.push(match parameter.address_space() {
                    AddressSpace::Local => format!("local {} *{name}", parameter.type_name),
                    _ => format!("{} {name}", parameter.type_name),
                });
                passed.push(name);
            }
        }
        let declared = [declared, offsets].concat().join(", ");
        format!(
            "kernel void {name}({declared}) {{ {}({}); }}\n",
            self.name(),
            passed.join(", ")
        )
    }
}
