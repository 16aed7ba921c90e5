//! A million nodes and four random binary links for each, beside the plainest Rust that interns the
//! same atoms and keeps their incoming sets.

use std::collections::HashMap;
use std::{env, thread};

use atomese::select::Select;
use atomese::{AtomSpace, Context, LinkRows, Session, types};

use crate::measure::{
    Result, in_fresh_process, in_thrifty_process, medians, resident_bytes, seconds,
};
use crate::table::{Table, number};

const NODES: usize = 1_000_000;
const LINKS_EACH: usize = 4;
const ROWS: usize = 10 * NODES;
/// So few rows stay on the caller's thread.
const BATCH: usize = 1000;

pub fn beside_plain_rust(table: &mut Table) -> Result {
    let run = |part, threads| medians(3, || in_fresh_process::<3>(part, threads));
    let rate = |seconds: f64| (LINKS_EACH * NODES) as f64 / seconds / 1e6;
    let [plain_nodes, plain, plain_bytes] = run("plain", 1)?;
    for call in ["link", "links"] {
        let ([nodes, alone, bytes], [_, two, _]) = (run(call, 1)?, run(call, 2)?);
        if call == "link" {
            table.row(
                "Bytes an atom, with names",
                &number(bytes),
                &format!("plain Rust {}", number(plain_bytes)),
            );
            table.rate(
                "`node`",
                "M/s",
                1.0 / nodes,
                &[("plain Rust", 1.0 / plain_nodes)],
            );
        }
        table.rate(
            &format!("`{call}`"),
            "M/s",
            rate(alone),
            &[("plain Rust", rate(plain))],
        );
        table.rate(
            &format!("`{call}`, two threads"),
            "M/s",
            rate(two),
            &[("one thread", rate(alone))],
        );
    }
    let [time, _] = medians(3, || in_fresh_process("rows", 2))?;
    let [_, bytes] = in_thrifty_process("rows", 2)?;
    table.rate(
        "`add_rows`, edges, two threads",
        "M/s",
        ROWS as f64 / time / 1e6,
        &[],
    );
    table.row("Bytes such an edge, indexed both ways", &number(bytes), "");
    Ok(())
}

/// The seconds for adding random edges as rows, and the bytes that each takes once both of its ends
/// have been looked up. The nodes are not counted.
pub fn fill_rows() -> Result<Vec<f64>> {
    let space = AtomSpace::new();
    let names = Vec::from_iter((0..NODES).map(|number| number.to_string()));
    let nodes = space.nodes(types::ConceptNode, &names)?;
    let predicate = space.node(types::PredicateNode, "edge")?;
    let context = Context::new(&Session::new(), space.clone());
    let before = resident_bytes()?;

    let mut random = fastrand::Rng::with_seed(1);
    let mut column = || {
        (0..ROWS)
            .map(|_| nodes[random.usize(..NODES)].clone())
            .collect()
    };
    let rows = LinkRows::labelled(types::EdgeLink, vec![predicate], vec![column(), column()]);
    let time = seconds(|| Ok(space.add_rows(rows)?))?;
    for text in [
        r#"(select (?b) (edge "1" ?b))"#,
        r#"(select (?a) (edge ?a "1"))"#,
    ] {
        Select::new(text)?.run(&context, &[])?;
    }
    Ok(vec![time, (resident_bytes()? - before) / ROWS as f64])
}

/// The seconds for the nodes, those for the links, and the bytes an atom.
pub fn fill(part: &str) -> Result<Vec<f64>> {
    let (count, before) = (
        if part == "huge" { 20 * NODES } else { NODES },
        resident_bytes()?,
    );
    let [nodes, links] = match part {
        "plain" => plain()?,
        _ => ours(
            count,
            env::var("RAYON_NUM_THREADS")?.parse()?,
            part != "link",
        )?,
    };
    Ok(vec![
        nodes,
        links,
        (resident_bytes()? - before) / (count * (1 + LINKS_EACH)) as f64,
    ])
}

fn pairs(seed: usize, nodes: usize, count: usize) -> impl Iterator<Item = [usize; 2]> {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..count).map(move |_| [random.usize(..nodes), random.usize(..nodes)])
}

fn ours(count: usize, threads: usize, in_bulk: bool) -> Result<[f64; 2]> {
    let (space, mut nodes) = (AtomSpace::new(), Vec::with_capacity(count));
    let for_nodes = seconds(|| {
        for number in 0..count {
            nodes.push(space.node(types::ConceptNode, &format!("node-{number}"))?);
        }
        Ok(())
    })?;
    let share = count * LINKS_EACH / threads;
    let add_share = |seed| {
        let mut rows = pairs(seed, count, share).map(|pair| pair.map(|at| &nodes[at]));
        if !in_bulk {
            return rows.for_each(|row| drop(space.link(types::ListLink, &row).unwrap()));
        }
        for _ in 0..share / BATCH {
            space
                .links(types::ListLink, &Vec::from_iter(rows.by_ref().take(BATCH)))
                .unwrap();
        }
    };
    let for_links = seconds(|| {
        thread::scope(|scope| {
            (0..threads).for_each(|seed| drop(scope.spawn(move || add_share(seed))))
        });
        Ok(())
    })?;
    std::mem::forget((space, nodes));
    Ok([for_nodes, for_links])
}

fn plain() -> Result<[f64; 2]> {
    let (mut names, mut links) = (HashMap::new(), HashMap::new());
    let (mut incoming, mut members) = (vec![Vec::new(); NODES], Vec::new());
    let for_nodes = seconds(|| {
        names.extend((0..NODES as u32).map(|number| (format!("node-{number}"), number)));
        Ok(())
    })?;
    let for_links = seconds(|| {
        for [a, b] in pairs(0, NODES, NODES * LINKS_EACH) {
            links.entry((a as u32, b as u32)).or_insert_with(|| {
                let link = members.len() as u32;
                members.push((a as u32, b as u32));
                incoming[a].push(link);
                incoming[b].push(link);
                link
            });
        }
        Ok(())
    })?;
    std::mem::forget((names, links, incoming, members));
    Ok([for_nodes, for_links])
}
