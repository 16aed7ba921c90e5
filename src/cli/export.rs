//! `atomese export`, which loads a store or runs scripts, and writes a part of the space in another
//! program's format.

use std::collections::HashSet;
use std::fs::canonicalize;
use std::process::ExitCode;

use crate::interchange::{Export, Format, Neighbourhood, Table};
use crate::storage::Storage;
use crate::{Atom, AtomSpace, Type, types};
use atomspace::internal::AtomExt;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command, value_parser};
use interchange::internal::is_left_over;
use sexpr::{Error, Interpreter, Result, Source};
use storage::internal::{Exit, close_all};

use super::Host;
use super::database::{open_for_reading, store_option, store_url};
use super::options::{configured, exit_with_usage_error, load_option, option, settings, values};
use super::script;
use super::shutdown::Shutdown;

pub fn command() -> Command {
    Command::new("export")
        .about(
            "Write a query's results, columns of values or a graph \
         as CSV, TSV, JSON Lines, Parquet, .npy, GraphML, N-Triples or DOT",
        )
        .args([
            Arg::new("file")
                .value_name("FILE")
                .required(true)
                .help("The file, or - for standard output"),
            store_option("Where the atoms come from"),
            load_option("Run a script first"),
            option("query", "EXPR", "The results of this select or query")
                .conflicts_with_all(["type", "key", "around"]),
            option(
                "type",
                "TYPE",
                "A row for each atom of this type; with --around, the type of that node",
            )
            .value_parser(value_parser!(Type)),
            option(
                "key",
                "NAME",
                "A column with the values under this predicate [default: all]",
            )
            .action(ArgAction::Append)
            .conflicts_with("around"),
            option(
                "around",
                "NAME",
                "The neighbourhood of the Concept with this name",
            )
            .action(ArgAction::Append),
            option(
                "steps",
                "N",
                "How far the neighbourhood reaches [default: 1]",
            )
            .value_parser(value_parser!(usize))
            .requires("around"),
        ])
        .args(settings::<Export>())
        .group(
            ArgGroup::new("source")
                .args(["db", "load"])
                .multiple(true)
                .required(true),
        )
        .group(
            ArgGroup::new("subject")
                .args(["query", "type", "key", "around"])
                .multiple(true),
        )
}

pub fn run(matches: &ArgMatches, host: &Host, shutdown: &Shutdown) -> ExitCode {
    let file = matches.get_one::<String>("file").expect("it is required");
    let export = configured(Export::new(file), matches);
    let is_graph = export
        .chosen_format()
        .is_some_and(Format::is_written_as_graph);
    if !is_graph && !matches.contains_id("subject") {
        exit_with_usage_error("say what the rows are, with --query, --type, --key or --around");
    }

    let mut interpreter = script::new_interpreter(matches, host);
    shutdown.exit_on_ctrl_c(interpreter.session());
    let outcome = write(&export, &mut interpreter, matches);
    // A script of `-l` may have left stores open, with writes in their buffers.
    let closed = close_all(&interpreter.session(), Exit::Success);
    script::exit_code(outcome.and(closed.map_err(Error::from)))
}

fn write(export: &Export, interpreter: &mut Interpreter, matches: &ArgMatches) -> Result<()> {
    let space = interpreter.vm().context().space().clone();
    let mut storage = None;
    let mut is_fetched_lazily = false;
    if let Some(url) = store_url(matches) {
        refuse_overwriting(&url, export)?;
        let storage = storage.insert(open_for_reading(&url)?);
        // A neighbourhood is fetched step by step, unless a script might look at the rest.
        is_fetched_lazily = matches.contains_id("around")
            && !matches.contains_id("load")
            && !url.starts_with("file://");
        if !is_fetched_lazily {
            storage.load_space(&space)?;
        }
    }
    script::load_files(interpreter, matches)?;

    if matches.contains_id("around") {
        let storage = storage.as_ref().filter(|_| is_fetched_lazily);
        return write_neighbourhood(export, &space, storage, matches);
    }
    let table = if let Some(expression) = matches.get_one::<String>("query") {
        query_results(interpreter, expression)?
    } else if matches.contains_id("subject") {
        let ty = matches.get_one::<Type>("type").copied();
        columns(
            interpreter.vm().context().space(),
            ty,
            values(matches, "key"),
        )?
    } else {
        everything(interpreter.vm().context().space())
    };
    Ok(export.table(interpreter.vm().context(), &table)?)
}

/// Fails if the export would replace the text file that it reads from.
fn refuse_overwriting(url: &str, export: &Export) -> Result<()> {
    if let Some(store) = url.strip_prefix("file://")
        && let Ok(store) = canonicalize(store)
        && canonicalize(&export.path).is_ok_and(|path| path == store)
    {
        let path = export.path.display();
        return Err(Error::atomese(format!(
            "{path}: it is the store, and is not overwritten"
        )));
    }
    Ok(())
}

fn query_results(interpreter: &mut Interpreter, expression: &str) -> Result<Table> {
    interpreter.import("opencog")?;
    interpreter.import("opencog exec")?;
    interpreter.import("atomese query")?;
    interpreter.run(|vm| {
        let result = vm.eval_source(Source::new("--query", expression))?;
        let Some(query) = result.to_atomese() else {
            return Err(Error::wrong_type(0, "a query or a value", &result));
        };
        Ok(vm.with_callbacks(|context| Table::of_results(context, &query))?)
    })
}

/// With a `storage`, the links are fetched from it as the search reaches them.
fn write_neighbourhood(
    export: &Export,
    space: &AtomSpace,
    storage: Option<&Storage>,
    matches: &ArgMatches,
) -> Result<()> {
    let ty = matches
        .get_one("type")
        .copied()
        .unwrap_or(types::ConceptNode);
    let steps = matches.get_one("steps").copied().unwrap_or(1);
    let mut centres = Vec::new();
    for name in values(matches, "around") {
        centres.push(Atom::node(ty, name)?);
    }
    let around = Neighbourhood::fetched(space, &centres, steps, |atom| match storage {
        Some(storage) => storage.fetch_incoming(space, atom, None),
        None => Ok(()),
    })?;

    // DOT shows no values.
    let shows_values = export
        .chosen_format()
        .is_some_and(|format| format != Format::Dot);
    if shows_values && let Some(storage) = storage {
        for atom in around.atoms().collect::<HashSet<_>>() {
            storage.fetch_atom(space, atom)?;
        }
    }
    for centre in &centres {
        if steps > 0 && space.incoming_count(centre, None) == 0 {
            return Err(Error::atomese(format!("no link holds {centre}")));
        }
    }
    Ok(export.graph(&around)?)
}

/// The atoms of a type, or else those that have one of the keys, in the order of their names.
fn columns<'a>(
    space: &AtomSpace,
    ty: Option<Type>,
    names: impl Iterator<Item = &'a String>,
) -> Result<Table> {
    let mut keys: Vec<_> = names
        .map(|name| Atom::node(types::PredicateNode, name))
        .collect::<crate::Result<_>>()?;
    let has = |atom: &Atom, key: &Atom| atom.value(key).is_some();
    let mut atoms: Vec<Atom> = match ty {
        Some(ty) => space.atoms_under(ty).collect(),
        None => space
            .atoms()
            .filter(|atom| keys.iter().any(|key| has(atom, key)))
            .collect(),
    };
    // A query that was saved with the space has left its pattern there.
    atoms.retain(|atom| atom.members().is_empty() || atom.is_closed());
    atoms.retain(|atom| !atom.is_key_flag());
    for key in &keys {
        if !atoms.iter().any(|atom| has(atom, key)) {
            let which = if ty.is_some() { " of that type" } else { "" };
            return Err(Error::atomese(format!(
                "no atom{which} has a value under {key}"
            )));
        }
    }

    if keys.is_empty() {
        let mut by_text = std::collections::BTreeMap::new();
        for key in atoms.iter().flat_map(keys_of) {
            by_text.insert(format!("{key:?}"), key);
        }
        keys = by_text.into_values().collect();
    }
    atoms.sort_by_cached_key(sort_key);
    Ok(Table::of_atoms(atoms, keys))
}

/// The atoms that no link holds, other than patterns, the keys of values, and what extracted edges have left.
fn everything(space: &AtomSpace) -> Table {
    let is_top = |atom: &Atom| space.incoming_count(atom, None) == 0;
    let is_bare_key =
        |atom: &Atom| atom.is_a(types::PredicateNode) && keys_of(atom).next().is_none();
    let mut atoms: Vec<Atom> = space
        .atoms()
        .filter(|atom| {
            is_top(atom) && atom.is_closed() && !is_bare_key(atom) && !is_left_over(atom)
        })
        .collect();
    atoms.sort_by_cached_key(sort_key);
    Table::of_atoms(atoms, [])
}

/// An atom's keys, without the flag that marks the atom itself as a key.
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
