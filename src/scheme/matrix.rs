//! The Scheme module `(atomese matrix)`. The procedures that inspect a matrix are here. Its
//! algorithms are in `matrix.scm` and `graphs.scm`, which execute the links of the same names through `%run`.

use atomspace::matrix::{Axis, Matrix, Metric, VectorIndex};
use atomspace::select::{Cell, Table};
use atomspace::{Atom, Formula, Type, types};
use sexpr::{Args, Error, Library, Native, Result, Value, Vm};

pub const LIBRARY: Library = Library::new("atomese matrix")
    .natives(&[NATIVES])
    .scheme(&[include_str!("matrix.scm"), include_str!("graphs.scm")])
    .readers(&["gather", "sparse-matrix", "nearest"])
    .including(&["opencog"]);

const NATIVES: &[Native] = &[
    Native::new(
        "%link type member ...",
        "A link in no space, whose members may be any values.",
        |_, args| Ok(link(args.atom_type(0)?, &args[1..])?.into()),
    ),
    Native::new(
        "%run who type member ...",
        "Executes such a link for a procedure.",
        run,
    ),
    Native::new(
        "%index-name name metric",
        "The node of an index, in no space. The metric is #f, or must be the index's.",
        index_name,
    ),
    Native::new(
        "%create-index! name key recall metric",
        "Builds an index.",
        |vm, args| create_index(vm, args).map_err(|error| error.within("create-index!")),
    ),
    Native::new(
        "remove-index! name",
        "Removes a vector index, and returns whether there was one.",
        |vm, args| Ok(VectorIndex::remove(vm.context(), &args.string(0)?)?.into()),
    ),
    Native::new(
        "list-indexes",
        "A table of the vector indexes, with their keys, metrics and recalls.",
        list_indexes,
    ),
    Native::new(
        "matrix->table matrix",
        "A table of each row's atom and value, or of each sparse entry's row, column and value.",
        |_, args| Ok(atomspace::Value::from(matrix(args, 0)?.to_table()?).into()),
    ),
    Native::new(
        "matrix-shape matrix",
        "The list of the numbers of rows and of columns.",
        |_, args| Ok(Value::list(matrix(args, 0)?.shape().map(Value::from))),
    ),
    Native::new(
        "matrix-rows matrix",
        "The list of the rows' atoms, or #f.",
        |_, args| Ok(atoms(matrix(args, 0)?.rows())),
    ),
    Native::new(
        "matrix-columns matrix",
        "The list of the columns' atoms, or #f.",
        |_, args| Ok(atoms(matrix(args, 0)?.columns())),
    ),
    Native::new(
        "matrix-row matrix atom",
        "An atom's row as a vector. That of a sparse matrix has the atoms of its entries.",
        |vm, args| {
            let row = matrix(args, 0)?.row(vm.context(), args.atom(1)?)?;
            Ok(atomspace::Value::from(row).into())
        },
    ),
    Native::new(
        "matrix->list matrix",
        "For a vector, pairs of an atom and its number; \
         for a dense matrix, lists of an atom and its numbers;\n\
         for a sparse one, lists of two atoms and their entry. \
         Rows that have no atoms have their positions.",
        to_list,
    ),
    #[cfg(feature = "interchange")]
    Native::new(
        "read-npy path",
        "The array in a NumPy file, with its shape and its element type.",
        |_, args| {
            let path = args.string(0)?;
            Ok(interchange::internal::read_npy_value(path.as_ref().as_ref())?.into())
        },
    ),
];

/// `%run`, whose errors name the procedure that the script has called.
fn run(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let procedure = args.symbol(0)?.name();
    let link = link(args.atom_type(1)?, &args[2..]).map_err(|error| error.within(procedure))?;
    match vm.with_callbacks(|context| context.execute(&link)) {
        Ok(result) => Ok(result.into()),
        Err(error) => Err(Error::from(error).within(procedure)),
    }
}

fn metric(args: Args<'_>, position: usize) -> Result<Metric> {
    args.expect(position, "the metric cosine, dot or euclidean", |given| {
        let name = given.to_string();
        let named = Metric::NAMED.iter().find(|(known, _)| *known == name);
        named.map(|&(_, metric)| metric)
    })
}

fn index_name(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let mut node = || -> Result<Value> {
        let name = args.string(0)?;
        if args[1].is_true() {
            let index = VectorIndex::open(vm.context(), &name)?;
            let expected = "the metric that the index was created with";
            let is_own = metric(args, 1)? == index.metric();
            args.expect(1, expected, |_| is_own.then_some(()))?;
        }
        Ok(Atom::node(types::IndexNameNode, &name)?.into())
    };
    node().map_err(|error| error.within("nearest"))
}

fn create_index(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let name = args.string(0)?;
    let recall = args.expect(2, "a number as the recall", Value::to_f64)?;
    VectorIndex::create(vm.context(), &name, args.atom(1)?, metric(args, 3)?, recall)?;
    Ok(Value::Unspecified)
}

fn list_indexes(vm: &mut Vm, _: Args<'_>) -> Result<Value> {
    let mut rows = Vec::new();
    for index in VectorIndex::list(vm.context()) {
        rows.push(vec![
            index.name().into(),
            index.key().into(),
            index.metric().name().into(),
            Cell::Number(index.recall()),
        ]);
    }
    let columns = ["name", "key", "metric", "recall"].map(String::from);
    Ok(atomspace::Value::from(Table::from_rows(columns.into(), rows)?).into())
}

fn matrix(args: Args<'_>, position: usize) -> Result<Matrix> {
    let numeric_types = [types::FloatValue, types::Float32Value, types::BoolValue];
    let value = args.expect(position, "a vector or a matrix", |given| {
        given
            .to_atomese()
            .filter(|value| value.value_type().is_any(&numeric_types))
    })?;
    Ok(Matrix::try_from(&value)?)
}

fn atoms(axis: Option<&Axis>) -> Value {
    match axis {
        Some(axis) => Value::list(axis.iter().cloned()),
        None => false.into(),
    }
}

/// A link in no space. Options that were not given are `#f`, and are left out.
fn link(ty: Type, arguments: &[Value]) -> Result<Atom> {
    let members = arguments
        .iter()
        .filter(|argument| argument.is_true())
        .map(member);
    Ok(Atom::link(ty, &members.collect::<Result<Vec<_>>>()?)?)
}

/// The atom that stands for an argument in a link.
pub(super) fn member(argument: &Value) -> Result<Atom> {
    let value = if let Some(number) = argument.to_f64() {
        Atom::number([number])?.into()
    } else if let Some(items) = argument.vector_items().or_else(|| argument.list_items()) {
        list_value(&items)?
    } else {
        argument.to_atomese().ok_or_else(|| bad_member(argument))?
    };
    Ok(Formula::from(value).as_atom().clone())
}

/// A list of numbers as a vector, or a list of atoms as an axis.
fn list_value(items: &[Value]) -> Result<atomspace::Value> {
    if items.first().is_some_and(Value::is_number) {
        let number = |item: &Value| item.to_f64().ok_or_else(|| bad_member(item));
        return Ok(items.iter().map(number).collect::<Result<Vec<_>>>()?.into());
    }
    let atom = |item: &Value| match item {
        Value::Atom(atom) => Ok(atom.clone()),
        _ => Err(bad_member(item)),
    };
    Ok(atomspace::Value::foreign(
        items.iter().map(atom).collect::<Result<Axis>>()?,
    ))
}

fn bad_member(got: &Value) -> Error {
    let expected = "an atom, a value, a number or a list of atoms or numbers";
    let got = match got {
        Value::String(_) => format!("the text \"{got}\""),
        _ => got.to_string(),
    };
    Error::new(
        "wrong-type-arg",
        format!("expected {expected}, but got {got}"),
    )
}

/// The atom of a row or a column, or its position if it has none.
fn label(axis: Option<&Axis>, position: usize) -> Value {
    match axis {
        Some(axis) => axis[position].clone().into(),
        None => position.into(),
    }
}

fn to_list(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let matrix = matrix(args, 0)?;
    let numbers = vm.context().contents(&matrix.clone().into())?.to_floats()?;
    let mut items = Vec::new();
    if let Some(positions) = matrix.positions() {
        for ([row, column], &number) in positions.zip(&numbers) {
            items.push(Value::list([
                label(matrix.rows(), row),
                label(matrix.columns(), column),
                number.into(),
            ]));
        }
    } else {
        let [height, width] = matrix.shape();
        for row in 0..height {
            let cells = match &numbers[row * width..][..width] {
                &[only] => only.into(),
                several => Value::list(several.iter().copied()),
            };
            items.push(Value::cons(label(matrix.rows(), row), cells));
        }
    }
    Ok(Value::list(items))
}
