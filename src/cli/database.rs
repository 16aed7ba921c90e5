//! `--db`. For a script or a server, it names the database that keeps the space between runs. For
//! an import, an export or a query, it names any store.

use crate::storage::Storage;
use clap::{Arg, ArgMatches};
use sexpr::{Error, Interpreter, Result};

use super::options::{flag, option};
use super::shutdown::Shutdown;

pub fn options() -> [Arg; 2] {
    let database = option(
        "db",
        "PATH",
        "Load the space from this database, and save it at each (barrier) and at a good end",
    );
    let read_only = flag(
        "read-only",
        "Share the database with other readers, and never write to it",
    );
    [database.global(true), read_only.global(true)]
}

/// `--db` as an import, an export or a query takes it.
pub fn store_option(purpose: &str) -> Arg {
    let help =
        format!("{purpose}: a database, an Atomese file that ends in .scm, or a storage URL");
    Arg::new("db").long("db").value_name("STORE").help(help)
}

/// The store that `--db` names, as a URL or as the path of a database.
pub fn store_url(matches: &ArgMatches) -> Option<String> {
    let store = matches.get_one::<String>("db")?;
    if !store.contains("://") && (store.ends_with(".scm") || store.ends_with(".scm.gz")) {
        return Some(format!("file://{store}"));
    }
    Some(store.clone())
}

/// Opens a store that exists, and leaves it as it is.
pub fn open_for_reading(url: &str) -> Result<Storage> {
    if let Some(path) = url.strip_prefix("file://") {
        std::fs::metadata(path).map_err(|cause| Error::system(&cause, path))?;
    }
    // A text file and a server have no read-only mode.
    if url.starts_with("file://") || url.starts_with("cog://") {
        return Ok(Storage::open(url)?);
    }
    Ok(Storage::open_read_only(url)?)
}

/// Loads the database into the interpreter's space, if `--db` names one.
pub fn load(
    interpreter: &mut Interpreter,
    matches: &ArgMatches,
    shutdown: &Shutdown,
) -> Result<()> {
    let is_read_only = matches.get_flag("read-only");
    let Some(url) = store_url(matches) else {
        if is_read_only {
            return Err(Error::atomese("--read-only needs --db"));
        }
        return Ok(());
    };
    let path = url.strip_prefix("redb://").unwrap_or(&url);
    if path.contains("://") {
        let is_given_as_url = matches.get_one::<String>("db") == Some(&url);
        let kind = if is_given_as_url {
            "a URL"
        } else {
            "an Atomese file"
        };
        let error = Error::atomese(format!("here --db takes a database's path, not {kind}"));
        return Err(error.with_help("open other stores in the script, with cog-open"));
    }

    if is_read_only {
        crate::storage::keep_read_only(interpreter, path)?;
    } else {
        crate::storage::keep(interpreter, path)?;
    }
    shutdown.set_database(path.into());
    Ok(())
}
