//! Sorting, joins of two tables, and top-k, against the standard library's collections.

use std::collections::BTreeSet;

use atomese_relation::pairs::{JoinKind, Keys, NO_ROW, Pairs, TableJoin};
use atomese_relation::{Error, MemoryBudget, Relation, Top};
use fastrand::Rng;
use tensor::Runtime;

/// Skewed ids. Their span may be anything from one id to all.
fn random_column(random: &mut Rng, rows: usize) -> Vec<u32> {
    let span = u32::MAX >> random.u32(..32) >> random.u32(..2);
    let least = random.u32(..=u32::MAX - span);
    let power = random.i32(1..6);
    let id = |_| least + (random.f64().powi(power) * (f64::from(span) + 1.0)) as u32;
    (0..rows).map(id).collect()
}

fn rows_of(columns: &[Vec<u32>]) -> Vec<Vec<u32>> {
    let row_at = |row: usize| columns.iter().map(|column| column[row]).collect();
    (0..columns[0].len()).map(row_at).collect()
}

#[test]
fn a_trie_has_each_row_once_and_in_order() {
    for seed in 0..240 {
        let random = &mut Rng::with_seed(seed);
        let rows = [0, 1, 40, 700, 9000, 9000][seed as usize % 6];
        let rows = if seed % 40 == 1 { 70_000 } else { rows };
        let width = [1, 2, 2, 2, 3, 4, 9][random.usize(..7)];
        let mut columns = Vec::from_iter((0..width).map(|_| random_column(random, rows)));
        if random.u8(..4) == 0 {
            columns[width - 1].sort_unstable();
        }
        let expected = Vec::from_iter(BTreeSet::from_iter(rows_of(&columns)));

        let relation = Relation::new(columns);
        let distinct = relation.distinct(&Runtime::on_cpu()).unwrap();
        assert!(rows_of(distinct.columns()) == expected, "seed {seed}");
        let trie = relation.trie(&[0]).unwrap();
        for row in &expected {
            let list = trie.list(&row[..width - 1]);
            assert!(list.binary_search(&row[width - 1]).is_ok(), "seed {seed}");
            let next = row[0].wrapping_add(1);
            if width > 1 && trie.keys().binary_search(&next).is_err() {
                assert!(trie.list(&[next]).is_empty(), "seed {seed}");
            }
        }
    }
}

fn random_keys(random: &mut Rng, width: usize, rows: usize) -> Keys {
    let ids = [0, 1, 7, 90, 1 << 31, u32::MAX];
    let mut column = |_| (0..rows).map(|_| ids[random.usize(..ids.len())]).collect();
    Keys {
        columns: (0..width).map(&mut column).collect(),
        rows,
    }
}

fn nested_loops(left: &Keys, right: &Keys, kind: JoinKind) -> Pairs {
    let mut pairs = Pairs::default();
    for row in 0..left.rows {
        let is_partner = |other: &u32| {
            let mut columns = left.columns.iter().zip(&right.columns);
            columns.all(|(left, right)| left[row] == right[*other as usize])
        };
        let mut partners = Vec::from_iter((0..right.rows as u32).filter(is_partner));
        match kind {
            JoinKind::Outer | JoinKind::Anti if partners.is_empty() => partners.push(NO_ROW),
            JoinKind::Anti => partners.clear(),
            JoinKind::Inner | JoinKind::Outer => {}
        }
        pairs.right.extend(partners);
        pairs.left.resize(pairs.right.len(), row as u32);
    }
    pairs
}

#[test]
fn joins_of_two_tables_agree_with_nested_loops() {
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let width = random.usize(..5);
        let left_rows = [0, 1, 30, 5000][random.usize(..4)];
        let right_rows = [0, 1, 5, 60][random.usize(..4)];
        let left = random_keys(random, width, left_rows);
        let right = random_keys(random, width, right_rows);
        let join = TableJoin {
            kind: [JoinKind::Inner, JoinKind::Outer, JoinKind::Anti][seed as usize % 3],
            budget: &MemoryBudget::new(1 << 30),
            bytes_per_pair: 8,
        };
        let expected = nested_loops(&left, &right, join.kind);
        let (pairs, _) = join.run(left, right, &Runtime::on_cpu()).unwrap();
        assert!(pairs == expected, "seed {seed}");
    }
}

#[test]
fn too_many_pairs_are_refused() {
    let table = || random_keys(&mut Rng::with_seed(1), 0, 100_000);
    let join = TableJoin {
        kind: JoinKind::Inner,
        budget: &MemoryBudget::new(1 << 20),
        bytes_per_pair: 8,
    };
    let outcome = join.run(table(), table(), &Runtime::on_cpu());
    assert!(matches!(outcome, Err(Error::OutOfMemory { .. })));
}

#[test]
fn the_top_takes_in_all_that_tie_with_its_last() {
    let range = |len, is_descending| Top { len, is_descending }.range_among(&[5, 1, 9, 5, 3]);
    assert_eq!(range(1, true), 9..=u64::MAX);
    assert_eq!(range(2, true), 5..=u64::MAX);
    assert_eq!(range(2, false), 0..=3);
    assert_eq!(range(5, false), 0..=u64::MAX);
}
