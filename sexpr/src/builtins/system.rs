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
    Native::new("getcwd", "The working directory.", |_, _| {
        std::env::current_dir()
            .map(|path| text_of(&path))
            .map_err(|error| Error::system(&error, "."))
    }),
    Native::new(
        "chdir folder",
        "Changes the working directory.",
        |_, args| on_path(args, |path| std::env::set_current_dir(path)),
    ),
    Native::new(
        "canonicalize-path path",
        "The absolute path, without links.",
        |_, args| {
            on_path(args, |path| {
                path.canonicalize().map(|absolute| text_of(&absolute))
            })
        },
    ),
    Native::new(
        "file-exists? path",
        "Whether there is such a file or folder.",
        |_, args| on_path(args, |path| Ok(path.exists())),
    ),
    Native::new(
        "file-is-directory? path",
        "Whether it is a folder.",
        |_, args| {
            on_path(args, |path| {
                path.metadata().map(|metadata| metadata.is_dir())
            })
        },
    ),
    Native::new("%stat path", "", |_, args| on_path(args, stat)),
    Native::new("%list-folder folder", "", |_, args| {
        on_path(args, list_folder)
    }),
    Native::new("delete-file file", "Deletes a file.", |_, args| {
        on_path(args, |path| fs::remove_file(path))
    }),
    Native::new("mkdir folder [mode]", "Makes a folder.", |_, args| {
        on_path(args, |path| fs::create_dir(path))
    }),
    Native::new("rmdir folder", "Deletes an empty folder.", |_, args| {
        on_path(args, |path| fs::remove_dir(path))
    }),
    Native::new("rename-file from to", "Moves a file.", |_, args| {
        let to = args.string(1)?;
        on_path(args, |from| fs::rename(from, &*to))
    }),
    Native::new("copy-file from to", "Copies a file.", |_, args| {
        let to = args.string(1)?;
        // Copying a file onto itself would empty it.
        on_path(args, |from| {
            if fs::canonicalize(&*to).ok() == Some(from.canonicalize()?) {
                Ok(())
            } else {
                fs::copy(from, &*to).map(drop)
            }
        })
    }),
    Native::new(
        "dirname path",
        "The path without its last part.",
        |_, args| Ok(dirname(&args.string(0)?).into()),
    ),
    Native::new(
        "basename path [suffix]",
        "The last part of the path, without the suffix.",
        |_, args| {
            let path = args.string(0)?;
            let suffix = args.optional(1, Args::string)?.unwrap_or_default();
            let name = path
                .rsplit('/')
                .find(|part| !part.is_empty())
                .unwrap_or(&path[..path.len().min(1)]);
            Ok(name.strip_suffix(&*suffix).unwrap_or(name).into())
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

/// The vector of a file's kind, size and time of modification.
fn stat(path: &Path) -> std::io::Result<Value> {
    let metadata = path.metadata()?;
    let kind = if metadata.is_dir() {
        "directory"
    } else if metadata.is_file() {
        "regular"
    } else {
        "unknown"
    };
    let modified = metadata
        .modified()?
        .duration_since(std::time::UNIX_EPOCH)
        .unwrap_or_default();
    Ok(Value::vector(vec![
        Value::symbol(kind),
        metadata.len().into(),
        modified.as_secs().into(),
    ]))
}

fn list_folder(path: &Path) -> std::io::Result<Value> {
    let mut names = Vec::new();
    for entry in path.read_dir()? {
        names.push(text_of(entry?.file_name().as_ref()));
    }
    Ok(Value::list(names))
}

fn dirname(path: &str) -> &str {
    let (folder, _) = path
        .trim_end_matches('/')
        .rsplit_once('/')
        .unwrap_or_default();
    match folder.trim_end_matches('/') {
        "" if path.starts_with('/') => "/",
        "" => ".",
        folder => folder,
    }
}

fn text_of(path: &Path) -> Value {
    (*path.to_string_lossy()).into()
}

/// Runs `work` on the path in the first argument. A failure is a `system-error` about that path.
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
    for position in 1..args.len() {
        command.arg(&*args.string(position)?);
    }
    for (name, value) in vm.state::<Environment>().changes.lock().iter() {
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
