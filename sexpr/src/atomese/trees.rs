//! The constructor of `SexprAst`, which takes text to parse, symbols, lists and atoms.

use atomspace::Atom;
use atomspace::types::SexprAst;

use crate::limits::MAX_SEXPR_AST_DEPTH;
use crate::{Args, Error, Result, Value};

pub(super) fn tree(args: Args<'_>) -> Result<Atom> {
    match &args[..] {
        [Value::String(text)] => Ok(Atom::syntax_tree(&text.as_str())?),
        [only @ (Value::Symbol(_) | Value::Pair(_) | Value::Nil)] => member(only, 0),
        all => member(&Value::list(all.to_vec()), 0),
    }
}

fn member(item: &Value, depth: usize) -> Result<Atom> {
    if let Some(atom) = item.as_live_atom() {
        return Ok(atom.clone());
    }
    Ok(match (item, item.list_items()) {
        (Value::Symbol(word), _) => Atom::node(SexprAst, word.name())?,
        (Value::String(text), _) => {
            let escaped = text.as_str().replace('\\', "\\\\").replace('"', "\\\"");
            Atom::node(SexprAst, &format!("\"{escaped}\""))?
        }
        (_, Some(_)) if depth == MAX_SEXPR_AST_DEPTH => {
            return Err(atomspace::Error::Limit {
                what: "nested lists in a SexprAst",
                limit: MAX_SEXPR_AST_DEPTH,
            }
            .into());
        }
        (_, Some(items)) => {
            let members: Vec<Atom> = items
                .iter()
                .map(|inner| member(inner, depth + 1))
                .collect::<Result<_>>()?;
            Atom::link(SexprAst, &members)?
        }
        _ => {
            return Err(Error::wrong_type(
                0,
                "a symbol, a string, an atom or a list of those",
                item,
            ));
        }
    })
}
