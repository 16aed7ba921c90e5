//! The benchmarks' rules in `ascent`, which compiles them to Rust. Its parallel form is used, on all cores.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::Instant;

use ascent::ascent_par;
use flate2::read::GzDecoder;

use crate::measure::Result;

pub type Edges = Vec<(u32, u32)>;

ascent_par! {
    struct Closure;
    relation edge(u32, u32);
    relation derived(u32, u32);
    derived(x, y) <-- edge(x, y);
    derived(x, z) <-- derived(x, y), edge(y, z);
}

// The last rule of each of these is split in two, as an expert would.
ascent_par! {
    struct SameGeneration;
    relation edge(u32, u32);
    relation derived(u32, u32);
    relation part(u32, u32);
    derived(x, y) <-- edge(p, x), edge(p, y), if x != y;
    part(x, b) <-- derived(a, b), edge(a, x);
    derived(x, y) <-- part(x, b), edge(b, y);
}

ascent_par! {
    struct PointsTo;
    relation address(u32, u32);
    relation assign(u32, u32);
    relation load(u32, u32);
    relation store(u32, u32);
    relation derived(u32, u32);
    derived(x, o) <-- address(x, o);
    derived(x, o) <-- assign(x, y), derived(y, o);
    assign(x, z) <-- load(x, y), derived(y, z);
    assign(z, y) <-- store(x, y), derived(x, z);
}

/// Runs a program on its inputs, and gives the seconds of that and the facts that it derives.
macro_rules! timed {
    ($program:ident, $($relation:ident: $rows:expr),*) => {{
        let mut program = $program::default();
        $(program.$relation = $rows.iter().copied().collect();)*
        let start = Instant::now();
        program.run();
        (start.elapsed().as_secs_f64(), program.derived.len())
    }};
}

pub fn read_edges(file: &Path) -> Result<Edges> {
    let mut edges = Vec::new();
    for line in BufReader::new(GzDecoder::new(std::fs::File::open(file)?)).lines() {
        let line = line?;
        let (from, to) = line.split_once('\t').ok_or("an edge has no tab")?;
        edges.push((from.parse()?, to.parse()?));
    }
    edges.sort_unstable();
    edges.dedup();
    Ok(edges)
}

pub fn closure(edges: &Edges) -> (f64, usize) {
    timed!(Closure, edge: edges)
}

pub fn same_generation(edges: &Edges) -> (f64, usize) {
    timed!(SameGeneration, edge: edges)
}

/// The statements of a made-up program: `x = &o`, `x = y`, `x = *y` and `*x = y`.
pub struct Pointers {
    pub address: Edges,
    pub assign: Edges,
    pub load: Edges,
    pub store: Edges,
}

impl Pointers {
    /// The variables are in modules. Statements stay within one, but any object may be pointed to
    /// through an assignment from a shared library, which is the first module.
    pub fn generate(variables: u32) -> Self {
        const MODULE: u32 = 2000;
        /// Each of these soon stands for thousands of assignments.
        const DEREFERENCES: u32 = 40;
        let mut random = fastrand::Rng::with_seed(1);
        let mut statements = |count: u32, library_share: f64| {
            let mut edges = Edges::new();
            for _ in 0..count {
                let left = random.u32(..variables);
                let module = if random.f64() < library_share {
                    0
                } else {
                    left / MODULE
                };
                edges.push((
                    left,
                    (module * MODULE + random.u32(..MODULE)).min(variables - 1),
                ));
            }
            edges.sort_unstable();
            edges.dedup();
            edges
        };
        Self {
            address: statements(variables / 2, 0.0),
            assign: statements(3 * variables / 2, 0.02),
            load: statements(DEREFERENCES, 0.0),
            store: statements(DEREFERENCES, 0.0),
        }
    }

    pub fn points_to(&self) -> (f64, usize) {
        timed!(PointsTo, address: self.address, assign: self.assign, load: self.load, store: self.store)
    }
}
