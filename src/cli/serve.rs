//! `atomese serve`, and `--db`, which keeps a space between runs.

use std::io::Write;
use std::net::{IpAddr, SocketAddr};
use std::process::ExitCode;
use std::time::Duration;

use atomese::server::{Options, serve_script};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use sexpr::{Error, Interpreter, Result};
use signal_hook::consts::SIGINT;

use super::{ending, script};

pub fn command() -> Command {
    let option = |id, name, help| Arg::new(id).long(id).value_name(name).help(help);
    let count = |id, name, help| option(id, name, help).value_parser(value_parser!(u64).range(1..));
    Command::new("serve")
        .about("Share one space, and one GPU, among many programs")
        .arg(
            option("port", "PORT", "0 picks a free one")
                .value_parser(value_parser!(u16))
                .default_value("17001"),
        )
        .arg(
            option("host", "IP", "Any but loopback needs a token")
                .value_parser(value_parser!(IpAddr))
                .default_value("127.0.0.1"),
        )
        .arg(option(
            "token-file",
            "FILE",
            "Holds the word that clients must present [default: $ATOMESE_TOKEN]",
        ))
        .arg(
            option(
                "allow",
                "POWERS",
                "What clients may use besides atoms and formulas",
            )
            .value_parser(["scheme", "files", "kernels"])
            .value_delimiter(',')
            .action(ArgAction::Append),
        )
        .arg(count(
            "timeout",
            "SECONDS",
            "How long a request may take to arrive, to run, and to be read [default: 30]",
        ))
        .arg(count(
            "max-request",
            "BYTES",
            "The longest request [default: 64 MiB]",
        ))
        .arg(count(
            "max-reply",
            "BYTES",
            "The longest reply [default: 1 GiB]",
        ))
        .arg(count(
            "max-depth",
            "N",
            "The deepest nesting in a request [default: 1000]",
        ))
        .arg(count(
            "max-clients",
            "N",
            "Connections at one time [default: 512]",
        ))
        .arg(
            Arg::new("load")
                .short('l')
                .value_name("FILE")
                .action(ArgAction::Append)
                .help("Run a script first"),
        )
}

pub fn database_options() -> [Arg; 2] {
    let database = Arg::new("db")
        .long("db")
        .global(true)
        .value_name("PATH")
        .help("Load the space from this database, and save it at each (barrier) and at a good end");
    let read_only = Arg::new("read-only")
        .long("read-only")
        .global(true)
        .action(ArgAction::SetTrue)
        .help("Share the database with other readers, and never write to it");
    [database, read_only]
}

/// Applies `--db`.
pub fn load_database(interpreter: &mut Interpreter, matches: &ArgMatches) -> Result<()> {
    let is_read_only = matches.get_flag("read-only");
    let Some(path) = matches.get_one::<String>("db") else {
        return if is_read_only {
            Err(Error::atomese("--read-only needs --db"))
        } else {
            Ok(())
        };
    };
    let url = super::import::store_url(matches).unwrap_or_default();
    let file = url.strip_prefix("redb://").unwrap_or(&url);
    if file.contains("://") {
        let kind = if path.contains("://") {
            "a URL"
        } else {
            "an Atomese file"
        };
        return Err(
            Error::atomese(format!("here --db takes a database's path, not {kind}"))
                .with_help("open other stores in the script, with cog-open"),
        );
    }
    if is_read_only {
        atomese::storage::keep_read_only(interpreter, file)
    } else {
        atomese::storage::keep(interpreter, file)
    }?;
    ending::DATABASE.get_or_init(|| file.into());
    Ok(())
}

pub fn run(matches: &ArgMatches) -> ExitCode {
    script::run_with(matches, serve)
}

fn serve(interpreter: &mut Interpreter, matches: &ArgMatches) -> Result<()> {
    let all = |id| matches.get_many::<String>(id).into_iter().flatten();
    let mut options = Options::default();
    if let (Some(&host), Some(&port)) = (matches.get_one("host"), matches.get_one("port")) {
        options.address = SocketAddr::new(host, port);
    }
    if let Some(path) = matches.get_one::<String>("token-file") {
        let text = std::fs::read_to_string(path).map_err(|error| Error::system(&error, path))?;
        options.token = Some(text.trim_start_matches('\u{feff}').trim().into());
    }
    [
        options.allows_scheme,
        options.allows_files,
        options.allows_kernels,
    ] = ["scheme", "files", "kernels"].map(|power| all("allow").any(|allowed| allowed == power));
    let limits = [
        ("max-request", &mut options.max_request),
        ("max-reply", &mut options.max_reply),
        ("max-depth", &mut options.max_depth),
        ("max-clients", &mut options.max_clients),
    ];
    for (id, limit) in limits {
        *limit = matches
            .get_one::<u64>(id)
            .map_or(*limit, |&given| given as usize);
    }
    options.timeout = matches
        .get_one("timeout")
        .map_or(options.timeout, |&it| Duration::from_secs(it));

    all("load").try_for_each(|file| interpreter.run_file(file).map(drop))?;
    let mut signals = ending::signals(&[SIGINT])?;
    atomese::storage::commit_kept(interpreter.vm())?;
    let server = serve_script(interpreter.vm(), options)?;
    // A service may have no standard error.
    let _ = writeln!(std::io::stderr(), "listening on {}", server.address());
    signals.forever().next();
    Ok(server.stop()?)
}
