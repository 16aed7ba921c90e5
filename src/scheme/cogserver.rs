//! The Scheme module `(opencog cogserver)`, which serves a script's space in the background.

use std::time::Duration;

use atomspace::Participant;
use parking_lot::Mutex;
use sexpr::{Args, Error, Library, Native, Result, Value, Vm};
use storage::internal::{Callbacks, Host, start_server};
use storage::server::{Options, Server};

use super::keep::database_node;

pub const LIBRARY: Library = Library::new("opencog cogserver").natives(&[&[
    Native::new(
        "start-cogserver option ...",
        "Serves the current space in the background, and returns the port. \
         The options are #:port, #:host, #:token, #:allow (a list of scheme, files and kernels), \
         #:timeout, #:max-request, #:max-reply, #:max-depth and #:max-clients.",
        start,
    ),
    Native::new(
        "stop-cogserver",
        "Ends all connections, and stops the server.",
        stop,
    ),
]]);

/// The interpreter's state.
#[derive(Default)]
struct State {
    running: Mutex<Option<Running>>,
}

struct Running {
    server: Server,
    /// The server counts as a thread of the script, since a client could end the script's waits.
    _participant: Participant,
}

/// Serves a script's current space. If `keep` has given the script a database, a change is saved
/// before the next reply to its client.
pub fn serve_script(vm: &mut Vm, options: Options) -> atomspace::Result<Server> {
    let mut callbacks: Option<Callbacks> = None;
    if options.allows_scheme {
        let script = vm.remote();
        callbacks = Some(Box::new(move |session| script.answer_for(session)));
    }
    let host = Host {
        session: vm.context().session().clone(),
        callbacks,
        database: database_node(vm),
    };
    start_server(vm.context().space(), options, host)
}

fn start(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let mut options = Options::default();
    for position in (0..args.len()).step_by(2) {
        let [Value::Keyword(name), _, ..] = &args[position..] else {
            return Err(args.wrong(position, "a keyword and its value"));
        };
        set_option(&mut options, name.name(), args, position + 1)?;
    }

    let state = vm.state::<State>();
    let mut running = state.running.lock();
    if let Some(Running { server, .. }) = &*running {
        let address = server.address();
        return Err(Error::atomese(format!(
            "a server is running already, on {address}"
        )));
    }
    let server = serve_script(vm, options)?;
    let port = server.address().port();
    *running = Some(Running {
        server,
        _participant: vm.session().enter(),
    });
    Ok(u32::from(port).into())
}

/// Applies the option whose value is at `position`.
fn set_option(options: &mut Options, name: &str, args: Args<'_>, position: usize) -> Result<()> {
    let out_of_range = || Error::out_of_range(position, &args[position]);
    match name {
        "port" => {
            let port = args.index(position)?.try_into();
            options.address.set_port(port.map_err(|_| out_of_range())?);
        }
        "host" => match args.string(position)?.parse() {
            Ok(host) => options.address.set_ip(host),
            Err(_) => return Err(args.wrong(position, "an IP address")),
        },
        "token" => options.token = Some(args.string(position)?.into()),
        "timeout" => match Duration::try_from_secs_f64(args.float(position)?) {
            Ok(timeout) if !timeout.is_zero() => options.timeout = timeout,
            _ => return Err(out_of_range()),
        },
        "max-request" => options.max_request = args.index(position)?,
        "max-reply" => options.max_reply = args.index(position)?,
        "max-depth" => options.max_depth = args.index(position)?,
        "max-clients" => options.max_clients = args.index(position)?,
        "allow" => {
            for power in args.list(position)? {
                match &*power.to_string() {
                    "scheme" => options.allows_scheme = true,
                    "files" => options.allows_files = true,
                    "kernels" => options.allows_kernels = true,
                    _ => return Err(args.wrong(position, "a list of scheme, files and kernels")),
                }
            }
        }
        // Scripts for OpenCog's CogServer give these, for its other shells and its log.
        "web" | "mcp" | "logfile" | "prompt" | "scmprompt" => {}
        _ => return Err(args.wrong(position - 1, "an option of start-cogserver")),
    }
    Ok(())
}

fn stop(vm: &mut Vm, _: Args<'_>) -> Result<Value> {
    let running = vm.state::<State>().running.lock().take();
    if let Some(running) = running {
        running.server.stop()?;
    }
    Ok(Value::Unspecified)
}
