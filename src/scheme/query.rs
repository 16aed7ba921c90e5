//! The Scheme module `(atomese query)`: `select`, and the procedures on its tables. `rules` has the rest.

use std::fmt::Write;

use atomspace::select::{Cell, Select, Table, describe};
use atomspace::{Atom, types};
use sexpr::{Args, Error, Library, Native, Result, Value, Vm};
#[cfg(feature = "storage")]
use storage::internal::{StorageNode, TableRequest};

pub const LIBRARY: Library = Library::new("atomese query")
    .natives(&[NATIVES, super::rules::NATIVES])
    .scheme(&[include_str!("query.scm")])
    .including(&["opencog"]);

/// Lists inside each other. The parser's own limit is lower, and has the message.
const MAX_DEPTH: usize = 256;

const NATIVES: &[Native] = &[
    Native::new(
        "%select written evaluated [server]",
        "Runs a select whose parameters have been evaluated.",
        select,
    ),
    Native::new(
        "run-select text [parameters] [server]",
        "Runs the text of a select. The parameters are pairs of a name and its value. \
         With an open storage node, its server runs it.",
        run_text,
    ),
    Native::new("table? x", "Whether x is a table.", |_, args| {
        Ok(as_table(&args[0]).is_some().into())
    }),
    Native::new(
        "table->list table",
        "The rows, each a list of atoms, numbers, strings, vectors and lists. What is missing is #f.",
        |_, args| Ok(Value::list(table(args)?.rows().map(list_of))),
    ),
    Native::new(
        "table-columns table",
        "The names of the columns, as strings.",
        |_, args| {
            Ok(Value::list(
                table(args)?.columns().iter().map(String::as_str),
            ))
        },
    ),
    Native::new("table-length table", "The number of rows.", |_, args| {
        Ok(table(args)?.len().into())
    }),
    Native::new(
        "table->string table",
        "The table as text, in aligned columns.",
        |_, args| Ok(table(args)?.to_string().into()),
    ),
    Native::new(
        "table-plan table",
        "A table of the steps that found this one, each with its estimated and actual rows, its time and its device.",
        |_, args| Ok(to_scheme(table(args)?.plan())),
    ),
    Native::new(
        "describe-graph [server]",
        "A table of the relations, types and keys of the current space, or of an open storage node's server, with their counts.",
        describe_graph,
    ),
];

/// The table that a Scheme value is, if it is one.
pub fn as_table(value: &Value) -> Option<Table> {
    value.to_atomese()?.downcast_ref::<Table>().cloned()
}

fn table(args: Args<'_>) -> Result<Table> {
    args.expect(0, "a table", as_table)
}

fn to_scheme(table: Table) -> Value {
    atomspace::Value::from(table).into()
}

fn list_of(cells: &[Cell]) -> Value {
    Value::list(cells.iter().map(|cell| match cell {
        Cell::Missing => false.into(),
        Cell::Atom(atom) => atom.clone().into(),
        Cell::Integer(integer) => (*integer).into(),
        Cell::Number(number) => (*number).into(),
        Cell::Text(text) => (**text).into(),
        Cell::Bool(bit) => (*bit).into(),
        Cell::List(cells) => list_of(cells),
        other => Value::from(other.to_value()),
    }))
}

fn to_cell(value: &Value) -> Result<Cell> {
    match value {
        Value::Int(integer) => return Ok(Cell::Integer(*integer)),
        Value::Bool(bit) => return Ok(Cell::Bool(*bit)),
        Value::Atom(atom) => return Ok(atom.into()),
        Value::String(text) => return Ok(text.as_str().as_ref().into()),
        _ => {}
    }
    if let Some(number) = value.to_f64() {
        return Ok(Cell::Number(number));
    }

    if let Some(value) = value.to_atomese() {
        return Ok(Cell::of_value(value)?);
    }
    if let Some(items) = value.vector_items().or_else(|| value.list_items())
        && let Some(numbers) = items
            .iter()
            .map(Value::to_f64)
            .collect::<Option<Vec<f64>>>()
    {
        return Ok(Cell::of_value(numbers.into())?);
    }
    let expected = "an atom, a string, a number or a vector";
    Err(Error::new(
        "wrong-type-arg",
        format!("a parameter must be {expected}, but is {value:?}"),
    ))
}

/// The text of a `select`, in which each parameter has a name in place of its expression.
#[derive(Default)]
pub(super) struct Statement {
    pub text: String,
    parameters: Vec<(String, Cell)>,
}

impl Statement {
    /// From a form that is quoted in the first argument, and quasiquoted in the second.
    pub fn of_form(args: Args<'_>) -> Result<Self> {
        let mut statement = Self::default();
        statement.append(&args[0], &args[1], 0)?;
        Ok(statement)
    }

    pub fn parameters(&self) -> Vec<(&str, Cell)> {
        let parameters = self.parameters.iter();
        parameters
            .map(|(name, cell)| (&**name, cell.clone()))
            .collect()
    }

    fn append(&mut self, written: &Value, evaluated: &Value, depth: usize) -> Result<()> {
        let Some(items) = written.list_items().filter(|_| depth < MAX_DEPTH) else {
            let _ = write!(self.text, "{written:?}");
            return Ok(());
        };
        if let Some(expression) = unquoted(&items, "unquote") {
            let cell = to_cell(evaluated)?;
            // After a macro, two different variables may have one spelling.
            let is_free = |name: &str| {
                self.parameters
                    .iter()
                    .all(|(own, value)| own != name || *value == cell)
            };
            let name = match expression {
                Value::Symbol(symbol) if is_plain_name(symbol.name()) && is_free(symbol.name()) => {
                    symbol.name().into()
                }
                _ => format!("{}", self.parameters.len() + 1),
            };
            let _ = write!(self.text, ",{name}");
            self.parameters.push((name, cell));
            return Ok(());
        }

        // A parameter is a value, and never a piece of the query.
        let is_spliced = |item: &Value| {
            unquoted(&item.list_items().unwrap_or_default(), "unquote-splicing").is_some()
        };
        let values = evaluated.list_items().unwrap_or_default();
        if items.iter().any(is_spliced) || values.len() != items.len() {
            return Err(Error::new(
                "syntax-error",
                "a select takes parameters with `,`, and nothing can be spliced into it",
            ));
        }
        self.text.push('(');
        for (index, (item, value)) in items.iter().zip(&values).enumerate() {
            if index > 0 {
                self.text.push(' ');
            }
            self.append(item, value, depth + 1)?;
        }
        self.text.push(')');
        Ok(())
    }

    /// Runs in the current space, or on the server of a storage node.
    fn run(self, vm: &mut Vm, server: Option<&Atom>) -> Result<Value> {
        let context = vm.context();
        let parameters = self.parameters();
        Ok(to_scheme(match server {
            #[cfg(feature = "storage")]
            Some(node) => {
                let request = TableRequest::Select(&self.text, &parameters);
                StorageNode::of(node)?.request_table(context, request)?
            }
            _ => Select::cached(context.session(), &self.text)?.run(context, &parameters)?,
        }))
    }
}

/// The expression of a form such as `(unquote x)`.
fn unquoted<'a>(items: &'a [Value], mark: &str) -> Option<&'a Value> {
    match items {
        [Value::Symbol(head), expression] if head.name() == mark => Some(expression),
        _ => None,
    }
}

fn is_plain_name(name: &str) -> bool {
    name.starts_with(char::is_alphabetic)
        && name
            .chars()
            .all(|letter| letter.is_alphanumeric() || "-_".contains(letter))
}

fn select(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let outcome = Statement::of_form(args).and_then(|own| own.run(vm, server(args, 2)?));
    outcome.map_err(|error| error.within("select"))
}

fn run_text(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let mut statement = Statement {
        text: args.string(0)?.as_ref().into(),
        parameters: Vec::new(),
    };
    if args.len() > 1 {
        for pair in args.expect(1, "a list of pairs", Value::list_items)? {
            let Some((Value::Symbol(name), value)) = pair.split() else {
                return Err(Error::wrong_type(1, "pairs of a symbol and a value", &pair));
            };
            statement
                .parameters
                .push((name.name().into(), to_cell(&value)?));
        }
    }
    statement.run(vm, server(args, 2)?)
}

fn describe_graph(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let context = vm.context();
    Ok(to_scheme(match server(args, 0)? {
        #[cfg(feature = "storage")]
        Some(node) => StorageNode::of(node)?.request_table(context, TableRequest::Describe)?,
        _ => describe(context.space())?,
    }))
}

/// The storage node at this position, if there is such an argument.
fn server<'a>(args: Args<'a>, position: usize) -> Result<Option<&'a Atom>> {
    if position >= args.len() {
        return Ok(None);
    }
    let node = args.expect(position, "a StorageNode", |given| match given {
        Value::Atom(node) if cfg!(feature = "storage") && node.is_a(types::StorageNode) => {
            Some(node)
        }
        _ => None,
    })?;
    Ok(Some(node))
}
