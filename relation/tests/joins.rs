//! Random queries against nested loops, and the work that plans do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use atomese_relation::paths::{Lengths, Limits, reachable, shortest_paths};
use atomese_relation::{
    Batch, Clause, Error, MemoryBudget, PlanCache, Query, Relation, Report, Role, Sink, Variable,
};
use fastrand::Rng;
use tensor::{CancelToken, Monitor, Runtime};

/// The number of matches for each row of the output.
#[derive(Default, Debug, PartialEq)]
struct Tally(BTreeMap<Vec<u32>, u64>);

impl Sink for Tally {
    type Error = Error;

    fn fork(&self) -> Self {
        Self::default()
    }

    fn push(&mut self, batch: Batch) -> Result<(), Error> {
        for (row, &weight) in batch.weights.iter().enumerate() {
            assert!(weight > 0);
            let ids = batch.columns.iter().map(|column| column[row]).collect();
            *self.0.entry(ids).or_default() += weight;
        }
        Ok(())
    }

    fn merge(&mut self, later: Self) -> Result<(), Error> {
        for (ids, weight) in later.0 {
            *self.0.entry(ids).or_default() += weight;
        }
        Ok(())
    }
}

fn run(query: &Query, cache: &mut PlanCache) -> (Tally, Report) {
    let runtime = Runtime::on_cpu();
    let mut tally = Tally::default();
    let join = query.plan(cache, &runtime).unwrap();
    let report = join.run(&runtime, &mut tally).unwrap();
    (tally, report)
}

type Binding = BTreeMap<Variable, u32>;

/// The distinct ways in which a clause extends a binding.
fn extensions(clause: &Clause, binding: &Binding) -> BTreeSet<Binding> {
    let mut found = BTreeSet::new();
    for row in 0..clause.relation.len() {
        let mut extended = binding.clone();
        let mut cells = clause.variables.iter().zip(clause.relation.columns());
        let fits = cells.all(|(variable, column)| match variable {
            Some(variable) => *extended.entry(*variable).or_insert(column[row]) == column[row],
            None => true,
        });
        if fits {
            found.insert(extended);
        }
    }
    found
}

fn nested_loops(query: &Query) -> Tally {
    let with_role = |role| {
        query
            .clauses
            .iter()
            .filter(move |clause| clause.role == role)
    };
    let mut bindings = vec![Binding::new()];
    for clause in with_role(Role::Positive) {
        bindings = bindings
            .iter()
            .flat_map(|binding| extensions(clause, binding))
            .collect();
    }
    let mut tally = Tally::default();
    for binding in bindings {
        if query
            .not_equal
            .iter()
            .any(|[a, b]| binding[a] == binding[b])
            || with_role(Role::Negated).any(|clause| !extensions(clause, &binding).is_empty())
        {
            continue;
        }
        let weights =
            with_role(Role::Optional).map(|clause| extensions(clause, &binding).len().max(1));
        let ids = query
            .output
            .iter()
            .map(|variable| binding[variable])
            .collect();
        *tally.0.entry(ids).or_default() += weights.product::<usize>() as u64;
    }
    tally
}

fn random_clause(
    random: &mut Rng,
    ids: &[u32],
    mut variables: Vec<Variable>,
    role: Role,
) -> Clause {
    random.shuffle(&mut variables);
    let mut columns: Vec<Option<Variable>> = variables.into_iter().map(Some).collect();
    if columns.is_empty() || random.u8(..6) == 0 {
        columns.insert(random.usize(..=columns.len()), None);
    }
    let rows = random.usize(..3 + 6 * columns.len());
    let mut column = |_| (0..rows).map(|_| ids[random.usize(..ids.len())]).collect();
    let relation = Arc::new(Relation::new(columns.iter().map(&mut column).collect()));
    Clause {
        role,
        is_selective: random.bool(),
        ..Clause::new(&relation, columns)
    }
}

fn random_query(random: &mut Rng) -> Query {
    // Ids that lie far apart get no rank table.
    let spacing = [1, 7, 500_000_000][random.usize(..3)];
    let ids: Vec<u32> = (0..random.u32(2..6))
        .map(|index| 3 + index * spacing)
        .collect();
    let all: Vec<Variable> = (0..random.usize(1..6)).map(Variable::new).collect();
    let mut query = Query::default();
    let mut positive = BTreeSet::new();
    for _ in 0..random.usize(1..6) {
        let width = [1, 2, 2, 2, 2, 3][random.usize(..6)];
        let variables = random.choose_multiple(all.iter().copied(), width);
        positive.extend(variables.clone());
        query
            .clauses
            .push(random_clause(random, &ids, variables, Role::Positive));
    }
    let some = |random: &mut Rng, count| random.choose_multiple(positive.iter().copied(), count);
    for extra in 0..random.usize(..3) {
        let count = random.usize(..3);
        let mut variables = some(random, count);
        match random.u8(..3) {
            0 => query
                .clauses
                .push(random_clause(random, &ids, variables, Role::Negated)),
            1 => {
                variables.push(Variable::new(10 + extra));
                query
                    .clauses
                    .push(random_clause(random, &ids, variables, Role::Optional));
            }
            _ => query
                .not_equal
                .extend(<[Variable; 2]>::try_from(some(random, 2))),
        }
    }
    let count = random.usize(..3);
    query.output = some(random, count);
    query
}

#[test]
fn random_queries_agree_with_nested_loops() {
    let mut with_matches = 0;
    for seed in 0..6000 {
        let query = random_query(&mut Rng::with_seed(seed));
        let expected = nested_loops(&query);
        let mut cache = PlanCache::default();
        for _ in 0..2 {
            assert_eq!(run(&query, &mut cache).0, expected, "seed {seed}");
        }
        with_matches += usize::from(!expected.0.is_empty());
    }
    assert!(with_matches > 2000);
}

fn edges(pairs: impl IntoIterator<Item = (u32, u32)>) -> Arc<Relation> {
    let (from, to) = pairs.into_iter().unzip();
    Arc::new(Relation::new(vec![from, to]))
}

fn query(clauses: &[(&Arc<Relation>, [usize; 2])]) -> Query {
    let clause =
        |(relation, ends): &(_, [usize; 2])| Clause::new(relation, ends.map(Variable::new));
    Query {
        clauses: clauses
            .iter()
            .map(|(relation, ends)| clause(&(Arc::clone(relation), *ends)))
            .collect(),
        ..Query::default()
    }
}

#[test]
fn long_lists_of_any_skew_are_intersected_and_subtracted() {
    let mut random = Rng::with_seed(1);
    let mut skewed = || (random.f64().powi(4) * 700.0) as u32 * 3;
    let pairs: Vec<(u32, u32)> = (0..9000).map(|_| (skewed(), skewed())).collect();
    let mut lists: BTreeMap<u32, BTreeSet<u32>> = BTreeMap::new();
    for &(from, to) in &pairs {
        lists.entry(from).or_default().insert(to);
    }
    let mut closed = BTreeMap::new();
    let mut open = BTreeMap::new();
    for near in lists.values() {
        for far in near.iter().filter_map(|middle| lists.get(middle)).flatten() {
            let tally = if near.contains(far) {
                &mut closed
            } else {
                &mut open
            };
            *tally.entry(vec![*far]).or_default() += 1;
        }
    }

    let edges = edges(pairs);
    for (role, expected) in [(Role::Positive, closed), (Role::Negated, open)] {
        let mut query = query(&[(&edges, [0, 1]), (&edges, [1, 2]), (&edges, [0, 2])]);
        query.clauses[2].role = role;
        let total: u64 = expected.values().sum();
        assert_eq!(run(&query, &mut PlanCache::default()).0.0[&vec![]], total);
        query.output = [2, 1, 0].map(Variable::new).into();
        assert_eq!(
            run(&query, &mut PlanCache::default()).0.0.len() as u64,
            total
        );
        query.output.truncate(1);
        assert_eq!(run(&query, &mut PlanCache::default()).0.0, expected);
    }
}

fn hub(spokes: u32) -> Arc<Relation> {
    edges((1..=spokes).flat_map(|spoke| [(spoke, 0), (0, spoke)]))
}

#[test]
fn an_acyclic_count_lists_no_matches() {
    let hub = hub(5000);
    let chain = query(&[
        (&hub, [0, 1]),
        (&hub, [1, 2]),
        (&hub, [2, 3]),
        (&hub, [3, 4]),
    ]);
    let (tally, report) = run(&chain, &mut PlanCache::default());
    assert_eq!(tally.0[&vec![]], 5000_u64.pow(3) + 5000_u64.pow(2));
    assert!(
        report.steps.iter().all(|step| step.rows <= 5001),
        "{report:?}"
    );
}

#[test]
fn a_star_is_counted_in_one_pass_over_its_centre() {
    let author = edges((0..3000).map(|note| (note, 5000 + note % 7)));
    let tag = edges((0..2000).map(|row| (row / 2, 6000 + row % 5)));
    let star = query(&[(&tag, [0, 1]), (&author, [0, 2])]);
    let (tally, report) = run(&star, &mut PlanCache::default());
    assert_eq!(tally.0[&vec![]], 2000);
    assert_eq!(report.steps.len(), 1, "{report:?}");
}

#[test]
fn a_count_past_64_bits_is_an_error() {
    let hub = hub(5000);
    let star = query(&Vec::from_iter((1..7).map(|spoke| (&hub, [0, spoke]))));
    let runtime = Runtime::on_cpu();
    let join = star.plan(&mut PlanCache::default(), &runtime).unwrap();
    assert!(matches!(join.count(&runtime), Err(Error::CountOverflow)));
}

#[test]
fn the_plan_of_a_cycle_avoids_the_large_fan_out() {
    let friend = edges((0..120).flat_map(|a| (1..=100).map(move |step| (a, (a + step) % 120))));
    let by = edges((0..20_000).map(|note| (1000 + note, note % 120)));
    let answers = edges((0..20_000).map(|note| (1000 + note, 1000 + note / 2)));
    let mut cycle = query(&[
        (&friend, [0, 1]),
        (&by, [2, 0]),
        (&by, [3, 1]),
        (&answers, [2, 3]),
    ]);
    cycle.output = (0..4).map(Variable::new).collect();
    let (_, report) = run(&cycle, &mut PlanCache::default());
    for step in &report.steps {
        assert!(step.rows <= 20_000, "{report:?}");
        assert!(
            (0.3..3.0).contains(&(step.estimated_rows / step.rows as f64)),
            "{report:?}"
        );
    }
}

#[test]
fn a_cancelled_cross_product_stops() {
    struct Canceller<'a>(&'a CancelToken);

    impl Sink for Canceller<'_> {
        type Error = Error;

        fn fork(&self) -> Self {
            Self(self.0)
        }

        fn push(&mut self, _: Batch) -> Result<(), Error> {
            self.0.cancel();
            Ok(())
        }

        fn merge(&mut self, _: Self) -> Result<(), Error> {
            Ok(())
        }
    }

    let hub = hub(5000);
    let mut product = query(&[
        (&hub, [0, 1]),
        (&hub, [2, 3]),
        (&hub, [4, 5]),
        (&hub, [6, 7]),
    ]);
    product.output = (0..8).map(Variable::new).collect();
    let token = CancelToken::default();
    let runtime = Runtime::on_cpu().with_monitor(Monitor::new(&token));
    let join = product.plan(&mut PlanCache::default(), &runtime).unwrap();
    let outcome = join.run(&runtime, &mut Canceller(&token));
    assert!(matches!(
        outcome,
        Err(Error::Backend(tensor::Error::Cancelled))
    ));
}

#[test]
fn a_selection_gives_the_rows_with_those_ids() {
    let relation = Relation::new(vec![vec![1, 1, 1, 2], vec![5, 5, 6, 5], vec![7, 8, 7, 9]]);
    let select = |given: &[usize], ids: &[u32], wanted: &[usize]| {
        relation
            .select(given, ids, wanted)
            .unwrap()
            .columns()
            .to_vec()
    };
    assert_eq!(select(&[1], &[5], &[2, 0]), [[7, 8, 9], [1, 1, 2]]);
    assert_eq!(select(&[0], &[1], &[1, 2]), [[5, 5, 6], [7, 8, 7]]);
    assert_eq!(select(&[0], &[3], &[1, 2]), [[0; 0]; 2]);
    assert_eq!(select(&[0, 2], &[2, 9], &[]), [[0]]);
    assert_eq!(select(&[0, 2], &[2, 7], &[]), [[0; 0]]);

    let with_7_or_9 = relation.select_any(2, &[7, 9], 3).unwrap().unwrap();
    assert_eq!(with_7_or_9.columns(), [[1, 1, 2], [5, 6, 5], [7, 7, 9]]);
    assert!(relation.select_any(2, &[7, 9], 2).unwrap().is_none());
}

#[test]
fn paths_have_the_lengths_that_were_asked_for() {
    // A ring of three, with a tail.
    let trie = edges([(0, 1), (1, 2), (2, 0), (2, 3)])
        .trie(&[0, 1])
        .unwrap();
    let budget = MemoryBudget::new(1 << 20);
    let limits = Limits {
        monitor: Monitor::default(),
        budget: &budget,
    };
    let ends = |least, most| {
        let [_, mut ends] = reachable(&trie, &[0], Lengths { least, most }, limits).unwrap();
        ends.sort_unstable();
        ends
    };
    assert_eq!(ends(0, Some(1)), [0, 1]);
    assert_eq!(ends(1, Some(2)), [1, 2]);
    assert_eq!(ends(6, Some(6)), [0, 3]);
    assert_eq!(ends(1, None), [0, 1, 2, 3]);
    assert_eq!(
        shortest_paths(&trie, 1, Some(&[1, 3]), limits).unwrap(),
        [vec![1], vec![1, 2, 3]]
    );

    let small = MemoryBudget::new(100);
    let everything = Lengths {
        least: 0,
        most: None,
    };
    let refusal = reachable(
        &trie,
        &[0, 1, 2],
        everything,
        Limits {
            budget: &small,
            ..limits
        },
    );
    assert!(matches!(refusal, Err(Error::OutOfMemory { limit: 100 })));
}
