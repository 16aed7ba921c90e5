//! What keeping a space costs: commits beside redb's own, the change log beside none, and disk beside bytes.

use atomese::storage::Database;
use atomese::{Atom, AtomSpace, Value, types::*};

use crate::measure::{Result, medians, seconds};
use crate::table::{Table, duration, number};

pub fn measure(table: &mut Table) -> Result {
    logging(table)?;
    for width in [64, 300, 768, 1024, 4096] {
        embeddings(table, width)?;
    }
    one_change(table)
}

fn nodes(space: &AtomSpace, count: usize) -> Result<Vec<Atom>> {
    Ok(space.nodes(
        ConceptNode,
        &Vec::from_iter((0..count).map(|number| format!("node-{number}"))),
    )?)
}

fn logging(table: &mut Table) -> Result {
    const COUNT: usize = 1_000_000;
    let work = |space: &AtomSpace| -> Result<[f64; 2]> {
        let nodes = nodes(space, COUNT / 4)?;
        let mut random = fastrand::Rng::with_seed(1);
        let mut links = Vec::with_capacity(COUNT);
        let adding = seconds(|| {
            for _ in 0..COUNT {
                links.push(space.link(
                    ListLink,
                    &[(); 2].map(|()| &nodes[random.usize(..nodes.len())]),
                )?);
            }
            Ok(())
        })?;
        let setting = seconds(|| {
            Ok(links
                .iter()
                .try_for_each(|link| space.set_value(link, &nodes[0], [1.0]).map(drop))?)
        })?;
        Ok([adding, setting])
    };
    let kept = || {
        let folder = tempfile::tempdir()?;
        let database = Database::open(folder.path().join("db"))?;
        let times = work(database.space());
        database.space().clear()?;
        times
    };
    // Whichever comes second gets the memory that the first has freed, so they take turns.
    let mut is_kept_first = false;
    let [plain_adding, plain_setting, adding, setting] = medians(14, || {
        is_kept_first = !is_kept_first;
        let first = is_kept_first.then(kept).transpose()?;
        let [plain_adding, plain_setting] = work(&AtomSpace::new())?;
        let [adding, setting] = first.map_or_else(kept, Ok)?;
        Ok([plain_adding, plain_setting, adding, setting])
    })?;
    table.time(
        "Adding a million links to a kept space",
        adding,
        &[("a plain space", plain_adding)],
    );
    table.time(
        "Setting a value on each",
        setting,
        &[("a plain space", plain_setting)],
    );
    Ok(())
}

fn embeddings(table: &mut Table, width: usize) -> Result {
    const BYTES: usize = 200 << 20;
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("db");
    let database = Database::open(&path)?;
    let key = Atom::node(PredicateNode, "embedding")?;
    for node in nodes(database.space(), BYTES / 4 / width)? {
        database
            .space()
            .set_value(&node, &key, Value::from(vec![0.5_f32; width]))?;
    }
    database.close()?;
    let ratio = path.metadata()?.len() as f64 / BYTES as f64;
    table.row(
        &format!("The file of 200 MiB of embeddings, {width} wide"),
        &format!("{} × their bytes", number(ratio)),
        "",
    );
    Ok(())
}

fn one_change(table: &mut Table) -> Result {
    let folder = tempfile::tempdir()?;
    let database = Database::open(folder.path().join("db"))?;
    let space = database.space();
    let nodes = nodes(space, 2_000_000)?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut pick = || &nodes[random.usize(..nodes.len())];
    space.links(
        ListLink,
        &Vec::from_iter((0..8_000_000).map(|_| [pick(), pick()])),
    )?;
    nodes
        .iter()
        .try_for_each(|node| space.set_value(node, &nodes[0], [0.0]).map(drop))?;
    database.commit()?;

    let bare = redb::Database::create(folder.path().join("bare"))?;
    let write_rows = |mut rows: std::ops::Range<u64>| -> Result {
        let writing = bare.begin_write()?;
        let mut numbers = writing.open_table(redb::TableDefinition::<u64, u64>::new("rows"))?;
        rows.try_for_each(|row| numbers.insert(row, row).map(drop))?;
        drop(numbers);
        Ok(writing.commit()?)
    };
    write_rows(0..10_000_000)?;
    let [row, value, link, nothing] = medians(201, || {
        let row = fastrand::u64(..10_000_000);
        let row = seconds(|| write_rows(row..row + 1))?;
        space.increment(pick(), &nodes[0], 0, &[1.0])?;
        let value = seconds(|| Ok(database.commit()?))?;
        space.link(ListLink, &[pick(), pick()])?;
        Ok([
            row,
            value,
            seconds(|| Ok(database.commit()?))?,
            seconds(|| Ok(database.commit()?))?,
        ])
    })?;
    let peer = [("redb, one row among 10M", row)];
    table.time("A commit of one value, among 10M atoms", value, &peer);
    table.time("A commit of one new link", link, &peer);
    table.row("A commit of nothing", &duration(nothing), "");
    std::mem::forget((database, nodes));
    Ok(())
}
