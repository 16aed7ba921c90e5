//! Files, folders and their paths.

use std::fs::{self, File, Metadata};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::fs::Access;

use crate::port::Port;
use crate::{Args, Error, Native, Result, Value};

/// What `mkstemp` and `mkdtemp` replace with random letters.
const PLACEHOLDER: &str = "XXXXXX";

pub(super) static NATIVES: &[Native] = &[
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
    Native::new(
        "access? path how",
        "Whether this process may use a file so: F_OK, or R_OK, W_OK and X_OK joined by logior.",
        |_, args| {
            let Some(how) = args
                .int(1)?
                .try_into()
                .ok()
                .filter(|&bits| bits < 8)
                .map(Access::from_bits_retain)
            else {
                return Err(Error::out_of_range(1, &args[1]));
            };
            on_path(args, |path| Ok(rustix::fs::access(path, how).is_ok()))
        },
    ),
    Native::new("%stat path", "", |_, args| {
        on_path(args, |path| path.metadata().map(facts))
    }),
    Native::new(
        "lstat path",
        "As stat, but of a symbolic link itself.",
        |_, args| on_path(args, |path| path.symlink_metadata().map(facts)),
    ),
    Native::new(
        "readlink path",
        "What a symbolic link points to.",
        |_, args| on_path(args, |path| path.read_link().map(|target| text_of(&target))),
    ),
    Native::new(
        "symlink target path",
        "Makes a symbolic link.",
        |_, args| {
            let path = args.string(1)?;
            std::os::unix::fs::symlink(&*args.string(0)?, &*path)
                .map_err(|error| Error::system(&error, &*path))?;
            Ok(Value::Unspecified)
        },
    ),
    Native::new("link file path", "Gives a file another name.", |_, args| {
        let path = args.string(1)?;
        on_path(args, |file| fs::hard_link(file, &*path))
    }),
    Native::new(
        "chmod path mode",
        "Sets the permissions, such as #o644.",
        |_, args| {
            let permissions = fs::Permissions::from_mode(mode(args, 1)?);
            on_path(args, |path| fs::set_permissions(path, permissions))
        },
    ),
    Native::new(
        "truncate-file path length",
        "Cuts or extends a file to so many bytes.",
        |_, args| {
            let length = args.index(1)? as u64;
            on_path(args, |path| {
                File::options().write(true).open(path)?.set_len(length)
            })
        },
    ),
    Native::new(
        "mkstemp template [mode]",
        "Makes a new file, with random letters for the final XXXXXX, and gives a port that writes it.",
        |vm, args| {
            let (path, file) = make_unique(args, |path| {
                File::options()
                    .write(true)
                    .create_new(true)
                    .mode(0o600)
                    .open(path)
            })?;
            Ok(vm
                .runtime
                .open_ports
                .register(Port::of_file(&path, file, false)))
        },
    ),
    Native::new(
        "mkdtemp template",
        "Makes a new folder, with random letters for the final XXXXXX, and gives its path.",
        |_, args| {
            let (path, ()) =
                make_unique(args, |path| fs::DirBuilder::new().mode(0o700).create(path))?;
            Ok(path.into())
        },
    ),
    Native::new("%list-folder folder", "", |_, args| {
        on_path(args, list_folder)
    }),
    Native::new("delete-file file", "Deletes a file.", |_, args| {
        on_path(args, |path| fs::remove_file(path))
    }),
    Native::new("mkdir folder [mode]", "Makes a folder.", |_, args| {
        let mode = args.optional(1, mode)?.unwrap_or(0o777);
        on_path(args, |path| fs::DirBuilder::new().mode(mode).create(path))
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

fn mode(args: Args<'_>, position: usize) -> Result<u32> {
    match args.int(position)? {
        mode @ 0..=0o177_777 => Ok(mode as u32),
        _ => Err(Error::out_of_range(position, &args[position])),
    }
}

/// Tries random names after the template in the first argument, until `make` finds one free.
fn make_unique<T>(args: Args<'_>, make: impl Fn(&str) -> io::Result<T>) -> Result<(String, T)> {
    let template = args.string(0)?;
    let stem = template
        .strip_suffix(PLACEHOLDER)
        .ok_or_else(|| args.wrong(0, "a path that ends in XXXXXX"))?;
    // The thread's own generator may have been seeded by the script.
    let mut random = fastrand::Rng::with_seed(RandomState::new().hash_one(stem));
    loop {
        let mut path = stem.to_owned();
        path.extend(PLACEHOLDER.chars().map(|_| random.alphanumeric()));
        match make(&path) {
            Ok(made) => return Ok((path, made)),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(Error::system(&error, &*template)),
        }
    }
}

/// The vector that `stat:size` and the like read, in Guile's order.
fn facts(metadata: Metadata) -> Value {
    let file_type = metadata.file_type();
    let kinds = [
        (file_type.is_file(), "regular"),
        (file_type.is_dir(), "directory"),
        (file_type.is_symlink(), "symlink"),
        (file_type.is_block_device(), "block-special"),
        (file_type.is_char_device(), "char-special"),
        (file_type.is_fifo(), "fifo"),
        (file_type.is_socket(), "socket"),
    ];
    let kind = kinds
        .iter()
        .find_map(|&(holds, name)| holds.then_some(name));
    Value::vector(vec![
        metadata.dev().into(),
        metadata.ino().into(),
        metadata.mode().into(),
        metadata.nlink().into(),
        metadata.uid().into(),
        metadata.gid().into(),
        metadata.rdev().into(),
        metadata.size().into(),
        metadata.atime().into(),
        metadata.mtime().into(),
        metadata.ctime().into(),
        metadata.blksize().into(),
        metadata.blocks().into(),
        Value::symbol(kind.unwrap_or("unknown")),
        (metadata.mode() & 0o7777).into(),
        metadata.atime_nsec().into(),
        metadata.mtime_nsec().into(),
        metadata.ctime_nsec().into(),
    ])
}

fn list_folder(path: &Path) -> io::Result<Value> {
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
    work: impl FnOnce(&Path) -> io::Result<T>,
) -> Result<Value> {
    let path = args.string(0)?;
    work(Path::new(&*path))
        .map(Into::into)
        .map_err(|error| Error::system(&error, &*path))
}
