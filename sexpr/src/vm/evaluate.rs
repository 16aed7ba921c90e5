//! Runs text, files and modules, one form at a time.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::ModuleId;
use crate::compiler::Expander;
use crate::text::reader::{Reader, Spans};
use crate::text::{Location, Span};
use crate::{Error, Result, Source, Symbol, Value, Vm};

impl Vm {
    /// Evaluates a form in the current module.
    pub fn eval(&mut self, form: &Value) -> Result<Value> {
        self.with_machine_stack(|vm| {
            Expander::new(vm, None, Spans::default(), Span::default()).run(form)
        })
    }

    /// Runs each form of a text in turn, and returns the last result.
    pub fn eval_source(&mut self, source: Source) -> Result<Value> {
        let mut last = Value::Unspecified;
        self.eval_each(source, |_, value| {
            last = value;
            Ok(())
        })?;
        Ok(last)
    }

    /// Runs each form of a text in turn, and hands each result to `receive`.
    #[doc(hidden)]
    pub fn eval_each(
        &mut self,
        source: Source,
        mut receive: impl FnMut(&mut Vm, Value) -> Result<()>,
    ) -> Result<()> {
        let source = Arc::new(source);
        let mut reader = Reader::new(&source.text);
        self.with_machine_stack(|vm| {
            loop {
                reader.spans = Some(Spans::default());
                let form = reader.read().map_err(|error| {
                    Error::new("read-error", error.fault.to_string())
                        .at(Location::new(Some(&source), error.span))
                })?;
                let Some(form) = form else { return Ok(()) };
                let (spans, span) = (
                    reader.spans.take().unwrap_or_default(),
                    Span::new(reader.start, reader.position),
                );
                let value = Expander::new(vm, Some(source.clone()), spans, span).run(&form)?;
                receive(vm, value)?;
            }
        })
    }

    /// Runs a file. A `define-module` in it lasts to its end.
    pub fn load(&mut self, path: &Path) -> Result<Value> {
        let source = Source::read(path)?;
        self.in_module(self.module, |vm| vm.eval_source(source))
    }

    /// The first file with this name, with or without `.scm`, in a folder of `%load-path`.
    pub(crate) fn search_load_path(&mut self, name: &str) -> Result<Option<PathBuf>> {
        let folders = self.lookup_in(ModuleId::CORE, Symbol::new("%load-path"))?;
        let folders = Path::new(name)
            .is_absolute()
            .then(String::new)
            .into_iter()
            .chain(folders.iter().map(|it| it.to_string()));
        let mut candidates = folders.flat_map(|folder| {
            [format!("{name}.scm"), name.into()].map(|name| Path::new(&folder).join(name))
        });
        Ok(candidates.find(|path| path.is_file()))
    }

    /// The name under which the module `(a b)` is kept: `a b`.
    pub(crate) fn module_name(path: &Value) -> Result<String> {
        let parts = path
            .list_items()
            .filter(|it| !it.is_empty())
            .ok_or_else(|| Error::wrong_type(0, "a module's name", path))?;
        Ok(parts
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join(" "))
    }

    /// Finds a module, and loads its file if it is new.
    pub(crate) fn require_module(&mut self, path: &Value) -> Result<ModuleId> {
        let name = Vm::module_name(path)?;
        if let Some(module) = self.runtime.namespace().find(&name) {
            return Ok(module);
        }
        let stem = name.replace(' ', "/");
        let loaded = self
            .search_load_path(&stem)?
            .map(|file| self.load(&file))
            .transpose();
        let mut namespace = self.runtime.namespace();
        let module = namespace.find(&name);
        loaded.inspect_err(|_| {
            module
                .into_iter()
                .for_each(|module| namespace.forget(module))
        })?;
        module.ok_or_else(|| {
            let known = namespace.built_in_names().into_iter().map(|it| format!("({})", it.0));
            let help = super::globals::suggest_within(2, &format!("({name})"), known.filter(|it| !name.starts_with("srfi ") || !it.starts_with("(srfi ")).collect())
                .unwrap_or_else(|| format!("it is not built in, and no folder of %load-path has a {stem}.scm that defines it; add a folder with -L"));
            Error::fault("misc-error", "no code for module ~S".into(), std::slice::from_ref(path), false.into()).with_help(help)
        })
    }
}
