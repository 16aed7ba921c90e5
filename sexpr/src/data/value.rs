//! The one type that holds any Scheme value.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use num_bigint::BigInt;
use num_complex::Complex64;
use num_rational::BigRational;
use num_traits::ToPrimitive;

use super::{
    Closure, Compound, Kind, ListIter, Native, NativeClosure, Pair, Shared, Symbol, Text,
    copy_with, move_with,
};

/// A Scheme value. Cloning is cheap, and a clone is `eq?` to its original.
///
/// `Display` prints as `display` does, and `Debug` as `write`.
// The hidden variants hold the machine's own representations. They would be private if a variant
// could be. Other crates reach them through the methods.
#[derive(Clone, Default)]
#[repr(u64)]
#[non_exhaustive]
pub enum Value {
    /// The result of a form that has none.
    #[default]
    Unspecified,
    /// The empty list.
    Nil,
    /// The end-of-file object.
    Eof,
    /// Marks a variable with no value yet. Scripts never see it.
    #[doc(hidden)]
    Unbound,
    /// What [`Vm::tail_call`](crate::Vm::tail_call) returns. Scripts never see it.
    #[doc(hidden)]
    TailCall,
    /// `#t` or `#f`.
    Bool(bool),
    /// An exact integer that fits 64 bits.
    Int(i64),
    /// An inexact number.
    Float(f64),
    /// A character.
    Char(char),
    /// A symbol.
    Symbol(Symbol),
    /// A keyword, such as `#:size`.
    Keyword(Symbol),
    /// A procedure from a table of natives.
    #[doc(hidden)]
    Native(&'static Native),
    /// A pair.
    #[doc(hidden)]
    Pair(Shared<Pair>),
    /// A procedure written in Scheme.
    #[doc(hidden)]
    Closure(Shared<Closure>),
    /// A vector, record, hash table or other container.
    #[doc(hidden)]
    Compound(Arc<Compound>),
    /// Several results at once.
    #[doc(hidden)]
    Values(Arc<Compound>),
    /// A string.
    #[doc(hidden)]
    String(Shared<Text>),
    /// An exact integer that does not fit 64 bits.
    #[doc(hidden)]
    Big(Arc<BigInt>),
    /// An exact fraction that is not whole.
    #[doc(hidden)]
    Ratio(Arc<BigRational>),
    /// A number with an imaginary part. It is always inexact.
    #[doc(hidden)]
    Complex(Arc<Complex64>),
    /// A native procedure with captured data.
    #[doc(hidden)]
    NativeClosure(Arc<NativeClosure>),
    /// An atom.
    Atom(atomspace::Atom),
    /// An Atomese value that is not an atom.
    #[doc(hidden)]
    Atomese(Arc<atomspace::Value>),
    /// A Rust object, such as a port or a thread.
    #[doc(hidden)]
    Foreign(Arc<Box<dyn Foreign>>),
}

/// A Rust object that scripts can hold. Objects are compared by identity.
pub trait Foreign: Any + Send + Sync {
    /// How the object prints, such as `#<mutex>`.
    fn describe(&self) -> String;
}

impl Value {
    /// Makes a pair.
    #[inline]
    pub fn cons(car: Value, cdr: Value) -> Value {
        Value::Pair(Pair::of(car, cdr))
    }

    /// Makes a list.
    pub fn list<I>(items: I) -> Value
    where
        I: IntoIterator<Item: Into<Value>, IntoIter: DoubleEndedIterator>,
    {
        Value::list_onto(items, Value::Nil)
    }

    /// Puts `items` in front of `tail`.
    pub fn list_onto<I>(items: I, tail: Value) -> Value
    where
        I: IntoIterator<Item: Into<Value>, IntoIter: DoubleEndedIterator>,
    {
        let mut items = items.into_iter().rev();
        let Some(last) = items.next() else {
            return tail;
        };
        let mut list = Pair::of(last.into(), tail);
        for item in items {
            let mut item = ManuallyDrop::new(item.into());
            list = Pair::build(|[car, cdr]| {
                move_with!(&mut item, |make| car.init_with(make));
                cdr.init_with(|| Value::Pair(list));
            });
        }
        Value::Pair(list)
    }

    /// Makes a vector.
    pub fn vector(items: Vec<Value>) -> Value {
        Value::compound(Kind::Vector, items)
    }

    /// Makes the result of a procedure that returns several values.
    pub fn values(items: &[Value]) -> Value {
        match items {
            [one] => one.clone(),
            _ => Value::Values(Compound::new(Kind::Vector, items.iter().cloned())),
        }
    }

    /// Makes a symbol.
    pub fn symbol(name: &str) -> Value {
        Value::Symbol(Symbol::new(name))
    }

    /// Wraps a Rust object.
    pub fn foreign(object: impl Foreign) -> Value {
        Value::Foreign(Arc::new(Box::new(object)))
    }

    pub(crate) fn compound(kind: Kind, items: impl IntoIterator<Item = Value>) -> Value {
        Value::Compound(Compound::new(kind, items))
    }

    /// Whether `if` takes this as true: anything but `#f`.
    #[inline]
    pub fn is_true(&self) -> bool {
        !matches!(self, Value::Bool(false))
    }

    /// Whether this is the empty list.
    #[inline]
    pub fn is_nil(&self) -> bool {
        matches!(self, Value::Nil)
    }

    /// Whether this is a number of any kind.
    pub fn is_number(&self) -> bool {
        matches!(
            self,
            Value::Int(_) | Value::Float(_) | Value::Big(_) | Value::Ratio(_) | Value::Complex(_)
        )
    }

    /// Whether this can be called.
    pub fn is_procedure(&self) -> bool {
        match self {
            Value::Closure(_) | Value::Native(_) | Value::NativeClosure(_) => true,
            Value::Compound(compound) => {
                matches!(compound.kind, Kind::Parameter | Kind::CaseLambda)
            }
            _ => false,
        }
    }

    /// The nearest double, if this is a real number.
    #[inline]
    pub fn to_f64(&self) -> Option<f64> {
        match self {
            Value::Int(n) => Some(*n as f64),
            Value::Float(x) => Some(*x),
            Value::Big(n) => n.to_f64(),
            Value::Ratio(r) => r.to_f64(),
            _ => None,
        }
    }

    /// The nearest complex number of doubles, if this is a number.
    pub(crate) fn to_complex(&self) -> Option<Complex64> {
        match self {
            Value::Complex(z) => Some(**z),
            real => Some(Complex64::new(real.to_f64()?, 0.0)),
        }
    }

    pub(crate) fn complex(z: Complex64) -> Value {
        Value::Complex(Arc::new(z))
    }

    /// The car and cdr, if this is a pair.
    #[inline]
    pub fn split(&self) -> Option<(Value, Value)> {
        match self {
            Value::Pair(pair) => Some((pair.car(), pair.cdr())),
            _ => None,
        }
    }

    /// Walks a list. It stops at the first cdr that is not a pair, or on finding a cycle.
    pub fn iter(&self) -> ListIter<'_> {
        ListIter::new(self)
    }

    /// The items, if this is a proper list.
    pub fn list_items(&self) -> Option<Vec<Value>> {
        let mut walk = self.iter();
        let mut items = Vec::new();
        walk.for_each_ref(|item| copy_with!(item, |make| items.extend(std::iter::once_with(make))));
        walk.rest().is_nil().then_some(items)
    }

    /// The items, if this is a vector.
    pub fn vector_items(&self) -> Option<Vec<Value>> {
        self.of_kind(Kind::Vector).map(|vector| vector.to_vec())
    }

    /// The wrapped Rust object, if it is a `T`.
    pub fn downcast<T: Foreign>(&self) -> Option<&T> {
        match self {
            Value::Foreign(object) => (&***object as &dyn Any).downcast_ref(),
            _ => None,
        }
    }

    /// Each of several results, or else the one value.
    pub fn into_values(self) -> Vec<Value> {
        match self {
            Value::Values(all) => all.to_vec(),
            one => vec![one],
        }
    }

    /// The first of several results, or else the one value.
    #[inline]
    pub(crate) fn first_value(self) -> Value {
        match self {
            Value::Values(ref all) => all.field(0),
            one => one,
        }
    }

    #[inline]
    pub(crate) fn of_kind(&self, kind: Kind) -> Option<&Arc<Compound>> {
        match self {
            Value::Compound(compound) if compound.kind == kind => Some(compound),
            _ => None,
        }
    }

    /// Whether dropping this does nothing.
    #[inline(always)]
    pub(crate) fn is_immediate(&self) -> bool {
        use Value::*;
        matches!(
            self,
            Unspecified
                | Nil
                | Eof
                | Unbound
                | TailCall
                | Bool(_)
                | Int(_)
                | Float(_)
                | Char(_)
                | Symbol(_)
                | Keyword(_)
                | Native(_)
        )
    }

    /// The address of a value that holds other values.
    #[inline]
    pub(crate) fn container_address(&self) -> Option<usize> {
        match self {
            Value::Pair(pair) => Some(Shared::as_ptr(pair) as usize),
            Value::Closure(closure) => Some(Shared::as_ptr(closure) as usize),
            Value::Compound(compound) | Value::Values(compound) => {
                Some(Arc::as_ptr(compound) as usize)
            }
            _ => None,
        }
    }

    /// The reference count of a value that holds other values.
    #[inline]
    pub(crate) fn reference_count(&self) -> Option<usize> {
        match self {
            Value::Pair(pair) => Some(Shared::strong_count(pair)),
            Value::Closure(closure) => Some(Shared::strong_count(closure)),
            Value::Compound(compound) | Value::Values(compound) => {
                Some(Arc::strong_count(compound))
            }
            _ => None,
        }
    }

    /// Whether this holds other values.
    #[inline(always)]
    pub(crate) fn is_container(&self) -> bool {
        matches!(
            self,
            Value::Pair(_) | Value::Closure(_) | Value::Compound(_) | Value::Values(_)
        )
    }
}

macro_rules! conversions {
    ($($from:ty => |$source:ident| $value:expr;)*) => {$(
        impl From<$from> for Value {
            #[inline]
            fn from($source: $from) -> Value {
                $value
            }
        }
    )*};
}

conversions! {
    () => |_unit| Value::Unspecified;
    bool => |truth| Value::Bool(truth);
    i32 => |integer| Value::Int(integer.into());
    u32 => |integer| Value::Int(integer.into());
    i64 => |integer| Value::Int(integer);
    u64 => |integer| match i64::try_from(integer) {
        Ok(small) => Value::Int(small),
        Err(_) => BigInt::from(integer).into(),
    };
    usize => |integer| (integer as u64).into();
    f64 => |float| Value::Float(float);
    char => |character| Value::Char(character);
    Symbol => |symbol| Value::Symbol(symbol);
    &str => |text| Value::String(Shared::new(Text::new(text.into())));
    String => |text| Value::String(Shared::new(Text::new(text.into())));
    &Value => |value| value.clone();
    BigInt => |integer| match integer.to_i64() {
        Some(small) => Value::Int(small),
        None => Value::Big(Arc::new(integer)),
    };
    BigRational => |ratio| if ratio.is_integer() {
        let (numerator, _) = ratio.into_raw();
        numerator.into()
    } else {
        Value::Ratio(Arc::new(ratio))
    };
    NativeClosure => |native| Value::NativeClosure(Arc::new(native));
    atomspace::Atom => |atom| Value::Atom(atom);
    atomspace::Value => |value| match value {
        atomspace::Value::Atom(atom) => Value::Atom(atom),
        other => Value::Atomese(Arc::new(other)),
    };
}

/// `None` becomes `#f`.
impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Value {
        option.map_or(Value::Bool(false), Into::into)
    }
}
