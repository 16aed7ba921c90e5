//! Grounded procedures: code outside Atomese that a node names, as in `rust: area`.
//!
//! The part before the colon is the language. A session keeps its Rust closures by name. For any
//! other language it keeps one callback, which looks the name up itself.

use std::sync::Arc;

use parking_lot::RwLock;
use smallvec::SmallVec;

use crate::depth::{CALL_OUT_LEVELS, descend};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::flow::visible_copy;
use crate::query::with_members;
use crate::session::Session;
use crate::stack::deep;
use crate::store::Atom;
use crate::value::Value;

/// Takes the name after the colon, and the arguments.
type Callback = dyn Fn(&mut Context, &str, &[Value]) -> Result<Value> + Send + Sync;

/// The callbacks of one session.
#[derive(Default)]
struct Procedures {
    by_language: RwLock<foldhash::HashMap<String, Arc<Callback>>>,
    rust_by_name: RwLock<foldhash::HashMap<String, Arc<Callback>>>,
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
        let callback: Arc<Callback> =
            Arc::new(move |context, _, arguments| procedure(context, arguments));
        let closures = &self.extension::<Procedures>().rust_by_name;
        // The closure that is replaced is dropped after the lock is released.
        let _replaced = closures.write().insert(name.into(), callback);
    }

    /// Hands the calls of all nodes named `PREFIX: NAME` to `call`, with that name.
    #[doc(hidden)]
    pub fn ground_language(
        &self,
        prefix: &str,
        call: impl Fn(&mut Context, &str, &[Value]) -> Result<Value> + Send + Sync + 'static,
    ) {
        let languages = &self.extension::<Procedures>().by_language;
        let _replaced = languages.write().insert(prefix.into(), Arc::new(call));
    }
}

/// Calls the procedure that a `GroundedSchema` or a `GroundedPredicate` names.
pub(super) fn call_grounded(
    context: &mut Context,
    node: &Atom,
    arguments: &[Value],
) -> Result<Value> {
    crate::exec::learn::check_call(context, arguments)?;
    let Some((language, name)) = node.name().split_once(':') else {
        let expected = "a name such as \"scm: area\"";
        return Err(Error::wrong_operand(
            "a grounded call",
            expected,
            &node.into(),
        ));
    };
    let language = language.trim();
    let name = name.trim();

    let procedures = context.session().extension::<Procedures>();
    let callback = match language {
        "rust" => procedures.rust_by_name.read().get(name).cloned(),
        _ => procedures.by_language.read().get(language).cloned(),
    };
    let Some(callback) = callback else {
        return Err(no_callback(language, node));
    };

    let mut memo = foldhash::HashMap::default();
    let mut passed = SmallVec::<[Value; 4]>::new();
    for argument in arguments {
        passed.push(match argument {
            Value::Atom(atom) => with_visible_copies(context, atom, &mut memo)?.into(),
            value => value.clone(),
        });
    }

    let result = descend(CALL_OUT_LEVELS, || callback(context, name, &passed));
    context.memo.note_change();
    result
}

#[cold]
fn no_callback(language: &str, node: &Atom) -> Error {
    let name = node.excerpt();
    match language {
        "rust" => Error::Undefined { name },
        "py" => Error::NeedsPython { name },
        _ => Error::Unsupported {
            what: format!("the language of {name}"),
        },
    }
}

/// Replaces an atom, or else its parts, by the space's copies. A link that a substitution made is
/// in no space and has no values, but a callback expects to find them.
fn with_visible_copies(
    context: &Context,
    atom: &Atom,
    memo: &mut foldhash::HashMap<Atom, Atom>,
) -> Result<Atom> {
    if atom.is_stored() || atom.members().is_empty() {
        return Ok(visible_copy(context, atom).into_owned());
    }
    if let Some(known) = memo.get(atom) {
        return Ok(known.clone());
    }

    let mut members = Vec::with_capacity(atom.members().len());
    for member in atom.members() {
        members.push(deep(|| with_visible_copies(context, member, memo))?);
    }
    let mut link = with_members(atom, &members)?;

    // A space that lacks a member lacks the link, and looking it up would cost its whole depth.
    let may_be_stored = atom.is_open() || members.iter().all(Atom::is_stored);
    if may_be_stored && let Some(copy) = context.space().find(&link) {
        link = copy;
    }
    memo.insert(atom.clone(), link.clone());
    Ok(link)
}
