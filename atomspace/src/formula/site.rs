//! Where a call of the kernel library runs, together with the formulas around it.

use std::ops::Range;
use std::sync::Arc;

use super::backend::{self, Backend, Data, Engine};
use super::cpu::Cpu;
use super::place::place_call;
use super::run::{bring, run};
use super::{Element, Graph, Settings};
use crate::error::Result;
use crate::session::Session;

/// The CPU, or a device that has the library.
pub(crate) struct Site<'a> {
    pub(super) device: Option<Arc<dyn Backend>>,
    pub(super) cpu: Cpu<'a>,
}

impl<'a> Site<'a> {
    /// The place for so many operations on these inputs, which need `scratch` bytes besides.
    /// What a device cannot hold, or has no doubles for, runs on the CPU.
    pub fn choose(
        settings: &Settings,
        session: &'a Session,
        work: usize,
        inputs: &[&Data],
        scratch: usize,
    ) -> Result<Self> {
        let sizes = Vec::from_iter(inputs.iter().map(|it| it.bytes()).chain([scratch]));
        let has_doubles = inputs.iter().any(|it| it.element() == Element::F64);
        let device = place_call(settings, work as u64, inputs)?.filter(|device| {
            (device.has_doubles() || !has_doubles) && device.engine(&sizes, Some(session)).is_some()
        });
        Ok(Self {
            device,
            cpu: Cpu(Some(session)),
        })
    }

    /// The device that has these numbers or a copy of them, and else the CPU.
    pub fn of(data: &Data, session: Option<&'a Session>) -> Self {
        let device = backend::holder(data).filter(|it| it.engine(&[], session).is_some());
        Self {
            device,
            cpu: Cpu(session),
        }
    }

    /// A call that turns out to be beyond the device runs on the CPU.
    pub fn engine(&self) -> &dyn Engine {
        self
    }

    pub fn is_cpu(&self) -> bool {
        self.device.is_none()
    }

    /// The numbers as the engine takes them: downloaded, if another device has them.
    pub fn bring(&self, mut data: Data) -> Result<Data> {
        bring(&mut data, self.device.as_ref(), self.cpu.0).map(|()| data)
    }

    /// Computes a formula here.
    pub fn run(&self, graph: &Graph, settings: &Settings) -> Result<Data> {
        let data = match graph.data() {
            Some(data) => graph.check().map(|()| data),
            None => run(graph, &settings.pinned(self.device.as_ref()), self.cpu.0),
        };
        self.bring(data?)
    }

    /// Some of the numbers, on the host. No others are downloaded.
    pub fn fetch(data: &Data, range: Range<usize>, session: Option<&Session>) -> Result<Data> {
        if range.is_empty() {
            return Ok(Data::from_numbers(data.element(), &[]));
        }
        let site = match data {
            Data::Resident(_) => Site::of(data, session),
            _ => Site {
                device: None,
                cpu: Cpu(session),
            },
        };
        site.engine().fetch(&site.bring(data.clone())?, range)
    }
}

/// The CPU's library, for numbers that are on the host anyway.
pub(crate) fn cpu_engine(session: &Session) -> impl Engine + '_ {
    Cpu(Some(session))
}
