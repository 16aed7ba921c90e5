//! The environment, the command line and other programs.

use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::ports::port;
use crate::port::Port;
use crate::{Args, Error, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "command-line",
        "The script's path as it was given, then its arguments.",
        |vm, _| Ok(Value::list(vm.runtime.arguments.lock().clone())),
    ),
    Native::new(
        "getenv name",
        "The value of an environment variable, or #f.",
        |vm, args| Ok(vm.state::<Environment>().get(&args.string(0)?).into()),
    ),
    Native::new(
        "setenv name value",
        "Sets a variable for getenv and for commands; #f removes it.",
        |vm, args| {
            let mut value = None;
            if args[1].is_true() {
                value = Some(args.string(1)?.into_owned());
            }
            let name = args.string(0)?.into_owned();
            vm.state::<Environment>().changes.lock().insert(name, value);
            Ok(Value::Unspecified)
        },
    ),
    Native::new(
        "system* program argument ...",
        "Runs a program, and gives its status for status:exit-val.",
        run_program,
    ),
    Native::new(
        "strerror number",
        "The message for an error number.",
        |_, args| {
            let number = args
                .int(0)?
                .try_into()
                .map_err(|_| Error::out_of_range(0, &args[0]))?;
            let message = std::io::Error::from_raw_os_error(number).to_string();
            Ok(message.split(" (os error").next().into())
        },
    ),
    Native::new("getpid", "The number of this process.", |_, _| {
        Ok(std::process::id().into())
    }),
    Native::new(
        "environ",
        "The environment, as strings of the form NAME=value.",
        |vm, _| {
            let environment = vm.state::<Environment>();
            let mut names: Vec<String> = environment.changes.lock().keys().cloned().collect();
            names.extend(std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned()));
            names.sort_unstable();
            names.dedup();
            Ok(Value::list(names.iter().filter_map(|name| {
                Some(format!("{name}={}", environment.get(name)?))
            })))
        },
    ),
    Native::new(
        "set-program-arguments arguments",
        "Sets what command-line gives.",
        |vm, args| {
            let arguments = args.list(0)?;
            let strings = (0..arguments.len())
                .map(|position| Ok(Args(&arguments).string(position)?.into_owned()));
            *vm.runtime.arguments.lock() = strings.collect::<Result<_>>()?;
            Ok(Value::Unspecified)
        },
    ),
    Native::new(
        "uname",
        "Facts about the system, for utsname:sysname and the like.",
        |_, _| {
            let system = rustix::system::uname();
            let facts = [
                system.sysname(),
                system.nodename(),
                system.release(),
                system.version(),
                system.machine(),
            ];
            Ok(Value::vector(
                facts
                    .iter()
                    .map(|fact| (*fact.to_string_lossy()).into())
                    .collect(),
            ))
        },
    ),
];

/// Part of `(ice-9 popen)`.
pub(super) static PIPES: &[Native] = &[
    Native::new(
        "open-pipe* mode program argument ...",
        "Starts a program. The port reads its output (OPEN_READ) or writes its input (OPEN_WRITE).",
        open_pipe,
    ),
    Native::new(
        "close-pipe port",
        "Closes a pipe, waits for its program, and gives its status for status:exit-val.",
        |_, args| {
            let port = port(args, 0)?;
            let mut child = port
                .child
                .lock()
                .take()
                .ok_or_else(|| args.wrong(0, "an open pipe"))?;
            let closed = port.close();
            let status = child
                .wait()
                .map_err(|error| Error::system(&error, &port.name))?;
            closed.map(|()| status.into_raw().into())
        },
    ),
];

/// The environment as scripts see it. The process's own cannot change safely while threads run.
#[derive(Default)]
struct Environment {
    /// What `setenv` has set, with `None` for a removed variable.
    changes: Mutex<HashMap<String, Option<String>>>,
}

impl Environment {
    fn get(&self, name: &str) -> Option<String> {
        if let Some(changed) = self.changes.lock().get(name) {
            return changed.clone();
        }
        Some(std::env::var_os(name)?.to_string_lossy().into_owned())
    }
}

/// The program at `first` with the arguments after it. Pending output is written before it starts.
fn command(vm: &Vm, args: Args<'_>, first: usize) -> Result<Command> {
    let mut command = Command::new(&*args.string(first)?);
    for position in first + 1..args.len() {
        command.arg(&*args.string(position)?);
    }
    for (name, value) in vm.state::<Environment>().changes.lock().iter() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    vm.runtime.open_ports.flush_all()?;
    Ok(command)
}

fn run_program(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let program = args.string(0)?;
    let status = command(vm, args, 0)?
        .status()
        .map_err(|error| Error::system(&error, &*program))?;
    Ok(status.into_raw().into())
}

fn open_pipe(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let program = args.string(1)?;
    let mut command = command(vm, args, 1)?;
    match &*args.string(0)? {
        "r" => command.stdout(Stdio::piped()),
        "w" => command.stdin(Stdio::piped()),
        "r+" => {
            return Err(Error::new(
                "misc-error",
                "a pipe that both reads and writes is not supported",
            ));
        }
        _ => return Err(args.wrong(0, "OPEN_READ or OPEN_WRITE")),
    };
    let mut child = command
        .spawn()
        .map_err(|error| Error::system(&error, &*program))?;

    let port = match (child.stdout.take(), child.stdin.take()) {
        (Some(output), _) => Port::of_file(&program, OwnedFd::from(output).into(), true),
        (_, Some(input)) => Port::of_file(&program, OwnedFd::from(input).into(), false),
        _ => unreachable!("one end was piped"),
    };
    *port.child.lock() = Some(child);
    Ok(vm.runtime.open_ports.register(port))
}
