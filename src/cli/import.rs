//! `atomese import`, which reads another program's file into a store, or prints it as Atomese.

use std::io::{ErrorKind, Write};
use std::mem::ManuallyDrop;
use std::process::ExitCode;

use crate::interchange::{Import, Report};
use crate::storage::{Fault, Storage, StorageError, print_space};
use crate::{AtomSpace, Context, Session};
use clap::{Arg, ArgMatches, Command};
use sexpr::{Error, Result};

use super::database::{store_option, store_url};
use super::options::{configured, settings};
use super::{progress, script};

pub fn command() -> Command {
    Command::new("import")
        .about(
            "Read CSV, TSV, JSON, Parquet, .npy, word vectors, RDF or GraphML into a store, \
         or print it as Atomese",
        )
        .arg(
            Arg::new("file")
                .value_name("FILE")
                .required(true)
                .help("The file, a folder of Parquet parts, or - for standard input"),
        )
        .arg(store_option("Where the atoms go"))
        .args(settings::<Import>())
}

pub fn run(matches: &ArgMatches) -> ExitCode {
    script::exit_code(import(matches))
}

fn import(matches: &ArgMatches) -> Result<()> {
    if matches.get_flag("read-only") {
        return Err(Error::atomese(
            "an import writes, so it does not take --read-only",
        ));
    }
    let file = matches.get_one::<String>("file").expect("it is required");
    let import = configured(Import::new(file), matches);
    let session = Session::new();
    progress::show_on_terminal(&session);

    let report = match store_url(matches) {
        Some(url) if !import.is_dry_run => import_into_store(&import, &session, &url)?,
        _ => import_and_print(&import, &session)?,
    };
    // A dry run's atoms are its result. The summary is a diagnostic.
    for atom in report.first_atoms.iter().flatten() {
        let _ = writeln!(std::io::stdout(), "{atom}");
    }
    let _ = writeln!(std::io::stderr(), "{report}");
    Ok(())
}

fn import_into_store(import: &Import, session: &Session, url: &str) -> Result<Report> {
    // Opening would make a store, even for a file whose name was mistyped.
    if import.path.as_os_str() != "-"
        && let Err(cause) = import.path.metadata()
    {
        return Err(Error::atomese(format!(
            "{}: {cause}",
            import.path.display()
        )));
    }
    let storage = Storage::open(url)?;
    let report = import.store(session, &storage)?;
    storage.close()?;
    Ok(report)
}

fn import_and_print(import: &Import, session: &Session) -> Result<Report> {
    // Freeing a large space atom by atom would only delay the exit.
    let context = ManuallyDrop::new(Context::new(session, AtomSpace::new()));
    let report = import.run(&context)?;
    if let Err(error) = print_space(context.space(), std::io::stdout()) {
        match StorageError::of(&error).map(|error| &error.fault) {
            // A reader that has left, such as `head`, wanted no more.
            Some(Fault::Io(cause)) if cause.kind() == ErrorKind::BrokenPipe => {}
            _ => return Err(error.into()),
        }
    }
    Ok(report)
}
