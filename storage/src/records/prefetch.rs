//! Fetches what a query could match, so that it can then run in memory.
//!
//! The clauses are fetched one after another, each upward from a constant or from the groundings that
//! the earlier ones allow. A query that calls something, or has a bare variable as a clause, could touch
//! anything, and loads everything.

use atomspace::types::*;
use atomspace::{Atom, Context, Query, Result, Type, Value};

use super::fetch::{Clash, Wanted};
use super::{Graph, Layers, Store, own_layer};
use crate::backend::Read;

const QUERIES: &[Type] = &[MeetLink, QueryLink, SatisfactionLink];
const CONJUNCTIONS: &[Type] = &[AndLink, PresentLink];
const CONNECTIVES: &[Type] = &[OrLink, NotLink, AbsentLink, ChoiceLink, AlwaysLink];
const CALCULATIONS: &[Type] = &[
    EqualLink,
    ExclusiveLink,
    GreaterThanLink,
    LessThanLink,
    ArithmeticLink,
    NumericFunctionLink,
];
const DECLARATIONS: &[Type] = &[VariableList, VariableSet, TypedVariableLink];
/// A larger query is not worth looking into.
const MAX_TERMS: usize = 1000;

fn is_any(atom: &Atom, families: &[Type]) -> bool {
    families.iter().any(|&family| atom.is_a(family))
}

/// What a query reads.
#[derive(Default)]
struct Needs<'a> {
    /// The clauses that every row matches, and that ground their variables.
    required: Vec<&'a Atom>,
    optional: Vec<&'a Atom>,
    /// The atoms or variables whose values it reads, each with the key.
    values: Vec<(&'a Atom, &'a Atom)>,
    terms: usize,
}

/// Each of these says whether the part needs nothing but what it has noted.
impl<'a> Needs<'a> {
    fn is_small(&mut self) -> bool {
        self.terms += 1;
        self.terms < MAX_TERMS
    }

    /// Only data and variables.
    fn is_plain(&mut self, term: &Atom) -> bool {
        let is_special = term.is_executable()
            || is_any(term, &[ScopeLink, QuoteLink, ChoiceLink, TypeOutputSig]);
        self.is_small() && !is_special && term.members().iter().all(|member| self.is_plain(member))
    }

    fn calculation(&mut self, term: &'a Atom) -> bool {
        match term.members() {
            [holder, key]
                if [ValueOfLink, FloatValueOfLink, BoolValueOfLink].contains(&term.atom_type()) =>
            {
                self.optional.extend(holder.is_a(Link).then_some(holder));
                self.values.push((holder, key));
                self.is_plain(holder) && key.is_closed() && self.is_plain(key)
            }
            members if is_any(term, CALCULATIONS) => {
                self.is_small() && members.iter().all(|member| self.calculation(member))
            }
            _ => term.is_a(ValueLiteralLink) || self.is_plain(term),
        }
    }

    fn body(&mut self, body: &'a Atom, is_required: bool) -> bool {
        let members = body.members();
        if is_any(body, CONNECTIVES) || is_any(body, CONJUNCTIONS) {
            let is_required = is_required && !is_any(body, CONNECTIVES);
            return self.is_small() && members.iter().all(|member| self.body(member, is_required));
        }
        if body.is_a(IdenticalLink) {
            return members
                .iter()
                .all(|member| member.is_a(Node) && !member.is_executable());
        }
        if is_any(body, CALCULATIONS) {
            return self.calculation(body);
        }
        let is_data = match members {
            [predicate, ..] if body.is_a(EvaluationLink) => !predicate.is_a(ProcedureNode),
            _ => !body.is_executable() || is_any(body, &[MemberLink, SubsetLink]),
        };
        if !body.is_a(Link) || !is_data || !members.iter().all(|member| self.is_plain(member)) {
            return false;
        }
        let mut is_simple = true;
        each_node(body, &mut Vec::new(), &mut |node, _| {
            is_simple &= !is_any(node, &[GlobNode, SignNode])
        });
        if is_required && is_simple {
            &mut self.required
        } else {
            &mut self.optional
        }
        .push(body);
        true
    }
}

/// Shows `visit` each node of a term, with the types of the links above it, outermost first.
fn each_node<'a>(term: &'a Atom, above: &mut Vec<Type>, visit: &mut impl FnMut(&'a Atom, &[Type])) {
    if term.is_a(Node) {
        return visit(term, above);
    }
    above.push(term.atom_type());
    term.members()
        .iter()
        .for_each(|member| each_node(member, above, visit));
    above.pop();
}

fn variables_of(terms: &[&Atom]) -> Vec<Atom> {
    let mut variables = Graph::default();
    for term in terms {
        each_node(term, &mut Vec::new(), &mut |node, _| {
            if node.is_a(VariableNode) {
                variables.add(node);
            }
        });
    }
    variables.atoms
}

/// What each variable may stand for, as far as the clauses that were fetched tell.
#[derive(Default)]
struct Groundings(Vec<(Atom, Vec<Atom>)>);

impl Groundings {
    fn of_clauses(context: &mut Context, clauses: &[&Atom]) -> Result<Self> {
        let variables = variables_of(clauses);
        let meet = Atom::link(
            MeetLink,
            &[
                Atom::link(VariableList, &variables)?,
                Atom::link(PresentLink, clauses)?,
            ],
        )?;
        let rows: Vec<Vec<Atom>> = Query::new(&meet)?.collect(context)?;
        let column = |(position, variable): (usize, Atom)| {
            let atoms: foldhash::HashSet<&Atom> = rows.iter().map(|row| &row[position]).collect();
            (variable, atoms.into_iter().cloned().collect())
        };
        Ok(Self(
            variables.into_iter().enumerate().map(column).collect(),
        ))
    }

    /// What a node may stand for, if that is known.
    fn of<'a>(&'a self, node: &'a Atom) -> Option<&'a [Atom]> {
        if !is_any(node, &[VariableNode, SignNode]) {
            return Some(std::slice::from_ref(node));
        }
        self.0
            .iter()
            .find(|(variable, _)| variable.same_content(node))
            .map(|(_, atoms)| &atoms[..])
    }
}

/// A way to a clause's candidates: from these atoms, up through links of these types, innermost last.
struct Ascent<'a> {
    clause: usize,
    start: &'a [Atom],
    types: Vec<Type>,
}

impl<L: Layers> Store<L> {
    pub fn prefetch(&mut self, context: &mut Context, query: &Atom) -> Result<()> {
        self.flush()?;
        self.read_catalog()?;
        if self.prefetch_needs(context, query)? {
            Ok(())
        } else {
            self.fetch_atoms(context, Wanted::All, Clash::Keep)
        }
    }

    /// Says whether that was enough.
    fn prefetch_needs(&mut self, context: &mut Context, query: &Atom) -> Result<bool> {
        let parts = match query.members() {
            [first, rest @ ..] if is_any(first, DECLARATIONS) || first.is_a(VariableNode) => rest,
            all => all,
        };
        let mut needs = Needs::default();
        let [body, rewrites @ ..] = parts else {
            return Ok(false);
        };
        if !is_any(query, QUERIES)
            || !needs.body(body, true)
            || !rewrites.iter().all(|rewrite| needs.calculation(rewrite))
        {
            return Ok(false);
        }
        // A variable that only a test has stands for any atom of its type.
        let searched = variables_of(&[&needs.required[..], &needs.optional].concat());
        if searched.len() < variables_of(&[body]).len()
            || (searched.is_empty() && needs.required.is_empty())
        {
            return Ok(false);
        }

        let mut groundings = Groundings::default();
        let mut fetched = Vec::new();
        while !needs.required.is_empty() {
            let clause = self.fetch_cheapest(context, &needs.required, &groundings)?;
            fetched.push(needs.required.swap_remove(clause));
            if needs.required.len() + needs.optional.len() + needs.values.len() > 0 {
                groundings = Groundings::of_clauses(context, &fetched)?;
            }
        }
        for clause in needs.optional {
            self.fetch_cheapest(context, &[clause], &groundings)?;
        }
        for (holder, key) in needs
            .values
            .into_iter()
            .filter(|(holder, _)| holder.is_a(Node))
        {
            let Some(holders) = groundings.of(holder) else {
                return Ok(false);
            };
            for atom in holders {
                self.fetch(context, Read::Value(atom, key), Clash::Keep)?;
                // A stored formula may read anything.
                let value = context.space().find(atom).and_then(|seen| seen.value(key));
                if value.is_some_and(|value| {
                    value.is_a(StreamingSig)
                        || matches!(&value, Value::Atom(atom) if atom.is_executable())
                }) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Fetches the candidates of one of these clauses, and says which.
    fn fetch_cheapest(
        &mut self,
        context: &mut Context,
        clauses: &[&Atom],
        groundings: &Groundings,
    ) -> Result<usize> {
        let mut ascents = Vec::new();
        for (clause, term) in clauses.iter().enumerate() {
            each_node(term, &mut Vec::new(), &mut |node, above| {
                ascents.extend(groundings.of(node).map(|start| Ascent {
                    clause,
                    start,
                    types: above.into(),
                }));
            });
        }
        // A node near the top, such as a predicate, tends to be a hub.
        let deepest = ascents.iter().map(|ascent| ascent.types.len()).max();
        ascents.retain(|ascent| Some(ascent.types.len()) == deepest);
        let mut cheapest = (usize::MAX, None);
        for ascent in &ascents {
            let cost = if ascents.len() == 1 {
                0
            } else {
                self.count_holders(context, ascent)?
            };
            if cost < cheapest.0 {
                cheapest = (cost, Some(ascent));
            }
        }
        let (_, Some(ascent)) = cheapest else {
            return self
                .fetch_atoms(context, Wanted::Type(clauses[0].atom_type()), Clash::Keep)
                .map(|()| 0);
        };
        let space = context.space().clone();
        let mut level = ascent.start.to_vec();
        for &ty in ascent.types.iter().rev() {
            self.fetch_atoms(context, Wanted::HoldersOf(&level, Some(ty)), Clash::Keep)?;
            let above: foldhash::HashSet<Atom> = level
                .iter()
                .flat_map(|atom| space.incoming_of_type(atom, ty))
                .collect();
            level = above.into_iter().collect();
        }
        Ok(ascent.clause)
    }

    fn count_holders(&mut self, context: &Context, ascent: &Ascent<'_>) -> Result<usize> {
        let mut count = 0;
        for (frame, _) in self.stored_lineage(context.space()) {
            let ids = self.ids_of(&own_layer(&frame), ascent.start)?;
            count += self
                .layers
                .holders(&own_layer(&frame), &ids, ascent.types.last().copied())?
                .len();
        }
        Ok(count)
    }
}
