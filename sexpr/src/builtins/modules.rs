//! Evaluating, loading files, and defining and importing modules.

use std::path::{Path, PathBuf};

use crate::vm::{Import, ModuleId};
use crate::{Args, Error, Native, Result, Source, Symbol, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "eval form [module]",
        "Evaluates a form at the top level of a module.",
        |vm, a| vm.in_module(module_at(vm, a, 1)?, |vm| vm.eval(&a[0])),
    ),
    Native::new(
        "primitive-eval form",
        "Evaluates a form at the top level.",
        |vm, a| vm.eval(&a[0]),
    ),
    Native::new(
        "eval-string text [module]",
        "Runs each form of the text, and gives the last value.",
        |vm, a| {
            let source = Source::new("<string>", a.string(0)?);
            vm.in_module(module_at(vm, a, 1)?, |vm| vm.eval_source(source))
        },
    ),
    Native::new(
        "defined? name [module]",
        "Whether the symbol has a top-level meaning.",
        |vm, a| {
            let module = module_at(vm, a, 1)?;
            Ok(vm
                .runtime
                .namespace()
                .resolve(module, a.symbol(0)?)
                .is_some()
                .into())
        },
    ),
    Native::new(
        "primitive-load file",
        "Runs a file. A relative path starts from the working directory.",
        |vm, a| vm.load(Path::new(&*a.string(0)?)),
    ),
    Native::new("%load-beside origin file", "", |vm, a| {
        let file = Args(&a[1..]).string(0)?;
        let folder = a
            .string(0)
            .ok()
            .and_then(|origin| Path::new(&*origin).parent().map(PathBuf::from));
        vm.load(&folder.unwrap_or_default().join(&*file))
            .map_err(|error| error.within("load"))
    }),
    Native::new(
        "load-from-path name",
        "Runs a file that lies in a folder of %load-path.",
        |vm, a| {
            let missing = || {
                Error::fault(
                    "misc-error",
                    "Unable to find file ~S in load path".into(),
                    &a[..1],
                    false.into(),
                )
            };
            let path = vm.search_load_path(&a.string(0)?)?.ok_or_else(missing)?;
            vm.load(&path)
        },
    ),
    Native::new(
        "%search-load-path name",
        "The path that load-from-path would run, or #f.",
        |vm, a| {
            Ok(vm
                .search_load_path(&a.string(0)?)?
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
        |vm, a| {
            let module = module_at(vm, a, 0)?;
            let old = std::mem::replace(&mut vm.module, module);
            Ok(vm.module_value(old))
        },
    ),
    Native::new(
        "resolve-module name",
        "The module with a name such as (srfi srfi-1).",
        |vm, a| {
            vm.require_module(&a[0])
                .map(|module| vm.module_value(module))
        },
    ),
    Native::new("module? x", "Whether x is a module.", |_, a| {
        Ok(a[0].downcast::<ModuleId>().is_some().into())
    }),
    Native::new(
        "module-name module",
        "Its name, as a list of symbols.",
        |vm, a| {
            let module = module_at(vm, a, 0)?;
            Ok(Value::list(
                vm.runtime
                    .namespace()
                    .name(module)
                    .split(' ')
                    .map(Value::symbol),
            ))
        },
    ),
    Native::new(
        "module-ref module name",
        "The value of a name in a module.",
        |vm, a| vm.lookup_in(module_at(vm, a, 0)?, a.symbol(1)?),
    ),
    Native::new(
        "module-define! module name value",
        "Binds a name in a module.",
        |vm, a| {
            vm.runtime
                .define(module_at(vm, a, 0)?, a.symbol(1)?, a[2].clone());
            Ok(Value::Unspecified)
        },
    ),
    Native::new("%visible-names", "", |vm, _| {
        Ok(Value::list(vm.runtime.namespace().visible_names(vm.module)))
    }),
    Native::new("%use-modules specifications", "", |vm, a| {
        a[0].iter()
            .try_for_each(|it| use_module(vm, &it))
            .map(Value::from)
    }),
    Native::new("%export names", "", |vm, a| {
        export(vm, &a[0]).map(Value::from)
    }),
    Native::new("%define-module name options", "", define_module),
];

fn module_at(vm: &Vm, args: Args<'_>, at: usize) -> Result<ModuleId> {
    Ok(args
        .optional(at, |args, at| args.foreign(at, "a module").copied())?
        .unwrap_or(vm.module))
}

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
fn renamings(list: &Value) -> Result<Vec<(Symbol, Symbol)>> {
    let read = |item: Value| match item.split().unwrap_or_else(|| (item.clone(), item.clone())) {
        (Value::Symbol(old), Value::Symbol(new)) => Ok((old, new)),
        _ => Err(malformed("a name or (name . new-name)", &item)),
    };
    list.list_items()
        .ok_or_else(|| malformed("a list of names", list))?
        .into_iter()
        .map(read)
        .collect()
}

fn export(vm: &mut Vm, names: &Value) -> Result<()> {
    for (inner, public) in renamings(names)? {
        vm.runtime.namespace().export(vm.module, inner, public);
    }
    Ok(())
}

fn use_module(vm: &mut Vm, specification: &Value) -> Result<()> {
    let (name, options) = match specification.split() {
        Some((name @ Value::Pair(_), options)) => (name, options),
        _ => (specification.clone(), Value::Nil),
    };
    let mut import = Import::all(vm.require_module(&name)?);
    let mut options = options.iter();
    while let Some(option) = options.next() {
        let value = options
            .next()
            .ok_or_else(|| malformed("an option with a value", &option))?;
        match option_name(&option) {
            "prefix" => import.prefix = value.to_string(),
            "hide" => import.hidden = renamings(&value)?.into_iter().map(|it| it.0).collect(),
            "select" => {
                let chosen = renamings(&value)?;
                let mut namespace = vm.runtime.namespace();
                if let Some((missing, _)) = chosen
                    .iter()
                    .find(|it| namespace.exported_as(import.module, it.0).is_none())
                {
                    return Err(Error::new(
                        "unbound-variable",
                        format!("the module {name} does not export `{missing}`"),
                    ));
                }
                import.only = Some(chosen.into_iter().map(|(old, new)| (new, old)).collect());
            }
            "renamer" => {
                let is_prefixing = value
                    .iter()
                    .next()
                    .is_some_and(|it| it == Value::symbol("symbol-prefix-proc"));
                let prefix = value.iter().nth(1).filter(|_| is_prefixing);
                import.prefix = vm
                    .eval(&prefix.ok_or_else(|| malformed("(symbol-prefix-proc prefix)", &value))?)?
                    .to_string();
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
    vm.runtime
        .rebind(|namespace| namespace.import(vm.module, import));
    Ok(())
}

fn define_module(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    vm.module = vm
        .runtime
        .namespace()
        .find_or_make(&Vm::module_name(&args[0])?);
    let mut options = args[1].iter();
    while let Some(option) = options.next() {
        let mut value = || {
            options
                .next()
                .ok_or_else(|| malformed("an option with a value", &option))
        };
        match option_name(&option) {
            "use-module" | "use-syntax" => use_module(vm, &value()?)?,
            "autoload" => use_module(vm, &value()?).and_then(|()| value().map(drop))?,
            "export"
            | "export-syntax"
            | "re-export"
            | "re-export-syntax"
            | "replace"
            | "re-export-and-replace" => export(vm, &value()?)?,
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
