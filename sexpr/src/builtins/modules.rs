//! Evaluating, loading files, and defining and importing modules.

use std::path::{Path, PathBuf};

use super::reflection::module_at;
use crate::vm::{Import, ModuleId, Renaming};
use crate::{Args, Error, Native, Result, Source, Symbol, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "eval form [module]",
        "Evaluates a form at the top level of a module.",
        |vm, args| vm.in_module(module_at(vm, args, 1)?, |vm| vm.eval(&args[0])),
    ),
    Native::new(
        "primitive-eval form",
        "Evaluates a form at the top level.",
        |vm, args| vm.eval(&args[0]),
    ),
    Native::new(
        "eval-string text [module]",
        "Runs each form of the text, and gives the last value.",
        |vm, args| {
            let source = Source::new("<string>", args.string(0)?);
            vm.in_module(module_at(vm, args, 1)?, |vm| vm.eval_source(source))
        },
    ),
    Native::new(
        "defined? name [module]",
        "Whether the symbol has a top-level meaning.",
        |vm, args| {
            let module = module_at(vm, args, 1)?;
            let variable = vm.runtime.namespace().resolve(module, args.symbol(0)?);
            Ok(variable.is_some().into())
        },
    ),
    Native::new(
        "primitive-load file",
        "Runs a file. A relative path starts from the working directory.",
        |vm, args| vm.load(Path::new(&*args.string(0)?)),
    ),
    Native::new("%load-beside origin file", "", |vm, args| {
        // Errors must blame the first argument of `load`.
        let file = Args(&args[1..]).string(0)?;
        let mut path = match args.string(0) {
            Ok(origin) => PathBuf::from(&*origin),
            Err(_) => PathBuf::new(),
        };
        path.pop();
        path.push(&*file);
        vm.load(&path).map_err(|error| error.within("load"))
    }),
    Native::new(
        "load-from-path name",
        "Runs a file that lies in a folder of %load-path.",
        |vm, args| match vm.search_load_path(&args.string(0)?)? {
            Some(path) => vm.load(&path),
            None => {
                let template = "Unable to find file ~S in load path";
                Err(Error::formatted("misc-error", template, &args[..1]))
            }
        },
    ),
    Native::new(
        "%search-load-path name",
        "The path that load-from-path would run, or #f.",
        |vm, args| {
            Ok(vm
                .search_load_path(&args.string(0)?)?
                .map(|path| path.to_string_lossy().into_owned())
                .into())
        },
    ),
    Native::new(
        "current-module",
        "The module that definitions go to.",
        |vm, _| Ok(vm.module_value(vm.module)),
    ),
    Native::new(
        "interaction-environment",
        "The module that definitions go to.",
        |vm, _| Ok(vm.module_value(vm.module)),
    ),
    Native::new(
        "set-current-module module",
        "Makes a module the current one, and returns the one that was.",
        |vm, args| {
            let module = module_at(vm, args, 0)?;
            let old = std::mem::replace(&mut vm.module, module);
            Ok(vm.module_value(old))
        },
    ),
    Native::new("%visible-names", "", |vm, _| {
        Ok(Value::list(vm.runtime.namespace().visible_names(vm.module)))
    }),
    Native::new("%use-modules specifications", "", |vm, args| {
        for specification in args[0].iter() {
            use_module(vm, &specification)?;
        }
        Ok(Value::Unspecified)
    }),
    Native::new(
        "module-export! module names",
        "Offers names to importers. Each is a symbol or (name . public-name).",
        |vm, args| export(vm, module_at(vm, args, 0)?, &args[1]).map(Value::from),
    ),
    Native::new("%define-module name options", "", define_module),
];

fn malformed(what: &str, form: &Value) -> Error {
    Error::new(
        "syntax-error",
        format!("expected {what}, but found {}", form.brief()),
    )
}

/// The name of an option, written `#:name` or `:name`.
fn option_name(option: &Value) -> &'static str {
    match option {
        Value::Keyword(name) => name.name(),
        Value::Symbol(name) => name.name().strip_prefix(':').unwrap_or_default(),
        _ => "",
    }
}

/// Reads a list whose items are `name` or `(old . new)`.
fn renamings(list: &Value) -> Result<Vec<Renaming>> {
    let items = list
        .list_items()
        .ok_or_else(|| malformed("a list of names", list))?;
    items.iter().map(renaming).collect()
}

fn renaming(item: &Value) -> Result<Renaming> {
    match (item, item.split()) {
        (&Value::Symbol(name), _) => Ok(Renaming {
            from: name,
            to: name,
        }),
        (_, Some((Value::Symbol(from), Value::Symbol(to)))) => Ok(Renaming { from, to }),
        _ => Err(malformed("a name or (name . new-name)", item)),
    }
}

/// The value that follows `option`.
fn option_value(options: &mut impl Iterator<Item = Value>, option: &Value) -> Result<Value> {
    options
        .next()
        .ok_or_else(|| malformed("an option with a value", option))
}

fn export(vm: &Vm, module: ModuleId, names: &Value) -> Result<()> {
    for Renaming { from, to } in renamings(names)? {
        vm.runtime.namespace().export(module, from, to);
    }
    Ok(())
}

/// Imports a module, given its name or `(name option value ...)`.
fn use_module(vm: &mut Vm, specification: &Value) -> Result<()> {
    let (name, options) = match specification.split() {
        Some((name @ Value::Pair(_), options)) => (name, options),
        _ => (specification.clone(), Value::Nil),
    };
    let import = import_of(vm, &name, &options)?;
    vm.runtime
        .rebind(|namespace| namespace.import(vm.module, import));
    Ok(())
}

/// What the options `#:select`, `#:hide`, `#:prefix` and `#:renamer` make of a module's exports.
pub(super) fn import_of(vm: &mut Vm, name: &Value, options: &Value) -> Result<Import> {
    let mut import = Import::all(vm.require_module(name)?);
    let mut renamer = None;
    let mut options = options.iter();
    while let Some(option) = options.next() {
        let value = option_value(&mut options, &option)?;
        match option_name(&option) {
            "prefix" => import.prefix = value.to_string(),
            "hide" => {
                import.hidden = renamings(&value)?
                    .into_iter()
                    .map(|hidden| hidden.from)
                    .collect()
            }
            "select" => {
                let chosen = renamings(&value)?;
                for Renaming { from, .. } in &chosen {
                    if vm
                        .runtime
                        .namespace()
                        .exported_as(import.module, *from)
                        .is_none()
                    {
                        let message = format!("the module {name} does not export `{from}`");
                        return Err(vm
                            .unsupported(import.module, *from)
                            .unwrap_or_else(|| Error::new("unbound-variable", message)));
                    }
                }
                import.only = Some(chosen);
            }
            "renamer" => {
                let mut call = value.iter();
                match (call.next(), call.next()) {
                    // A prefix needs no list of the names, some of which a library makes on demand.
                    (Some(head), Some(prefix)) if head == Value::symbol("symbol-prefix-proc") => {
                        import.prefix = vm.eval(&prefix)?.to_string();
                    }
                    _ => renamer = Some(vm.eval(&value)?),
                }
            }
            "version" => {}
            _ => {
                return Err(malformed(
                    "#:select, #:hide, #:prefix or #:renamer",
                    &option,
                ));
            }
        }
    }
    if let Some(renamer) = renamer {
        let mut chosen = selected(vm, &import);
        for renaming in &mut chosen {
            let renamed = vm.call(&renamer, &[renaming.to.into()])?;
            renaming.to = Args(&[renamed]).symbol(0)?;
        }
        import.only = Some(chosen);
    }
    Ok(import)
}

/// The names that an import takes, before its prefix is added.
pub(super) fn selected(vm: &Vm, import: &Import) -> Vec<Renaming> {
    if let Some(only) = &import.only {
        return only.clone();
    }
    let names = vm
        .runtime
        .namespace()
        .names_of(import.module, !import.sees_private);
    let symbols = names.iter().map(|name| Symbol::new(name));
    symbols
        .filter(|name| !import.hidden.contains(name))
        .map(|name| Renaming {
            from: name,
            to: name,
        })
        .collect()
}

fn define_module(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    vm.module = vm
        .runtime
        .namespace()
        .find_or_make(&Vm::module_name(&args[0])?);
    vm.runtime.namespace().set_placeholder(vm.module, false);
    let mut options = args[1].iter();
    while let Some(option) = options.next() {
        let mut value = || option_value(&mut options, &option);
        match option_name(&option) {
            "use-module" | "use-syntax" => use_module(vm, &value()?)?,
            "autoload" => {
                // The module is loaded at once, so the list of names is not needed.
                use_module(vm, &value()?)?;
                value()?;
            }
            "export"
            | "export-syntax"
            | "re-export"
            | "re-export-syntax"
            | "replace"
            | "re-export-and-replace" => export(vm, vm.module, &value()?)?,
            "version" | "declarative?" | "duplicates" | "filename" => drop(value()?),
            "pure" | "no-backtrace" => {}
            _ => {
                return Err(malformed(
                    "an option such as #:use-module or #:export",
                    &option,
                ));
            }
        }
    }
    Ok(Value::Unspecified)
}
