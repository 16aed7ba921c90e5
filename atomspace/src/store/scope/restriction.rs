//! What a declaration lets a variable stand for.

use crate::error::{Error, Result};
use crate::stack::deep;
use crate::store::Atom;
use crate::types::{self, *};
use crate::value::Value;

/// Parts of one restriction, counted as often as they are used. It also ends a circular definition.
const MOST_PARTS: usize = 1 << 12;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Restriction {
    Any,
    Exactly(Type),
    Under(Type),
    Over(Type),
    OneOf(Vec<Self>),
    AllOf(Vec<Self>),
    Constant(Atom),
    /// A link of this type, with such members.
    Shape(Type, Vec<Self>),
    /// A DefinedType inside a shape of its own definition, which is read when it is reached.
    Recursion(Atom),
    /// For a Glob, alternatives that each have their own least and most members.
    Runs(Vec<(Self, (usize, usize))>),
}

/// A variable, and what may ground it.
#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub node: Atom,
    pub restriction: Restriction,
    /// For a Glob, the least and the most members that it takes.
    pub lengths: std::ops::RangeInclusive<usize>,
}

impl Variable {
    pub fn untyped(node: Atom) -> Self {
        Self {
            node,
            restriction: Restriction::Any,
            lengths: 1..=usize::MAX,
        }
    }

    /// Applies a `TypedVariable`'s second member.
    pub fn restrict(&mut self, written: &Atom) -> Result<()> {
        let mut reader = Reader {
            lengths: self.lengths.clone().into_inner(),
            ..Reader::default()
        };
        self.restriction = match (
            std::mem::replace(&mut self.restriction, Restriction::Any),
            reader.read(written)?,
        ) {
            (Restriction::Any, only) => only,
            (earlier, later) => Restriction::AllOf(vec![earlier, later]),
        };
        self.lengths = reader.lengths.0..=reader.lengths.1;
        Ok(())
    }

    /// These nodes, with the restrictions that the `TypedVariable`s among `entries` give them.
    pub fn declared<'a>(
        nodes: Vec<Atom>,
        entries: impl IntoIterator<Item = &'a Atom>,
    ) -> Result<Vec<Self>> {
        let mut variables: Vec<Self> = nodes.into_iter().map(Self::untyped).collect();
        for entry in entries
            .into_iter()
            .filter(|entry| entry.is_a(TypedVariableLink))
        {
            let [node, written] = entry.members() else {
                continue;
            };
            if let Some(variable) = variables
                .iter_mut()
                .find(|variable| variable.node.same_content(node))
            {
                variable.restrict(written)?;
            }
        }
        Ok(variables)
    }

    pub fn is_glob(&self) -> bool {
        self.node.is_a(GlobNode)
    }
}

#[derive(Default)]
struct Reader {
    parts: usize,
    lengths: (usize, usize),
    /// How many shapes are open, and the same for each definition that is being read.
    shapes: usize,
    definitions: Vec<(Atom, usize)>,
}

impl Reader {
    fn all(&mut self, written: &[Atom]) -> Result<Vec<Restriction>> {
        deep(|| written.iter().map(|member| self.read(member)).collect())
    }

    fn intersection(&mut self, written: &[Atom]) -> Result<Restriction> {
        let (mut demands, mut common) = (Vec::new(), (0, usize::MAX));
        for member in written {
            demands.push(self.read(member)?);
            if member.is_a(IntervalLink) {
                common = (common.0.max(self.lengths.0), common.1.min(self.lengths.1));
                self.lengths = common;
            }
        }
        Ok(Restriction::AllOf(demands))
    }

    fn choice(&mut self, written: &[Atom]) -> Result<Restriction> {
        let (outer, mut runs) = (self.lengths, Vec::new());
        for member in written {
            self.lengths = outer;
            runs.push((self.read(member)?, self.lengths));
        }
        let lengths = runs.iter().map(|(_, lengths)| *lengths);
        if runs.iter().all(|(_, lengths)| *lengths == outer)
            || written.iter().any(|it| it.is_a(IntervalLink))
        {
            self.lengths = lengths.rev().find(|&it| it != outer).unwrap_or(outer);
            return Ok(Restriction::OneOf(
                runs.into_iter().map(|(choice, _)| choice).collect(),
            ));
        }
        self.lengths = lengths.fold((usize::MAX, 0), |all, one| {
            (all.0.min(one.0), all.1.max(one.1))
        });
        Ok(Restriction::Runs(runs))
    }

    fn read(&mut self, written: &Atom) -> Result<Restriction> {
        self.parts += 1;
        if self.parts > MOST_PARTS {
            return Err(Error::Limit {
                what: "parts of a type restriction",
                limit: MOST_PARTS,
            });
        }
        Ok(
            match (written.atom_type(), written.named_type(), written.members()) {
                (types::TypeInhNode, Some(ty), _) => Restriction::Under(ty),
                (types::TypeCoInhNode, Some(ty), _) => Restriction::Over(ty),
                (_, Some(types::Atom), _) => Restriction::Under(types::Atom),
                (_, Some(ty), _) => Restriction::Exactly(ty),
                (types::DefinedTypeNode, ..)
                    if self.definitions.iter().any(|(name, shapes)| {
                        *shapes < self.shapes && name.same_content(written)
                    }) =>
                {
                    Restriction::Recursion(written.clone())
                }
                (types::DefinedTypeNode, ..) => {
                    let definition = written
                        .space()
                        .and_then(|home| home.binding(DefineLink, written));
                    let definition = definition.ok_or_else(|| Error::Undefined {
                        name: written.excerpt(),
                    })?;
                    self.definitions.push((written.clone(), self.shapes));
                    let restriction = deep(|| self.read(&definition))?;
                    self.definitions.pop();
                    restriction
                }
                (types::TypeChoice, _, members) => deep(|| self.choice(members))?,
                (types::TypeIntersectionLink, _, members) => deep(|| self.intersection(members))?,
                (types::SignatureLink, _, [shape]) => deep(|| self.read(shape))?,
                (types::IntervalLink, _, [least, most])
                    if least.is_a(NumberNode) && most.is_a(NumberNode) =>
                {
                    let [least, most] = [least, most].map(|it| {
                        it.numbers()
                            .and_then(|it| it.first().copied())
                            .unwrap_or(0.0)
                    });
                    if least.is_nan() || most.is_nan() || (0.0..least).contains(&most) {
                        let reason = format!(
                            "{} allows no length; for no limit, end with -1",
                            written.excerpt()
                        );
                        return Err(Error::malformed(IntervalLink, reason));
                    }
                    self.lengths = (
                        least as usize,
                        if most < 0.0 {
                            usize::MAX
                        } else {
                            most as usize
                        },
                    );
                    Restriction::Any
                }
                (types::IntervalLink, ..) if self.shapes == 0 => {
                    return Err(Error::malformed(
                        IntervalLink,
                        format!("{} must hold two Numbers", written.excerpt()),
                    ));
                }
                (ty, _, members) if written.is_link() => {
                    self.shapes += 1;
                    let members = self.all(members)?;
                    self.shapes -= 1;
                    Restriction::Shape(ty, members)
                }
                _ => Restriction::Constant(written.clone()),
            },
        )
    }
}

impl Restriction {
    pub fn of(written: &Atom) -> Result<Self> {
        Reader {
            lengths: (1, 1),
            ..Reader::default()
        }
        .read(written)
    }

    /// Whether anything of this type could be admitted.
    pub fn admits_type(&self, ty: Type) -> bool {
        match self {
            Self::Any | Self::Recursion(_) => true,
            Self::Runs(runs) => deep(|| runs.iter().any(|(choice, _)| choice.admits_type(ty))),
            Self::Exactly(only) | Self::Shape(only, _) => ty == *only,
            Self::Under(ancestor) => ty.is_a(*ancestor),
            Self::Over(descendant) => descendant.is_a(ty),
            Self::OneOf(choices) => deep(|| choices.iter().any(|choice| choice.admits_type(ty))),
            Self::AllOf(demands) => deep(|| demands.iter().all(|demand| demand.admits_type(ty))),
            Self::Constant(atom) => ty == atom.atom_type(),
        }
    }

    /// Whether it asks by name for something that only patterns and declarations have.
    pub fn names_pattern_parts(&self) -> bool {
        const PARTS: &[Type] = &[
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
        let any = |parts: &[Self]| deep(|| parts.iter().any(Self::names_pattern_parts));
        match self {
            Self::Any | Self::Recursion(_) => false,
            Self::Exactly(ty) | Self::Under(ty) | Self::Over(ty) => ty.is_any(PARTS),
            Self::Constant(atom) => atom.may_be_pattern(),
            Self::OneOf(parts) | Self::AllOf(parts) => any(parts),
            Self::Shape(ty, parts) => ty.is_any(PARTS) || any(parts),
            Self::Runs(runs) => deep(|| runs.iter().any(|(part, _)| part.names_pattern_parts())),
        }
    }

    /// A value that stands in for an atom is judged by its own type.
    #[inline]
    pub fn admits(&self, atom: &Atom) -> bool {
        match self {
            Self::Any => true,
            Self::Exactly(only) if *only == atom.atom_type() => true,
            _ => self.admits_slowly(atom),
        }
    }

    /// Whether a Glob may take these members, if their number is within its lengths.
    pub fn admits_run(&self, atoms: &[Atom]) -> bool {
        match self {
            Self::Runs(runs) => runs.iter().any(|(choice, (least, most))| {
                (*least..=*most).contains(&atoms.len()) && deep(|| choice.admits_run(atoms))
            }),
            _ => atoms.iter().all(|atom| self.admits(atom)),
        }
    }

    fn admits_slowly(&self, atom: &Atom) -> bool {
        match self {
            Self::Recursion(name) => Self::of(name).is_ok_and(|it| deep(|| it.admits(atom))),
            Self::Runs(runs) => deep(|| runs.iter().any(|(choice, _)| choice.admits(atom))),
            Self::OneOf(choices) => deep(|| choices.iter().any(|choice| choice.admits(atom))),
            Self::AllOf(demands) => deep(|| demands.iter().all(|demand| demand.admits(atom))),
            Self::Constant(constant) => constant.same_content(atom),
            Self::Shape(ty, parts)
                if *ty != atom.atom_type() || parts.len() != atom.members().len() =>
            {
                false
            }
            Self::Shape(ty, parts) if ty.is_a(UnorderedSig) => can_be_paired(parts, atom.members()),
            Self::Shape(_, parts) => deep(|| {
                parts
                    .iter()
                    .zip(atom.members())
                    .all(|(part, member)| part.admits(member))
            }),
            _ => self.admits_type(
                atom.shim_value()
                    .map_or(atom.atom_type(), Value::value_type),
            ),
        }
    }
}

/// Whether each part can have a member of its own, by augmenting paths.
fn can_be_paired(parts: &[Restriction], members: &[Atom]) -> bool {
    fn place(
        part: usize,
        fits: &[Vec<usize>],
        holder: &mut [Option<usize>],
        tried: &mut [bool],
    ) -> bool {
        fits[part].iter().any(|&member| {
            let is_free = !std::mem::replace(&mut tried[member], true)
                && holder[member].is_none_or(|other| deep(|| place(other, fits, holder, tried)));
            if is_free {
                holder[member] = Some(part);
            }
            is_free
        })
    }
    let fitting = |part: &Restriction| {
        (0..members.len())
            .filter(|&at| part.admits(&members[at]))
            .collect()
    };
    let fits: Vec<Vec<usize>> = deep(|| parts.iter().map(fitting).collect());
    let mut holder = vec![None; members.len()];
    (0..parts.len()).all(|part| place(part, &fits, &mut holder, &mut vec![false; members.len()]))
}

impl Value {
    /// Whether this is what a `Type`, `Signature`, `TypeChoice` or `DefinedType` describes.
    pub fn fits_type(&self, description: &Atom) -> Result<bool> {
        Ok(Restriction::of(description)?.admits(&Atom::from_value(self.clone())?))
    }
}
