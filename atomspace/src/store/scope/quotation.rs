//! What `Quote`, `Unquote` and `LocalQuote` do to the variables below them.

use std::borrow::Borrow;

use crate::store::Atom;
use crate::types::{self, Type};

/// How many Quotes, less Unquotes, lie around the members of a link of this type. `around` is that
/// number for the link itself.
pub(crate) fn quotation_inside(ty: Type, around: i32) -> i32 {
    around + i32::from(ty.is_a(types::QuoteLink)) - i32::from(ty.is_a(types::UnquoteLink))
}

/// The member of a LocalQuote, if it is a scope. It is then a plain link, and binds nothing.
#[inline]
pub(crate) fn locally_quoted_scope<M: Borrow<Atom>>(ty: Type, members: &[M]) -> Option<&Atom> {
    match members {
        [inner] if ty == types::LocalQuoteLink && inner.borrow().is_a(types::ScopeLink) => {
            Some(inner.borrow())
        }
        _ => None,
    }
}

/// How a walk over a term reads a scope in a LocalQuote.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum LocalQuotes {
    /// As a plain link. This is what the term means.
    #[default]
    Honoured,
    /// As any other scope. The stored format fixes this for hashes, and for which links are valid.
    Ignored,
}

impl LocalQuotes {
    /// Whether a term may hold a variable that a scope around it could bind.
    #[inline]
    pub fn is_open(self, term: &Atom) -> bool {
        match self {
            Self::Honoured => term.is_open(),
            Self::Ignored => term.has_variable(),
        }
    }

    /// The scope that `link` makes a plain link, if there is one.
    pub fn plain_scope_in(self, link: &Atom) -> Option<&Atom> {
        locally_quoted_scope(link.atom_type(), link.members()).filter(|_| self == Self::Honoured)
    }
}
