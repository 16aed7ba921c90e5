//! The Scheme modules `(opencog interchange)` and `(opencog csv-table)`.

use std::path::Path;

use atomspace::Atom;
use atomspace::matrix::{Axis, Matrix};
use interchange::{Configurable, Export, Import, Neighbourhood, Table};
use sexpr::{Args, Error, Library, Native, Result, Value, Vm};

use super::query::as_table;

pub const LIBRARIES: [Library; 2] = [
    Library::new("opencog interchange").natives(&[INTERCHANGE]),
    Library::new("opencog csv-table").natives(&[CSV_TABLE]),
];

const INTERCHANGE: &[Native] = &[
    Native::new(
        "import-file path option ...",
        "Adds a file of another program's to the current space, wholly or not at all, \
and reports how it was read.\n\
         The options are those of `atomese import`, \
as in #:as 'triples #:repeats 'sum #:dry-run #t.",
        import_file,
    ),
    Native::new(
        "export-results path query-or-results option ...",
        "Runs a query and writes its results, or writes a table, an array, a collection or a list, \
and counts the rows.",
        export_results,
    ),
    Native::new(
        "export-columns path atoms keys option ...",
        "Writes a row for each atom, with its name and its value under each key, \
and counts the rows.",
        export_columns,
    ),
    Native::new(
        "export-neighbourhood path atoms [steps]",
        "Writes the links within so many steps of the atoms, or within one, \
as DOT, GraphML or N-Triples, and counts them.",
        export_neighbourhood,
    ),
];

const CSV_TABLE: &[Native] = &[Native::new(
    "load-table atom path",
    "Sets a vector for each column of a table on the atom, and their keys under *-column-keys-*.",
    |vm, args| {
        interchange::internal::load_table(
            vm.context(),
            args.atom(0)?,
            Path::new(&*args.string(1)?),
        )?;
        Ok(Value::Unspecified)
    },
)];

fn import_file(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let path = args.string(0)?;
    let import = configured(Import::new(&*path), args, 1)?;
    if let Ok(file) = std::fs::metadata(&*path) {
        atomspace::internal::anticipate_data(vm.context(), file.len() as usize);
    }
    let report = import.run(vm.context())?;

    let entry = |name, value| Value::cons(Value::symbol(name), value);
    let examples: Vec<String> = report.examples.iter().map(ToString::to_string).collect();
    let mut entries = vec![
        entry("records", Value::from(report.records as usize)),
        entry("skipped", Value::from(report.skipped as usize)),
        entry("examples", Value::list(examples)),
        entry("repeated", Value::from(report.repeated as usize)),
        entry("reading", Value::from(report.reading)),
    ];
    if let Some(atoms) = report.first_atoms {
        entries.push(entry("first-atoms", Value::list(atoms)));
    }
    Ok(Value::list(entries))
}

fn export_results(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let results = args.expect(1, "a query, a value or a list of values", as_results)?;
    let export = export(vm, args, 2)?;
    let table = vm.with_callbacks(|context| Table::of_results(context, &results))?;
    export.table(vm.context(), &table)?;
    Ok(table.len().into())
}

/// A query or a value, or a list of values as one `LinkValue`.
fn as_results(given: &Value) -> Option<atomspace::Value> {
    if let Some(value) = given.to_atomese() {
        return Some(value);
    }
    let items: Option<Vec<_>> = given.list_items()?.iter().map(Value::to_atomese).collect();
    Some(items?.into())
}

fn export_columns(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let table = Table::of_atoms(atoms(args, 1)?, atoms(args, 2)?);
    export(vm, args, 3)?.table(vm.context(), &table)?;
    Ok(table.len().into())
}

fn export_neighbourhood(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let steps = args.optional(2, Args::index)?.unwrap_or(1);
    let around = Neighbourhood::around(vm.context().space(), &atoms(args, 1)?, steps);
    export(vm, args, args.len())?.graph(&around)?;
    Ok(around.links().len().into())
}

/// The export to the path that is the first argument, with the options from `first_option` on.
fn export(vm: &mut Vm, args: Args<'_>, first_option: usize) -> Result<Export> {
    // What the script has printed comes before an export to standard output.
    vm.call_named("force-output", &[])?;
    configured(Export::new(&*args.string(0)?), args, first_option)
}

fn atoms(args: Args<'_>, position: usize) -> Result<Vec<Atom>> {
    if let Some(table) = as_table(&args[position]) {
        return Ok(Axis::of_table(&table)?.to_vec());
    }
    let matrix = args[position]
        .to_atomese()
        .as_ref()
        .and_then(Matrix::if_labelled);
    if let Some(rows) = matrix.as_ref().and_then(Matrix::rows) {
        return Ok(rows.to_vec());
    }
    args.expect(
        position,
        "an atom, or a list, a table or a matrix of atoms",
        |given| {
            let items = given.list_items().unwrap_or_else(|| vec![given.clone()]);
            items
                .iter()
                .map(|item| item.to_atomese()?.as_atom().cloned())
                .collect()
        },
    )
}

/// Applies the keywords from `first_option` on. Each value is given as the text that it displays
/// as.
fn configured<T: Configurable>(mut subject: T, args: Args<'_>, first_option: usize) -> Result<T> {
    for position in (first_option..args.len()).step_by(2) {
        let is_named =
            |name| matches!(&args[position], Value::Keyword(word) if word.name() == name);
        let Some(setting) = T::SETTINGS.iter().find(|setting| is_named(setting.name)) else {
            let names: Vec<&str> = T::SETTINGS.iter().map(|setting| setting.name).collect();
            let help = format!("the options are #:{}", names.join(" #:"));
            return Err(args.wrong(position, "an option").with_help(help));
        };
        let is_flag = setting.value.is_empty();
        let value = args.expect(position + 1, "the option's value", Some)?;
        for item in value.list_items().unwrap_or_else(|| vec![value.clone()]) {
            let text = match &item {
                Value::Bool(is_set) if is_flag => is_set.to_string(),
                _ if is_flag => return Err(args.wrong(position + 1, "#t or #f")),
                Value::Atom(node) => node.name().into(),
                Value::Char(character) => character.to_string(),
                _ => item.to_string(),
            };
            (setting.set)(&mut subject, &text)
                .map_err(|cause| Error::out_of_range(position + 1, &item).with_help(cause))?;
        }
    }
    Ok(subject)
}
