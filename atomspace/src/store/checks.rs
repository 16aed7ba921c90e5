//! What each type of link demands of its members.

use std::borrow::Borrow;
use std::ops::RangeInclusive;

use super::{Atom, ByContent, scope};
use crate::error::{Error, Result};
use crate::types::*;

const MANY: usize = usize::MAX;

/// The first row that a type descends from applies.
const ARITIES: &[(&[Type], RangeInclusive<usize>)] = &[
    (
        &[
            SizeOfLink,
            TypeOfLink,
            KeysOfLink,
            MessagesOfLink,
            MinLink,
            MaxLink,
        ],
        0..=MANY,
    ),
    (&[TimeLink], 0..=0),
    (
        &[UniqueLink, ExecutionOutputLink, DecimateLink, ElementOfLink],
        2..=2,
    ),
    (
        &[
            PowLink,
            RandomNumberLink,
            ConvertLink,
            OnDeviceLink,
            ReshapeLink,
            AlongAxisLink,
        ],
        2..=2,
    ),
    (
        &[BoolLessThanLink, BoolGreaterThanLink, BoolEqualLink],
        2..=2,
    ),
    (&[WhereLink], 3..=3),
    (
        &[
            TransposeLink,
            SoftmaxLink,
            SortLink,
            ComponentsLink,
            MutualInformationLink,
        ],
        1..=1,
    ),
    (&[RowsOfLink, ColumnsOfLink], 1..=1),
    (
        &[
            SelectRowsLink,
            MatrixProductLink,
            ByRowLink,
            ByColumnLink,
            TopLink,
            DistancesLink,
        ],
        2..=2,
    ),
    (&[GatherLink], 1..=3),
    (&[ScatterLink, PassMessagesLink], 2..=3),
    (&[SparseMatrixLink, IncidenceMatrixLink], 1..=4),
    (&[NearestLink], 3..=5),
    (&[PageRankLink], 1..=5),
    (&[FilterLink, TypedVariableLink], 2..=2),
    (&[DualLink, TruthValueOfLink], 1..=1),
    (&[SetTVLink], 2..=2),
    (&[RangeLink], 1..=4),
    (&[FillLink, RandomVectorLink], 2..=3),
    (
        &[
            NumericFunctionLink,
            ImpulseLink,
            AtomSpaceOfLink,
            SleepLink,
            SexprColumn,
        ],
        1..=1,
    ),
    (&[QuoteLink, DontExecLink], 1..=1),
    (&[CollectionOfLink, IncomingOfLink], 1..=2),
    (&[IncrementValueLink, StoreValueOfLink], 3..=3),
    (&[FetchValueOfLink], 3..=4),
    (&[SetValueLink], 2..=4),
    (
        &[
            ValueOfLink,
            CondLink,
            DrainLink,
            LinkSignatureLink,
            ValueLiteralLink,
        ],
        1..=MANY,
    ),
    (&[ExecuteThreadedLink, PureExecLink, TriggerLink], 1..=MANY),
];

/// What may compute a vector of any kind.
const CALLS: &[Type] = &[
    ExecutionOutputLink,
    DefinedProcedureNode,
    PutLink,
    CondLink,
    FilterLink,
    ValueShimLink,
    ValueLiteralLink,
];
const NUMERIC: &[Type] = &[
    NumberNode,
    NumericOutputSig,
    BooleanOutputSig,
    SatisfyingLink,
    SetLink,
];
const TYPES: &[Type] = &[TypeNode, TypeOutputSig];
const CALLABLE: &[Type] = &[
    ProcedureNode,
    LambdaLink,
    RuleLink,
    FunctionLink,
    VirtualLink,
];

/// Refuses members with which the link could never work.
#[inline]
pub(super) fn check_members<M: Borrow<Atom>>(ty: Type, members: &[M]) -> Result<()> {
    if !ty.is_any(&[
        ExecutableLink,
        UniqueLink,
        NumericInputSig,
        CrispInputSig,
        TypedVariableLink,
    ]) {
        return Ok(());
    }
    let members: Vec<&Atom> = members.iter().map(Borrow::borrow).collect();
    check_arity(ty, &members)?;
    let demand = |members: &[&Atom], expected: &str, fits: &dyn Fn(&Atom) -> bool| {
        // A pattern has variables, or types, where the real members will be.
        let is_blank = |member: &Atom| {
            member
                .atom_type()
                .is_any(&[VariableNode, UnquoteLink, SignNode])
        };
        let misfit = members
            .iter()
            .find(|member| !fits(member) && !is_blank(member));
        misfit.map_or(Ok(()), |misfit| Err(refusal(ty, misfit, expected)))
    };
    let of = |families: &'static [&'static [Type]]| {
        move |member: &Atom| {
            families
                .iter()
                .any(|family| member.atom_type().is_any(family))
        }
    };
    let first = &members[..members.len().min(1)];
    if ty.is_a(UniqueLink) {
        check_binding(ty, &members)
    } else if ty.is_any(&[ScopeLink, VardeclOfLink]) {
        scope::check_members(ty, &members)
    } else if ty.is_a(TypedVariableLink) {
        demand(first, "a variable", &|_| false)?;
        demand(
            &members[first.len()..],
            "a type",
            &of(&[TYPES, &[IntervalLink]]),
        )
    } else if ty.is_a(FilterLink) {
        let is_defined = |name: &Atom| {
            name.space()
                .is_none_or(|home| home.binding_link(DefineLink, name).is_some())
        };
        demand(first, "defined yet", &|m| {
            !m.is_a(DefinedProcedureNode) || is_defined(m)
        })
    } else if ty.is_a(OnDeviceLink) {
        demand(first, "a node that names a device", &|m| {
            !m.is_link() || m.is_executable()
        })
    } else if ty.is_any(&[FetchValueOfLink, StoreValueOfLink]) {
        demand(
            members.get(2..3).unwrap_or_default(),
            "a StorageNode",
            &of(&[&[StorageNode]]),
        )
    } else if ty.is_any(&[GreaterThanLink, LessThanLink]) {
        // A query's test may read any value, since the type is known only for each grounding.
        let is_numeric = of(&[NUMERIC, CALLS, TYPES]);
        demand(&members, "numeric", &|side| {
            is_numeric(side) || (side.is_a(ValueOfLink) && side.is_open())
        })
    } else if ty.is_a(NumericInputSig) {
        demand(
            &members,
            "numeric (read a stored vector with FloatValueOf)",
            &of(&[NUMERIC, CALLS, TYPES]),
        )
    } else if ty.is_a(CrispInputSig) {
        let is_data = |m: &Atom| {
            m.is_link()
                && !m.is_executable()
                && !m
                    .atom_type()
                    .is_any(&[ChoiceLink, LambdaLink, TypeOutputSig])
        };
        demand(&members, "a condition (put a clause in a Present)", &|m| {
            ty.is_a(AndLink) || !(m.is_a(NumberNode) || is_data(m))
        })
    } else if ty.is_a(BooleanInputSig) {
        let expected = "a vector of bits (read a stored one with BoolValueOf)";
        demand(
            &members,
            expected,
            &of(&[&[BooleanOutputSig], CALLS, TYPES]),
        )
    } else if ty.is_a(ExecutionOutputLink) {
        demand(first, "something to call", &of(&[CALLABLE]))
    } else if ty.is_a(LinkSignatureLink) {
        demand(first, "a type", &of(&[TYPES]))
    } else if ty.is_a(CollectionOfLink) && members.len() == 2 {
        let is_collection =
            |m: &Atom| m.is_a(TypeNode) && !m.named_type().is_some_and(|t| t.is_a(Node));
        demand(first, "a type of link or of value", &is_collection)
    } else if ty.is_a(DrainLink) {
        demand(&members, "executable", &Atom::is_executable)
    } else if ty.is_a(CondLink)
        && first.iter().any(|first| first.is_a(ListLink))
        && members.len() > 1
    {
        demand(&members, "a List of a test and a branch", &|m| {
            m.is_a(ListLink) && m.members().len() == 2
        })
    } else if ty.is_a(ExecuteThreadedLink) && members.len() == 1 {
        demand(first, "a job", &|m| !m.is_a(NumberNode))
    } else {
        Ok(())
    }
}

fn refusal(ty: Type, misfit: &Atom, expected: &str) -> Error {
    Error::malformed(ty, format!("{} is not {expected}", misfit.excerpt()))
}

fn check_arity(ty: Type, members: &[&Atom]) -> Result<()> {
    let Some((_, arity)) = ARITIES.iter().find(|(types, _)| ty.is_any(types)) else {
        return Ok(());
    };
    if arity.contains(&members.len()) || members.iter().any(|member| member.is_a(GlobNode)) {
        return Ok(());
    }
    let wanted = match (*arity.start(), *arity.end()) {
        (1, 1) => "one member".into(),
        (1, MANY) => "at least one member".into(),
        (least, most) if least == most => format!("{least} members"),
        (least, most) => format!("{least} to {most} members"),
    };
    Err(Error::malformed(
        ty,
        format!("it takes {wanted}, but got {}", members.len()),
    ))
}

fn check_binding(ty: Type, members: &[&Atom]) -> Result<()> {
    let &[subject, body] = members else {
        return Ok(());
    };
    let is = |atom: &Atom, types: &[Type]| atom.atom_type().is_any(types) || atom.is_a(UnquoteLink);
    if ty.is_a(DefineLink) && !is(subject, &[DefinedProcedureNode, DefinedTypeNode]) {
        Err(refusal(
            ty,
            subject,
            "a DefinedSchema, DefinedProcedure, DefinedPredicate or DefinedType",
        ))
    } else if ty.is_a(PipeLink) && !is(subject, &[NameNode, VariableNode]) {
        Err(refusal(ty, subject, "a Name"))
    } else if ty.is_a(TypedAtomLink) && subject.is_a(VariableNode) {
        Err(refusal(
            ty,
            subject,
            "a constant (a variable takes TypedVariable)",
        ))
    } else if ty.is_a(TypedAtomLink) && !is(body, TYPES) {
        Err(refusal(ty, body, "a type"))
    } else {
        Ok(())
    }
}

/// Refuses links that can be evaluated, but that would state a falsehood if a space held them.
pub(super) fn check_storable(ty: Type, members: &[&Atom]) -> Result<()> {
    let closed = || members.iter().copied().filter(|member| member.is_closed());
    let constants = || closed().filter(|member| !member.is_executable());
    let reason = if ty.is_a(TriggerLink) {
        "it runs as it is made, and is never stored"
    } else if ty.is_a(DeleteLink) && closed().count() == members.len() {
        "without a free variable it acts as it is made, and is never stored"
    } else if ty.is_a(PresentLink) && closed().next().is_some() {
        "each member needs a free variable"
    } else if ty.is_a(ExclusiveLink) && distinct(constants()) < constants().count() {
        "a constant is repeated"
    } else if (ty.is_a(EqualLink) && distinct(constants()) > 1)
        || (ty.is_a(IdenticalLink) && distinct(closed()) > 1)
        || (ty.is_a(AlphaEqualLink) && shapes_differ(members)?)
    {
        "its members differ, so it could never hold"
    } else {
        return Ok(());
    };
    Err(Error::malformed(ty, reason))
}

fn distinct<'a>(atoms: impl Iterator<Item = &'a Atom>) -> usize {
    atoms
        .cloned()
        .map(ByContent)
        .collect::<foldhash::HashSet<_>>()
        .len()
}

fn shapes_differ(members: &[&Atom]) -> Result<bool> {
    let fixed = members
        .iter()
        .filter(|m| !m.is_executable() && !m.is_a(VariableNode));
    let shapes = fixed
        .map(|member| scope::shape(member))
        .collect::<Result<Vec<_>>>()?;
    Ok(distinct(shapes.iter()) > 1)
}

impl Atom {
    /// Whether executing the atom can give anything but the atom itself.
    #[inline]
    pub fn is_executable(&self) -> bool {
        let ty = self.atom_type();
        ty.is_any(&[
            ExecutableLink,
            EvaluatableLink,
            NameNode,
            DefinedProcedureNode,
        ]) && !ty.is_a(ChoiceLink)
    }
}
