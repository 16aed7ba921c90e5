//! Grounded procedures: code outside Atomese that a node names, as in `rust: area`.

use std::fmt;
use std::sync::Arc;

use parking_lot::RwLock;
use smallvec::SmallVec;

use crate::depth::{CALL_OUT_LEVELS, descend};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::flow::seen;
use crate::session::Session;
use crate::stack::deep;
use crate::store::Atom;
use crate::value::Value;

type Language = dyn Fn(&mut Context, &str, &[Value]) -> Result<Value> + Send + Sync;

/// A session's languages by prefix, and its Rust closures by name.
#[derive(Default)]
pub(crate) struct Procedures {
    languages: RwLock<foldhash::HashMap<String, Arc<Language>>>,
    closures: RwLock<foldhash::HashMap<String, Arc<Language>>>,
}

impl fmt::Debug for Procedures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.closures.read().keys()).finish()
    }
}

impl Session {
    /// Lets `(GroundedSchema "rust: NAME")` and `(GroundedPredicate "rust: NAME")` call a closure,
    /// from any thread. A predicate answers with a `BoolValue`.
    ///
    /// ```
    /// use atomese_atomspace::{AtomSpace, Context, Session, Value, types::*};
    ///
    /// let (session, space) = (Session::new(), AtomSpace::new());
    /// session.ground("count", |_, arguments| Ok([arguments.len() as f64].into()));
    /// let count = space.node(GroundedSchemaNode, "rust: count")?;
    /// let call = space.link(ExecutionOutputLink, &[count, space.node(ItemNode, "one")?])?;
    /// assert_eq!(Context::new(&session, space).execute(&call)?, Value::from([1.0]));
    /// # Ok::<(), atomese_atomspace::Error>(())
    /// ```
    pub fn ground(
        &self,
        name: &str,
        procedure: impl Fn(&mut Context, &[Value]) -> Result<Value> + Send + Sync + 'static,
    ) {
        let procedure: Arc<Language> =
            Arc::new(move |context, _, arguments| procedure(context, arguments));
        let _replaced = self
            .extension::<Procedures>()
            .closures
            .write()
            .insert(name.into(), procedure);
    }

    /// Hands the calls of all nodes named `PREFIX: NAME` to `call`, with that name.
    #[doc(hidden)]
    pub fn ground_language(
        &self,
        prefix: &str,
        call: impl Fn(&mut Context, &str, &[Value]) -> Result<Value> + Send + Sync + 'static,
    ) {
        let _replaced = self
            .extension::<Procedures>()
            .languages
            .write()
            .insert(prefix.into(), Arc::new(call));
    }
}

pub(super) fn call_grounded(
    context: &mut Context,
    node: &Atom,
    arguments: &[Value],
) -> Result<Value> {
    let unnamed = || {
        Error::wrong_operand(
            "a grounded call",
            "a name such as \"scm: area\"",
            &node.into(),
        )
    };
    let (prefix, name) = node.name().split_once(':').ok_or_else(unnamed)?;
    let (prefix, name, known) = (
        prefix.trim(),
        name.trim(),
        context.session().extension::<Procedures>(),
    );
    let found = if prefix == "rust" {
        known.closures.read().get(name).cloned()
    } else {
        known.languages.read().get(prefix).cloned()
    };
    let call = found.ok_or_else(|| match prefix {
        "rust" => Error::Undefined {
            name: node.excerpt(),
        },
        "py" => Error::Unsupported {
            what: format!("calling Python, as {} does,", node.excerpt()),
        },
        _ => Error::Unsupported {
            what: format!("the language of {}", node.excerpt()),
        },
    })?;
    let mut made = foldhash::HashMap::default();
    let arguments = arguments.iter().map(|argument| match argument {
        Value::Atom(atom) => seen_throughout(context, atom, &mut made).map(Value::Atom),
        value => Ok(value.clone()),
    });
    let arguments = arguments.collect::<Result<SmallVec<[Value; 4]>>>()?;
    let result = descend(CALL_OUT_LEVELS, || call(context, name, &arguments));
    context.memo.note_change();
    result
}

/// A filled-in link belongs to no space, and has no values. This puts the space's copies, which
/// have them, in place of it or of its parts.
fn seen_throughout(
    context: &Context,
    atom: &Atom,
    made: &mut foldhash::HashMap<Atom, Atom>,
) -> Result<Atom> {
    if atom.is_stored() || atom.members().is_empty() {
        return Ok(seen(context, atom).into_owned());
    } else if let Some(known) = made.get(atom) {
        return Ok(known.clone());
    }
    let members: Vec<Atom> = deep(|| {
        atom.members()
            .iter()
            .map(|it| seen_throughout(context, it, made))
            .collect::<Result<_>>()
    })?;
    let link = if members == atom.members() {
        atom.clone()
    } else {
        Atom::unchecked_link(atom.atom_type(), &members)?
    };
    // A space that lacks a member lacks the link, and looking it up would cost its whole depth.
    let may_be_stored = atom.is_open() || members.iter().all(Atom::is_stored);
    let link = may_be_stored
        .then(|| context.space().find(&link))
        .flatten()
        .unwrap_or(link);
    made.insert(atom.clone(), link.clone());
    Ok(link)
}
