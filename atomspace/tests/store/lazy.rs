//! Lazy links: a space that got rows answers every call as one that got atoms does.

use atomese_atomspace::internal::SpaceExt;
use atomese_atomspace::matrix::Axis;
use atomese_atomspace::select::{Select, describe};
use atomese_atomspace::{
    Atom, AtomSpace, Context, Error, LinkRows, Placement, Session, Type, Value, types, types::*,
};
use fastrand::Rng;

use crate::tree::Tree;

const LINK_TYPES: [Type; 5] = [
    EdgeLink,
    ListLink,
    InheritanceLink,
    SimilarityLink,
    MemberLink,
];
const SELECTS: [&str; 9] = [
    "(?a ?b) (p ?a ?b)",
    "(?a ?b ?c) (q ?a ?b ?c)",
    "(?r ?a ?b) (?r ?a ?b)",
    "(?b) (q \"1\" ?b)",
    "(?a ?b) (Inheritance ?a ?b)",
    "(?a ?b) (Similarity ?a ?b)",
    "(?a ?b) (List ?a ?b)",
    "(?a ?v) (as ?l (p ?a ?b)) (value ?l \"k\" ?v)",
    "(?a (count)) (p ?a ?b) (Inheritance ?b ?c) (not (q ?a ?c))",
];

fn node(ty: Type, name: impl ToString) -> Tree {
    Tree::Node(ty, name.to_string())
}

fn key() -> Atom {
    Atom::node(PredicateNode, "k").unwrap()
}

#[derive(Clone, Debug)]
struct Row {
    label: Tree,
    tuple: Vec<Tree>,
    value: Option<f64>,
}

impl Row {
    fn tree(&self, ty: Type) -> Tree {
        match ty {
            types::EdgeLink => Tree::link(ty, vec![self.label.clone(), self.tree(ListLink)]),
            _ => Tree::link(ty, self.tuple.clone()),
        }
    }
}

#[derive(Clone, Debug)]
enum Call {
    AddRows(Type, Vec<Row>),
    Add(Tree),
    Find(Tree),
    Extract(Tree),
    ExtractRecursive(Tree),
    Increment(Tree),
    Incoming(Tree, Option<Type>),
    IncomingCount(Tree, Option<Type>),
    Counts,
    List(Type),
    Owners,
    Select(&'static str),
    Meet(Tree),
    Describe,
    Clear,
    ReadOnly(Box<Call>),
    Transaction(Vec<Call>, bool),
}

fn random_member(random: &mut Rng) -> Tree {
    match random.u8(..60) {
        0 => node(VariableNode, "$x"),
        1 => Tree::link(ListLink, vec![node(ConceptNode, 0), node(ConceptNode, 1)]),
        2 => node(PredicateNode, "p"),
        _ => node(ConceptNode, random.u8(..7)),
    }
}

fn random_row(random: &mut Rng, arity: usize) -> Row {
    Row {
        label: node(PredicateNode, ["p", "q"][random.usize(..2)]),
        tuple: (0..arity).map(|_| random_member(random)).collect(),
        value: (random.u8(..3) == 0).then(|| random.u8(..9).into()),
    }
}

fn random_arity(random: &mut Rng) -> usize {
    [2, 2, 2, 2, 3, 1][random.usize(..6)]
}

fn random_type(random: &mut Rng) -> Type {
    LINK_TYPES[random.usize(..9).saturating_sub(4)]
}

fn random_tree(random: &mut Rng) -> Tree {
    let arity = random_arity(random);
    let row = random_row(random, arity);
    match random.u8(..8) {
        0 => row.label,
        1 | 2 => random_member(random),
        3 => Tree::link(SetLink, vec![row.tree(EdgeLink)]),
        _ => row.tree(random_type(random)),
    }
}

fn random_call(random: &mut Rng) -> Call {
    let tree = random_tree(random);
    let only = random.bool().then(|| random_type(random));
    match random.u8(..64) {
        0..12 => {
            let arity = random_arity(random);
            let mut rows: Vec<Row> = (0..random.usize(1..25))
                .map(|_| random_row(random, arity))
                .collect();
            if random.bool() {
                let label = rows[0].label.clone();
                rows.iter_mut().for_each(|row| row.label = label.clone());
            }
            Call::AddRows(random_type(random), rows)
        }
        12..17 => Call::Add(tree),
        17..23 => Call::Find(tree),
        23..28 => Call::Extract(tree),
        28..31 => Call::ExtractRecursive(tree),
        31..34 => Call::Increment(tree),
        34..37 => Call::Incoming(tree, only),
        37..42 => Call::IncomingCount(tree, only),
        42..47 => Call::Counts,
        47 => Call::List(random_type(random)),
        48 => Call::Owners,
        49..57 => Call::Select(SELECTS[random.usize(..SELECTS.len())]),
        57 => Call::Meet(random_member(random)),
        58 => Call::Describe,
        59 if random.bool() => Call::Clear,
        59 | 60 => Call::ReadOnly(random_call(random).into()),
        _ => Call::Transaction((0..3).map(|_| random_call(random)).collect(), random.bool()),
    }
}

fn shown(atoms: impl Iterator<Item = Atom>) -> String {
    let mut atoms: Vec<String> = atoms
        .map(|atom| format!("{atom:?} {:?}", atom.value(&key())))
        .collect();
    atoms.sort();
    atoms.join("\n")
}

/// A space and a frame over it.
struct Side {
    is_lazy: bool,
    session: Session,
    spaces: [AtomSpace; 2],
}

impl Side {
    fn new(is_lazy: bool) -> Self {
        let base = AtomSpace::new();
        Self {
            is_lazy,
            session: Session::new(),
            spaces: [base.clone(), base.child().unwrap()],
        }
    }

    fn add_rows(&self, space: &AtomSpace, ty: Type, rows: &[Row]) -> Result<(), Error> {
        let mut labels = Vec::new();
        let mut columns = vec![Vec::new(); rows[0].tuple.len()];
        for row in rows {
            labels.push(space.add(&row.label.atom())?);
            for (column, member) in columns.iter_mut().zip(&row.tuple) {
                column.push(space.add(&member.atom())?);
            }
        }
        if space.is_read_only() {
            return Ok(());
        }
        if !self.is_lazy {
            for row in rows {
                let link = space.add(&row.tree(ty).atom())?;
                if let Some(number) = row.value {
                    space.set_value(&link, &key(), number)?;
                }
            }
            return Ok(());
        }

        // Repeats of a row make the call large enough to be lazy.
        const LEN: usize = 2048;
        for column in columns.iter_mut().chain([&mut labels]) {
            column.resize(LEN, column[0].clone());
        }
        let mut values: Vec<_> = rows.iter().map(|row| row.value.map(Value::from)).collect();
        values.resize(LEN, None);
        let rows = match ty {
            types::EdgeLink => LinkRows::labelled(ty, labels, columns),
            _ => LinkRows::new(ty, columns),
        };
        space.add_rows(rows.with_values(&key(), values))
    }

    fn answer(&self, space: &AtomSpace, call: &Call) -> String {
        self.try_answer(space, call)
            .unwrap_or_else(|error| match error {
                Error::ReadOnly { .. } => "read-only".into(),
                other => other.to_string(),
            })
    }

    fn try_answer(&self, space: &AtomSpace, call: &Call) -> Result<String, Error> {
        let mut context = Context::new(&self.session, space.clone());
        context.set_placement(Placement::Cpu);
        Ok(match call {
            Call::AddRows(ty, rows) => format!("{:?}", self.add_rows(space, *ty, rows)?),
            Call::Add(tree) => shown([space.add(&tree.atom())?].into_iter()),
            Call::Find(tree) => shown(space.find(&tree.atom()).into_iter()),
            Call::Extract(tree) => space.extract(&tree.atom())?.to_string(),
            Call::ExtractRecursive(tree) => space.extract_recursive(&tree.atom())?.to_string(),
            Call::Increment(tree) => {
                shown([space.increment(&tree.atom(), &key(), 0, &[1.0])?].into_iter())
            }
            Call::Incoming(tree, None) => shown(space.incoming(&tree.atom())),
            Call::Incoming(tree, Some(ty)) => shown(space.incoming_of_type(&tree.atom(), *ty)),
            Call::IncomingCount(tree, only) => {
                let atom = space.find(&tree.atom()).unwrap_or(tree.atom());
                space.incoming_count(&atom, *only).to_string()
            }
            Call::Counts => format!("{} {:?}", space.len(), Vec::from_iter(space.counts())),
            Call::List(ty) => shown(space.atoms_of_type(*ty)),
            Call::Owners => shown(Axis::with_key(&context, &key()).iter().cloned()),
            Call::Select(text) => {
                let table = Select::new(&format!("(select {text})"))?.run(&context, &[])?;
                let mut rows: Vec<String> = table.rows().map(|row| format!("{row:?}")).collect();
                rows.sort();
                rows.join("\n")
            }
            Call::Meet(start) => {
                let [b, c] = ["$b", "$c"].map(|name| node(VariableNode, name));
                let edge = |tuple| {
                    Tree::link(
                        EdgeLink,
                        vec![node(PredicateNode, "p"), Tree::link(ListLink, tuple)],
                    )
                };
                let body = Tree::link(
                    PresentLink,
                    vec![edge(vec![start.clone(), b.clone()]), edge(vec![b, c])],
                );
                let count = Atom::link(SizeOfLink, &[Atom::link(MeetLink, &[body.atom()])?])?;
                context.execute(&count)?.to_string()
            }
            Call::Describe => {
                let table = describe(space)?;
                let mut rows: Vec<String> =
                    table.rows().map(|row| format!("{:?}", &row[..3])).collect();
                rows.sort();
                rows.join("\n")
            }
            Call::Clear => format!("{:?}", space.clear()?),
            Call::ReadOnly(call) => {
                let was_read_only = space.is_read_only();
                space.set_read_only(true);
                let answer = self.answer(space, call);
                space.set_read_only(was_read_only);
                answer
            }
            Call::Transaction(calls, succeeds) => {
                let mut answers = Vec::new();
                let _ = space.transaction(|| {
                    answers.extend(calls.iter().map(|call| self.answer(space, call)));
                    succeeds.then_some(()).ok_or(Error::from("undone"))
                });
                answers.join("\n")
            }
        })
    }
}

#[test]
fn a_space_of_rows_answers_random_calls_as_one_of_atoms_does() {
    let mut lazy_calls = 0;
    let seeds = 0..std::env::var("SEEDS").map_or(150, |count| count.parse().unwrap());
    for seed in seeds.clone() {
        let random = &mut Rng::with_seed(seed);
        let sides = [Side::new(true), Side::new(false)];
        let mut history = Vec::new();
        for _ in 0..40 {
            let level = usize::from(seed % 2 == 1 && random.bool());
            let call = random_call(random);
            lazy_calls += u64::from(sides[0].spaces[0].lazy_row_count() > 0);
            let [lazy, plain] = sides
                .each_ref()
                .map(|side| side.answer(&side.spaces[level], &call));
            history.push((level, call));
            assert_eq!(lazy, plain, "seed {seed}: {history:?}");
        }
        for level in [1, 0] {
            let [lazy, plain] = sides
                .each_ref()
                .map(|side| shown(side.spaces[level].atoms()));
            assert_eq!(lazy, plain, "seed {seed}: {history:?}");
        }
    }
    assert!(lazy_calls > 10 * seeds.end, "{lazy_calls}");
}

/// Each of `len` nodes has an edge to each of the next two, with its own number as the weight.
fn ring(space: &AtomSpace, len: usize) -> Vec<Atom> {
    let names: Vec<String> = (0..len).map(|index| index.to_string()).collect();
    let nodes = space.nodes(ConceptNode, &names).unwrap();
    let sources = (0..2 * len).map(|edge| nodes[edge / 2].clone());
    let targets = (0..2 * len).map(|edge| nodes[(edge / 2 + 1 + edge % 2) % len].clone());
    let next = space.node(PredicateNode, "next").unwrap();
    let rows = LinkRows::labelled(
        EdgeLink,
        vec![next],
        vec![sources.collect(), targets.collect()],
    );
    let weights = (0..2 * len).map(|edge| (edge / 2) as f64).collect();
    space.add_rows(rows.with_numbers(&key(), weights)).unwrap();
    nodes
}

#[test]
fn counts_and_joins_make_no_link_and_a_lookup_makes_only_its_own() {
    let space = AtomSpace::new();
    let nodes = ring(&space, 5000);
    let mut context = Context::new(&Session::new(), space.clone());
    context.set_placement(Placement::Cpu);
    let count = |clauses: &str| {
        let select = Select::new(&format!("(select ((count)) {clauses})")).unwrap();
        select.run(&context, &[]).unwrap().column::<u64>(0).unwrap()[0]
    };
    let triangles = "(next ?a ?b) (next ?b ?c) (next ?a ?c)";

    assert_eq!(space.len(), 5000 + 1 + 2 * 10_000);
    assert_eq!(count(r#"(next ?a "7")"#), 2);
    assert_eq!(count(triangles), 5000);
    assert_eq!(count("(?r ?a ?b)"), 10_000);
    assert_eq!(space.lazy_row_count(), 10_000);

    let list = space.find_link(ListLink, &[&nodes[7], &nodes[9]]).unwrap();
    let edge = space.incoming(&list).next().unwrap();
    assert_eq!(edge.value(&key()), Some(7.0.into()));
    assert_eq!(space.incoming(&nodes[100]).len(), 4);
    assert_eq!(space.lazy_row_count(), 10_000 - 5);

    assert!(space.extract(&edge).unwrap());
    assert_eq!(count(triangles), 4999);
    assert_eq!(space.lazy_row_count(), 10_000 - 5);
    assert_eq!(space.atoms_of_type(EdgeLink).len(), 9999);
}

#[test]
fn threads_that_race_for_a_row_get_one_atom_and_counts_stay_exact() {
    let space = AtomSpace::new();
    let nodes = ring(&space, 5000);
    let lists_by = |way: usize| -> Vec<Atom> {
        let list_of = |index: usize| {
            let ends = [&nodes[index], &nodes[index + 1]];
            match way {
                0 => space.link(ListLink, &ends).ok(),
                1 => space.find_link(ListLink, &ends),
                _ => space
                    .incoming(ends[1])
                    .find(|list| list.members().iter().eq(ends)),
            }
        };
        (0..nodes.len() - 1)
            .map(|index| list_of(index).unwrap())
            .collect()
    };
    let found = std::thread::scope(|scope| {
        let threads = [0, 1, 2].map(|way| scope.spawn(move || lists_by(way)));
        while !threads.iter().all(|thread| thread.is_finished()) {
            assert_eq!([EdgeLink, ListLink].map(|ty| space.count(ty)), [10_000; 2]);
        }
        threads.map(|thread| thread.join().unwrap())
    });
    assert!(found[0] == found[1] && found[1] == found[2]);
}

#[test]
fn columns_of_unequal_lengths_add_nothing() {
    let space = AtomSpace::new();
    let nodes = space.nodes(ConceptNode, &["a", "b"]).unwrap();
    let pairs = || LinkRows::new(InheritanceLink, vec![nodes.clone(), nodes.clone()]);
    for rows in [
        LinkRows::new(InheritanceLink, vec![nodes.clone(), nodes[..1].into()]),
        LinkRows::labelled(EdgeLink, Vec::new(), vec![nodes.clone()]),
        pairs().with_numbers(&key(), vec![1.0]),
    ] {
        assert!(matches!(space.add_rows(rows), Err(Error::Shape(_))));
    }
    assert_eq!(space.len(), 2);
}
