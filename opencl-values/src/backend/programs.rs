//! Builds and caches generated programs, and launches their kernels.
//!
//! Their arguments are right by construction, so this skips the checks that a user's `Job` makes.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::device::{Buffer, Command, KernelObject, Operand, Work};
use crate::driver::BuildKind;
use crate::range::Grid;
use crate::tuning::MAX_CACHED_GENERATED_PROGRAMS;
use crate::{Device, ElementType, Error, Result, Scalar};

/// The kernels of one generated source.
pub struct GeneratedProgram {
    device: Device,
    kernels: Vec<Arc<KernelObject>>,
    /// The largest power of two that every kernel takes as the size of its groups.
    pub max_group_size: usize,
}

impl GeneratedProgram {
    fn build(device: Device, source: &str) -> Result<Self> {
        let program = device
            .compile(source, BuildKind::Formula)?
            .map_err(|log| Error::Build {
                program: "a formula's kernel".into(),
                device: device.info().name.clone(),
                log,
            })?;
        let mut kernels = Vec::new();
        let mut max_group_size = device.info().group_extents[0];
        for name in program.kernel_names()? {
            let kernel = program.kernel(&name)?;
            max_group_size = max_group_size.min(kernel.limits.largest_group);
            kernels.push(Arc::new(KernelObject::linear(name, kernel)));
        }
        Ok(Self {
            device,
            kernels,
            max_group_size: 1 << max_group_size.max(1).ilog2(),
        })
    }

    /// Queues the kernel with this name, and does not wait for it.
    pub fn launch(
        &self,
        name: &str,
        operands: Vec<Operand>,
        group_count: usize,
        group_size: usize,
    ) -> Result<()> {
        let object = self.kernels.iter().find(|object| object.name == name);
        let object = Arc::clone(object.expect("the generated source has this kernel"));
        let grid = Grid {
            items: (group_count * group_size).into(),
            group: Some(group_size.into()),
            offset: None,
        };
        self.device
            .state
            .dispatcher
            .submit(&Command::new(Work::Launch { object, grid }, operands))?;
        self.device.state.counters.launches.add(1);
        Ok(())
    }
}

/// A number, as an argument of the type `ty`.
pub fn scalar(ty: ElementType, number: impl Into<Scalar>) -> Operand {
    Operand::Scalar(
        ty.try_encode(number.into())
            .expect("the parameter's type holds the number"),
    )
}

/// A buffer that the kernel reads.
pub fn input(buffer: &Buffer) -> Operand {
    Operand::Input(Arc::clone(&buffer.block))
}

/// A buffer that the kernel writes.
pub fn output(buffer: &Buffer) -> Operand {
    Operand::Output(Arc::clone(&buffer.block))
}

/// It is locked while its program is built, so threads that want the same one share the build.
type Slot = Arc<Mutex<Option<Arc<GeneratedProgram>>>>;

/// Programs by a key in two parts, so that neither is cloned for a lookup. A key has few variants.
pub struct ProgramCache<Key, Variant> {
    device: Device,
    slots: Mutex<HashMap<Key, Vec<(Variant, Slot)>>>,
}

impl<Key: Clone + Eq + Hash, Variant: Clone + Eq> ProgramCache<Key, Variant> {
    pub fn new(device: Device) -> Self {
        Self {
            device,
            slots: Mutex::default(),
        }
    }

    /// The program for a key. The first call builds it from `source`.
    pub fn get(
        &self,
        key: &Key,
        variant: &Variant,
        source: impl FnOnce() -> String,
    ) -> Result<Arc<GeneratedProgram>> {
        let slot = self.slot(key, variant);
        let mut slot = slot.lock();
        if let Some(program) = &*slot {
            return Ok(Arc::clone(program));
        }
        let program = Arc::new(GeneratedProgram::build(self.device, &source())?);
        *slot = Some(Arc::clone(&program));
        Ok(program)
    }

    fn slot(&self, key: &Key, variant: &Variant) -> Slot {
        let mut slots = self.slots.lock();
        if let Some(variants) = slots.get(key)
            && let Some((_, slot)) = variants.iter().find(|(known, _)| known == variant)
        {
            return Arc::clone(slot);
        }
        if slots.len() >= MAX_CACHED_GENERATED_PROGRAMS {
            // Evicts every other entry, in the map's arbitrary order.
            let mut is_kept = false;
            slots.retain(|_, _| {
                is_kept = !is_kept;
                is_kept
            });
        }
        let slot = Slot::default();
        slots
            .entry(key.clone())
            .or_default()
            .push((variant.clone(), Arc::clone(&slot)));
        slot
    }
}
