//! Fetches what a query could match, so that it can then run in memory. This is a semi-join
//! reduction. The clauses are fetched one after another, cheapest first. Each is found through the
//! incoming index, from a constant or from the groundings that the earlier clauses allow. A query
//! that calls something, or has a bare variable as a clause, could touch anything, and loads the
//! whole store.

use atomspace::types::*;
use atomspace::{Atom, Context, Query, Result, Type};

use super::fetch::{OnConflict, Selector};
use super::{AtomTable, Layers, Store, own_layer};
use crate::backend::Read;
use crate::operations::seen_value;
use crate::tuning::records::MAX_PREFETCH_TERMS;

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

fn is_any(atom: &Atom, families: &[Type]) -> bool {
    atom.atom_type().is_any(families)
}

/// What a query reads.
#[derive(Default)]
struct Needs<'a> {
    /// The clauses that every row matches, and that ground their variables.
    required: Vec<&'a Atom>,
    /// The other clauses: negated ones, alternatives, and those with a `Glob` or a `Sign`.
    optional: Vec<&'a Atom>,
    /// The atoms or variables whose values it reads, each with the key.
    values: Vec<(&'a Atom, &'a Atom)>,
    /// How many terms have been looked at.
    terms: usize,
}

/// Each method notes what a part of the query reads. It returns `false` if the part may read more.
impl<'a> Needs<'a> {
    fn is_small(&mut self) -> bool {
        self.terms += 1;
        self.terms < MAX_PREFETCH_TERMS
    }

    /// Whether a term has only data and variables.
    fn is_plain(&mut self, term: &Atom) -> bool {
        let is_special = term.is_executable()
            || is_any(term, &[ScopeLink, QuoteLink, ChoiceLink, TypeOutputSig]);
        self.is_small() && !is_special && term.members().iter().all(|member| self.is_plain(member))
    }

    fn calculation(&mut self, term: &'a Atom) -> bool {
        match term.members() {
            [owner, key]
                if [ValueOfLink, FloatValueOfLink, BoolValueOfLink].contains(&term.atom_type()) =>
            {
                self.optional.extend(owner.is_a(Link).then_some(owner));
                self.values.push((owner, key));
                self.is_plain(owner) && key.is_closed() && self.is_plain(key)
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
            self.required.push(body);
        } else {
            self.optional.push(body);
        }
        true
    }
}

/// Shows `visit` each node of a term, with the types of the links above it, outermost first.
fn each_node<'a>(term: &'a Atom, above: &mut Vec<Type>, visit: &mut impl FnMut(&'a Atom, &[Type])) {
    if term.is_a(Node) {
        return visit(term, above);
    }
    above.push(term.atom_type());
    for member in term.members() {
        each_node(member, above, visit);
    }
    above.pop();
}

fn variables_of(terms: &[&Atom]) -> Vec<Atom> {
    let mut variables = AtomTable::default();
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
struct Groundings {
    by_variable: Vec<(Atom, Vec<Atom>)>,
}

impl Groundings {
    /// Runs the clauses that have been fetched, in memory.
    fn of_clauses(context: &mut Context, clauses: &[&Atom]) -> Result<Self> {
        let variables = variables_of(clauses);
        let declaration = Atom::link(VariableList, &variables)?;
        let meet = Atom::link(MeetLink, &[declaration, Atom::link(PresentLink, clauses)?])?;
        let rows: Vec<Vec<Atom>> = Query::new(&meet)?.collect(context)?;

        let mut by_variable = Vec::new();
        for (position, variable) in variables.into_iter().enumerate() {
            let atoms: foldhash::HashSet<&Atom> = rows.iter().map(|row| &row[position]).collect();
            by_variable.push((variable, atoms.into_iter().cloned().collect()));
        }
        Ok(Self { by_variable })
    }

    /// What a node may stand for, if that is known.
    fn of<'a>(&'a self, node: &'a Atom) -> Option<&'a [Atom]> {
        if !is_any(node, &[VariableNode, SignNode]) {
            return Some(std::slice::from_ref(node));
        }
        let (_, atoms) = self
            .by_variable
            .iter()
            .find(|(variable, _)| variable.same_content(node))?;
        Some(atoms)
    }
}

/// A way to a clause's candidates: from the atoms in `start`, up through links of these types. The
/// innermost type is the last.
struct IndexPath<'a> {
    clause: usize,
    start: &'a [Atom],
    types: Vec<Type>,
}

impl<L: Layers> Store<L> {
    pub fn prefetch(&mut self, context: &mut Context, query: &Atom) -> Result<()> {
        self.flush()?;
        self.read_catalog()?;
        if !self.prefetch_needs(context, query)? {
            self.fetch_atoms(context, Selector::All, OnConflict::Keep)?;
        }
        Ok(())
    }

    /// Fetches what the query is known to read. Returns `false` if it may read more.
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
        self.fetch_read_values(context, &needs.values, &groundings)
    }

    /// Fetches the values that a query reads of nodes. Those of links have come with the links.
    /// Returns `false` if the query may read more.
    fn fetch_read_values(
        &mut self,
        context: &mut Context,
        values: &[(&Atom, &Atom)],
        groundings: &Groundings,
    ) -> Result<bool> {
        for &(owner, key) in values.iter().filter(|(owner, _)| owner.is_a(Node)) {
            let Some(owners) = groundings.of(owner) else {
                return Ok(false);
            };
            for atom in owners {
                self.fetch(context, Read::Value(atom, key), OnConflict::Keep)?;
                // A stored formula may read anything.
                if let Some(value) = seen_value(context.space(), atom, key)
                    && (value.is_a(StreamingSig)
                        || value.as_atom().is_some_and(Atom::is_executable))
                {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Fetches the candidates of the clause that has the fewest, and returns its position.
    fn fetch_cheapest(
        &mut self,
        context: &mut Context,
        clauses: &[&Atom],
        groundings: &Groundings,
    ) -> Result<usize> {
        let mut paths = Vec::new();
        for (clause, term) in clauses.iter().enumerate() {
            each_node(term, &mut Vec::new(), &mut |node, above| {
                if let Some(start) = groundings.of(node) {
                    paths.push(IndexPath {
                        clause,
                        start,
                        types: above.into(),
                    });
                }
            });
        }
        // A node near the top, such as a predicate, tends to be a hub.
        let deepest = paths.iter().map(|path| path.types.len()).max();
        paths.retain(|path| Some(path.types.len()) == deepest);
        let mut cheapest = None;
        let mut least_cost = usize::MAX;
        for path in &paths {
            let cost = if paths.len() == 1 {
                0
            } else {
                self.count_incoming(context, path)?
            };
            if cost < least_cost {
                least_cost = cost;
                cheapest = Some(path);
            }
        }
        let Some(path) = cheapest else {
            // No clause has a known atom, so one is found by a scan of its type.
            let scan = Selector::Type(clauses[0].atom_type());
            self.fetch_atoms(context, scan, OnConflict::Keep)?;
            return Ok(0);
        };

        let space = context.space().clone();
        let mut level = path.start.to_vec();
        for &ty in path.types.iter().rev() {
            self.fetch_atoms(
                context,
                Selector::Incoming(&level, Some(ty)),
                OnConflict::Keep,
            )?;
            let above: foldhash::HashSet<Atom> = level
                .iter()
                .flat_map(|atom| space.incoming_of_type(atom, ty))
                .collect();
            level = above.into_iter().collect();
        }
        Ok(path.clause)
    }

    /// The number of links in a path's first step, which estimates its cost.
    fn count_incoming(&mut self, context: &Context, path: &IndexPath<'_>) -> Result<usize> {
        let mut count = 0;
        for (frame, _) in self.stored_lineage(context.space()) {
            let layer = own_layer(&frame);
            let ids = self.ids_of(&layer, path.start)?;
            count += self
                .layers
                .incoming(&layer, &ids, path.types.last().copied())?
                .len();
        }
        Ok(count)
    }
}
