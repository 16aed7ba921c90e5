//! Keeps generated programs, and launches their kernels.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::device::{Command, Entry, Operand, Work};
use crate::driver::Describing;
use crate::range::Grid;
use crate::{Device, Error, Result};

/// A program that makes ever new formulas must not fill the driver with old ones.
const MOST_KEPT: usize = 2048;

/// The kernels of one generated source.
pub struct Built {
    device: Device,
    entries: Vec<Arc<Entry>>,
    /// The largest power of two that every kernel takes as the size of its groups.
    pub largest_group: usize,
}

impl Built {
    fn new(device: Device, source: &str) -> Result<Self> {
        // oclgrind cannot run what its compiler makes of `restrict` in an inlined function.
        let source = if device.info().is_checker() {
            &source.replace("restrict", "")
        } else {
            source
        };
        let program = device
            .compile(source, Describing::Formula)?
            .map_err(|log| Error::Build {
                program: "a formula's kernel".into(),
                device: device.info().name.clone(),
                log,
            })?;
        let (mut entries, mut largest) = (Vec::new(), device.info().group_extents[0]);
        for name in program.kernel_names()? {
            let kernel = program.kernel(&name)?;
            largest = largest.min(kernel.limits.largest_group);
            entries.push(Arc::new(Entry::linear(name, kernel)));
        }
        Ok(Self {
            device,
            entries,
            largest_group: 1 << largest.max(1).ilog2(),
        })
    }

    /// Starts so many `groups` of the kernel with this name.
    pub fn launch(
        &self,
        name: &str,
        operands: Vec<Operand>,
        groups: usize,
        group: usize,
    ) -> Result<()> {
        let entry = self.entries.iter().find(|entry| entry.name == name);
        let entry = Arc::clone(entry.expect("the generated source has this kernel"));
        let grid = Grid {
            items: (groups * group).into(),
            group: Some(group.into()),
            offset: None,
        };
        let work = Work::Launch { entry, grid };
        self.device
            .0
            .dispatcher
            .submit(&Command::new(work, operands))?;
        self.device.0.tally.launches.add(1);
        Ok(())
    }
}

/// It is locked while its program is built, so that threads which want the same one share a build.
type Slot = Arc<Mutex<Option<Arc<Built>>>>;

/// Programs by a key in two parts, of which the second seldom varies.
pub struct Programs<Key, Variant> {
    device: Device,
    slots: Mutex<HashMap<Key, Vec<(Variant, Slot)>>>,
}

impl<Key: Clone + Eq + Hash, Variant: Clone + Eq> Programs<Key, Variant> {
    pub fn new(device: Device) -> Self {
        Self {
            device,
            slots: Mutex::default(),
        }
    }

    /// The program for a key, built from `source` the first time.
    pub fn get(
        &self,
        key: &Key,
        variant: &Variant,
        source: impl FnOnce() -> String,
    ) -> Result<Arc<Built>> {
        let slot = self.slot(key, variant);
        let mut slot = slot.lock();
        Ok(Arc::clone(match &mut *slot {
            Some(built) => built,
            empty => empty.insert(Arc::new(Built::new(self.device, &source())?)),
        }))
    }

    fn slot(&self, key: &Key, variant: &Variant) -> Slot {
        let mut slots = self.slots.lock();
        if let Some((_, slot)) = slots
            .get(key)
            .into_iter()
            .flatten()
            .find(|it| it.0 == *variant)
        {
            return Arc::clone(slot);
        }
        if slots.len() >= MOST_KEPT {
            let mut keeps = false;
            slots.retain(|_, _| {
                keeps = !keeps;
                keeps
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
