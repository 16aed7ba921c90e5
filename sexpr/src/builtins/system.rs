//! Files, the environment and the command line.

use std::fs;
use std::path::Path;

use hashbrown::HashMap;
use parking_lot::Mutex;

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
        |vm, a| {
            let name = a.string(0)?;
            let changed = vm.state::<Environment>().0.lock().get(&*name).cloned();
            Ok(changed
                .unwrap_or_else(|| std::env::var_os(&*name).map(|it| it.to_string_lossy().into()))
                .into())
        },
    ),
    Native::new(
        "setenv name value",
        "Sets a variable for getenv and for commands; #f removes it.",
        |vm, a| {
            let value = a[1].is_true().then(|| a.string(1)).transpose()?;
            vm.state::<Environment>()
                .0
                .lock()
                .insert(a.string(0)?.into(), value.map(String::from));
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
        |_, a| {
            let number = a
                .int(0)?
                .try_into()
                .map_err(|_| Error::out_of_range(0, &a[0]))?;
            Ok(std::io::Error::from_raw_os_error(number)
                .to_string()
                .split(" (os error")
                .next()
                .into())
        },
    ),
    Native::new("getpid", "The number of this process.", |_, _| {
        Ok(std::process::id().into())
    }),
    Native::new("getcwd", "The working directory.", |_, _| {
        std::env::current_dir()
            .map(|it| text_of(&it))
            .map_err(|error| Error::system(&error, "."))
    }),
    Native::new("chdir folder", "Changes the working directory.", |_, a| {
        on_path(a, |path| std::env::set_current_dir(path))
    }),
    Native::new(
        "canonicalize-path path",
        "The absolute path, without links.",
        |_, a| on_path(a, |path| path.canonicalize().map(|it| text_of(&it))),
    ),
    Native::new(
        "file-exists? path",
        "Whether there is such a file or folder.",
        |_, a| on_path(a, |path| Ok(path.exists())),
    ),
    Native::new(
        "file-is-directory? path",
        "Whether it is a folder.",
        |_, a| on_path(a, |path| path.metadata().map(|it| it.is_dir())),
    ),
    Native::new("%stat path", "", |_, a| {
        on_path(a, |path| {
            let facts = path.metadata()?;
            let kind = if facts.is_dir() {
                "directory"
            } else if facts.is_file() {
                "regular"
            } else {
                "unknown"
            };
            let changed = facts
                .modified()?
                .duration_since(std::time::UNIX_EPOCH)
                .unwrap_or_default();
            Ok(Value::vector(vec![
                Value::symbol(kind),
                facts.len().into(),
                changed.as_secs().into(),
            ]))
        })
    }),
    Native::new("%list-folder folder", "", |_, a| {
        on_path(a, |path| {
            path.read_dir()?
                .map(|entry| Ok(text_of(entry?.file_name().as_ref())))
                .collect::<std::io::Result<Vec<_>>>()
                .map(Value::list)
        })
    }),
    Native::new("delete-file file", "Deletes a file.", |_, a| {
        on_path(a, |path| fs::remove_file(path))
    }),
    Native::new("mkdir folder [mode]", "Makes a folder.", |_, a| {
        on_path(a, |path| fs::create_dir(path))
    }),
    Native::new("rmdir folder", "Deletes an empty folder.", |_, a| {
        on_path(a, |path| fs::remove_dir(path))
    }),
    Native::new("rename-file from to", "Moves a file.", |_, a| {
        a.string(1)
            .and_then(|to| on_path(a, |from| fs::rename(from, &*to)))
    }),
    Native::new("copy-file from to", "Copies a file.", |_, a| {
        let to = a.string(1)?;
        // Copying a file onto itself would empty it.
        on_path(a, |from| {
            if fs::canonicalize(&*to).ok() == Some(from.canonicalize()?) {
                Ok(())
            } else {
                fs::copy(from, &*to).map(drop)
            }
        })
    }),
    Native::new("dirname path", "The path without its last part.", |_, a| {
        let path = a.string(0)?;
        Ok(match path
            .trim_end_matches('/')
            .rsplit_once('/')
            .map(|it| it.0.trim_end_matches('/'))
        {
            Some(folder) if !folder.is_empty() => folder,
            _ if path.starts_with('/') => "/",
            _ => ".",
        }
        .into())
    }),
    Native::new(
        "basename path [suffix]",
        "The last part of the path, without the suffix.",
        |_, a| {
            let (path, suffix) = (
                a.string(0)?,
                a.optional(1, Args::string)?.unwrap_or_default(),
            );
            let name = path
                .rsplit('/')
                .find(|part| !part.is_empty())
                .unwrap_or(&path[..path.len().min(1)]);
            Ok(name.strip_suffix(&*suffix).unwrap_or(name).into())
        },
    ),
];

/// What scripts changed. The process's own environment cannot change safely while threads run.
#[derive(Default)]
struct Environment(Mutex<HashMap<String, Option<String>>>);

fn text_of(path: &Path) -> Value {
    (*path.to_string_lossy()).into()
}

fn on_path<T: Into<Value>>(
    args: Args<'_>,
    work: impl FnOnce(&Path) -> std::io::Result<T>,
) -> Result<Value> {
    let path = args.string(0)?;
    work(Path::new(&*path))
        .map(Into::into)
        .map_err(|error| Error::system(&error, &*path))
}

fn run_program(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let mut command = std::process::Command::new(&*args.string(0)?);
    for at in 1..args.len() {
        command.arg(&*args.string(at)?);
    }
    for (name, value) in vm.state::<Environment>().0.lock().iter() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    vm.runtime.open_ports.flush_all()?;
    // As from wait(2): the exit code lies in the second byte.
    on_path(args, |_| {
        command
            .status()
            .map(|status| status.code().map_or(1, |code| code << 8))
    })
}
