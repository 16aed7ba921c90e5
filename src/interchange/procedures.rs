//! The Scheme modules `(opencog interchange)` and `(opencog csv-table)`.

use atomspace::Atom;
use sexpr::{Args, Error, Library, Native, Result, Value, Vm};

use super::{Configurable, Export, Import, Neighbourhood, Table};

pub const LIBRARIES: [Library; 2] = [
    Library::new("opencog interchange").natives(&[NATIVES]),
    Library::new("opencog csv-table").natives(&[TABLES]),
];

const NATIVES: &[Native] = &[
    Native::new(
        "import-file path option ...",
        "Adds a file of another program's to the current space, wholly or not at all, and counts its records.\n\
         The options are those of `atomese import`, as in #:as 'triples #:skip-bad #t.",
        import,
    ),
    Native::new(
        "export-results path query-or-results option ...",
        "Runs a query and writes its results, or writes a collection or a list, and counts the rows.",
        |vm, args| {
            let results = args.expect(1, "a query, a value or a list of values", |it| {
                it.to_atomese().or_else(|| {
                    Some(
                        it.list_items()?
                            .iter()
                            .map(Value::to_atomese)
                            .collect::<Option<Vec<_>>>()?
                            .into(),
                    )
                })
            })?;
            let export = export(vm, args, 2)?;
            let table = vm.with_callbacks(|context| Table::of_results(context, &results))?;
            write(vm, &export, &table)
        },
    ),
    Native::new(
        "export-columns path atoms keys option ...",
        "Writes a row for each atom, with its name and its value under each key, and counts the rows.",
        |vm, args| {
            let export = export(vm, args, 3)?;
            write(vm, &export, &Table::of_atoms(atoms(args, 1)?, atoms(args, 2)?))
        },
    ),
    Native::new(
        "export-neighbourhood path atoms [steps]",
        "Writes the links within so many steps of the atoms, or within one, as Graphviz DOT, and counts them.",
        |vm, args| {
            let steps = args.optional(2, Args::index)?.unwrap_or(1);
            let around = Neighbourhood::around(vm.context().space(), &atoms(args, 1)?, steps);
            export(vm, args, args.len())?.graph(&around)?;
            Ok(around.links().len().into())
        },
    ),
];

const TABLES: &[Native] = &[Native::new(
    "load-table atom path",
    "Sets a vector for each column of a table on the atom, and their keys under *-column-keys-*.",
    |vm, args| {
        let atom = args.atom(0)?;
        super::load_table::load_table(vm.context(), atom, args.string(1)?.as_ref().as_ref())?;
        Ok(Value::Unspecified)
    },
)];

fn import(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let mut import = configured(Import::new(&*args.string(0)?), args, 1)?;
    import.shows_progress = true;
    let report = import.run(vm.context())?;
    let examples = Value::list(report.examples.iter().map(ToString::to_string).collect::<Vec<_>>());
    let counts = [("records", report.records), ("skipped", report.skipped)];
    let entries = counts
        .map(|(name, count)| (name, Value::from(count as usize)))
        .into_iter()
        .chain([("examples", examples)]);
    Ok(Value::list(
        entries.map(|(name, value)| Value::cons(Value::symbol(name), value)).collect::<Vec<_>>(),
    ))
}

fn export(vm: &mut Vm, args: Args<'_>, options_at: usize) -> Result<Export> {
    // What the script has printed comes before an export to standard output.
    vm.call_named("force-output", &[])?;
    let mut export = configured(Export::new(&*args.string(0)?), args, options_at)?;
    export.shows_progress = true;
    Ok(export)
}

fn write(vm: &mut Vm, export: &Export, table: &Table) -> Result<Value> {
    export.table(vm.context(), table)?;
    Ok(table.len().into())
}

fn atoms(args: Args<'_>, at: usize) -> Result<Vec<Atom>> {
    args.expect(at, "an atom or a list of atoms", |given| {
        let all = given.list_items().unwrap_or_else(|| vec![given.clone()]);
        all.iter().map(|atom| atom.to_atomese()?.as_atom().cloned()).collect()
    })
}

/// Applies the keywords from `start` on. Each value is given as the text that it displays as.
fn configured<T: Configurable>(mut subject: T, args: Args<'_>, start: usize) -> Result<T> {
    for at in (start..args.len()).step_by(2) {
        let is_named =
            |name| matches!(&args[at], Value::Keyword(keyword) if keyword.name() == name);
        let setting = T::SETTINGS.iter().find(|it| is_named(it.name)).ok_or_else(|| {
            let known = Vec::from_iter(T::SETTINGS.iter().map(|it| format!("#:{}", it.name)));
            args.wrong(at, "an option").with_help(format!("the options are {}", known.join(" ")))
        })?;
        let value = args.expect(at + 1, "the option's value", Some)?;
        for item in value.list_items().unwrap_or_else(|| vec![value.clone()]) {
            let text = match &item {
                Value::Bool(is_set) if setting.value.is_empty() => is_set.to_string(),
                _ if setting.value.is_empty() => return Err(args.wrong(at + 1, "#t or #f")),
                Value::Atom(node) => node.name().into(),
                _ => item.to_string(),
            };
            (setting.set)(&mut subject, &text)
                .map_err(|cause| Error::out_of_range(at + 1, &item).with_help(cause))?;
        }
    }
    Ok(subject)
}
