//! Vector indexes against exact search, through changes, filters, frames and new sessions.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use atomese_atomspace::matrix::{Axis, Matrix, Metric, Nearest, VectorIndex};
use atomese_atomspace::select::{Cell, Select};
use atomese_atomspace::types::{ConceptNode, InheritanceLink, PredicateNode};
use atomese_atomspace::{Atom, AtomSpace, Context, Error, Session, Value};
use fastrand::Rng;

const WIDTH: usize = 20;
const RECALL: f64 = 0.9;

struct Case {
    context: Context,
    key: Atom,
    atoms: Vec<Atom>,
    random: Rng,
    /// If there is one, vectors lie around the origin, and their first number is so many times the others.
    dominant: Option<f32>,
}

impl Case {
    fn new(count: usize) -> Self {
        let space = AtomSpace::new();
        let names = Vec::from_iter((0..count).map(|number| number.to_string()));
        let mut case = Self {
            key: space.node(PredicateNode, "embedding").unwrap(),
            atoms: space.nodes(ConceptNode, &names).unwrap(),
            context: Context::new(&Session::new(), space),
            random: Rng::with_seed(count as u64),
            dominant: None,
        };
        for atom in case.atoms.clone() {
            case.replace(&atom);
        }
        case
    }

    /// Near one of a few centres, all far from the origin.
    fn vector(&mut self) -> Vec<f32> {
        if let Some(scale) = self.dominant {
            let scales = (0..WIDTH).map(|place| if place == 0 { scale } else { 1.0 });
            return scales
                .map(|scale| scale * (self.random.f32() - self.random.f32()))
                .collect();
        }
        let mut centre = Rng::with_seed(self.random.u64(..8));
        (0..WIDTH)
            .map(|_| 2.0 + 2.0 * centre.f32() + self.random.f32())
            .collect()
    }

    fn replace(&mut self, atom: &Atom) {
        let vector = self.vector();
        self.context
            .space()
            .set_value(atom, &self.key, vector)
            .unwrap();
    }

    fn index(&self, metric: Metric) {
        VectorIndex::create(&self.context, "vectors", &self.key, metric, RECALL).unwrap();
    }

    fn vectors(&self) -> Matrix {
        Matrix::gather(
            &self.context,
            &Axis::with_key(&self.context, &self.key),
            &self.key,
            None,
        )
        .unwrap()
    }

    fn best(&self, query: &[f32]) -> Result<Atom, Error> {
        let query = Matrix::dense(query.to_vec(), 1)?;
        let found =
            self.vectors()
                .nearest(&self.context, &query, &Nearest::new(10).index("vectors"))?;
        Ok(found.rows().unwrap()[0].clone())
    }

    /// The share of the exact results that the index finds. Its scores must be right, and as many.
    fn recall(&mut self, search: &Nearest) -> f64 {
        let queries =
            Matrix::dense(Vec::from_iter((0..200).flat_map(|_| self.vector())), WIDTH).unwrap();
        let [exact, found] = [search.clone(), search.clone().index("vectors")].map(|search| {
            let found = self
                .vectors()
                .nearest(&self.context, &queries, &search)
                .unwrap();
            found
                .to_table()
                .unwrap()
                .to_rows::<(Atom, Atom, f64)>()
                .unwrap()
        });
        assert_eq!(found.len(), exact.len());
        let mut hits = 0;
        for (found, exact) in found
            .chunks(found.len() / 200)
            .zip(exact.chunks(found.len() / 200))
        {
            for (_, atom, score) in found {
                if let Some((_, _, right)) = exact.iter().find(|(_, own, _)| own == atom) {
                    assert!((score - right).abs() <= 1e-5 * right.abs());
                    hits += 1;
                }
            }
        }
        f64::from(hits) / exact.len() as f64
    }

    fn assert_recall(&mut self, search: &Nearest) {
        let recall = self.recall(search);
        assert!(recall >= RECALL - 0.01, "{recall} for {search:?}");
    }

    /// Starts a new session, as opening a database does, and counts the vectors that it indexes anew.
    fn reopen(&mut self) -> Arc<AtomicUsize> {
        let linked = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&linked);
        let session = Session::new();
        session.on_progress(move |task, done, total| {
            if task == "indexing" && done < total {
                counter.fetch_max(done + 1, Relaxed);
            }
        });
        self.context = Context::new(&session, self.context.space().clone());
        linked
    }
}

#[test]
fn a_filter_that_shuns_the_query_keeps_the_recall() {
    for count in 4000..4004 {
        let mut case = Case::new(count);
        case.dominant = Some(1000.0);
        for atom in case.atoms.clone() {
            case.replace(&atom);
        }
        case.index(Metric::Cosine);
        let is_negative =
            |atom: &&Atom| atom.value(&case.key).unwrap().to_floats().unwrap()[0] < 0.0;
        let among = Axis::from_iter(case.atoms.iter().filter(is_negative).cloned());
        case.assert_recall(&Nearest::new(10).among(among));
    }
}

#[test]
fn each_metric_reaches_its_recall_for_any_count_and_filter() {
    for metric in [Metric::Cosine, Metric::Dot, Metric::Euclidean] {
        let mut case = Case::new(3000);
        case.index(metric);
        let search = |k| Nearest::new(k).metric(metric);
        for k in [2, 10, 50, 300] {
            case.assert_recall(&search(k));
        }
        for step in [2, 100, 1000] {
            let among = Axis::from_iter(case.atoms.iter().step_by(step).cloned());
            case.assert_recall(&search(10).among(among));
        }
        if metric == Metric::Euclidean {
            assert!(case.recall(&search(10)) < 1.0, "the graph was not used");
        }
    }
}

#[test]
fn it_follows_changes_and_a_new_session_indexes_only_those() {
    let mut case = Case::new(3000);
    case.index(Metric::Euclidean);
    let search = Nearest::new(10).metric(Metric::Euclidean);
    let linked = case.reopen();
    case.assert_recall(&search);
    assert_eq!(linked.load(Relaxed), 0);

    let space = case.context.space().clone();
    for round in 0..150 {
        let new = space.node(ConceptNode, &format!("{round} new")).unwrap();
        for atom in [&case.atoms[round].clone(), &new] {
            let vector = case.vector();
            space.set_value(atom, &case.key, vector.clone()).unwrap();
            assert_eq!(case.best(&vector).unwrap(), *atom);
        }
        space.extract(&case.atoms.pop().unwrap()).unwrap();
    }
    assert_eq!(linked.load(Relaxed), 1);
    case.assert_recall(&search);

    let linked = case.reopen();
    case.assert_recall(&search);
    assert!((200..=300).contains(&linked.load(Relaxed)));

    for atom in Axis::with_key(&case.context, &case.key).iter() {
        case.replace(atom);
    }
    case.assert_recall(&search);
}

#[test]
fn copies_of_one_vector_are_all_found_in_the_order_of_their_rows() {
    let mut case = Case::new(2500);
    let vector = case.vector();
    for atom in case.atoms.iter().step_by(3) {
        case.context
            .space()
            .set_value(atom, &case.key, vector.clone())
            .unwrap();
    }
    case.context
        .space()
        .set_value(&case.atoms[1], &case.key, vec![f32::NAN; WIDTH])
        .unwrap();
    case.context
        .space()
        .set_value(&case.atoms[2], &case.key, vec![0.0_f32; WIDTH])
        .unwrap();
    case.context
        .space()
        .set_value(&case.atoms[4], &case.key, vec![-1e38_f32; WIDTH])
        .unwrap();
    case.index(Metric::Cosine);
    case.assert_recall(&Nearest::new(10));
    for query in [vector, vec![0.0; WIDTH], vec![f32::NAN; WIDTH]] {
        let query = Matrix::dense(query, 1).unwrap();
        let [exact, found] = [Nearest::new(10), Nearest::new(10).index("vectors")].map(|search| {
            case.vectors()
                .nearest(&case.context, &query, &search)
                .unwrap()
        });
        assert_eq!(found.rows(), exact.rows());
    }
}

#[test]
fn a_tight_cluster_far_from_the_rest_is_told_apart() {
    for metric in [Metric::Cosine, Metric::Euclidean] {
        for offset in [10.0, 40.0, 200.0] {
            let mut case = Case::new(2500);
            case.index(metric);
            let far = Axis::from(case.atoms[..100].to_vec());
            for atom in far.iter() {
                let mut vector = Vec::from_iter((0..WIDTH).map(|_| case.random.f32()));
                vector[0] += offset;
                case.context
                    .space()
                    .set_value(atom, &case.key, vector)
                    .unwrap();
            }
            let [exact, found] = [
                Nearest::new(9).metric(metric),
                Nearest::new(9).index("vectors"),
            ]
            .map(|search| {
                let found = case
                    .vectors()
                    .nearest_to_each(&case.context, &far, &search)
                    .unwrap();
                Vec::from_iter(found.positions().unwrap())
            });
            let hits = found
                .iter()
                .filter(|position| exact.contains(position))
                .count();
            assert!(hits >= 800, "{hits} of 900 at {offset}, by {metric:?}");
        }
    }
}

#[test]
fn a_frame_has_its_own_vectors() {
    let mut case = Case::new(1500);
    case.index(Metric::Euclidean);
    let base = case.context.space().clone();
    let frame = base.child().unwrap();
    let vector = case.vector();
    let copy = frame
        .set_value(&case.atoms[7], &case.key, vector.clone())
        .unwrap();
    let session = case.context.session().clone();
    case.context = Context::new(&session, frame);
    assert_eq!(case.best(&vector).unwrap(), copy);
    case.context = Context::new(&session, base);
    assert_ne!(case.best(&vector).unwrap().name(), "7");
}

#[test]
fn misuse_is_refused_and_an_interrupt_loses_nothing() {
    let mut case = Case::new(1500);
    let query = case.vector();
    let refusal = |case: &Case, query: &[f32]| case.best(query).unwrap_err().to_string();
    assert!(refusal(&case, &query).contains("there is no index \"vectors\""));
    for recall in [0.0, 1.0, f64::NAN] {
        assert!(
            VectorIndex::create(&case.context, "vectors", &case.key, Metric::Dot, recall).is_err()
        );
    }
    case.index(Metric::Cosine);
    assert!(refusal(&case, &query[1..]).contains("cannot be searched for"));

    let by_atom = |matrix: &Matrix, search: Nearest| {
        matrix.nearest_to(&case.context, &case.atoms[0], &search.index("vectors"))
    };
    let error = by_atom(&case.vectors(), Nearest::new(3).metric(Metric::Dot)).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("the metric that the index was created with")
    );
    let some = case
        .vectors()
        .select_rows(&case.context, &case.atoms[..1200].to_vec().into())
        .unwrap();
    assert!(
        by_atom(&some, Nearest::new(3))
            .unwrap()
            .rows()
            .unwrap()
            .iter()
            .all(|atom| case.atoms[1..1200].contains(atom))
    );
    // A row that the index lacks, as after another thread's change, makes the search exact.
    let rows = Axis::from(case.atoms[..2].to_vec());
    let outdated = Matrix::dense([&query[..], &query].concat(), WIDTH).unwrap();
    let found = by_atom(&outdated.with_rows(rows).unwrap(), Nearest::new(1)).unwrap();
    assert_eq!(found.rows().unwrap()[0], case.atoms[1]);

    let token = case.context.session().cancel_token().clone();
    case.context
        .session()
        .on_progress(move |task, done, total| {
            if task == "indexing" && done < total {
                token.cancel();
            }
        });
    assert!(VectorIndex::create(&case.context, "vectors", &case.key, Metric::Dot, 0.5).is_err());
    case.context.session().cancel_token().reset();
    case.context
        .space()
        .set_value(&case.atoms[3], &case.key, query.clone())
        .unwrap();
    assert!(refusal(&case, &query).contains("interrupted"));
    case.context.session().on_progress(|_, _, _| {});
    case.context.session().cancel_token().reset();
    assert_eq!(case.best(&query).unwrap(), case.atoms[3]);
    assert_eq!(
        VectorIndex::open(&case.context, "vectors")
            .unwrap()
            .metric(),
        Metric::Cosine
    );

    case.context.space().extract_recursive(&case.key).unwrap();
    assert!(VectorIndex::list(&case.context).is_empty());
}

#[test]
fn the_clause_gives_the_nearest_atoms_that_pass_the_other_clauses() {
    let mut case = Case::new(1500);
    let space = case.context.space().clone();
    for (step, kind) in [(2, "even"), (97, "rare"), (700, "few")] {
        let kind = space.node(ConceptNode, kind).unwrap();
        for atom in case.atoms.iter().step_by(step) {
            space
                .link(InheritanceLink, &[atom.clone(), kind.clone()])
                .unwrap();
        }
    }
    case.index(Metric::Cosine);
    let query = [("query", Cell::Value(Value::from(case.vector())))];
    let run = |text: String| {
        let table = Select::new(&text)
            .unwrap()
            .run(&case.context, &query)
            .unwrap();
        table.column::<Atom>(0).unwrap()
    };
    for clauses in [
        "",
        r#"(Inheritance ?x "even")"#,
        r#"(Inheritance ?x "rare")"#,
        r#"(Inheritance ?x "few")"#,
        r#"(Inheritance ?x ?kind) (!= ?kind (Concept "even"))"#,
        r#"(path Inheritance ?x "rare")"#,
        r#"(path Inheritance ?x ?kind 0) (name ?kind ?name) (string-suffix? "77" ?name)"#,
        r#"(not (Inheritance ?x _))"#,
        r#"(or (Inheritance ?x "few") (Inheritance ?x "rare"))"#,
        r#"(name ?x ?name) (string-prefix? "14" ?name) (optional (Inheritance ?x ?kind))"#,
        r#"(< ?score 0.98) (Inheritance ?x "rare")"#,
    ] {
        let ranked = |search: &str| {
            run(format!(
                r#"(select (?x ?score) (nearest "embedding" ,query ?x ?score {search}) {clauses}
                            #:distinct #t #:order-by (desc ?score))"#
            ))
        };
        let mut wanted = ranked("1500");
        assert!(!wanted.is_empty(), "{clauses}");
        wanted.truncate(5);
        assert_eq!(ranked("5"), wanted, "{clauses}");
        assert_eq!(
            ranked(r#"5 #:index "vectors""#).len(),
            wanted.len(),
            "{clauses}"
        );
    }
}
