//! What the other crates of Atomese need from this one, beyond its public API.
//!
//! Nothing here is stable. Each extension trait forwards to the crate-private method of the same
//! name, where the documentation is.

use std::any::Any;
use std::borrow::{Borrow, Cow};

use crate::matrix::Matrix;
pub use crate::query::Engine;
pub use crate::select::column::TableColumn;
pub use crate::store::{
    ChangeFeed, FrameChanges, FreezeGuard, NodeDictionary, OpenTransaction, TransactionHandle,
    WorkerAccess, WriteGuard, WriteSink, add_implicitly, can_be_rows, promotion_count,
};
pub use crate::unique_id::unique_id;
pub use crate::value::array_parts::{ArrayMaker, ArrayParts, Elements};
pub use crate::value::{NarrowValue, plain_vector};
use crate::{Atom, AtomSpace, Context, Queue, Result, Session, Type, Value};
pub use tensor::Packing;

/// The unquoted, unbound variables of an atom, in order of first appearance.
pub fn free_variables(atom: &Atom) -> Vec<Atom> {
    crate::store::scope::free_variables(&[atom])
}

/// The columns of a table, unless it was made of rows.
pub fn packed_columns(table: &crate::select::Table) -> Option<&[TableColumn]> {
    table.packed_columns()
}

/// Passwords in the URLs of storage nodes.
pub mod passwords {
    pub use crate::passwords::{mask, restore};
}

/// The parts of the syntax that Scheme and storage share with the loader.
pub mod text {
    pub use crate::float_text::{Decimal, Shortest};
    pub use crate::limits::MAX_RECORD_BYTES;
    pub use crate::text::diagnostic::{SourceLine, report};
    pub use crate::text::forms::{Brackets, items};
    pub use crate::text::lexer::{
        BYTE_ORDER_MARK, Lexer, Token, TokenKind, Unfinished, is_delimiter,
    };
    pub use crate::text::loader::is_wide_or_binary;
    pub use crate::text::numeral::Numeral;
    pub use crate::text::strings::{BadEscape, ESCAPES, code_point, unescape};
    pub use crate::text::writer::{Writer, declaration};
}

/// Foreign values in a form that can be saved.
pub mod recipe {
    pub use crate::value::recipe::{Enclosing, Recipe, RecipeOf, holds_more_than, save};
}

/// Declares a trait whose methods call the inherent methods of the same names.
macro_rules! forward {
    (trait $name:ident for $ty:ty {
        $(fn $method:ident(&self $(, $argument:ident: $argument_type:ty)*) $(-> $result:ty)?;)*
    }) => {
        pub trait $name {
            $(fn $method(&self $(, $argument: $argument_type)*) $(-> $result)?;)*
        }

        impl $name for $ty {
            $(#[inline]
            fn $method(&self $(, $argument: $argument_type)*) $(-> $result)? {
                <$ty>::$method(self $(, $argument)*)
            })*
        }
    };
}

forward! {
    trait AtomExt for Atom {
        fn revived(&self) -> Result<Atom>;
        fn entries(&self) -> Vec<(Atom, Value)>;
        fn boxed_value(&self, key: &Atom) -> Option<Value>;
        fn is_key_flag(&self) -> bool;
        fn is_question(&self) -> bool;
        fn is_implicit(&self) -> bool;
        fn is_syntax(&self) -> bool;
        fn members_in_hash_order(&self) -> Cow<'_, [Atom]>;
        fn alpha_form(
            &self,
            constant: &dyn Fn(&Atom) -> u64,
            compound: &dyn Fn(Type, &[u64]) -> u64
        ) -> Result<u64>;
    }
}

forward! {
    trait SpaceExt for AtomSpace {
        fn begin_write(&self) -> Result<WriteGuard>;
        fn begin_transaction(&self) -> Result<OpenTransaction>;
        fn freeze(&self) -> Result<FreezeGuard>;
        fn increment_any(&self, atom: &Atom, key: &Atom, amounts: &[f64]) -> Result<Atom>;
        fn keeps_rows_lazy(&self, count: usize) -> bool;
        fn lazy_row_count(&self) -> usize;
        fn own_and_hidden(&self) -> (Vec<Atom>, Vec<Atom>);
        fn own_copy(&self, atom: &Atom) -> Option<Atom>;
        fn hidden_copy(&self, atom: &Atom) -> Option<Atom>;
        fn insert_own_copy(&self, content: &Atom, members: &[Atom]) -> Result<Atom>;
        fn hide_own_copy(&self, own: &Atom) -> Result<()>;
        fn hide_content(&self, content: &Atom) -> Result<()>;
        fn forget_content(&self, content: &Atom) -> Result<()>;
        fn listed_spaces(&self) -> Vec<AtomSpace>;
        fn unlisted(&self) -> Vec<AtomSpace>;
        fn add_unlisted(&self, frame: &AtomSpace);
        fn remove_unlisted(&self, frame: &AtomSpace);
    }
}

forward! {
    trait QueueExt for Queue {
        fn put_back(&self, item: Value);
    }
}

forward! {
    trait MatrixExt for Matrix {
        fn has_parallel_edges(&self) -> bool;
        fn with_parallel_edges(&self) -> Matrix;
    }
}

pub trait TypeExt {
    fn number(self) -> u16;
    fn needs_declaring(self) -> bool;
    fn has_long_integers(self) -> bool;
}

impl TypeExt for Type {
    #[inline]
    fn number(self) -> u16 {
        Type::number(self)
    }

    fn needs_declaring(self) -> bool {
        Type::needs_declaring(self)
    }

    fn has_long_integers(self) -> bool {
        Type::has_long_integers(self)
    }
}

/// The session's one value of type `T`, made on first use.
pub fn session_extension<T: Any + Default + Send + Sync>(session: &Session) -> &T {
    session.extension()
}

/// Says which engine runs the queries that both can, so that a test can compare the two.
pub fn force_engine(context: &mut Context, engine: Engine) {
    context.engine = engine;
}

/// Says that so many bytes are being loaded for later work, so that a GPU can start meanwhile.
pub fn anticipate_data(context: &Context, bytes: usize) {
    context.runtime().anticipate(bytes);
}

/// Lets no GPU start in the background any more. Returns whether a start or a build is under way.
pub fn stop_starting_devices() -> bool {
    tensor::Devices::of_process().stop()
}

pub fn declare_stored_type(name: &str, parents: &[Type]) -> Result<Type> {
    Type::declare_stored(name, parents)
}

pub fn type_from_number(number: u16) -> Option<Type> {
    Type::from_number(number)
}

#[inline]
pub fn unchecked_link<M: Borrow<Atom>>(ty: Type, members: &[M]) -> Result<Atom> {
    Atom::unchecked_link(ty, members)
}

pub fn long_integers(ty: Type, integers: &[i128]) -> Result<Value> {
    Value::long_integers(ty, integers)
}
