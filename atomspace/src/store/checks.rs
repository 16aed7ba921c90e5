//! Validation of links: how many members each type takes, and of what kind.
//!
//! These checks refuse only links that could never work. Scopes have theirs in `scope::checks`.

use std::borrow::Borrow;
use std::ops::RangeInclusive;

use super::{Atom, ByContent, scope};
use crate::error::{Error, Result};
use crate::types::*;

const MANY: usize = usize::MAX;

/// How many members links take. The first row that a type descends from applies.
#[rustfmt::skip]
const ARITIES: &[(&[Type], RangeInclusive<usize>)] = &[
    (&[SizeOfLink, TypeOfLink, KeysOfLink, MessagesOfLink, MinLink, MaxLink], 0..=MANY),
    (&[TimeLink], 0..=0),
    (&[UniqueLink, ExecutionOutputLink, DecimateLink, ElementOfLink], 2..=2),
    (&[PowLink, RandomNumberLink, ConvertLink, OnDeviceLink, ReshapeLink, AlongAxisLink], 2..=2),
    (&[BoolLessThanLink, BoolGreaterThanLink, BoolEqualLink], 2..=2),
    (&[WhereLink], 3..=3),
    (&[TransposeLink, SoftmaxLink, SortLink, ComponentsLink, MutualInformationLink], 1..=1),
    (&[RowsOfLink, ColumnsOfLink], 1..=1),
    (&[SelectRowsLink, ByRowLink, ByColumnLink, TopLink, DistancesLink], 2..=2),
    (&[StrongComponentsLink, CoreNumbersLink, TrianglesLink, ClusteringLink], 1..=1),
    (&[NarrowLink, SparseSumLink, UndirectedLink, WithNodesLink, WeightedDistancesLink], 2..=2),
    (&[ShortestPathsLink], 3..=3),
    (&[ModularityLink], 2..=3),
    (&[CommunitiesLink], 1..=4),
    (&[RandomWalksLink], 2..=7),
    (&[GatherLink, BetweennessLink], 1..=3),
    (&[ScatterLink, PassMessagesLink, MatrixProductLink, WithAtomsLink, DropoutLink, SampleLink], 2..=3),
    (&[LogSoftmaxLink, StopGradientLink], 1..=1),
    (&[ShuffleLink], 1..=2),
    (&[RowsAtLink, CrossEntropyLink, BatchLink], 2..=2),
    (&[ScatterAddLink, ExcludeLink], 3..=3),
    (&[PairScoresLink], 3..=4),
    (&[SliceLink], 4..=4),
    (&[ConcatLink, GradientLink], 2..=MANY),
    (&[CustomGradientLink], 3..=MANY),
    (&[TrainLink], 4..=7),
    (&[SparseMatrixLink, IncidenceMatrixLink], 1..=4),
    (&[NearestLink], 3..=5),
    (&[PageRankLink], 1..=5),
    (&[FilterLink, TypedVariableLink], 2..=2),
    (&[DualLink, TruthValueOfLink], 1..=1),
    (&[SetTVLink], 2..=2),
    (&[RangeLink], 1..=4),
    (&[FillLink, RandomVectorLink], 2..=3),
    (&[NumericFunctionLink, ImpulseLink, AtomSpaceOfLink, SleepLink, SexprColumn], 1..=1),
    (&[QuoteLink, DontExecLink], 1..=1),
    (&[CollectionOfLink, IncomingOfLink], 1..=2),
    (&[IncrementValueLink, StoreValueOfLink], 3..=3),
    (&[FetchValueOfLink], 3..=4),
    (&[SetValueLink], 2..=4),
    (&[ValueOfLink, CondLink, DrainLink, LinkSignatureLink, ValueLiteralLink], 1..=MANY),
    (&[ExecuteThreadedLink, PureExecLink, TriggerLink], 1..=MANY),
];

/// Only these links are checked. Links of plain data take anything.
pub(super) const CHECKED: &[Type] = &[
    ExecutableLink,
    UniqueLink,
    NumericInputSig,
    CrispInputSig,
    TypedVariableLink,
];
/// Atoms that may compute a vector of any kind.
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
    if !ty.is_any(CHECKED) {
        return Ok(());
    }
    let members: Vec<&Atom> = members.iter().map(Borrow::borrow).collect();
    check_arity(ty, &members)?;
    check_kinds(ty, &members)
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
        (min, max) if min == max => format!("{min} members"),
        (min, max) => format!("{min} to {max} members"),
    };
    let reason = format!("it takes {wanted}, but got {}", members.len());
    Err(Error::malformed(ty, reason))
}

fn check_kinds(ty: Type, members: &[&Atom]) -> Result<()> {
    let (first, others) = members.split_at(members.len().min(1));
    if ty.is_a(UniqueLink) {
        check_binding(ty, members)
    } else if ty.is_any(&[ScopeLink, VardeclOfLink]) {
        scope::check_members(ty, members)
    } else if ty.is_a(TypedVariableLink) {
        require(ty, first, "a variable", |member| member.is_a(VariableNode))?;
        require(ty, others, "a type", |member| {
            is_type(member) || member.is_a(IntervalLink)
        })
    } else if ty.is_a(FilterLink) {
        require(ty, first, "defined yet", |member| {
            !is_undefined_procedure(member)
        })
    } else if ty.is_a(OnDeviceLink) {
        require(ty, first, "a node that names a device", |member| {
            !member.is_link() || member.is_executable()
        })
    } else if ty.is_any(&[FetchValueOfLink, StoreValueOfLink]) {
        let third = members.get(2..3).unwrap_or_default();
        require(ty, third, "a StorageNode", |member| {
            member.is_a(StorageNode)
        })
    } else if ty.is_any(&[GreaterThanLink, LessThanLink]) {
        // A query's test may read any value, since its type is known only for each grounding.
        require(ty, members, "numeric", |side| {
            may_be_numeric(side) || (side.is_a(ValueOfLink) && side.is_open())
        })
    } else if ty.is_a(NumericInputSig) {
        let expected = "numeric (read a stored vector with FloatValueOf)";
        require(ty, members, expected, may_be_numeric)
    } else if ty.is_a(CrispInputSig) {
        // An And may be the body of a query, whose clauses are data.
        require(
            ty,
            members,
            "a condition (put a clause in a Present)",
            |member| ty.is_a(AndLink) || !is_data(member),
        )
    } else if ty.is_a(BooleanInputSig) {
        let expected = "a vector of bits (read a stored one with BoolValueOf)";
        require(ty, members, expected, may_be_bits)
    } else if ty.is_a(ExecutionOutputLink) {
        require(ty, first, "something to call", |member| {
            member.atom_type().is_any(CALLABLE)
        })
    } else if ty.is_a(LinkSignatureLink) {
        require(ty, first, "a type", is_type)
    } else if ty.is_a(CollectionOfLink) && members.len() == 2 {
        require(ty, first, "a type of link or of value", names_a_collection)
    } else if ty.is_a(DrainLink) {
        require(ty, members, "executable", Atom::is_executable)
    } else if ty.is_a(CondLink) && !others.is_empty() && members[0].is_a(ListLink) {
        require(ty, members, "a List of a test and a branch", |member| {
            member.is_a(ListLink) && member.members().len() == 2
        })
    } else if ty.is_a(ExecuteThreadedLink) && members.len() == 1 {
        require(ty, first, "a job", |member| !member.is_a(NumberNode))
    } else {
        Ok(())
    }
}

/// Refuses the first member that does not fit. A pattern may have a placeholder for any member.
fn require(
    ty: Type,
    members: &[&Atom],
    expected: &str,
    fits: impl Fn(&Atom) -> bool,
) -> Result<()> {
    for member in members {
        let is_placeholder = member
            .atom_type()
            .is_any(&[VariableNode, UnquoteLink, SignNode]);
        if !is_placeholder && !fits(member) {
            return Err(refusal(ty, member, expected));
        }
    }
    Ok(())
}

fn refusal(ty: Type, member: &Atom, expected: &str) -> Error {
    Error::malformed(ty, format!("{} is not {expected}", member.excerpt()))
}

fn is_type(atom: &Atom) -> bool {
    atom.atom_type().is_any(&[TypeNode, TypeOutputSig])
}

fn may_be_numeric(atom: &Atom) -> bool {
    atom.atom_type().is_any(NUMERIC) || atom.atom_type().is_any(CALLS) || is_type(atom)
}

fn may_be_bits(atom: &Atom) -> bool {
    atom.is_a(BooleanOutputSig) || atom.atom_type().is_any(CALLS) || is_type(atom)
}

fn is_data(atom: &Atom) -> bool {
    let is_pattern_syntax = atom
        .atom_type()
        .is_any(&[ChoiceLink, LambdaLink, TypeOutputSig]);
    atom.is_a(NumberNode) || (atom.is_link() && !atom.is_executable() && !is_pattern_syntax)
}

fn names_a_collection(atom: &Atom) -> bool {
    atom.is_a(TypeNode) && !atom.named_type().is_some_and(|named| named.is_a(Node))
}

fn is_undefined_procedure(atom: &Atom) -> bool {
    atom.is_a(DefinedProcedureNode)
        && atom
            .space()
            .is_some_and(|home| home.binding_link(DefineLink, atom).is_none())
}

/// Checks a State, Define, Pipe, TypedAtom or Grant.
fn check_binding(ty: Type, members: &[&Atom]) -> Result<()> {
    let &[subject, body] = members else {
        return Ok(());
    };
    let subject_type = subject.atom_type();
    if ty.is_a(DefineLink)
        && !subject_type.is_any(&[DefinedProcedureNode, DefinedTypeNode, UnquoteLink])
    {
        let expected = "a DefinedSchema, DefinedProcedure, DefinedPredicate or DefinedType";
        Err(refusal(ty, subject, expected))
    } else if ty.is_a(PipeLink) && !subject_type.is_any(&[NameNode, VariableNode, UnquoteLink]) {
        Err(refusal(ty, subject, "a Name"))
    } else if ty.is_a(TypedAtomLink) && subject.is_a(VariableNode) {
        Err(refusal(
            ty,
            subject,
            "a constant (a variable takes TypedVariable)",
        ))
    } else if ty.is_a(TypedAtomLink) && !is_type(body) && !body.is_a(UnquoteLink) {
        Err(refusal(ty, body, "a type"))
    } else {
        Ok(())
    }
}

/// Refuses links that can be evaluated, but that would state a falsehood if a space held them.
pub(super) fn check_storable(ty: Type, members: &[&Atom]) -> Result<()> {
    let reason = if ty.is_a(TriggerLink) {
        "it runs as it is made, and is never stored"
    } else if ty.is_a(DeleteLink) && closed(members).count() == members.len() {
        "without a free variable it acts as it is made, and is never stored"
    } else if ty.is_a(PresentLink) && closed(members).next().is_some() {
        "each member needs a free variable"
    } else if ty.is_a(ExclusiveLink)
        && count_distinct(constants(members)) < constants(members).count()
    {
        "a constant is repeated"
    } else if (ty.is_a(EqualLink) && count_distinct(constants(members)) > 1)
        || (ty.is_a(IdenticalLink) && count_distinct(closed(members)) > 1)
        || (ty.is_a(AlphaEqualLink) && shapes_differ(members)?)
    {
        "its members differ, so it could never hold"
    } else {
        return Ok(());
    };
    Err(Error::malformed(ty, reason))
}

fn closed<'a>(members: &[&'a Atom]) -> impl Iterator<Item = &'a Atom> {
    members.iter().copied().filter(|member| member.is_closed())
}

fn constants<'a>(members: &[&'a Atom]) -> impl Iterator<Item = &'a Atom> {
    closed(members).filter(|member| !member.is_executable())
}

fn count_distinct<'a>(atoms: impl Iterator<Item = &'a Atom>) -> usize {
    foldhash::HashSet::from_iter(atoms.map(ByContent::of)).len()
}

/// Whether two members differ in more than the names of their variables.
fn shapes_differ(members: &[&Atom]) -> Result<bool> {
    let mut shapes = Vec::new();
    for member in members {
        if !member.is_executable() && !member.is_a(VariableNode) {
            shapes.push(scope::shape(member)?);
        }
    }
    Ok(count_distinct(shapes.iter()) > 1)
}
