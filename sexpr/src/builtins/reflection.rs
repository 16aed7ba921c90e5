//! Modules and variables as values.
//!
//! A script holds a module as its [`ModuleId`], and a module's public *interface* as an [`Import`].

use std::sync::Arc;

use super::modules::{import_of, selected};
use crate::vm::{Import, ModuleId, Variable};
use crate::{Args, Error, Foreign, Native, Result, Symbol, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new("%resolve-module name load? ensure?", "", resolve),
    Native::new(
        "resolve-interface name option ...",
        "What a module exports. The options are those of use-modules.",
        |vm, args| import_of(vm, &args[0], &Value::list(&args[1..])).map(Value::foreign),
    ),
    Native::new(
        "make-fresh-user-module",
        "A new module that sees only the core.",
        |vm, _| {
            let module = vm
                .runtime
                .namespace()
                .find_or_make(Symbol::generate("module-").name());
            Ok(vm.module_value(module))
        },
    ),
    Native::new(
        "module? x",
        "Whether x is a module or an interface.",
        |_, args| Ok(view(args, 0).is_ok().into()),
    ),
    Native::new(
        "module-name module",
        "Its name, as a list of symbols.",
        |vm, args| {
            let module = module_at(vm, args, 0)?;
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
        "module-public-interface module",
        "What it exports.",
        |vm, args| Ok(Value::foreign(Import::all(module_at(vm, args, 0)?))),
    ),
    Native::new(
        "module-uses module",
        "The interfaces that it imports, from the core on.",
        |vm, args| {
            let module = module_at(vm, args, 0)?;
            let mut imports = vec![Import::all(ModuleId::CORE)];
            imports.extend_from_slice(vm.runtime.namespace().imports(module));
            Ok(Value::list(imports.into_iter().map(Value::foreign)))
        },
    ),
    Native::new(
        "module-use! module interface",
        "Imports an interface, or all names of a module.",
        |vm, args| {
            let module = module_at(vm, args, 0)?;
            let import = view(args, 1)?;
            vm.runtime
                .rebind(|namespace| namespace.import(module, import));
            Ok(Value::Unspecified)
        },
    ),
    Native::new("%module-names module", "", |vm, args| {
        let import = view(args, 0)?;
        let names = selected(vm, &import).into_iter();
        Ok(Value::list(names.map(|name| {
            Value::symbol(&format!("{}{}", import.prefix, name.to))
        })))
    }),
    Native::new(
        "module-variable module name",
        "The variable that a name means there, or #f.",
        |vm, args| Ok(variable_in(vm, args)?.map(Value::foreign).into()),
    ),
    Native::new(
        "module-local-variable module name",
        "As module-variable, but leaves out what the module imports.",
        |vm, args| {
            let import = view(args, 0)?;
            if import.sees_private
                && vm
                    .runtime
                    .namespace()
                    .own(import.module, args.symbol(1)?)
                    .is_none()
            {
                return Ok(false.into());
            }
            Ok(variable_in(vm, args)?.map(Value::foreign).into())
        },
    ),
    Native::new(
        "module-ref module name [default]",
        "The value of a name in a module, or else the default.",
        reference,
    ),
    Native::new(
        "module-define! module name value",
        "Binds a name in a module.",
        |vm, args| {
            vm.runtime
                .define(module_at(vm, args, 0)?, args.symbol(1)?, args[2].clone());
            Ok(Value::Unspecified)
        },
    ),
    Native::new(
        "module-add! module name variable",
        "Binds a name in a module to a variable.",
        |vm, args| rebind(vm, args, Some(variable(args, 2)?.clone())),
    ),
    Native::new(
        "module-remove! module name",
        "Removes a module's own definition of a name.",
        |vm, args| rebind(vm, args, None),
    ),
    Native::new(
        "make-variable value",
        "Makes a variable that is in no module.",
        |_, args| Ok(Value::foreign(Variable::detached(args[0].clone()))),
    ),
    Native::new(
        "make-undefined-variable",
        "Makes a variable that has no value.",
        |_, _| Ok(Value::foreign(Variable::detached(Value::Unbound))),
    ),
    Native::new("variable? x", "Whether x is a variable.", |_, args| {
        Ok(variable(args, 0).is_ok().into())
    }),
    Native::new(
        "variable-bound? variable",
        "Whether it has a value.",
        |_, args| Ok((!variable(args, 0)?.is_unbound()).into()),
    ),
    Native::new(
        "variable-ref variable",
        "Its value.",
        |_, args| match variable(args, 0)?.value.lock().clone() {
            Value::Unbound => Err(Error::new("misc-error", "the variable has no value")),
            value => Ok(value),
        },
    ),
    Native::new(
        "variable-set! variable value",
        "Changes its value.",
        |vm, args| assign(vm, args, args[1].clone()),
    ),
    Native::new(
        "variable-unset! variable",
        "Takes its value away.",
        |vm, args| assign(vm, args, Value::Unbound),
    ),
];

impl Foreign for Import {
    fn describe(&self) -> String {
        "#<interface>".into()
    }
}

impl Foreign for Arc<Variable> {
    fn describe(&self) -> String {
        "#<variable>".into()
    }
}

/// The names that a module or an interface shows.
fn view(args: Args<'_>, position: usize) -> Result<Import> {
    args.expect(position, "a module", |value| {
        match value.downcast::<ModuleId>() {
            Some(&module) => Some(Import {
                sees_private: true,
                ..Import::all(module)
            }),
            None => value.downcast::<Import>().cloned(),
        }
    })
}

/// An optional module, which by default is the current one. An interface stands for its module.
pub(super) fn module_at(vm: &Vm, args: Args<'_>, position: usize) -> Result<ModuleId> {
    Ok(args
        .optional(position, view)?
        .map_or(vm.module, |import| import.module))
}

fn variable(args: Args<'_>, position: usize) -> Result<&Arc<Variable>> {
    args.foreign(position, "a variable")
}

/// The variable that the second argument names in the first.
fn variable_in(vm: &mut Vm, args: Args<'_>) -> Result<Option<Arc<Variable>>> {
    let import = view(args, 0)?;
    let mut name = import.exported_name(args.symbol(1)?);
    if !import.sees_private {
        name = name.and_then(|public| vm.runtime.namespace().exported_as(import.module, public));
    }
    match name {
        Some(name) => vm.variable(import.module, name),
        None => Ok(None),
    }
}

fn reference(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let value = variable_in(vm, args)?.map(|variable| variable.value.lock().clone());
    if let Some(value) = value
        .filter(|value| !matches!(value, Value::Unbound))
        .or(args.get(2).cloned())
    {
        return Ok(value);
    }
    let unsupported = vm.unsupported(module_at(vm, args, 0)?, args.symbol(1)?);
    Err(unsupported.unwrap_or_else(|| {
        Error::formatted(
            "misc-error",
            "the module has no variable named ~S",
            &args[1..2],
        )
    }))
}

fn resolve(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let name = Vm::module_name(&args[0])?;
    if args[1].is_true() {
        vm.find_or_load_module(&name)?;
    }
    let mut namespace = vm.runtime.namespace();
    let mut module = namespace.find(&name);
    if module.is_none() && args[2].is_true() {
        let made = namespace.find_or_make(&name);
        namespace.set_placeholder(made, true);
        module = Some(made);
    }
    Ok(module.map(|module| namespace.object(module)).into())
}

fn rebind(vm: &Vm, args: Args<'_>, variable: Option<Arc<Variable>>) -> Result<Value> {
    let module = module_at(vm, args, 0)?;
    let name = args.symbol(1)?;
    vm.runtime
        .rebind(|namespace| namespace.set_variable(module, name, variable));
    Ok(Value::Unspecified)
}

fn assign(vm: &Vm, args: Args<'_>, value: Value) -> Result<Value> {
    let variable = variable(args, 0)?;
    variable.replace(value);
    vm.runtime
        .rebind(|namespace| namespace.inlining_is_stale |= variable.is_built_in);
    Ok(Value::Unspecified)
}
