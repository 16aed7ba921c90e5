//! `atomese import`, and what it shares with `atomese export`.

use std::io::Write;
use std::process::ExitCode;

use atomese::interchange::{Configurable, Import, Report};
use atomese::storage::Storage;
use atomese::{AtomSpace, Context, Session};
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::script;

pub fn command() -> Command {
    Command::new("import")
        .about("Read CSV, TSV, JSON, Parquet, .npy, word vectors, RDF or GraphML into a store, or print it as Atomese")
        .arg(Arg::new("file").value_name("FILE").required(true).help("The file, a folder of Parquet parts, or - for standard input"))
        .arg(store_option("Where the atoms go"))
        .args(options::<Import>())
}

pub fn store_option(purpose: &str) -> Arg {
    let help =
        format!("{purpose}: a database, an Atomese file that ends in .scm, or a storage URL");
    Arg::new("db").long("db").value_name("STORE").help(help)
}

/// The URL of the store that `--db` names.
pub fn store_url(matches: &ArgMatches) -> Option<String> {
    let place = matches.get_one::<String>("db")?;
    let is_text = !place.contains("://")
        && [".scm", ".scm.gz"]
            .iter()
            .any(|ending| place.ends_with(ending));
    Some(if is_text {
        format!("file://{place}")
    } else {
        place.clone()
    })
}

pub fn options<T: Configurable>() -> impl Iterator<Item = Arg> {
    T::SETTINGS.iter().map(|setting| {
        let option = Arg::new(setting.name).long(setting.name).help(setting.help);
        match setting.value {
            "" => option
                .action(ArgAction::Set)
                .num_args(0)
                .default_missing_value("true"),
            value => option
                .value_name(value)
                .action(ArgAction::Append)
                .allow_negative_numbers(true),
        }
    })
}

/// Applies the options. A wrong one ends the process, as any other does.
pub fn configured<T: Configurable>(mut subject: T, matches: &ArgMatches) -> T {
    for setting in T::SETTINGS {
        for value in matches
            .get_many::<String>(setting.name)
            .into_iter()
            .flatten()
        {
            if let Err(cause) = (setting.set)(&mut subject, value) {
                clap::Error::raw(
                    ErrorKind::InvalidValue,
                    format!("--{}: {cause}\n", setting.name),
                )
                .exit();
            }
        }
    }
    subject
}

pub fn exit_code(outcome: sexpr::Result<()>) -> ExitCode {
    outcome.map_or_else(
        |error| {
            script::report(&error);
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

pub fn run(matches: &ArgMatches) -> ExitCode {
    if matches.get_flag("read-only") {
        return exit_code(Err(sexpr::Error::atomese(
            "an import writes, so it does not take --read-only",
        )));
    }
    let file = matches.get_one::<String>("file").expect("it is required");
    let import = configured(Import::new(file), matches);
    let url = store_url(matches).filter(|_| !import.is_dry_run);
    exit_code(
        add(&import, url)
            .map(|report| summarise(&report))
            .map_err(Into::into),
    )
}

fn add(import: &Import, url: Option<String>) -> atomese::Result<Report> {
    let session = Session::new();
    super::progress::show_on_terminal(&session);
    let Some(url) = url else {
        // Freeing a large store atom by atom would only delay the exit.
        let context = std::mem::ManuallyDrop::new(Context::new(&session, AtomSpace::new()));
        let report = import.run(&context)?;
        return match atomese::storage::print_space(context.space(), std::io::stdout())? {
            // A reader that has left, such as `head`, wanted no more.
            Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(atomese::Error::foreign(cause))
            }
            _ => Ok(report),
        };
    };
    // Opening would make a store, for a file whose name was mistyped.
    if let (Err(cause), false) = (import.path.metadata(), import.path.as_os_str() == "-") {
        return Err(atomese::Error::foreign(format!(
            "{}: {cause}",
            import.path.display()
        )));
    }
    let storage = Storage::open(&url)?;
    let report = import.store(&session, &storage)?;
    storage.close().map(|()| report)
}

/// A dry run's atoms are its result. The rest is a diagnostic.
fn summarise(report: &Report) {
    for atom in report.first_atoms.iter().flatten() {
        let _nobody_to_tell = writeln!(std::io::stdout(), "{atom}");
    }
    let _nobody_to_tell = writeln!(std::io::stderr(), "{report}");
}
