//! Helpers that the subcommands share for declaring and reading their options.

use std::fmt::Display;

use crate::interchange::Configurable;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches};

/// `--name VALUE`.
pub fn option(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help)
}

/// `--name`, without a value.
pub fn flag(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .action(ArgAction::SetTrue)
        .help(help)
}

/// `-l FILE`, which may be repeated.
pub fn load_option(help: &'static str) -> Arg {
    Arg::new("load")
        .short('l')
        .value_name("FILE")
        .action(ArgAction::Append)
        .help(help)
}

/// All values of an option, which are none if it is not given.
pub fn values<'a>(
    matches: &'a ArgMatches,
    id: &str,
) -> impl DoubleEndedIterator<Item = &'a String> + use<'a> {
    matches.get_many::<String>(id).into_iter().flatten()
}

/// Ends the process as clap does for a wrong call, with status 2.
pub fn exit_with_usage_error(message: impl Display) -> ! {
    clap::Error::raw(ErrorKind::InvalidValue, format!("{message}\n")).exit()
}

/// An option for each setting of an import or an export.
pub fn settings<T: Configurable>() -> impl Iterator<Item = Arg> {
    T::SETTINGS.iter().map(|setting| {
        let option = Arg::new(setting.name).long(setting.name).help(setting.help);
        match setting.value {
            "" => option
                .action(ArgAction::Set)
                .num_args(0)
                .default_missing_value("true"),
            value => option
                .value_name(value)
                .action(ArgAction::Append)
                .allow_negative_numbers(true),
        }
    })
}

/// Applies the options of [`settings`]. A wrong one ends the process.
pub fn configured<T: Configurable>(mut subject: T, matches: &ArgMatches) -> T {
    for setting in T::SETTINGS {
        for value in values(matches, setting.name) {
            if let Err(cause) = (setting.set)(&mut subject, value) {
                exit_with_usage_error(format!("--{}: {cause}", setting.name));
            }
        }
    }
    subject
}
