//! Runs text, files and modules. Each form runs before the next is read, so it may define macros
//! for those that follow.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::namespace::Namespace;
use super::suggest::suggest_within;
use super::{ModuleId, unsupported};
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
                let spans = reader.spans.take().unwrap_or_default();
                let span = Span::new(reader.start, reader.position);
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
        let mut folders: Vec<String> = folders.iter().map(|folder| folder.to_string()).collect();
        if Path::new(name).is_absolute() {
            folders.insert(0, String::new());
        }

        for folder in &folders {
            for file in [&format!("{name}.scm"), name] {
                let path = Path::new(folder).join(file);
                if path.is_file() {
                    return Ok(Some(path));
                }
            }
        }
        Ok(None)
    }

    /// The name under which the module `(a b)` is kept: `a b`.
    pub(crate) fn module_name(path: &Value) -> Result<String> {
        match path.list_items() {
            Some(parts) if !parts.is_empty() => {
                let words: Vec<String> = parts.iter().map(Value::to_string).collect();
                Ok(words.join(" "))
            }
            _ => Err(Error::wrong_type(0, "a module's name", path)),
        }
    }

    /// As [`Vm::require_module`], for a name such as `srfi srfi-1`.
    pub(crate) fn require_module_named(&mut self, name: &str) -> Result<ModuleId> {
        self.require_module(&Value::list(name.split(' ').map(Value::symbol)))
    }

    /// Finds a module, and loads its file if it is new. Fails if there is none.
    pub(crate) fn require_module(&mut self, path: &Value) -> Result<ModuleId> {
        let name = Vm::module_name(path)?;
        match self.find_or_load_module(&name)? {
            Some(module) => Ok(module),
            None => Err(unsupported::module(&name, path)
                .unwrap_or_else(|| unknown_module(&mut self.runtime.namespace(), path, &name))),
        }
    }

    pub(crate) fn find_or_load_module(&mut self, name: &str) -> Result<Option<ModuleId>> {
        if let Some(module) = self.runtime.namespace().find_defined(name) {
            return Ok(Some(module));
        }

        if let Some(file) = self.search_load_path(&name.replace(' ', "/"))?
            && let Err(error) = self.load(&file)
        {
            let mut namespace = self.runtime.namespace();
            if let Some(half_loaded) = namespace.find(name) {
                namespace.forget(half_loaded);
            }
            return Err(error);
        }
        Ok(self.runtime.namespace().find_defined(name))
    }
}

fn unknown_module(namespace: &mut Namespace, path: &Value, name: &str) -> Error {
    let mut known = Vec::new();
    for (module, _) in namespace.built_in_names() {
        // One SRFI's number is no misspelling of another's.
        if !(name.starts_with("srfi ") && module.starts_with("srfi ")) {
            known.push(format!("({module})"));
        }
    }
    let help = suggest_within(2, &format!("({name})"), known).unwrap_or_else(|| {
        let stem = name.replace(' ', "/");
        format!(
            "it is not built in, and no folder of %load-path has a {stem}.scm that defines it; \
             add a folder with -L"
        )
    });
    Error::formatted(
        "misc-error",
        "no code for module ~S",
        std::slice::from_ref(path),
    )
    .with_help(help)
}
