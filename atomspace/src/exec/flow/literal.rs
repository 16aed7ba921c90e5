//! Values among the members of a link, such as the text in `(Equal (ValueOf a b) (StringValue "red"))`.
//!
//! A space holds only atoms, so a short value is spelt out as a `ValueLiteral` link. Any other is
//! wrapped in a shim, and the expression around it stays outside the space, to be freed with its
//! last handle. A loop over large vectors thus leaves nothing behind.

use std::ops::RangeFrom;

use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::term::{Term, wrong_arity, wrong_operand};
use crate::stack::deep;
use crate::store::Atom;
use crate::types::{self, *};
use crate::value::Value;

pub const RULES: Rules = &[(
    ValueLiteralLink,
    Pure(|_, link| read(link).map(Term::Value)),
)];

/// The most members of a value that is spelt out as soon as it enters a link.
const MAX_SPELT_MEMBERS: usize = 16;

/// The members of each type that are executed, and so may be values. The first row that fits applies.
const OPERANDS: &[(&[Type], RangeFrom<usize>)] = &[
    (&[SizeOfLink, TypeOfLink], 0..),
    (&[FetchValueOfLink], 3..),
    (
        &[KeysOfLink, MessagesOfLink, StoreValueOfLink],
        usize::MAX..,
    ),
    (
        &[
            SetValueLink,
            IncrementValueLink,
            ValueOfLink,
            SparseMatrixLink,
        ],
        2..,
    ),
    (
        &[
            GatherLink,
            ScatterLink,
            LinkSignatureLink,
            ExecutionOutputLink,
            FilterLink,
        ],
        1..,
    ),
    (
        &[
            DefineLink,
            PipeLink,
            QueryLink,
            PutLink,
            RuleLink,
            OnDeviceLink,
        ],
        1..,
    ),
    (
        &[
            EqualLink,
            AlphaEqualLink,
            ExclusiveLink,
            CondLink,
            LambdaLink,
        ],
        0..,
    ),
    (
        &[
            NumericInputSig,
            BooleanInputSig,
            MatrixLink,
            Column,
            ElementOfLink,
            DecimateLink,
        ],
        0..,
    ),
    (
        &[CollectionOfLink, ConcatenateLink, SplitLink, JsonSplitLink],
        0..,
    ),
];

/// The value that a `ValueLiteral` spells.
fn read(link: &Atom) -> Result<Value> {
    let [ty, parts @ ..] = link.members() else {
        return Err(wrong_arity(link, "a Type"));
    };
    let numbers = || match parts {
        [only] => only
            .numbers()
            .ok_or_else(|| wrong_operand(link, "a Number", &only.into())),
        _ => Err(wrong_arity(link, "a Type and one Number")),
    };
    let member = |part: &Atom| {
        if part.is_a(ValueLiteralLink) {
            deep(|| read(part))
        } else {
            Ok(part.to_value())
        }
    };
    Ok(match ty.named_type() {
        Some(types::VoidValue) => Value::Void,
        Some(types::FloatValue) => Value::Float(numbers()?.clone()),
        Some(types::Float32Value) => Value::Float32(numbers()?.iter().map(|&n| n as f32).collect()),
        Some(types::BoolValue) => Value::Bool(numbers()?.iter().map(|&n| n != 0.0).collect()),
        Some(types::StringValue) => {
            Value::String(parts.iter().map(|part| part.name().into()).collect())
        }
        Some(types::LinkValue) => Value::Link(parts.iter().map(member).collect::<Result<_>>()?),
        _ => return Err(wrong_operand(link, "the Type of a plain value", &ty.into())),
    })
}

/// The `ValueLiteral` of a plain value.
fn spell(value: &Value) -> Result<Atom> {
    let mut members = vec![Atom::node(TypeNode, value.value_type().name())?];
    match value {
        Value::Atom(atom) => return Ok(atom.clone()),
        Value::Void => {}
        Value::Float(_) | Value::Float32(_) => members.push(Atom::number(value.to_floats()?)?),
        Value::Bool(bits) => {
            members.push(Atom::number(Vec::from_iter(
                bits.iter().map(|&bit| f64::from(bit)),
            ))?);
        }
        Value::String(texts) => {
            for text in texts {
                members.push(Atom::node(ItemNode, text)?);
            }
        }
        Value::Link(items) => {
            for item in items {
                members.push(deep(|| spell(item))?);
            }
        }
        Value::Section(_) | Value::Foreign(_) => {
            let expected = "plain values (set any other on an atom, and read it with ValueOf)";
            return Err(Error::wrong_operand("a stored expression", expected, value));
        }
    }
    Atom::link(ValueLiteralLink, &members)
}

fn is_short(value: &Value) -> bool {
    let len = match value {
        Value::Void | Value::Atom(_) => 0,
        Value::Float(items) => items.len(),
        Value::Float32(items) => items.len(),
        Value::Bool(items) => items.len(),
        Value::String(items) => items.len(),
        Value::Link(items) if items.iter().all(|item| item.as_atom().is_some()) => items.len(),
        _ => usize::MAX,
    };
    len <= MAX_SPELT_MEMBERS
}

/// The same atom, with a `ValueLiteral` for each shim.
fn without_shims(atom: &Atom, done: &mut foldhash::HashMap<Atom, Atom>) -> Result<Atom> {
    if let Some(value) = atom.shim_value() {
        return spell(value);
    }
    if atom.is_stored() || !atom.is_link() {
        return Ok(atom.clone());
    }
    if let Some(known) = done.get(atom) {
        return Ok(known.clone());
    }
    let mut members = Vec::with_capacity(atom.members().len());
    for member in atom.members() {
        members.push(deep(|| without_shims(member, done))?);
    }
    let is_same = members == atom.members();
    let link = if is_same {
        atom.clone()
    } else {
        Atom::unchecked_link(atom.atom_type(), &members)?
    };
    done.insert(atom.clone(), link.clone());
    Ok(link)
}

impl Atom {
    /// The member that stands for `value` at this position of a link of type `ty`.
    /// It is an error if that link has no use for a value there.
    #[doc(hidden)]
    pub fn operand_for(value: &Value, ty: Type, position: usize) -> Result<Self> {
        let operands = OPERANDS.iter().find(|(types, _)| ty.is_any(types));
        if !operands.is_some_and(|(_, positions)| positions.contains(&position)) {
            let reason = format!(
                "member {} is the value {}, where an atom is needed; \
                 to put a value on an atom, use cog-set-value!",
                position + 1,
                value.excerpt()
            );
            return Err(Error::malformed(ty, reason));
        }
        if is_short(value) {
            spell(value)
        } else {
            Self::from_value(value.clone())
        }
    }

    /// Whether this expression holds a shim, so that no space could hold it as it is.
    pub(in crate::exec) fn holds_a_value(&self) -> bool {
        let mut waiting = vec![self];
        let mut visited = foldhash::HashSet::default();
        while let Some(part) = waiting.pop() {
            if part.shim_value().is_some() {
                return true;
            }
            if !part.is_stored() && visited.insert(part.id()) {
                waiting.extend(part.members());
            }
        }
        false
    }

    /// Whether executing this atom gives a value that was written among a link's members.
    pub(in crate::exec) fn is_constant_value(&self) -> bool {
        self.atom_type().is_any(&[ValueLiteralLink, ValueShimLink])
    }
}

/// Makes a link of which some member holds a value.
#[cold]
pub(in crate::exec) fn link_around_values(
    context: &mut Context,
    ty: Type,
    members: &[&Atom],
) -> Result<Atom> {
    let link = Atom::link(ty, members)?;
    if link.is_executable() || ty.is_a(LambdaLink) {
        return Ok(link);
    }
    context
        .space()
        .add(&without_shims(&link, &mut foldhash::HashMap::default())?)
}
