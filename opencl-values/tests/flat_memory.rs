//! Jobs leave nothing behind. This is a process of its own, because it reads the process's size.

#![cfg(target_os = "linux")]

use atomese_opencl_values::{Array, OpenclNode};
use atomspace::types::{ConnectorSeq, ItemNode, PredicateNode, Section, ValueOfLink};
use atomspace::{AtomSpace, Context, Result, Session};

fn resident_kib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))
        .unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
fn a_million_jobs_on_one_accumulator_hold_memory_flat() -> Result<()> {
    const JOBS: u32 = 1_000_000;
    let space = AtomSpace::new();
    let mut context = Context::new(&Session::new(), space.clone());
    let node = OpenclNode::open(&mut context, "opencl://:/@kernels/vector.cl", None)?;
    let program = OpenclNode::of(&node).unwrap().program()?;
    let (total, step) = (Array::from(vec![0.0; 16]), Array::from(vec![1.0; 16]));

    let key = |name| space.node(PredicateNode, name);
    let (write, read) = (key("*-write-*")?, key("*-read-*")?);
    space.set_value(&node, &key("total")?, total.clone())?;
    let stored = space.link(ValueOfLink, &[&node, &key("total")?])?;
    let arguments = space.link(ConnectorSeq, &[&stored, &stored, &space.number([1.0; 16])?])?;
    let section = space.link(Section, &[space.node(ItemNode, "add")?, arguments])?;

    let mut settled = (0, 0);
    for job in 0..JOBS {
        // Long stretches of direct calls that nobody awaits, and between them write and read.
        if job % 50_000 < 49_000 {
            let arguments = [(&total).into(), (&total).into(), (&step).into(), 16.into()];
            program.kernel("add")?.call(arguments)?;
        } else {
            context.set_value(&node, &write, (&section).into())?;
            context.value(&node, &read)?;
        }
        if job == 100_000 {
            settled = (resident_kib(), space.len());
        }
    }
    assert_eq!(*total.read::<f64>()?, [f64::from(JOBS); 16]);

    // A leak of 10 bytes a job would pass 8 MiB.
    let growth = resident_kib().saturating_sub(settled.0);
    assert!(growth < 8 << 10, "the process grew by {growth} KiB");
    assert_eq!(space.len(), settled.1);
    let work = program.device().counters();
    assert_eq!([work.allocations, work.uploads, work.downloads], [3, 3, 1]);
    Ok(())
}
