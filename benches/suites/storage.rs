//! Saves and loads WordNet through each back end, beside loading its text and `redis-benchmark`.
//! Each script runs in a new process.

#[allow(dead_code, reason = "no node dies here")]
#[path = "../../tests/storage/cluster/nodes.rs"]
mod nodes;

use std::path::Path;
use std::process::Command;

use atomese::storage::Storage;
use atomese::{AtomSpace, types::*};

use super::wordnet::LOAD;
use crate::measure::{Result, atomese, medians, output, seconds, steps};
use crate::table::{Table, number};

const ATOMS: usize = LOAD.1;
const EDGES: usize = 235_341;

/// Runs code after the definitions of `storage.scm`.
fn script(code: &str, folder: &Path) -> Command {
    let mut command = atomese();
    let code = format!(r#"(load "benches/scripts/storage.scm") {code}"#);
    command.args(["-c", &code, "data"]).arg(folder);
    command
}

fn bytes_an_atom(folder: &Path, atoms: usize) -> Result<f64> {
    Ok(folder.join("db").metadata()?.len() as f64 / atoms as f64)
}

pub fn on_disk(table: &mut Table) -> Result {
    let [text, store, dump, serve, fetches, load, bytes] = medians(5, || {
        let folder = tempfile::tempdir()?;
        let folder = folder.path();
        let wanted = ["load", "store", "dump", "serve", "fetches"].map(|step| (step, EDGES));
        let [a, b, c, d, e] = steps(&mut script("(store-everywhere)", folder), wanted)?;
        let [load] = steps(&mut script("(load-back)", folder), [("load", EDGES)])?;
        Ok([a, b, c, d, e, load, bytes_an_atom(folder, ATOMS)?])
    })?;
    let text = [("`load-file` of its text", text)];
    table.time("WordNet into a database, durable", store, &text);
    table.time("Loading it back", load, &text);
    table.time("A sorted dump as text", dump, &text);
    table.row("Bytes an atom on disk", &number(bytes), "");
    table.time("WordNet into a server on loopback", serve, &text);
    table.time("Fetching one atom from it", fetches / 1000.0, &[]);
    large_database(table)
}

/// Two million nodes, and eight million links between random pairs.
fn large_database(table: &mut Table) -> Result {
    let (folder, space) = (tempfile::tempdir()?, AtomSpace::new());
    let (folder, mut random) = (folder.path(), fastrand::Rng::with_seed(1));
    let names = Vec::from_iter((0..2_000_000).map(|at| format!("node-{at}")));
    let nodes = space.nodes(ConceptNode, &names)?;
    let mut pick = || &nodes[random.usize(..nodes.len())];
    space.links(
        ListLink,
        &Vec::from_iter((0..8_000_000).map(|_| [pick(), pick()])),
    )?;
    let storage = Storage::open(&format!("redb://{}/db", folder.display()))?;
    let time = seconds(|| Ok(storage.store_space(&space).and_then(|()| storage.close())?))?;
    table.time("10M atoms into a database", time, &[]);
    table.row(
        "Their bytes an atom on disk",
        &number(bytes_an_atom(folder, space.len())?),
        "",
    );
    let [time] = medians(5, || {
        let node = pick();
        // This drops the file from the page cache.
        output(
            Command::new("dd")
                .args(["if=db", "iflag=nocache", "count=0", "status=none"])
                .current_dir(folder),
        )?;
        let mut fetch = script(&format!("(fetch-around {node})"), folder);
        steps(&mut fetch, [("fetch", space.incoming_count(node, None))])
    })?;
    table.time(
        "Opening it, not cached, and fetching a neighbourhood",
        time,
        &[],
    );
    std::mem::forget((space, nodes));
    Ok(())
}

pub fn in_cluster(table: &mut Table) -> Result {
    const SETS: f64 = 2e6;
    let nodes = nodes::cluster(&["--cluster-enabled", "yes"], false);
    let flush = || nodes.iter().try_for_each(|node| node.ask::<()>("FLUSHALL"));
    let used = |node: &nodes::Node| {
        node.ask::<redis::InfoDict>("INFO memory")
            .ok()?
            .get::<f64>("used_memory")
    };
    let memory = || nodes.iter().filter_map(used).sum::<f64>();
    let set_rate = |depth| -> Result<f64> {
        let options = format!(
            "--cluster -p {} -t set -n {SETS} -r 1000000 -P {depth} -q",
            nodes[0].port
        );
        let time =
            seconds(|| output(Command::new("redis-benchmark").args(options.split(' '))).map(drop))?;
        Ok(flush().map(|()| SETS / time)?)
    };
    let run = |work| {
        script(
            &format!("({work} {:?})", nodes[0].url("wordnet")),
            Path::new("."),
        )
    };
    let [sets, store, load, around, increments, atom, counter] = medians(3, || {
        let (sets, empty) = (set_rate(16)?.max(set_rate(256)?), memory());
        let [store] = steps(&mut run("store-in-cluster"), [("store", EDGES)])?;
        let (filled, wanted) = (
            memory(),
            ["load", "around", "increments"].map(|step| (step, EDGES)),
        );
        let [load, around, increments] = steps(&mut run("work-in-cluster"), wanted)?;
        let counters = memory() - filled;
        flush()?;
        Ok([
            sets,
            store,
            load,
            around,
            increments,
            filled - empty,
            counters,
        ])
    })?;
    let (peer, thousands) = ([("`SET`s", sets / 1e3)], |count, time| {
        count as f64 / time / 1e3
    });
    table.rate(
        "Storing atoms, with their indexes",
        "k/s",
        thousands(ATOMS, store),
        &peer,
    );
    table.rate(
        "Incrementing counters",
        "k/s",
        thousands(EDGES, increments),
        &peer,
    );
    table.rate("Loading atoms", "k/s", thousands(ATOMS, load), &[]);
    table.time("Fetching a neighbourhood", around / 1000.0, &[]);
    table.row(
        "Bytes an atom, with indexes",
        &number(atom / ATOMS as f64),
        "",
    );
    table.row("Bytes a counter", &number(counter / EDGES as f64), "");
    Ok(())
}
