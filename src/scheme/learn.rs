//! The Scheme module `(atomese learn)`. The procedures that turn facts into numbers are here. Formulas
//! and training are in `learn.scm`, and the ready-made models in `embeddings.scm` and `classifier.scm`.

use atomspace::matrix::{Axis, Matrix};
use atomspace::select::Cell;
use atomspace::{Atom, MatrixError};
use sexpr::{Args, Error, Library, Native, Result, Value, Vm};

use super::matrix::member;
use super::query::as_table;

pub const LIBRARY: Library = Library::new("atomese learn")
    .natives(&[NATIVES])
    .scheme(&[
        include_str!("learn.scm"),
        include_str!("embeddings.scm"),
        include_str!("classifier.scm"),
    ])
    .including(&[
        "opencog",
        "atomese matrix",
        "atomese query",
        "srfi srfi-1",
        "ice-9 format",
    ]);

const NATIVES: &[Native] = &[
    Native::new(
        "distinct-atoms tables start [end]",
        "The different atoms in the columns from start to before end, of a list of tables. They are sorted by name.",
        distinct_atoms,
    ),
    Native::new(
        "number-rows table atoms ...",
        "A matrix of the table's different rows, sorted, with each atom's position among the atoms for its column.\n\
         The last atoms serve all further columns. A list of lists can stand for the table.",
        |vm, args| number_rows(vm, args, false),
    ),
    Native::new(
        "number-known-rows table atoms ...",
        "As number-rows, but a row with any other atom is left out.",
        |vm, args| number_rows(vm, args, true),
    ),
    Native::new(
        "show-progress text done total",
        "Shows at a terminal how far some work is. It ends when done is total.",
        |vm, args| {
            let text = args.string(0)?;
            let session = vm.context().session();
            session.report_progress(text.as_ref(), args.index(1)?, args.index(2)?);
            Ok(Value::Unspecified)
        },
    ),
];

/// Calls `visit` with the column and the atom of each cell, row by row. Returns the number of columns.
fn for_each_cell(rows: &Value, mut visit: impl FnMut(usize, &Atom) -> Result<()>) -> Result<usize> {
    let wrong = |got: String| {
        let expected = "a table of atoms, or lists of equally many atoms";
        Error::new(
            "wrong-type-arg",
            format!("expected {expected}, but got {got}"),
        )
    };
    if let Some(table) = as_table(rows) {
        for row in table.rows() {
            for (column, cell) in row.iter().enumerate() {
                match cell {
                    Cell::Atom(atom) => visit(column, atom)?,
                    _ => {
                        return Err(wrong(format!(
                            "`{cell}` in the column `{}`\nhelp: write a constant as an atom, such as (Predicate \"cites\")",
                            table.columns()[column]
                        )));
                    }
                }
            }
        }
        return Ok(table.columns().len());
    }

    let mut width = None;
    for row in rows.list_items().ok_or_else(|| wrong(rows.to_string()))? {
        let cells = row
            .list_items()
            .filter(|cells| *width.get_or_insert(cells.len()) == cells.len());
        for (column, cell) in cells
            .ok_or_else(|| wrong(row.to_string()))?
            .iter()
            .enumerate()
        {
            match cell {
                Value::Atom(atom) => visit(column, atom)?,
                _ => return Err(wrong(cell.to_string())),
            }
        }
    }
    Ok(width.unwrap_or(0))
}

fn distinct_atoms(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let end = if args.len() > 2 {
        args.index(2)?
    } else {
        usize::MAX
    };
    let columns = args.index(1)?..end;
    let mut seen = std::collections::HashSet::new();
    let mut atoms = Vec::new();
    for rows in args.expect(0, "a list of tables", Value::list_items)? {
        for_each_cell(&rows, |column, atom| {
            if columns.contains(&column) && seen.insert(atom.clone()) {
                atoms.push(atom.clone());
            }
            Ok(())
        })?;
    }
    atoms.sort_by_cached_key(|atom| (atom.name().to_owned(), format!("{atom:?}")));
    // Tables of several spaces have copies of an atom.
    atoms.dedup_by(|a, b| a.same_content(b));
    Ok(Value::list(atoms))
}

fn number_rows(vm: &mut Vm, args: Args<'_>, skips_unknown: bool) -> Result<Value> {
    const UNKNOWN: usize = u32::MAX as usize;
    let mut axes = Vec::new();
    for position in 1..args.len().max(2) {
        let atoms = member(args.expect(position, "atoms", Some)?)?;
        let atoms = atomspace::Value::from(atoms);
        axes.push(vm.with_callbacks(|context| Axis::of_value(context, &atoms))?);
    }
    let mut positions: Vec<u32> = Vec::new();
    let width = for_each_cell(&args[0], |column, atom| {
        let position = axes[column.min(axes.len() - 1)]
            .position(atom)
            .or(skips_unknown.then_some(UNKNOWN))
            .ok_or_else(|| {
                let atom = format!("{atom:?}");
                atomspace::Error::from(MatrixError::UnknownAtom {
                    atom,
                    among: "atoms that have vectors in the model",
                })
            })?;
        positions.push(position as u32);
        Ok(())
    })?;

    let mut rows = Vec::from_iter(positions.chunks(width.max(1)));
    rows.retain(|row| !row.contains(&(UNKNOWN as u32)));
    rows.sort_unstable();
    rows.dedup();
    let numbers = Vec::from_iter(rows.into_iter().flatten().copied().map(f64::from));
    Ok(atomspace::Value::from(Matrix::dense(numbers, width)?).into())
}
