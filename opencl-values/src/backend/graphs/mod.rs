//! The graph algorithms and the vector index on a device: the launches of `kernels/graph`.

mod betweenness;
mod cohesion;
mod index;
mod launch;
mod leiden;
mod paths;
mod product;

use std::ops::Range;
use std::sync::Arc;

use tensor::backend::{
    BeamSearch, GraphDevice, GraphProgram, LeidenLevel, PathTree, ProximityGraph, SparseGraph,
    WalkRule,
};
use tensor::tuning::{
    ENTRY_NODES, INDEX_DEGREE, INSERTION_BEAM, LEIDEN_BATCHES, MAX_CANDIDATES, MAX_REJECTIONS,
    MIN_GAIN, PRUNED_DEGREE, PRUNING_FACTOR,
};
use tensor::{Csr, Monitor, Result, Vector};

use self::launch::{Kernels, TEAM_SIZE, refusal};
use super::join::Launcher;
use super::programs::ProgramCache;
use crate::Device;
use crate::device::watch_monitor;
use crate::tuning::PIECE_ENTRIES;

const WIDE_ATOMICS: [&str; 2] = ["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"];

pub(super) struct Graphs {
    device: Device,
    programs: ProgramCache<GraphProgram, ()>,
}

/// Whether it computes with doubles, and with atomic operations on 64 bits.
fn has_wide_numbers(program: GraphProgram) -> bool {
    use GraphProgram::*;
    matches!(program, Betweenness | Distances | Leiden | Product | Walks)
}

impl Graphs {
    pub fn new(device: Device) -> Self {
        Self {
            device,
            programs: ProgramCache::new(device),
        }
    }

    pub fn build_ahead(&self, program: GraphProgram) {
        drop(self.kernels(program, Monitor::default()));
    }

    fn source(&self, program: GraphProgram) -> String {
        let mut source =
            format!("#define MIN_GAIN {MIN_GAIN:e}\n#define PRUNING_FACTOR {PRUNING_FACTOR:e}f\n");
        for (name, number) in [
            ("TEAM", TEAM_SIZE),
            ("PIECE", PIECE_ENTRIES),
            ("MAX_REJECTIONS", MAX_REJECTIONS),
            ("LEIDEN_BATCHES", LEIDEN_BATCHES),
            ("INDEX_DEGREE", INDEX_DEGREE),
            ("PRUNED_DEGREE", PRUNED_DEGREE),
            ("INSERTION_BEAM", INSERTION_BEAM),
            ("ENTRY_NODES", ENTRY_NODES),
            ("MAX_CANDIDATES", MAX_CANDIDATES),
        ] {
            source += &format!("#define {name} {number}\n");
        }
        if has_wide_numbers(program) {
            source += "#define WIDE_NUMBERS\n";
        }
        if self.device.info().is_nvidia() {
            source += "#define ON_NVIDIA\n";
        }
        source + &kernels::builtin::source(&format!("{}.cl", program.name()))
    }

    fn kernels(&self, program: GraphProgram, monitor: Monitor<'_>) -> crate::Result<Kernels> {
        watch_monitor(monitor);
        let info = self.device.info();
        let has_atomics = WIDE_ATOMICS
            .iter()
            .all(|wanted| info.extensions.iter().any(|name| name == wanted));
        if has_wide_numbers(program) && !(info.has_f64 && has_atomics) {
            return Err(refusal(
                self.device,
                "it lacks f64, or atomic operations on 64 bits",
            ));
        }
        if info.max_rounds() < usize::MAX {
            return Err(refusal(self.device, "its loops are too long"));
        }
        let launcher = Launcher {
            device: self.device,
            program: self.programs.get(&program, &(), || self.source(program))?,
        };
        if launcher.group_size() < TEAM_SIZE {
            return Err(refusal(self.device, "its work-groups are too small"));
        }
        Ok(Kernels { launcher })
    }
}

impl GraphDevice for Graphs {
    fn core_numbers(&self, graph: &Csr, monitor: Monitor<'_>) -> Result<Vec<u32>> {
        self.kernels(GraphProgram::Cores, monitor)?
            .core_numbers(graph, monitor)
    }

    fn strong_components(&self, graph: &Csr, monitor: Monitor<'_>) -> Result<Vec<u32>> {
        self.kernels(GraphProgram::StrongComponents, monitor)?
            .strong_components(graph, monitor)
    }

    fn triangles(&self, graph: &Csr, monitor: Monitor<'_>) -> Result<Vec<u64>> {
        self.kernels(GraphProgram::Triangles, monitor)?
            .triangles(graph, monitor)
    }

    fn shortest_paths(
        &self,
        graph: SparseGraph<'_>,
        sources: &[u32],
        wants_paths: bool,
        monitor: Monitor<'_>,
    ) -> Result<PathTree> {
        self.kernels(GraphProgram::Distances, monitor)?
            .shortest_paths(graph, sources, wants_paths, monitor)
    }

    fn betweenness(
        &self,
        graph: SparseGraph<'_>,
        tolerance: f64,
        sources: &[u32],
        monitor: Monitor<'_>,
    ) -> Result<Option<Vec<f64>>> {
        self.kernels(GraphProgram::Betweenness, monitor)?
            .betweenness(graph, tolerance, sources, monitor)
    }

    fn random_walks(
        &self,
        graph: SparseGraph<'_>,
        starts: &[u32],
        rule: WalkRule,
        monitor: Monitor<'_>,
    ) -> Result<Vector<u32>> {
        self.kernels(GraphProgram::Walks, monitor)?
            .random_walks(graph, starts, rule, monitor)
    }

    fn product(
        &self,
        factors: [SparseGraph<'_>; 2],
        max_entries: usize,
        monitor: Monitor<'_>,
    ) -> Result<(Csr, Vector<f64>)> {
        self.kernels(GraphProgram::Product, monitor)?
            .product(factors, max_entries, monitor)
    }

    fn leiden_level(
        &self,
        graph: SparseGraph<'_>,
        monitor: Monitor<'_>,
    ) -> Result<Arc<dyn LeidenLevel>> {
        let kernels = self.kernels(GraphProgram::Leiden, monitor)?;
        Ok(Arc::new(leiden::Level::first(kernels, graph)?))
    }

    fn link(
        &self,
        graph: ProximityGraph<'_>,
        batches: &[Range<usize>],
        monitor: Monitor<'_>,
    ) -> Result<Vector<u32>> {
        self.kernels(GraphProgram::Index, monitor)?
            .link(graph, batches, monitor)
    }

    fn search(
        &self,
        graph: ProximityGraph<'_>,
        search: BeamSearch<'_>,
        monitor: Monitor<'_>,
    ) -> Result<Vec<u64>> {
        Ok(self
            .kernels(GraphProgram::Index, monitor)?
            .search(graph, search)?)
    }
}
