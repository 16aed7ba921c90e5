//! What names are for. The REPL's help and the manual's lists of procedures both come from here.

use std::fmt;

use atomspace::Type;

use crate::compiler::{Macro, SPECIAL_FORMS};
use crate::vm::ModuleId;
use crate::{Interpreter, Result, Symbol, Value, Vm};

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
        self.text
            .lines()
            .try_for_each(|line| write!(f, "\n  {}", line.trim()))
    }
}

impl Help {
    /// `signature` starts with the name that a procedure was made under, which may be another.
    fn of_procedure(name: &str, signature: &str, text: &str) -> Help {
        let parameters = signature.find(' ').map_or("", |at| &signature[at..]);
        Help {
            usage: format!("({name}{parameters})"),
            text: text.into(),
        }
    }

    /// Takes apart a sentence such as `(when test form ...) runs the forms.`
    fn of_sentence(name: &str, sentence: &str) -> Help {
        let mut depth = 0;
        let closes_all = |c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        };
        let Some(end) = sentence
            .find(closes_all)
            .filter(|_| sentence.starts_with('('))
        else {
            return Help {
                usage: name.into(),
                text: sentence.into(),
            };
        };
        let mut rest = sentence[end + 1..].trim_start().chars();
        let text: String = rest
            .next()
            .map(|it| it.to_ascii_uppercase())
            .into_iter()
            .chain(rest)
            .collect();
        Help::of_procedure(name, &sentence[1..end], &text)
    }
}

impl Vm {
    fn help(&mut self, module: ModuleId, name: &str) -> Result<Help> {
        let value = self.lookup_in(module, Symbol::new(name))?;
        if let Some(remark) = self.runtime.namespace().remark(module, Symbol::new(name)) {
            return Ok(Help::of_sentence(name, remark));
        }
        Ok(match (value.downcast(), value.documentation()) {
            (Some(Macro::Special(usage, _)), _) => {
                let form = SPECIAL_FORMS.iter().find(|it| it.0 == *usage);
                Help::of_procedure(name, usage, form.map_or("", |it| it.1))
            }
            (Some(Macro::Rules(rules)), _) => {
                Help::of_sentence(name, rules.help.as_deref().unwrap_or(""))
            }
            (Some(Macro::Procedure(expand)), _) => {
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
        let provider = self
            .vm
            .runtime
            .namespace()
            .provider(Symbol::new(name))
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
        let module = self
            .vm
            .require_module(&Value::list(module.split(' ').map(Value::symbol)))?;
        self.vm.help(module, name)
    }
}
