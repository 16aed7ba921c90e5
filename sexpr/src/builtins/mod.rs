//! The built-in modules: tables of native procedures here, and Scheme under `library/`.

mod arithmetic;
mod characters;
mod containers;
mod control;
mod exceptions;
mod format;
mod lists;
mod math;
mod modules;
mod ports;
mod search;
mod strings;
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
            characters::NATIVES,
            containers::BY_EQ,
            containers::BY_EQUAL,
            containers::BY_EQV,
            containers::RECORDS,
            containers::TABLES,
            containers::VECTORS,
            control::NATIVES,
            exceptions::NATIVES,
            format::NATIVES,
            lists::NATIVES,
            lists::PATHS,
            math::NATIVES,
            modules::NATIVES,
            ports::NATIVES,
            search::NATIVES,
            strings::NATIVES,
            system::NATIVES,
            threads::NATIVES,
            time::NATIVES,
        ])
        .scheme(scheme!("core/syntax", "core/control", "core/lists", "core/system")),
    Library::new("ice-9 format"),
    Library::new("ice-9 rdelim").natives(&[ports::DELIMITED]),
    Library::new("srfi srfi-1").scheme(scheme!("srfi/lists")),
];
