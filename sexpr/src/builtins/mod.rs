//! Guile's built-in modules: tables of native procedures here, and Scheme under `library/`.
//!
//! To add a procedure, add a row to the table of the file for its subject. The row's signature and
//! help text are what the REPL and the manual show. A name that starts with `%` is a private helper
//! of the Scheme libraries.

mod arithmetic;
mod arrays;
mod binary_ports;
mod bytevectors;
mod char_sets;
mod characters;
mod containers;
mod control;
mod exceptions;
mod files;
mod format;
mod higher_order;
mod lists;
mod math;
mod modules;
mod ports;
mod reflection;
mod regex;
mod search;
mod strings;
mod syntax;
mod system;
mod threads;
mod time;

pub(crate) use threads::await_interrupted_threads;

use crate::Library;

macro_rules! scheme {
    ($($name:literal),*) => {
        &[$(include_str!(concat!("../library/", $name, ".scm"))),*]
    };
}

pub(crate) static LIBRARIES: &[Library] = &[
    Library::new("guile")
        .natives(&[
            arithmetic::NATIVES,
            arrays::NATIVES,
            bytevectors::SRFI_4,
            char_sets::NATIVES,
            characters::NATIVES,
            containers::BY_EQ,
            containers::BY_EQUAL,
            containers::BY_EQV,
            containers::RECORDS,
            containers::TABLES,
            containers::VECTORS,
            control::NATIVES,
            exceptions::NATIVES,
            files::NATIVES,
            format::NATIVES,
            lists::NATIVES,
            lists::PATHS,
            math::NATIVES,
            modules::NATIVES,
            ports::NATIVES,
            reflection::NATIVES,
            regex::NATIVES,
            search::NATIVES,
            strings::NATIVES,
            syntax::NATIVES,
            system::NATIVES,
            threads::NATIVES,
            time::NATIVES,
            higher_order::NATIVES,
        ])
        .scheme(scheme!(
            "core/syntax",
            "core/arrays",
            "core/char-sets",
            "core/control",
            "core/exceptions",
            "core/files",
            "core/locales",
            "core/modules",
            "core/lists",
            "core/numbers",
            "core/strings",
            "core/system"
        )),
    Library::new("ice-9 and-let-star").including(&["srfi srfi-2"]),
    Library::new("ice-9 arrays").scheme(scheme!("ice-9/arrays")),
    Library::new("ice-9 atomic").scheme(scheme!("ice-9/atomic")),
    Library::new("ice-9 binary-ports")
        .natives(&[binary_ports::NATIVES])
        .scheme(scheme!("ice-9/binary-ports")),
    Library::new("ice-9 control").scheme(scheme!("ice-9/control")),
    Library::new("ice-9 exceptions")
        .scheme(scheme!("ice-9/exceptions"))
        .including(&["srfi srfi-34"]),
    Library::new("ice-9 ftw").scheme(scheme!("ice-9/folders")),
    Library::new("ice-9 futures").scheme(scheme!("ice-9/futures")),
    Library::new("ice-9 hash-table").scheme(scheme!("ice-9/hash-table")),
    Library::new("ice-9 i18n").scheme(scheme!("ice-9/i18n")),
    Library::new("ice-9 iconv").natives(&[bytevectors::CONVERSIONS]),
    Library::new("ice-9 match").scheme(scheme!("ice-9/match")),
    Library::new("ice-9 optargs").scheme(scheme!("ice-9/optargs")),
    Library::new("ice-9 popen")
        .natives(&[system::PIPES])
        .scheme(scheme!("ice-9/popen")),
    Library::new("ice-9 pretty-print").scheme(scheme!("ice-9/pretty-print")),
    Library::new("ice-9 q").scheme(scheme!("ice-9/queues")),
    Library::new("ice-9 rdelim")
        .natives(&[ports::DELIMITED])
        .scheme(scheme!("ice-9/rdelim")),
    Library::new("ice-9 readline").including(&["ice-9 session"]),
    Library::new("ice-9 receive").including(&["srfi srfi-8"]),
    Library::new("ice-9 regex").scheme(scheme!("ice-9/regex")),
    Library::new("ice-9 session").scheme(scheme!("ice-9/session")),
    Library::new("ice-9 streams").scheme(scheme!("ice-9/streams")),
    Library::new("ice-9 textual-ports").scheme(scheme!("ice-9/textual-ports")),
    Library::new("ice-9 threads").scheme(scheme!("ice-9/threads")),
    Library::new("ice-9 time").scheme(scheme!("ice-9/time")),
    Library::new("ice-9 vlist").scheme(scheme!("ice-9/vlist")),
    Library::new("opencog logger").scheme(scheme!("opencog/logger")),
    Library::new("opencog test-runner")
        .scheme(scheme!("opencog/test-runner"))
        .including(&["srfi srfi-64"]),
    Library::new("rnrs bytevectors")
        .natives(&[bytevectors::NATIVES, bytevectors::FIELDS])
        .scheme(scheme!("rnrs/bytevectors")),
    Library::new("rnrs io ports")
        .scheme(scheme!("rnrs/ports"))
        .including(&["ice-9 binary-ports", "ice-9 textual-ports"]),
    Library::new("srfi srfi-1")
        .natives(&[higher_order::SRFI_1])
        .scheme(scheme!("srfi/lists")),
    Library::new("srfi srfi-2").scheme(scheme!("srfi/and-let")),
    Library::new("srfi srfi-4 gnu").natives(&[bytevectors::COMPLEX]),
    Library::new("srfi srfi-8").scheme(scheme!("srfi/receive")),
    Library::new("srfi srfi-9").scheme(scheme!("srfi/records")),
    Library::new("srfi srfi-9 gnu")
        .scheme(scheme!("srfi/immutable-records"))
        .including(&["srfi srfi-9"]),
    Library::new("srfi srfi-11").scheme(scheme!("srfi/let-values")),
    Library::new("srfi srfi-19").scheme(scheme!("srfi/time")),
    Library::new("srfi srfi-26").scheme(scheme!("srfi/cut")),
    Library::new("srfi srfi-27").scheme(scheme!("srfi/random")),
    Library::new("srfi srfi-31").scheme(scheme!("srfi/rec")),
    Library::new("srfi srfi-34").scheme(scheme!("srfi/guard")),
    Library::new("srfi srfi-43").scheme(scheme!("srfi/vectors")),
    Library::new("srfi srfi-60").scheme(scheme!("srfi/bits")),
    Library::new("srfi srfi-64").scheme(scheme!("srfi/tests")),
    Library::new("srfi srfi-69").scheme(scheme!("srfi/tables")),
    Library::new("srfi srfi-111").scheme(scheme!("srfi/boxes")),
    // These modules exist so that scripts can import them. Their names are in the core.
    Library::new("ice-9 copy-tree"),
    Library::new("ice-9 curried-definitions"),
    Library::new("ice-9 eval-string"),
    Library::new("ice-9 format"),
    Library::new("ice-9 string-fun"),
    Library::new("ice-9 ports"),
    Library::new("rnrs syntax-case"),
    Library::new("srfi srfi-4"),
    Library::new("srfi srfi-6"),
    Library::new("srfi srfi-13"),
    Library::new("srfi srfi-14"),
    Library::new("srfi srfi-16"),
    Library::new("srfi srfi-23"),
    Library::new("srfi srfi-28"),
    Library::new("srfi srfi-39"),
];
