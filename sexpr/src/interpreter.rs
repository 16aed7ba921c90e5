//! The evaluator as an application embeds it.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use atomspace::{AtomSpace, Context, Session};

use crate::atomese::{self, Callbacks, FirstSpace};
use crate::data::field;
use crate::port::Port;
use crate::text::reader::Reader;
use crate::vm::{Import, ModuleId, Runtime, Stream};
use crate::{Args, Library, NativeClosure, Result, Source, Symbol, Value, Vm, builtins};

/// A Scheme evaluator with its own top level. It stays on the thread that made it;
/// other threads come in through [`Vm::remote`].
pub struct Interpreter {
    /// This field comes first, so that the hooks run while the others are still alive.
    drop_hooks: DropHooks,
    pub(crate) vm: Vm,
    /// Keeps the first space's atoms alive after a script has moved to another space.
    _first_space: AtomSpace,
    /// Keeps `scm:` callbacks working.
    _callbacks: Callbacks,
}

/// Keeps an interpreter alive that has no thread of its own. See [`Interpreter::detach`].
pub struct Detached {
    _drop_hooks: DropHooks,
    _first_space: AtomSpace,
    _callbacks: Callbacks,
}

#[derive(Default)]
struct DropHooks {
    hooks: Vec<Box<dyn FnOnce() + Send>>,
}

impl Drop for DropHooks {
    fn drop(&mut self) {
        for hook in self.hooks.drain(..) {
            hook();
        }
    }
}

impl Default for Interpreter {
    fn default() -> Self {
        Self::new()
    }
}

impl Interpreter {
    /// Makes an interpreter over a new, empty space.
    pub fn new() -> Self {
        Self::with_space(AtomSpace::new())
    }

    /// Makes an interpreter whose scripts start in `space`.
    pub fn with_space(space: AtomSpace) -> Self {
        let session = Session::new();
        let context = Context::new(&session, space.clone());
        let vm = Vm::new(Arc::new(Runtime::new(session)), context);
        let first = vm.state::<FirstSpace>();
        *first.space.lock() = Some(space.clone());
        let mut interpreter = Interpreter {
            drop_hooks: DropHooks::default(),
            _callbacks: Callbacks::install(&vm),
            vm,
            _first_space: space,
        };
        // A remote may outlive the interpreter, and must not keep the space.
        interpreter.on_drop(move || *first.space.lock() = None);
        for library in builtins::LIBRARIES.iter().chain(atomese::LIBRARIES) {
            interpreter.add_library(*library);
        }
        interpreter
    }

    /// Frees the interpreter from its thread. All calls then come through a [`Vm::remote`], and
    /// dropping the result, on any thread, ends it.
    pub fn detach(self) -> Detached {
        Detached {
            _drop_hooks: self.drop_hooks,
            _first_space: self._first_space,
            _callbacks: self._callbacks,
        }
    }

    /// Runs `hook` when the interpreter is dropped, before its space is.
    pub fn on_drop(&mut self, hook: impl FnOnce() + Send + 'static) {
        self.drop_hooks.hooks.push(Box::new(hook));
    }

    /// The machine of this thread, for calls, definitions and the current space.
    pub fn vm(&mut self) -> &mut Vm {
        &mut self.vm
    }

    /// Makes a module of native procedures available to `use-modules`.
    pub fn add_library(&mut self, library: Library) {
        self.vm.runtime.namespace().add_library(library);
    }

    /// Imports a module at the top level. `"srfi srfi-1"` names `(srfi srfi-1)`.
    pub fn import(&mut self, module: &str) -> Result<()> {
        let module = self.vm.require_module_named(module)?;
        self.vm
            .runtime
            .rebind(|namespace| namespace.import(self.vm.module, Import::all(module)));
        Ok(())
    }

    /// Defines a top-level procedure in Rust. [`Native::new`](crate::Native::new) explains the
    /// signature.
    pub fn define_native(
        &mut self,
        signature: &str,
        help: &str,
        run: impl Fn(&mut Vm, Args<'_>) -> Result<Value> + Send + Sync + 'static,
    ) {
        let native = NativeClosure::new(signature, help, run);
        let name = native.name().to_owned();
        self.vm.define(&name, native);
    }

    /// Runs each form of `text`, and returns the last result.
    pub fn eval(&mut self, text: &str) -> Result<Value> {
        self.run(|vm| vm.eval_source(Source::new("<text>", text)))
            .map(Value::first_value)
    }

    /// Runs a file, and returns the last result.
    pub fn run_file(&mut self, path: impl AsRef<Path>) -> Result<Value> {
        self.run(|vm| vm.load(path.as_ref()))
            .map(Value::first_value)
    }

    /// Runs `work` and then flushes all ports. If the session was interrupted, it is resumed.
    pub fn run<T>(&mut self, work: impl FnOnce(&mut Vm) -> Result<T>) -> Result<T> {
        let result = work(&mut self.vm);
        if self.vm.session().is_interrupted() {
            builtins::await_interrupted_threads(&self.vm);
            self.vm.session().resume();
        }
        let flushed = self.vm.runtime.open_ports.flush_all();
        match result {
            Err(error) if error.exit_status().is_none() => Err(error.detached()),
            result => flushed.and(result),
        }
    }

    /// Runs `work`. Returns its result, and the text that it wrote to the current output port.
    pub fn capture_output<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, String) {
        let parameter = self.vm.runtime.streams[Stream::Output as usize].clone();
        let capture = Value::foreign(Port::to_text());

        let outer = parameter.field(field::PARAMETER_VALUE);
        parameter.set(field::PARAMETER_VALUE, capture.clone());
        let result = work(self);
        parameter.set(field::PARAMETER_VALUE, outer);

        let text = capture.downcast().and_then(|port| Port::written(port).ok());
        (result, text.unwrap_or_default())
    }

    /// The session, whose [`Session::interrupt`] stops the evaluation from any thread.
    pub fn session(&self) -> Session {
        self.vm.session().clone()
    }

    /// Sets what `(command-line)` returns.
    pub fn set_command_line(&mut self, arguments: Vec<String>) {
        *self.vm.runtime.arguments.lock() = arguments;
    }

    /// Puts a folder at the front of `%load-path`.
    pub fn add_to_load_path(&mut self, folder: &str) -> Result<()> {
        let add = self
            .vm
            .lookup_in(ModuleId::CORE, Symbol::new("add-to-load-path"))?;
        self.vm.call(&add, &[folder.into()]).map(drop)
    }

    /// The byte range of the first form of `text`, or of all the text if that form is malformed.
    /// Returns `None` if there is no form, or if more text could finish it.
    pub fn first_form(text: &str) -> Option<Range<usize>> {
        let mut reader = Reader::new(text);
        match reader.read() {
            Ok(form) => form.map(|_| reader.start..reader.position),
            Err(error) if error.is_unfinished() => None,
            Err(_) => Some(0..text.len()),
        }
    }

    /// Whether `text` stops in the middle of a form, so that an editor should ask for more.
    pub fn is_unfinished(text: &str) -> bool {
        let mut reader = Reader::new(text);
        loop {
            match reader.read() {
                Ok(Some(_)) => {}
                Ok(None) => return false,
                Err(error) => return error.is_unfinished(),
            }
        }
    }
}
