//! What moves between the store and a device, and that a gather is never stale.

use atomspace::matrix::{Axis, Matrix, Nearest, PageRank};
use atomspace::types::{ConceptNode, PredicateNode};
use atomspace::{Atom, Placement};

use super::{Case, numbers, on_each_back_end};
use crate::fixture::Fixture;

const ROWS: usize = 4000;
const WIDTH: usize = 32;
const ROW_BYTES: u64 = 4 * WIDTH as u64;

pub fn on_device(fixture: &mut Fixture) -> Case<'_> {
    Case::new(fixture, Placement::Device(":".into()), true)
}

impl Case<'_> {
    pub fn key(&self, name: &str) -> Atom {
        self.context.space().node(PredicateNode, name).unwrap()
    }

    pub fn gather(&self, key: &Atom) -> Matrix {
        Matrix::gather(
            &self.context,
            &Axis::of_type(&self.context, ConceptNode),
            key,
            None,
        )
        .unwrap()
    }

    /// The bytes that a search of the column uploads, besides its query.
    pub fn uploaded_by_search(&mut self, key: &Atom) -> u64 {
        self.fixture.work();
        let query = self.dense(&[1.0; WIDTH], 1);
        self.gather(key)
            .nearest(&self.context, &query, &Nearest::new(3))
            .unwrap();
        self.fixture.work().uploaded_bytes - ROW_BYTES
    }

    fn embed(&mut self, key: &Atom) -> Vec<f64> {
        let all = self.whole_numbers(ROWS * WIDTH);
        self.dense(&all, WIDTH)
            .with_rows(self.atoms(ROWS))
            .unwrap()
            .scatter(&self.context, key)
            .unwrap();
        all
    }
}

#[test]
fn only_changed_rows_move() {
    let mut fixture = Fixture::new();
    let case = &mut on_device(&mut fixture);
    let (key, other) = (case.key("embedding"), case.key("other"));
    let mut all = case.embed(&key);
    assert_eq!(case.uploaded_by_search(&key), ROWS as u64 * ROW_BYTES);
    case.embed(&other);
    assert_eq!(case.uploaded_by_search(&key), 0);

    let (snapshot, before) = (case.gather(&key), all.clone());
    for round in [5.0, 6.0] {
        for (atom, row) in case
            .atoms(ROWS)
            .iter()
            .zip(all.chunks_mut(WIDTH))
            .step_by(ROWS / 100)
        {
            row.fill(round);
            case.context
                .space()
                .set_value(atom, &key, case.value(row))
                .unwrap();
        }
        assert_eq!(case.uploaded_by_search(&key), 100 * (ROW_BYTES + 4));
    }
    assert!(numbers(&case.gather(&key)) == all && numbers(&snapshot) == before);
}

#[test]
fn a_result_stays_on_the_device_until_a_row_is_read() {
    let mut fixture = Fixture::new();
    let case = &mut on_device(&mut fixture);
    let (key, doubled, atoms) = (case.key("embedding"), case.key("doubled"), case.atoms(ROWS));
    let mut all = case.embed(&key);
    let twice = Vec::from_iter((0..WIDTH * WIDTH).map(|at| 2.0 * f64::from(at % (WIDTH + 1) == 0)));
    let result = case
        .gather(&key)
        .product(&case.context, &case.dense(&twice, WIDTH))
        .unwrap();
    all.iter_mut().for_each(|it| *it *= 2.0);

    case.fixture.work();
    assert_eq!(result.scatter(&case.context, &doubled).unwrap(), ROWS);
    assert_eq!(case.fixture.traffic(), [0, 0, 0]);
    assert_eq!(case.uploaded_by_search(&doubled), 0);
    let row = |at: usize| {
        atoms[at]
            .value(&doubled)
            .unwrap()
            .to_floats()
            .unwrap()
            .to_vec()
    };
    assert_eq!(row(ROWS - 1), all[(ROWS - 1) * WIDTH..]);
    assert!((ROW_BYTES..=16 << 10).contains(&case.fixture.work().downloaded_bytes));
    assert!(Vec::from_iter((0..ROWS).flat_map(row)) == all);
    assert!(case.fixture.work().downloads < 10);

    all[..WIDTH].fill(9.0);
    case.context
        .space()
        .set_value(&atoms[0], &doubled, case.value(&all[..WIDTH]))
        .unwrap();
    assert_eq!(case.uploaded_by_search(&doubled), ROW_BYTES + 4);
    assert!(case.context.space().extract(&atoms[1]).unwrap());
    all.drain(WIDTH..2 * WIDTH);
    assert!(numbers(&case.gather(&doubled)) == all);
}

#[test]
fn rounds_of_page_rank_move_no_vector() {
    let mut fixture = Fixture::new();
    let case = &mut on_device(&mut fixture);
    let edges = Vec::from_iter(
        case.entries([3000, 3000], 9000, 2)
            .into_iter()
            .map(|it| (it.0, it.1, 1.0)),
    );
    let graph = case.sparse([3000, 3000], &edges);
    graph
        .page_rank(&case.context, &PageRank::default())
        .unwrap();
    case.fixture.work();
    graph
        .page_rank(&case.context, &PageRank::default())
        .unwrap();
    let work = case.fixture.work();
    assert!(
        work.uploaded_bytes == 0 && work.downloaded_bytes < 100,
        "{work:?}"
    );
}

#[test]
fn what_the_budget_cannot_hold_runs_on_the_cpu() {
    let mut fixture = Fixture::new();
    let (device, case) = (fixture.device, &mut on_device(&mut fixture));
    let (budget, matrix) = (
        device.memory().budget,
        case.dense(&vec![1.0; 1 << 20], 1024),
    );
    device.set_budget(1 << 20).unwrap();
    let product = matrix.product(&case.context, &case.dense(&[1.0; 1024], 1));
    device.set_budget(budget).unwrap();
    assert_eq!(numbers(&product.unwrap()), [1024.0; 1024]);
}

#[test]
fn a_gather_follows_every_kind_of_change() {
    on_each_back_end(|case| {
        let (key, root, atoms) = (case.key("k"), case.context.space().clone(), case.atoms(300));
        let spaces = [root.clone(), root.child().unwrap()];
        let ones = case.dense(&[1.0; 20], 1);
        for _ in 0..400 {
            let space = &spaces[usize::from(case.random.u8(..8) == 0)];
            let atom = space
                .node(ConceptNode, atoms[case.random.usize(..300)].name())
                .unwrap();
            let row = case.whole_numbers(20);
            case.context.set_space(space.clone());
            match case.random.u8(..10) {
                0 => drop(space.extract(&atom)),
                1 => drop(space.remove_value(&atom, &key)),
                2 if !case.is_single => drop(space.increment(&atom, &key, 0, &row)),
                3 => {
                    let rows = case.dense(&row, 20).with_rows(vec![atom].into()).unwrap();
                    rows.softmax(&case.context)
                        .unwrap()
                        .scatter(&case.context, &key)
                        .unwrap();
                }
                _ => drop(space.set_value(&atom, &key, case.value(&row))),
            }
            let space = &spaces[usize::from(case.random.u8(..8) == 0)];
            case.context.set_space(space.clone());
            let stored =
                |atom: &Atom| Some(space.find(atom)?.value(&key)?.to_floats().unwrap().to_vec());
            let owners = Axis::with_key(&case.context, &key);
            assert!(
                owners.iter().map(Atom::name).eq(atoms
                    .iter()
                    .filter(|it| stored(it).is_some())
                    .map(Atom::name))
            );
            for rows in [
                atoms.clone(),
                owners,
                Axis::of_type(&case.context, ConceptNode),
            ] {
                let matrix = Matrix::gather(&case.context, &rows, &key, Some(&[7.0; 20])).unwrap();
                assert!(
                    numbers(&matrix)
                        == Vec::from_iter(
                            rows.iter()
                                .flat_map(|it| stored(it).unwrap_or(vec![7.0; 20]))
                        )
                );
                matrix.product(&case.context, &ones).unwrap();
            }
        }
    });
}
