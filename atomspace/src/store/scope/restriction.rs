//! Type restrictions: what a `TypedVariable` or a `Signature` lets a variable stand for.
//!
//! The atoms that describe a type are parsed once into a [`Restriction`], which then tests atoms.

use std::ops::RangeInclusive;

use crate::error::{Error, Result};
use crate::limits::MAX_RESTRICTION_PARTS;
use crate::stack::deep;
use crate::store::Atom;
use crate::types::{self, *};
use crate::value::Value;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Restriction {
    Any,
    Exactly(Type),
    /// This type or a descendant.
    Under(Type),
    /// This type or an ancestor.
    Over(Type),
    OneOf(Vec<Self>),
    AllOf(Vec<Self>),
    Constant(Atom),
    /// A link of this type, with such members.
    Shape(Type, Vec<Self>),
    /// A DefinedType inside a shape of its own definition. It is parsed when a test reaches it.
    Recursion(Atom),
    /// For a Glob, alternatives that each allow their own number of members.
    Runs(Vec<Run>),
}

/// What a Glob may take: so many members, each of this kind.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Run {
    restriction: Restriction,
    lengths: Lengths,
}

/// How many members a Glob may take.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Lengths {
    min: usize,
    max: usize,
}

/// A variable, and what may ground it.
#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub node: Atom,
    pub restriction: Restriction,
    /// For a Glob, how many members it may take.
    pub lengths: RangeInclusive<usize>,
}

impl Variable {
    pub fn untyped(node: Atom) -> Self {
        Self {
            node,
            restriction: Restriction::Any,
            lengths: 1..=usize::MAX,
        }
    }

    /// These nodes, with the restrictions that the `TypedVariable`s among `entries` give them.
    pub fn declared<'a>(
        nodes: Vec<Atom>,
        entries: impl IntoIterator<Item = &'a Atom>,
    ) -> Result<Vec<Self>> {
        let mut variables: Vec<Self> = nodes.into_iter().map(Self::untyped).collect();
        for entry in entries {
            if entry.is_a(TypedVariableLink)
                && let [node, description] = entry.members()
                && let Some(variable) = variables
                    .iter_mut()
                    .find(|variable| variable.node.same_content(node))
            {
                variable.restrict(description)?;
            }
        }
        Ok(variables)
    }

    /// Adds the restriction that a `TypedVariable`'s second member describes.
    pub fn restrict(&mut self, description: &Atom) -> Result<()> {
        let (min, max) = self.lengths.clone().into_inner();
        let mut parser = Parser::new(Lengths { min, max });
        let added = parser.parse(description)?;

        self.lengths = parser.lengths.min..=parser.lengths.max;
        self.restriction = match std::mem::replace(&mut self.restriction, Restriction::Any) {
            Restriction::Any => added,
            earlier => Restriction::AllOf(vec![earlier, added]),
        };
        Ok(())
    }

    pub fn is_glob(&self) -> bool {
        self.node.is_a(GlobNode)
    }
}

struct Parser {
    part_count: usize,
    /// What the last `Interval` allowed.
    lengths: Lengths,
    /// How many shapes lie around the part that is being parsed.
    shape_depth: usize,
    /// The DefinedTypes whose definitions are being parsed, each with the depth at its start.
    expanding: Vec<(Atom, usize)>,
}

impl Parser {
    fn new(lengths: Lengths) -> Self {
        Self {
            part_count: 0,
            lengths,
            shape_depth: 0,
            expanding: Vec::new(),
        }
    }

    fn parse(&mut self, description: &Atom) -> Result<Restriction> {
        self.part_count += 1;
        if self.part_count > MAX_RESTRICTION_PARTS {
            return Err(Error::Limit {
                what: "parts of a type restriction",
                limit: MAX_RESTRICTION_PARTS,
            });
        }

        if let Some(named) = description.named_type() {
            return Ok(match description.atom_type() {
                types::TypeInhNode => Restriction::Under(named),
                types::TypeCoInhNode => Restriction::Over(named),
                _ if named == types::Atom => Restriction::Under(named),
                _ => Restriction::Exactly(named),
            });
        }
        match (description.atom_type(), description.members()) {
            (types::DefinedTypeNode, _) => deep(|| self.defined_type(description)),
            (types::TypeChoice, members) => deep(|| self.choice(members)),
            (types::TypeIntersectionLink, members) => deep(|| self.intersection(members)),
            (types::SignatureLink, [shape]) => deep(|| self.parse(shape)),
            (types::IntervalLink, [min, max]) if min.is_a(NumberNode) && max.is_a(NumberNode) => {
                self.lengths = interval(description, min, max)?;
                Ok(Restriction::Any)
            }
            (types::IntervalLink, _) if self.shape_depth == 0 => {
                let reason = format!("{} must hold two Numbers", description.excerpt());
                Err(Error::malformed(IntervalLink, reason))
            }
            (ty, members) if description.is_link() => deep(|| self.shape(ty, members)),
            _ => Ok(Restriction::Constant(description.clone())),
        }
    }

    fn defined_type(&mut self, name: &Atom) -> Result<Restriction> {
        // A definition that names itself outside any shape never ends, and reaches the limit on
        // parts.
        let is_recursive = self
            .expanding
            .iter()
            .any(|(outer, depth)| *depth < self.shape_depth && outer.same_content(name));
        if is_recursive {
            return Ok(Restriction::Recursion(name.clone()));
        }
        let Some(definition) = name.space().and_then(|home| home.binding(DefineLink, name)) else {
            return Err(Error::Undefined {
                name: name.excerpt(),
            });
        };

        self.expanding.push((name.clone(), self.shape_depth));
        let restriction = self.parse(&definition)?;
        self.expanding.pop();
        Ok(restriction)
    }

    fn shape(&mut self, ty: Type, members: &[Atom]) -> Result<Restriction> {
        self.shape_depth += 1;
        let parts = members
            .iter()
            .map(|member| self.parse(member))
            .collect::<Result<_>>()?;
        self.shape_depth -= 1;
        Ok(Restriction::Shape(ty, parts))
    }

    fn intersection(&mut self, members: &[Atom]) -> Result<Restriction> {
        let mut parts = Vec::new();
        let mut common = Lengths {
            min: 0,
            max: usize::MAX,
        };
        for member in members {
            parts.push(self.parse(member)?);
            if member.is_a(IntervalLink) {
                common.min = common.min.max(self.lengths.min);
                common.max = common.max.min(self.lengths.max);
                self.lengths = common;
            }
        }
        Ok(Restriction::AllOf(parts))
    }

    fn choice(&mut self, members: &[Atom]) -> Result<Restriction> {
        let outer = self.lengths;
        let mut runs = Vec::new();
        for member in members {
            self.lengths = outer;
            let restriction = self.parse(member)?;
            runs.push(Run {
                restriction,
                lengths: self.lengths,
            });
        }

        // An Interval among the alternatives themselves holds for all of them.
        let last_given = runs
            .iter()
            .map(|run| run.lengths)
            .rfind(|&lengths| lengths != outer);
        if last_given.is_none() || members.iter().any(|member| member.is_a(IntervalLink)) {
            self.lengths = last_given.unwrap_or(outer);
            return Ok(Restriction::OneOf(
                runs.into_iter().map(|run| run.restriction).collect(),
            ));
        }

        self.lengths = Lengths {
            min: usize::MAX,
            max: 0,
        };
        for run in &runs {
            self.lengths.min = self.lengths.min.min(run.lengths.min);
            self.lengths.max = self.lengths.max.max(run.lengths.max);
        }
        Ok(Restriction::Runs(runs))
    }
}

/// Reads an Interval of two NumberNodes. A negative end stands for no limit.
fn interval(link: &Atom, min: &Atom, max: &Atom) -> Result<Lengths> {
    let [min, max] = [min, max].map(|node| match node.numbers().map(|numbers| &numbers[..]) {
        Some(&[first, ..]) => first,
        _ => 0.0,
    });
    if min.is_nan() || max.is_nan() || (0.0..min).contains(&max) {
        let reason = format!(
            "{} allows no length; for no limit, end with -1",
            link.excerpt()
        );
        return Err(Error::malformed(IntervalLink, reason));
    }
    Ok(Lengths {
        min: min as usize,
        max: if max < 0.0 { usize::MAX } else { max as usize },
    })
}

impl Restriction {
    pub fn of(description: &Atom) -> Result<Self> {
        Parser::new(Lengths { min: 1, max: 1 }).parse(description)
    }

    /// Whether anything of this type could be admitted.
    pub fn admits_type(&self, ty: Type) -> bool {
        match self {
            Self::Any | Self::Recursion(_) => true,
            Self::Exactly(only) | Self::Shape(only, _) => ty == *only,
            Self::Under(ancestor) => ty.is_a(*ancestor),
            Self::Over(descendant) => descendant.is_a(ty),
            Self::Constant(atom) => ty == atom.atom_type(),
            Self::OneOf(parts) => deep(|| parts.iter().any(|part| part.admits_type(ty))),
            Self::AllOf(parts) => deep(|| parts.iter().all(|part| part.admits_type(ty))),
            Self::Runs(runs) => deep(|| runs.iter().any(|run| run.restriction.admits_type(ty))),
        }
    }

    /// Whether it asks by name for something that only patterns and declarations have.
    pub fn names_pattern_parts(&self) -> bool {
        const PATTERN_PARTS: &[Type] = &[
            VariableNode,
            TypedVariableLink,
            VariableList,
            VariableSet,
            PresentLink,
            SignNode,
            SignatureLink,
            ChoiceLink,
            QuoteLink,
            UnquoteLink,
        ];
        match self {
            Self::Any | Self::Recursion(_) => false,
            Self::Exactly(ty) | Self::Under(ty) | Self::Over(ty) => ty.is_any(PATTERN_PARTS),
            Self::Constant(atom) => atom.may_be_pattern(),
            Self::Shape(ty, _) if ty.is_any(PATTERN_PARTS) => true,
            Self::OneOf(parts) | Self::AllOf(parts) | Self::Shape(_, parts) => {
                deep(|| parts.iter().any(Self::names_pattern_parts))
            }
            Self::Runs(runs) => {
                deep(|| runs.iter().any(|run| run.restriction.names_pattern_parts()))
            }
        }
    }

    /// Whether a variable may stand for this atom. A shim is judged by the type of its value.
    #[inline]
    pub fn admits(&self, atom: &Atom) -> bool {
        match self {
            Self::Any => true,
            Self::Exactly(only) if *only == atom.atom_type() => true,
            _ => self.admits_in_general(atom),
        }
    }

    /// Whether a Glob may take these members, given that their number is within its lengths.
    pub fn admits_run(&self, atoms: &[Atom]) -> bool {
        let Self::Runs(runs) = self else {
            return atoms.iter().all(|atom| self.admits(atom));
        };
        runs.iter().any(
            |Run {
                 restriction,
                 lengths,
             }| {
                (lengths.min..=lengths.max).contains(&atoms.len())
                    && deep(|| restriction.admits_run(atoms))
            },
        )
    }

    fn admits_in_general(&self, atom: &Atom) -> bool {
        match self {
            Self::Recursion(name) => Self::of(name).is_ok_and(|inner| deep(|| inner.admits(atom))),
            Self::Runs(runs) => deep(|| runs.iter().any(|run| run.restriction.admits(atom))),
            Self::OneOf(parts) => deep(|| parts.iter().any(|part| part.admits(atom))),
            Self::AllOf(parts) => deep(|| parts.iter().all(|part| part.admits(atom))),
            Self::Constant(constant) => constant.same_content(atom),
            Self::Shape(ty, parts) => deep(|| has_shape(atom, *ty, parts)),
            _ => self.admits_type(
                atom.shim_value()
                    .map_or(atom.atom_type(), Value::value_type),
            ),
        }
    }
}

fn has_shape(link: &Atom, ty: Type, parts: &[Restriction]) -> bool {
    let members = link.members();
    if link.atom_type() != ty || members.len() != parts.len() {
        return false;
    }
    if ty.is_a(UnorderedSig) {
        return has_perfect_matching(parts, members);
    }
    parts
        .iter()
        .zip(members)
        .all(|(part, member)| part.admits(member))
}

/// Whether each part can have a member of its own. This is Kuhn's algorithm for bipartite matching.
fn has_perfect_matching(parts: &[Restriction], members: &[Atom]) -> bool {
    let mut candidates = Vec::with_capacity(parts.len());
    for part in parts {
        let admitted = (0..members.len()).filter(|&member| part.admits(&members[member]));
        candidates.push(admitted.collect());
    }
    let mut part_of_member = vec![None; members.len()];
    (0..parts.len()).all(|part| {
        let mut is_visited = vec![false; members.len()];
        augment(part, &candidates, &mut part_of_member, &mut is_visited)
    })
}

/// Finds a member for `part`, and moves other parts to other members if it must.
fn augment(
    part: usize,
    candidates: &[Vec<usize>],
    part_of_member: &mut [Option<usize>],
    is_visited: &mut [bool],
) -> bool {
    for &member in &candidates[part] {
        if std::mem::replace(&mut is_visited[member], true) {
            continue;
        }
        let is_free = match part_of_member[member] {
            Some(other) => deep(|| augment(other, candidates, part_of_member, is_visited)),
            None => true,
        };
        if is_free {
            part_of_member[member] = Some(part);
            return true;
        }
    }
    false
}

impl Value {
    /// Whether this is what a `Type`, `Signature`, `TypeChoice` or `DefinedType` describes.
    pub fn fits_type(&self, description: &Atom) -> Result<bool> {
        Ok(Restriction::of(description)?.admits(&Atom::from_value(self.clone())?))
    }
}
