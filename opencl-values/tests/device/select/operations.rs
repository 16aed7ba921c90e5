//! Each operation of the join engine on the device, against the CPU, with much room and with little.

use std::collections::BTreeMap;
use std::sync::Arc;

use atomese_opencl_values::Device;
use fastrand::Rng;
use relation::pairs::{JoinKind, Keys, TableJoin};
use relation::{
    Batch, Clause, Demand, MemoryBudget, PlanCache, Query, Relation, Report, Role, Sink, Top,
    Variable,
};
use tensor::{Options, Runtime};

use crate::fixture::Fixture;

/// Gives a device a budget, and its old one back when dropped.
pub struct Budget {
    device: Device,
    before: usize,
}

impl Budget {
    pub fn new(device: Device, bytes: usize) -> Self {
        let before = device.memory().budget;
        device.set_budget(bytes).unwrap();
        Self { device, before }
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        self.device.set_budget(self.before).unwrap();
    }
}

fn on_device() -> Options {
    atomese_opencl_values::register();
    Options::default().with_placement(super::device())
}

fn skewed_ids(random: &mut Rng, rows: usize, least: u32, span: u32) -> Vec<u32> {
    let id = |_| least + (random.f64().powi(2) * (f64::from(span) + 1.0)) as u32;
    (0..rows).map(id).collect()
}

fn skewed_edges(random: &mut Rng, rows: usize, nodes: u32) -> Arc<Relation> {
    let columns = [(); 2].map(|()| skewed_ids(random, rows, 10, nodes));
    Arc::new(Relation::new(columns.into()))
}

#[test]
fn tries_have_the_same_words_on_both_back_ends() {
    let mut fixture = Fixture::new();
    let options = on_device();
    for seed in 0..24 {
        let random = &mut Rng::with_seed(seed);
        let rows = if seed == 0 {
            300_000
        } else {
            random.usize(1024..6000)
        };
        let mut columns = Vec::new();
        for _ in 0..random.usize(1..5) {
            let span = [0, 3, 700, 70_000, u32::MAX][random.usize(..5)];
            let least = [0, u32::MAX - span][random.usize(..2)];
            columns.push(skewed_ids(random, rows, least, span));
        }
        let expected = Relation::new(columns.clone()).trie(&[]).unwrap();
        let trie = Relation::new(columns).placed_trie(&[], &Runtime::new(&options));
        assert!(
            trie.unwrap().words()[..] == expected.words()[..],
            "seed {seed}"
        );
        assert!(fixture.work().launches > 0, "seed {seed}");
    }
}

#[test]
fn a_trie_that_is_too_large_to_sort_on_the_device_is_sorted_on_the_cpu() {
    let mut fixture = Fixture::new();
    let _budget = Budget::new(fixture.device, 100_000);
    let [edges, same] = [(); 2].map(|()| skewed_edges(&mut Rng::with_seed(1), 9000, 500));
    let trie = edges
        .placed_trie(&[1], &Runtime::new(&on_device()))
        .unwrap();
    assert!(trie.words()[..] == same.trie(&[1]).unwrap().words()[..]);
    assert_eq!(fixture.work().launches, 0);
}

/// The number of matches for each row of the output.
struct Tally {
    demand: Demand,
    weights: BTreeMap<Vec<u32>, u64>,
}

impl Tally {
    fn add(&mut self, ids: Vec<u32>, weight: u64) {
        let total = self.weights.entry(ids).or_default();
        *total = total.saturating_add(weight);
    }
}

impl Sink for Tally {
    type Error = relation::Error;

    fn demand(&self) -> Demand {
        self.demand
    }

    fn fork(&self) -> Self {
        Self {
            demand: self.demand,
            weights: BTreeMap::new(),
        }
    }

    fn push(&mut self, batch: Batch) -> relation::Result<()> {
        for (row, &weight) in batch.weights.iter().enumerate() {
            self.add(batch.columns.iter().map(|ids| ids[row]).collect(), weight);
        }
        Ok(())
    }

    fn merge(&mut self, later: Self) -> relation::Result<()> {
        for (ids, weight) in later.weights {
            self.add(ids, weight);
        }
        Ok(())
    }
}

/// The groups that are demanded.
fn run(query: &Query, demand: Demand, runtime: &Runtime<'_>) -> (BTreeMap<Vec<u32>, u64>, Report) {
    let mut tally = Tally {
        demand,
        weights: BTreeMap::new(),
    };
    let join = query.plan(&mut PlanCache::default(), runtime).unwrap();
    let report = join.run(runtime, &mut tally).unwrap();
    if let Demand::Top(top) = demand {
        let range = top.range_among(&Vec::from_iter(tally.weights.values().copied()));
        tally.weights.retain(|_, weight| range.contains(weight));
    }
    (tally.weights, report)
}

/// Runs a query on both back ends, and returns the device's report.
#[track_caller]
fn assert_agree(query: &Query, demand: Demand, case: &str) -> Report {
    let (found, report) = run(query, demand, &Runtime::new(&on_device()));
    let (expected, _) = run(query, demand, &Runtime::on_cpu());
    assert!(!expected.is_empty(), "{case}");
    assert!(found == expected, "{case}, {demand:?}: {report:?}");
    let is_on_device = report.steps.iter().all(|step| step.device.is_some());
    assert!(is_on_device, "{case}: {report:?}");
    report
}

fn query(edges: &Arc<Relation>, clauses: &[[usize; 2]], output: &[usize]) -> Query {
    let clause = |ends: &[usize; 2]| Clause::new(edges, ends.map(Variable::new));
    Query {
        clauses: clauses.iter().map(clause).collect(),
        not_equal: Vec::new(),
        output: output.iter().copied().map(Variable::new).collect(),
    }
}

const TRIANGLE: &[[usize; 2]] = &[[0, 1], [1, 2], [0, 2]];

fn top(len: usize, is_descending: bool) -> Demand {
    Demand::Top(Top { len, is_descending })
}

/// Two steps through a graph, and a third clause of any role.
fn random_case(seed: u64) -> (Query, Demand) {
    let random = &mut Rng::with_seed(seed);
    let edges = skewed_edges(random, 4000, 900);
    let output = [&[][..], &[0], &[2], &[2, 0], &[1, 0, 2]][seed as usize % 5];
    let mut query = query(&edges, TRIANGLE, output);
    query.clauses[1].relation = skewed_edges(random, 3000, 900);
    match random.u8(..4) {
        0 => query.clauses[2].role = Role::Negated,
        1 => {
            query.clauses[2].role = Role::Optional;
            query.clauses[2].variables[1] = Some(Variable::new(3));
        }
        2 => query.clauses[2].variables[1] = None,
        _ => {}
    }
    if random.bool() {
        query.not_equal.push([0, 2].map(Variable::new));
    }
    let len = random.usize(1..40);
    let demands = [
        Demand::Rows,
        Demand::Groups,
        top(len, true),
        top(len, false),
    ];
    (query, demands[seed as usize % 4])
}

#[test]
fn rows_groups_and_tops_agree_with_the_cpu() {
    let fixture = Fixture::new();
    // With the smaller budget, the rows come in many pieces, and the groups may not fit.
    for bytes in [1 << 30, 1 << 20] {
        let _budget = Budget::new(fixture.device, bytes);
        for seed in 0..20 {
            let (query, demand) = random_case(seed);
            let report = assert_agree(&query, demand, &format!("seed {seed}, {bytes} bytes"));
            assert_eq!(report.steps[0].pieces, 1);
        }
    }
}

#[test]
fn relations_beyond_the_budget_go_through_in_pieces() {
    let fixture = Fixture::new();
    let bytes = 64 << 10;
    let _budget = Budget::new(fixture.device, bytes);
    for seed in 100..120 {
        let (query, demand) = random_case(seed);
        let report = assert_agree(&query, demand, &format!("seed {seed}"));
        assert!(report.steps[0].pieces > 1, "seed {seed}: {report:?}");
    }
    assert!(fixture.device.memory().peak <= 2 * bytes);
}

#[test]
fn a_budget_that_no_pieces_fit_leaves_the_join_to_the_cpu() {
    let mut fixture = Fixture::new();
    let _budget = Budget::new(fixture.device, 300);
    let (query, demand) = random_case(1);
    let (found, report) = run(&query, demand, &Runtime::new(&on_device()));
    assert!(found == run(&query, demand, &Runtime::on_cpu()).0);
    assert!(report.steps[0].device.is_none());
    assert_eq!(fixture.work().launches, 0);
}

#[test]
fn columns_are_uploaded_once_and_only_what_is_demanded_is_downloaded() {
    let mut fixture = Fixture::new();
    let options = on_device();
    let runtime = Runtime::new(&options);
    let edges = skewed_edges(&mut Rng::with_seed(3), 20_000, 300);
    let mut pairs = query(&edges, TRIANGLE, &[0, 2]);
    pairs.clauses.pop();
    let (groups, report) = run(&pairs, Demand::Groups, &runtime);
    let columns = 2 * 4 * edges.len() as u64;
    let work = fixture.work();
    assert!(
        (columns..columns + 8192).contains(&work.uploaded_bytes),
        "{work:?}"
    );

    let matches = report.steps.last().unwrap().rows;
    let group_bytes = 16 * groups.len() as u64;
    assert!(matches > 5 * groups.len() as u64, "{report:?}");
    // A device may take the matches in several pieces, which may have groups in common.
    run(&pairs, Demand::Groups, &runtime);
    let work = fixture.work();
    assert!(work.downloaded_bytes < 16 * matches / 2, "{work:?}");
    assert!(work.downloaded_bytes >= group_bytes, "{work:?}");

    let mut few = pairs.clone();
    few.clauses[0].relation = skewed_edges(&mut Rng::with_seed(4), 20_000, 99);
    let (groups, _) = run(&few, Demand::Groups, &runtime);
    for (demand, rows) in [(Demand::Groups, groups.len()), (top(10, true), 20)] {
        fixture.work();
        run(&few, demand, &runtime);
        let work = fixture.work();
        assert!(work.downloaded_bytes < 16 * rows as u64 + 1024, "{work:?}");
    }
}

#[test]
fn groups_whose_weights_overflow_are_left_to_the_host() {
    let _fixture = Fixture::new();
    let hub = Arc::new(Relation::new(vec![vec![0; 5000], (1..5001).collect()]));
    // Each row weighs 5,000^5, so six of them overflow.
    let star = query(&hub, &Vec::from_iter((1..7).map(|end| [0, end])), &[1]);
    for demand in [Demand::Groups, top(3, false)] {
        assert_agree(&star, demand, "a star");
    }
}

#[test]
fn joins_of_two_tables_agree_with_the_cpu() {
    let fixture = Fixture::new();
    let options = on_device();
    for seed in 0..24 {
        let _budget = Budget::new(fixture.device, [1 << 30, 1 << 19][seed as usize % 2]);
        let width = seed as usize / 6;
        let table = |seed, rows| {
            let random = &mut Rng::with_seed(seed);
            let span = [0, 9000, 99, 21][width];
            let column = |_| skewed_ids(random, rows, u32::MAX - span, span);
            Keys {
                columns: (0..width).map(column).collect(),
                rows,
            }
        };
        let join = TableJoin {
            kind: [JoinKind::Inner, JoinKind::Outer, JoinKind::Anti][seed as usize % 3],
            budget: &MemoryBudget::new(1 << 30),
            bytes_per_pair: 8,
        };
        let right_rows = if width == 0 { seed as usize % 4 } else { 2000 };
        let run = |runtime| join.run(table(seed, 5000), table(seed + 99, right_rows), &runtime);
        let (pairs, device) = run(Runtime::new(&options)).unwrap();
        assert!(pairs == run(Runtime::on_cpu()).unwrap().0, "seed {seed}");
        assert!(device.is_some(), "seed {seed}");
    }
}
