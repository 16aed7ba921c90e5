//! Values among the members of a link, as in `(Equal (ValueOf a b) (StringValue "red"))`.
//!
//! A space holds only atoms, so a short value is spelt out as a `ValueLiteral` link. Any other is
//! wrapped in a *shim*, which is an atom that executes to the value and that no space can hold. The
//! expression around a shim stays outside the space, and is freed with its last handle. So a loop
//! over large vectors leaves nothing behind.

use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::term::{Term, wrong_arity, wrong_operand};
use crate::query::with_members;
use crate::stack::deep;
use crate::store::Atom;
use crate::types::{self, *};
use crate::value::{Value, Vector};

pub(super) const RULES: Rules = &[(
    ValueLiteralLink,
    Pure(|_, link| read(link).map(Term::Value)),
)];

/// A value with at most so many members is spelt out as soon as it enters a link.
const MAX_SPELT_MEMBERS: usize = 16;

/// The position from which on a link's members are executed, and so may be values.
fn first_operand(ty: Type) -> Option<usize> {
    const FROM_FIRST: &[Type] = &[
        AlphaEqualLink,
        BooleanInputSig,
        CollectionOfLink,
        Column,
        ConcatenateLink,
        CondLink,
        DecimateLink,
        ElementOfLink,
        EqualLink,
        ExclusiveLink,
        JsonSplitLink,
        LambdaLink,
        MatrixLink,
        NumericInputSig,
        SplitLink,
    ];
    const FROM_SECOND: &[Type] = &[
        DefineLink,
        ExecutionOutputLink,
        FilterLink,
        GatherLink,
        LinkSignatureLink,
        OnDeviceLink,
        PipeLink,
        PutLink,
        QueryLink,
        RuleLink,
        ScatterLink,
    ];
    const FROM_THIRD: &[Type] = &[IncrementValueLink, SetValueLink, ValueOfLink];

    // Some of these types descend from later ones, so the order counts.
    if ty.is_any(&[SizeOfLink, TypeOfLink]) {
        Some(0)
    } else if ty.is_a(FetchValueOfLink) {
        Some(3)
    } else if ty.is_any(&[KeysOfLink, MessagesOfLink, StoreValueOfLink]) {
        None
    } else if ty.is_any(FROM_THIRD) {
        Some(2)
    } else if ty.is_any(FROM_SECOND) {
        Some(1)
    } else if ty.is_any(FROM_FIRST) {
        Some(0)
    } else {
        None
    }
}

/// The value that a `ValueLiteral` spells.
fn read(link: &Atom) -> Result<Value> {
    let [ty, parts @ ..] = link.members() else {
        return Err(wrong_arity(link, "a Type"));
    };
    Ok(match ty.named_type() {
        Some(types::VoidValue) => Value::Void,
        Some(types::FloatValue) => Value::Float(numbers_in(link)?.clone()),
        Some(types::Float32Value) => Value::Float32(
            numbers_in(link)?
                .iter()
                .map(|&number| number as f32)
                .collect(),
        ),
        Some(types::BoolValue) => Value::Bool(
            numbers_in(link)?
                .iter()
                .map(|&number| number != 0.0)
                .collect(),
        ),
        Some(types::StringValue) => {
            Value::String(parts.iter().map(|part| part.name().into()).collect())
        }
        Some(types::LinkValue) => {
            Value::Link(parts.iter().map(read_member).collect::<Result<_>>()?)
        }
        _ => return Err(wrong_operand(link, "the Type of a plain value", &ty.into())),
    })
}

fn numbers_in(link: &Atom) -> Result<&Vector<f64>> {
    let [_, number] = link.members() else {
        return Err(wrong_arity(link, "a Type and one Number"));
    };
    number
        .numbers()
        .ok_or_else(|| wrong_operand(link, "a Number", &number.into()))
}

fn read_member(member: &Atom) -> Result<Value> {
    if member.is_a(ValueLiteralLink) {
        deep(|| read(member))
    } else {
        Ok(member.to_value())
    }
}

/// The `ValueLiteral` of a plain value.
fn spell(value: &Value) -> Result<Atom> {
    let mut members = vec![Atom::node(TypeNode, value.value_type().name())?];
    match value {
        Value::Atom(atom) => return Ok(atom.clone()),
        Value::Void => {}
        Value::Float(_) | Value::Float32(_) => members.push(Atom::number(value.to_floats()?)?),
        Value::Bool(bits) => {
            let numbers: Vec<f64> = bits.iter().copied().map(f64::from).collect();
            members.push(Atom::number(numbers)?);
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
fn without_shims(atom: &Atom, memo: &mut foldhash::HashMap<Atom, Atom>) -> Result<Atom> {
    if let Some(value) = atom.shim_value() {
        return spell(value);
    }
    if atom.is_stored() || !atom.is_link() {
        return Ok(atom.clone());
    }
    if let Some(known) = memo.get(atom) {
        return Ok(known.clone());
    }
    let mut members = Vec::with_capacity(atom.members().len());
    for member in atom.members() {
        members.push(deep(|| without_shims(member, memo))?);
    }
    let link = with_members(atom, &members)?;
    memo.insert(atom.clone(), link.clone());
    Ok(link)
}

impl Atom {
    /// The member that stands for `value` at this position of a link of type `ty`.
    /// It is an error if that link has no use for a value there.
    #[doc(hidden)]
    pub fn operand_for(value: &Value, ty: Type, position: usize) -> Result<Self> {
        if first_operand(ty).is_none_or(|first| position < first) {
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
}

/// Whether an expression holds a shim, so that no space could hold it as it is.
pub(in crate::exec) fn holds_a_shim(expression: &Atom) -> bool {
    let mut waiting = vec![expression];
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

/// Whether an atom stands for a value that was written among a link's members.
pub(in crate::exec) fn is_constant_value(atom: &Atom) -> bool {
    atom.atom_type().is_any(&[ValueLiteralLink, ValueShimLink])
}

/// Makes a link of which some member holds a shim. An expression stays outside the space. Any other
/// link is added to it, with its values spelt out.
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
    let spelt = without_shims(&link, &mut foldhash::HashMap::default())?;
    context.space().add(&spelt)
}
