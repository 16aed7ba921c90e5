//! A million nodes and four million random binary links: bytes an atom, and atoms a second, beside
//! the plainest Rust that interns the same atoms and keeps their incoming sets.
//!
//! `cargo bench --bench store`. Each run has a process of its own, so that all its memory is new.

use std::collections::HashMap;
use std::process::Command;
use std::time::Instant;
use std::{env, thread};

use atomese::{AtomSpace, types};

const NODES: usize = 1_000_000;
const LINKS: usize = 4_000_000;
const RUNS: usize = 3;

fn resident_bytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("this reads Linux's /proc");
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.split_whitespace().next().unwrap().parse::<f64>().unwrap() * 1024.0
}

fn pairs(seed: usize, count: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..count).map(move |_| (random.usize(..NODES), random.usize(..NODES)))
}

/// Prints millions of nodes a second, millions of links a second, and bytes an atom.
fn measure<T>(nodes: impl FnOnce() -> T, links: impl FnOnce(&mut T)) {
    let (before, start) = (resident_bytes(), Instant::now());
    let mut store = nodes();
    let for_nodes = start.elapsed().as_secs_f64();
    links(&mut store);
    let for_links = start.elapsed().as_secs_f64() - for_nodes;
    let bytes = (resident_bytes() - before) / (NODES + LINKS) as f64;
    println!("{} {} {bytes}", NODES as f64 / for_nodes / 1e6, LINKS as f64 / for_links / 1e6);
    std::mem::forget(store);
}

fn ours(threads: usize, in_bulk: bool) {
    let space = AtomSpace::new();
    let node = |number| space.node(types::ConceptNode, &format!("node-{number}")).unwrap();
    measure(
        || Vec::from_iter((0..NODES).map(node)),
        |nodes| {
            let add = |(a, b)| drop(space.link(types::ListLink, &[&nodes[a], &nodes[b]]).unwrap());
            let add_share = |seed| {
                let mut pairs = pairs(seed, LINKS / threads);
                if !in_bulk {
                    return pairs.for_each(add);
                }
                // So few rows stay on the caller's thread.
                for _ in 0..LINKS / threads / 1000 {
                    let rows = pairs.by_ref().take(1000).map(|(a, b)| [&nodes[a], &nodes[b]]);
                    space.links(types::ListLink, &Vec::from_iter(rows)).unwrap();
                }
            };
            thread::scope(|scope| {
                (0..threads).for_each(|seed| drop(scope.spawn(move || add_share(seed))));
            });
        },
    );
    std::mem::forget(space);
}

fn plain() {
    measure(
        || {
            let names: HashMap<_, _> =
                (0..NODES as u32).map(|number| (format!("node-{number}"), number)).collect();
            (names, vec![Vec::new(); NODES], HashMap::new(), Vec::new())
        },
        |(_, incoming, links, members)| {
            for (a, b) in pairs(0, LINKS) {
                links.entry((a as u32, b as u32)).or_insert_with(|| {
                    let link = members.len() as u32;
                    members.push((a as u32, b as u32));
                    incoming[a].push(link);
                    incoming[b].push(link);
                    link
                });
            }
        },
    );
}

fn run((threads, in_bulk): (usize, bool)) -> Vec<f64> {
    let output = Command::new(env::current_exe().unwrap())
        .env("STORE_THREADS", threads.to_string())
        .envs(in_bulk.then_some(("STORE_BULK", "1")))
        .output()
        .unwrap();
    String::from_utf8(output.stdout)
        .unwrap()
        .split_whitespace()
        .map(|figure| figure.parse().unwrap())
        .collect()
}

fn main() {
    match env::var("STORE_THREADS").map(|threads| threads.parse().unwrap()) {
        Ok(0) => return plain(),
        Ok(threads) => return ours(threads, env::var_os("STORE_BULK").is_some()),
        Err(_) => {}
    }
    let cores = thread::available_parallelism().unwrap().get();
    let ours = [false, true].into_iter().flat_map(|in_bulk| [1, 2, 16].map(|it| (it, in_bulk)));
    let counts: Vec<(usize, bool)> =
        [(0, false)].into_iter().chain(ours.filter(|it| it.0 <= cores.max(2))).collect();
    let runs: Vec<Vec<Vec<f64>>> =
        (0..RUNS).map(|_| counts.iter().map(|&threads| run(threads)).collect()).collect();
    let median = |row: usize, column: usize| {
        let mut figures: Vec<f64> = runs.iter().map(|run| run[row][column]).collect();
        figures.sort_by(f64::total_cmp);
        figures[RUNS / 2]
    };
    println!("medians of {RUNS} runs on {cores} cores");
    println!(
        "| Store | M nodes a second | M links a second | Links, to plain Rust | Links, to one thread | Bytes an atom |"
    );
    for (row, &(threads, in_bulk)) in counts.iter().enumerate() {
        let call = if in_bulk { "links" } else { "link" };
        let alone = counts.iter().position(|&it| it == (1, in_bulk)).unwrap();
        let name =
            if row == 0 { "plain Rust".into() } else { format!("`{call}`, threads: {threads}") };
        let [nodes, links, bytes] = [0, 1, 2].map(|column| median(row, column));
        println!(
            "| {name} | {nodes:.2} | {links:.2} | {:.2} | {:.2} | {bytes:.1} |",
            links / median(0, 1),
            links / median(alone, 1)
        );
    }
}
