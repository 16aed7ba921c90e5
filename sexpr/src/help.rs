//! Help for the names of procedures, macros and variables.
//!
//! Each definition carries its own documentation. The REPL's help and the manual's lists of
//! procedures both read it through this module.

use std::fmt;

use atomspace::Type;

use crate::compiler::Macro;
use crate::vm::ModuleId;
use crate::{Interpreter, Result, Symbol, Vm};

/// How to use a name, and what it does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Help {
    /// A form such as `(string-pad text width [char])`; for a variable, its name.
    pub usage: String,
    /// Empty if a script's own definition has no documentation.
    pub text: String,
}

impl fmt::Display for Help {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.usage)?;
        for line in self.text.lines() {
            write!(f, "\n  {}", line.trim())?;
        }
        Ok(())
    }
}

impl Help {
    /// Help for a procedure that is bound to `name`. The first word of `signature` is ignored,
    /// since the procedure may have been defined under another name.
    fn of_procedure(name: &str, signature: &str, text: &str) -> Help {
        let parameters = &signature[signature.find(' ').unwrap_or(signature.len())..];
        Help {
            usage: format!("({name}{parameters})"),
            text: text.into(),
        }
    }

    /// Splits a sentence such as `(when test form ...) runs the forms.` into usage and text.
    fn of_sentence(name: &str, sentence: &str) -> Help {
        let Some(end) = end_of_leading_form(sentence) else {
            return Help {
                usage: name.into(),
                text: sentence.into(),
            };
        };
        let mut text = sentence[end + 1..].trim_start().to_owned();
        if let Some(initial) = text.get_mut(..1) {
            initial.make_ascii_uppercase();
        }
        Help::of_procedure(name, &sentence[1..end], &text)
    }
}

/// The offset of the parenthesis that closes the form which `text` starts with.
fn end_of_leading_form(text: &str) -> Option<usize> {
    if !text.starts_with('(') {
        return None;
    }
    let mut depth = 0;
    for (offset, character) in text.char_indices() {
        match character {
            '(' => depth += 1,
            ')' if depth == 1 => return Some(offset),
            ')' => depth -= 1,
            _ => {}
        }
    }
    None
}

impl Vm {
    fn help(&mut self, module: ModuleId, name: &str) -> Result<Help> {
        let value = self.lookup_in(module, Symbol::new(name))?;
        if let Some(comment) = self
            .runtime
            .namespace()
            .help_comment(module, Symbol::new(name))
        {
            return Ok(Help::of_sentence(name, comment));
        }
        Ok(match (value.downcast(), value.documentation()) {
            (Some(Macro::Special(form)), _) => Help::of_procedure(name, form.usage, form.help),
            (Some(Macro::Rules(rules)), _) => {
                Help::of_sentence(name, rules.help.as_deref().unwrap_or(""))
            }
            (
                Some(
                    Macro::Procedure(expand)
                    | Macro::Transformer {
                        procedure: expand, ..
                    },
                ),
                _,
            ) => {
                let (signature, text) = expand.documentation().unwrap_or_default();
                Help::of_procedure(name, &signature, text)
            }
            (None, Some((signature, text))) => Help::of_procedure(name, &signature, text),
            (None, None) => Help {
                usage: format!("{name} is {}", value.brief()),
                text: String::new(),
            },
        })
    }
}

impl Interpreter {
    /// Every name that has a meaning at the top level, sorted.
    pub fn names(&self) -> Vec<String> {
        self.vm.runtime.namespace().visible_names(self.vm.module)
    }

    /// The built-in modules, sorted, each with the names that it defines. The core is `guile`.
    pub fn built_in_names(&self) -> Vec<(String, Vec<String>)> {
        self.vm.runtime.namespace().built_in_names()
    }

    /// Help for a name of the top level, of a built-in module that is not imported, or of a type.
    pub fn describe(&mut self, name: &str) -> Result<Help> {
        let unbound = match self.vm.help(self.vm.module, name) {
            Ok(help) => return Ok(help),
            Err(error) => error,
        };
        let name_symbol = Symbol::new(name);
        let provider = self
            .vm
            .runtime
            .namespace()
            .provider(name_symbol)
            .map(String::from);
        if let Some(module) = provider {
            let help = self.describe_in(&module, name)?;
            return Ok(Help {
                text: format!("{}\nNeeds (use-modules ({module})).", help.text),
                ..help
            });
        }

        let (_, text) = Type::named(name).and_then(Type::help).ok_or(unbound)?;
        Ok(Help {
            usage: name.into(),
            text: text.into(),
        })
    }

    /// Help for a name of a module, which is written as for [`Interpreter::import`].
    pub fn describe_in(&mut self, module: &str, name: &str) -> Result<Help> {
        let module = self.vm.require_module_named(module)?;
        self.vm.help(module, name)
    }
}
