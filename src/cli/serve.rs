//! `atomese serve`, which runs a server until a signal stops it.

use std::io::Write;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use crate::server::{Options, serve_script};
use clap::{ArgAction, ArgMatches, Command, value_parser};
use sexpr::{Error, Interpreter, Result};
use signal_hook::consts::SIGINT;

use super::options::{load_option, option, values};
use super::script;
use super::shutdown::{Shutdown, watch_signals};

pub fn command() -> Command {
    let limit =
        |name, value, help| option(name, value, help).value_parser(value_parser!(u64).range(1..));
    Command::new("serve")
        .about("Share one space, and one GPU, among many programs")
        .args([
            option("port", "PORT", "0 picks a free one")
                .value_parser(value_parser!(u16))
                .default_value("17001"),
            option("host", "IP", "Any but loopback needs a token")
                .value_parser(value_parser!(IpAddr))
                .default_value("127.0.0.1"),
            option(
                "token-file",
                "FILE",
                "Holds the word that clients must present [default: $ATOMESE_TOKEN]",
            ),
            option(
                "allow",
                "POWERS",
                "What clients may use besides atoms and formulas",
            )
            .value_parser(["scheme", "files", "kernels"])
            .value_delimiter(',')
            .action(ArgAction::Append),
            limit(
                "timeout",
                "SECONDS",
                "How long a request may take to arrive, to run, and to be read [default: 30]",
            ),
            limit(
                "max-request",
                "BYTES",
                "The longest request [default: 64 MiB]",
            ),
            limit("max-reply", "BYTES", "The longest reply [default: 1 GiB]"),
            limit(
                "max-depth",
                "N",
                "The deepest nesting in a request [default: 1000]",
            ),
            limit("max-clients", "N", "Connections at one time [default: 512]"),
            load_option("Run a script first"),
        ])
}

pub fn run(interpreter: &mut Interpreter, matches: &ArgMatches, _: &Shutdown) -> Result<()> {
    let options = server_options(matches)?;
    script::load_files(interpreter, matches)?;

    // From here on, a signal is the ordinary way to stop.
    let mut signals = watch_signals(&[SIGINT])?;
    crate::storage::commit(interpreter.vm())?;
    let server = serve_script(interpreter.vm(), options)?;
    // A service may have no standard error.
    let _ = writeln!(std::io::stderr(), "listening on {}", server.address());
    signals.forever().next();
    Ok(server.stop()?)
}

fn server_options(matches: &ArgMatches) -> Result<Options> {
    let mut options = Options::default();
    if let (Some(&host), Some(&port)) = (matches.get_one("host"), matches.get_one("port")) {
        options.address = SocketAddr::new(host, port);
    }
    if let Some(path) = matches.get_one::<String>("token-file") {
        let text = std::fs::read_to_string(path).map_err(|error| Error::system(&error, path))?;
        options.token = Some(text.trim_start_matches('\u{feff}').trim().into());
    }
    if let Some(&seconds) = matches.get_one("timeout") {
        options.timeout = Duration::from_secs(seconds);
    }

    let allows = |power| values(matches, "allow").any(|allowed| allowed == power);
    options.allows_scheme = allows("scheme");
    options.allows_files = allows("files");
    options.allows_kernels = allows("kernels");

    for (name, limit) in [
        ("max-request", &mut options.max_request),
        ("max-reply", &mut options.max_reply),
        ("max-depth", &mut options.max_depth),
        ("max-clients", &mut options.max_clients),
    ] {
        if let Some(&given) = matches.get_one::<u64>(name) {
            *limit = given as usize;
        }
    }
    Ok(options)
}
