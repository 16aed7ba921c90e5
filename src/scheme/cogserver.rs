//! The Scheme module `(opencog cogserver)`.

use std::time::Duration;

use parking_lot::Mutex;
use sexpr::{Args, Error, Library, Native, Result, Value, Vm};

use storage::server::{Callbacks, Options, Server};

use super::persist::Keeper;

pub const LIBRARY: Library = Library::new("opencog cogserver").natives(&[&[
    Native::new(
        "start-cogserver option ...",
        "Serves the current space in the background, and returns the port. The options are #:port, #:host, #:token, #:allow (a list of scheme, files and kernels), #:timeout, #:max-request, #:max-reply, #:max-depth and #:max-clients.",
        start,
    ),
    Native::new("stop-cogserver", "Ends all connections, and stops the server.", |vm, _| {
        let server = vm.state::<Running>().0.lock().take();
        Ok(server.map_or(Ok(()), |(server, _)| server.stop())?.into())
    }),
]]);

/// The server, which counts as a thread that could end the script's waits.
#[derive(Default)]
struct Running(Mutex<Option<(Server, atomspace::Participant)>>);

/// Serves a script's current space. If the script's space is kept in a database, a change is saved
/// before the next reply to its client.
pub fn serve_script(vm: &mut Vm, options: Options) -> atomspace::Result<Server> {
    let keeper = vm.state::<Keeper>().0.get().cloned();
    let mut callbacks: Option<Callbacks> = None;
    if options.allows_scheme {
        let script = vm.remote();
        callbacks = Some(Box::new(move |session| script.answer_for(session)));
    }
    Server::start_with(vm.context().space(), options, callbacks, keeper)
}

fn start(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let mut options = Options::default();
    for (option, at) in args.chunks(2).zip((1..).step_by(2)) {
        let [Value::Keyword(name), _] = option else {
            return Err(args.wrong(at - 1, "a keyword and its value"));
        };
        match name.name() {
            "port" => options.address.set_port(
                args.index(at)?
                    .try_into()
                    .map_err(|_| Error::out_of_range(at, &args[at]))?,
            ),
            "host" => options.address.set_ip(
                args.string(at)?
                    .parse()
                    .map_err(|_| args.wrong(at, "an IP address"))?,
            ),
            "token" => options.token = Some(args.string(at)?.into()),
            "timeout" => {
                let timeout = Duration::try_from_secs_f64(args.float(at)?)
                    .ok()
                    .filter(|it| !it.is_zero());
                options.timeout = timeout.ok_or_else(|| Error::out_of_range(at, &args[at]))?;
            }
            "max-request" => options.max_request = args.index(at)?,
            "max-reply" => options.max_reply = args.index(at)?,
            "max-depth" => options.max_depth = args.index(at)?,
            "max-clients" => options.max_clients = args.index(at)?,
            "allow" => {
                for power in args.list(at)? {
                    *match &*power.to_string() {
                        "scheme" => &mut options.allows_scheme,
                        "files" => &mut options.allows_files,
                        "kernels" => &mut options.allows_kernels,
                        _ => return Err(args.wrong(at, "a list of scheme, files and kernels")),
                    } = true;
                }
            }
            // The reference's options for its other shells, and its log.
            "web" | "mcp" | "logfile" | "prompt" | "scmprompt" => {}
            _ => return Err(args.wrong(at - 1, "an option of start-cogserver")),
        }
    }
    let running = vm.state::<Running>();
    let mut running = running.0.lock();
    if let Some((server, _)) = &*running {
        return Err(Error::atomese(format!(
            "a server is running already, on {}",
            server.address()
        )));
    }
    let (server, _) = running.insert((serve_script(vm, options)?, vm.session().enter()));
    Ok(u32::from(server.address().port()).into())
}
