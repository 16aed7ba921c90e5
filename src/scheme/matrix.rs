//! The Scheme module `(atomese matrix)`. Its algorithms are the links of the same names, which
//! `matrix.scm` executes on values that no space holds.

use atomspace::matrix::{Axis, Matrix};
use atomspace::{Atom, Formula, Type, types};
use sexpr::{Args, Error, Library, Native, Result, Value, Vm};

pub const LIBRARY: Library = Library::new("atomese matrix")
    .natives(&[NATIVES])
    .scheme(&[include_str!("matrix.scm")])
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
        |vm, args| {
            let result = link(args.atom_type(1)?, &args[2..])
                .and_then(|link| Ok(vm.with_callbacks(|context| context.execute(&link))?.into()));
            let who = args.symbol(0)?.name();
            result.map_err(|error| error.within(who))
        },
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
            Ok(atomspace::Value::from(matrix(args, 0)?.row(vm.context(), args.atom(1)?)?).into())
        },
    ),
    Native::new(
        "matrix->list matrix",
        "For a vector, pairs of an atom and its number; for a dense matrix, lists of an atom and its numbers;\n\
         for a sparse one, lists of two atoms and their entry. Rows that have no atoms have their positions.",
        to_list,
    ),
    #[cfg(feature = "interchange")]
    Native::new(
        "read-npy path",
        "The array in a NumPy file, with its shape and its element type.",
        |_, args| {
            Ok(interchange::internal::read_npy_value(args.string(0)?.as_ref().as_ref())?.into())
        },
    ),
];

fn matrix(args: Args<'_>, at: usize) -> Result<Matrix> {
    let is_numeric = |it: &atomspace::Value| {
        [types::FloatValue, types::Float32Value, types::BoolValue]
            .iter()
            .any(|&ty| it.is_a(ty))
    };
    Ok(Matrix::try_from(&args.expect(
        at,
        "a vector or a matrix",
        |it| it.to_atomese().filter(is_numeric),
    )?)?)
}

fn atoms(axis: Option<&Axis>) -> Value {
    axis.map_or(false.into(), |axis| Value::list(axis.iter().cloned()))
}

/// Options that were not given are `#f`, and come last.
fn link(ty: Type, arguments: &[Value]) -> Result<Atom> {
    let members = arguments.iter().filter(|it| it.is_true()).map(member);
    Ok(Atom::link(ty, &members.collect::<Result<Vec<_>>>()?)?)
}

fn member(argument: &Value) -> Result<Atom> {
    let refusal = |got: &Value| {
        Error::new(
            "wrong-type-arg",
            format!(
                "expected an atom, a value, a number or a list of atoms or numbers, but got {got}"
            ),
        )
    };
    let atom = |item: &Value| {
        if let Value::Atom(atom) = item {
            Ok(atom.clone())
        } else {
            Err(refusal(item))
        }
    };
    let value = match (
        argument.to_f64(),
        argument.vector_items().or_else(|| argument.list_items()),
    ) {
        (Some(number), _) => Atom::number([number])?.into(),
        (_, Some(items)) if items.first().is_some_and(Value::is_number) => items
            .iter()
            .map(|it| it.to_f64().ok_or_else(|| refusal(it)))
            .collect::<Result<Vec<_>>>()?
            .into(),
        (_, Some(items)) => {
            atomspace::Value::foreign(items.iter().map(atom).collect::<Result<Axis>>()?)
        }
        _ => argument.to_atomese().ok_or_else(|| refusal(argument))?,
    };
    Ok(Formula::from(value).as_atom().clone())
}

fn to_list(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let matrix = matrix(args, 0)?;
    let value = matrix.clone().into();
    let numbers = vm.context().contents(&value)?.to_floats()?;
    let name = |axis: Option<&Axis>, at: usize| {
        axis.map_or(at.into(), |axis| Value::from(axis[at].clone()))
    };
    let [height, width] = matrix.shape();
    if let Some(positions) = matrix.positions() {
        let entry = |([row, column], &number): ([usize; 2], &f64)| {
            Value::list([
                name(matrix.rows(), row),
                name(matrix.columns(), column),
                number.into(),
            ])
        };
        return Ok(Value::list(Vec::from_iter(
            positions.zip(&numbers).map(entry),
        )));
    }
    let row = |at: usize| match &numbers[at * width..][..width] {
        &[only] => Value::cons(name(matrix.rows(), at), only.into()),
        row => Value::cons(
            name(matrix.rows(), at),
            Value::list(row.iter().map(|&it| Value::from(it))),
        ),
    };
    Ok(Value::list((0..height).map(row)))
}
