//! `atomese export`.

use std::collections::HashSet;
use std::fs::canonicalize;
use std::process::ExitCode;

use atomese::interchange::{Export, Format, Neighbourhood, Table};
use atomese::storage::Storage;
use atomese::{Atom, AtomSpace, Type, types};
use atomspace::internal::AtomExt;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command, value_parser};
use sexpr::{Error, Interpreter, Result, Source};

use super::import::{configured, exit_code, options, store_option, store_url};
use super::script;

pub fn command() -> Command {
    let option = |id, name, help| Arg::new(id).long(id).value_name(name).help(help);
    let repeated = |id, name, help| option(id, name, help).action(ArgAction::Append);
    Command::new("export")
        .about("Write a query's results, columns of values or a graph as CSV, TSV, JSON Lines, Parquet, .npy, GraphML, N-Triples or DOT")
        .arg(Arg::new("file").value_name("FILE").required(true).help("The file, or - for standard output"))
        .arg(store_option("Where the atoms come from"))
        .arg(Arg::new("load").short('l').value_name("FILE").action(ArgAction::Append).help("Run a script first"))
        .group(ArgGroup::new("source").args(["db", "load"]).multiple(true).required(true))
        .arg(option("query", "EXPR", "The results of this query").conflicts_with_all(["type", "key", "around"]))
        .arg(option("type", "TYPE", "A row for each atom of this type; with --around, the type of that node").value_parser(value_parser!(Type)))
        .arg(repeated("key", "NAME", "A column with the values under this predicate [default: all]").conflicts_with("around"))
        .arg(repeated("around", "NAME", "The neighbourhood of the Concept with this name"))
        .arg(option("steps", "N", "How far the neighbourhood reaches [default: 1]").value_parser(value_parser!(usize)).requires("around"))
        .group(ArgGroup::new("subject").args(["query", "type", "key", "around"]).multiple(true))
        .args(options::<Export>())
}

pub fn run(matches: &ArgMatches) -> ExitCode {
    let file = matches.get_one::<String>("file").expect("it is required");
    let export = configured(Export::new(file), matches);
    if !matches.contains_id("subject")
        && !export
            .chosen_format()
            .is_some_and(Format::is_written_as_graph)
    {
        let message = "say what the rows are, with --query, --type, --key or --around\n";
        clap::Error::raw(ErrorKind::MissingRequiredArgument, message).exit();
    }
    // Freeing a large store atom by atom would only delay the exit.
    let mut interpreter = std::mem::ManuallyDrop::new(atomese::interpreter());
    super::explain::set_up_formulas(
        interpreter.vm().context(),
        super::devices::choose(matches),
        matches,
    );
    super::progress::show_on_terminal(&interpreter.session());
    script::end_on_interrupt(&interpreter);
    exit_code(write(&export, &mut interpreter, matches))
}

fn write(export: &Export, interpreter: &mut Interpreter, matches: &ArgMatches) -> Result<()> {
    let all = |id| matches.get_many::<String>(id).into_iter().flatten();
    let space = interpreter.vm().context().space().clone();
    let ty = matches.get_one::<Type>("type").copied();
    let url = store_url(matches);
    let text_store = url
        .as_deref()
        .and_then(|url| canonicalize(url.strip_prefix("file://")?).ok());
    if text_store.is_some_and(|store| canonicalize(&export.path).is_ok_and(|path| path == store)) {
        let path = export.path.display();
        return Err(Error::atomese(format!(
            "{path}: it is the store, and is not overwritten"
        )));
    }
    let storage = url.as_deref().map(open).transpose()?;
    // A neighbourhood is fetched step by step, unless a script might look at the rest.
    let fetches = matches.contains_id("around")
        && !matches.contains_id("load")
        && !url.is_some_and(|url| url.starts_with("file://"));
    storage
        .iter()
        .filter(|_| !fetches)
        .try_for_each(|storage| storage.load_space(&space))?;
    all("load").try_for_each(|file| interpreter.run_file(file).map(drop))?;

    let table = if let Some(expression) = matches.get_one::<String>("query") {
        ["opencog", "opencog exec"]
            .into_iter()
            .try_for_each(|module| interpreter.import(module))?;
        interpreter.run(|vm| {
            let query = vm.eval_source(Source::new("--query", expression))?;
            let query = query
                .to_atomese()
                .ok_or_else(|| Error::wrong_type(0, "a query or a value", &query))?;
            Ok(vm.with_callbacks(|context| Table::of_results(context, &query))?)
        })?
    } else if matches.contains_id("around") {
        let node = |name: &String| Atom::node(ty.unwrap_or(types::ConceptNode), name);
        let centres: Vec<_> = all("around").map(node).collect::<atomese::Result<_>>()?;
        let fetched_store = storage.as_ref().filter(|_| fetches);
        let fetch = |atom: &Atom| {
            fetched_store.map_or(Ok(()), |store| store.fetch_incoming(&space, atom, None))
        };
        let steps = matches.get_one("steps").copied().unwrap_or(1);
        let around = Neighbourhood::fetched(&space, &centres, steps, fetch)?;
        // DOT shows no values.
        if let Some(store) = fetched_store.filter(|_| {
            export
                .chosen_format()
                .is_some_and(|format| format != Format::Dot)
        }) {
            for atom in around.atoms().collect::<HashSet<_>>() {
                store.fetch_atom(&space, atom)?;
            }
        }
        return match centres
            .iter()
            .find(|centre| steps > 0 && space.incoming_count(centre, None) == 0)
        {
            Some(lone) => Err(Error::atomese(format!("no link holds {lone}"))),
            None => Ok(export.graph(&around)?),
        };
    } else if !matches.contains_id("subject") {
        everything(interpreter.vm().context().space())
    } else {
        columns(interpreter.vm().context().space(), ty, all("key"))?
    };
    Ok(export.table(interpreter.vm().context(), &table)?)
}

/// Opens a store that exists, and leaves it as it is.
fn open(url: &str) -> Result<Storage> {
    if let Some(path) = url.strip_prefix("file://") {
        std::fs::metadata(path).map_err(|cause| Error::system(&cause, path))?;
    }
    let is_writable_only = url.starts_with("file://") || url.starts_with("cog://");
    Ok(if is_writable_only {
        Storage::open(url)
    } else {
        Storage::open_read_only(url)
    }?)
}

/// The atoms of a type, or else those that have one of the keys, in the order of their names.
fn columns<'a>(
    space: &AtomSpace,
    ty: Option<Type>,
    names: impl Iterator<Item = &'a String>,
) -> Result<Table> {
    let mut keys: Vec<_> = names
        .map(|name| Atom::node(types::PredicateNode, name))
        .collect::<atomese::Result<_>>()?;
    let has = |atom: &Atom, key: &Atom| atom.value(key).is_some();
    let mut atoms: Vec<Atom> = match ty {
        Some(ty) => space.atoms_under(ty).collect(),
        None => space
            .atoms()
            .filter(|atom| keys.iter().any(|key| has(atom, key)))
            .collect(),
    };
    // A query that was kept with the space has left its pattern there.
    atoms.retain(|atom| atom.members().is_empty() || atom.is_closed());
    atoms.retain(|atom| !atom.is_key_flag());
    if let Some(unused) = keys
        .iter()
        .find(|key| !atoms.iter().any(|atom| has(atom, key)))
    {
        return Err(Error::atomese(format!(
            "no atom{} has a value under {unused}",
            ty.map_or("", |_| " of that type")
        )));
    }
    if keys.is_empty() {
        let all = atoms
            .iter()
            .flat_map(keys_of)
            .map(|key| (format!("{key:?}"), key));
        keys = std::collections::BTreeMap::from_iter(all)
            .into_values()
            .collect();
    }
    atoms.sort_by_cached_key(sort_key);
    Ok(Table::of_atoms(atoms, keys))
}

/// The atoms that no link holds, other than patterns and the keys of values.
fn everything(space: &AtomSpace) -> Table {
    let is_top = |atom: &Atom| space.incoming_count(atom, None) == 0;
    let is_bare_key =
        |atom: &Atom| atom.is_a(types::PredicateNode) && keys_of(atom).next().is_none();
    let mut atoms: Vec<Atom> = space
        .atoms()
        .filter(|atom| is_top(atom) && atom.is_closed() && !is_bare_key(atom))
        .collect();
    atoms.sort_by_cached_key(sort_key);
    Table::of_atoms(atoms, [])
}

/// The flag that marks an atom as a key is none of its data.
fn keys_of(atom: &Atom) -> impl Iterator<Item = Atom> + use<> {
    atom.entries()
        .into_iter()
        .map(|(key, _)| key)
        .filter(|key| !key.is_key_flag())
}

fn sort_key(atom: &Atom) -> String {
    if atom.members().is_empty() {
        atom.name().into()
    } else {
        format!("{atom:?}")
    }
}
