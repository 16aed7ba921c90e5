//! Random formulas of And, Or, Choice, Not, Absent and tests, against their disjunctive normal form.

use std::collections::BTreeSet;

use atomese_atomspace::{Atom, AtomSpace, Context, Query, Session, Type, types::*};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const VARIABLES: usize = 4;
const CONSTANTS: usize = 4;
/// The number of members of each relation.
const ARITIES: [usize; 4] = [1, 1, 2, 2];

/// The constant of each variable that is grounded.
type Row = [Option<usize>; VARIABLES];
/// A relation, and its members.
type Fact = (usize, Vec<usize>);

#[derive(Clone, Copy, Debug)]
enum Argument {
    Variable(usize),
    Constant(usize),
}

#[derive(Clone, Debug)]
enum Formula {
    Clause(usize, Vec<Argument>),
    /// Equal, or LessThan of the stored numbers. The first argument is a variable.
    Test(Type, [Argument; 2]),
    And(Vec<Formula>),
    /// Or, or Choice.
    Or(Type, Vec<Formula>),
    /// Not, or Absent.
    Not(Type, Box<Formula>),
}

/// A clause, a test or a negation, as a member of a conjunction.
#[derive(Clone)]
struct Literal<'a> {
    formula: &'a Formula,
    /// The variables that take each constant in turn. A negation's others are its own.
    ranging: Vec<usize>,
}

fn variable() -> impl Strategy<Value = Argument> {
    (0..VARIABLES).prop_map(Argument::Variable)
}

fn argument() -> impl Strategy<Value = Argument> {
    prop_oneof![3 => variable(), 1 => (0..CONSTANTS).prop_map(Argument::Constant)]
}

fn formula() -> impl Strategy<Value = Formula> {
    let clause = (0..ARITIES.len(), variable(), argument(), any::<bool>()).prop_map(
        |(relation, first, second, is_reversed)| {
            let mut arguments = [first, second][..ARITIES[relation]].to_vec();
            if is_reversed {
                arguments.reverse();
            }
            Formula::Clause(relation, arguments)
        },
    );
    let test = (
        prop_oneof![Just(EqualLink), Just(LessThanLink)],
        variable(),
        argument(),
    )
        .prop_map(|(ty, first, second)| Formula::Test(ty, [first, second]));
    prop_oneof![3 => clause, 1 => test].prop_recursive(4, 14, 3, |inner| {
        let parts = prop::collection::vec(inner.clone(), 2..4);
        prop_oneof![
            parts.clone().prop_map(Formula::And),
            (prop_oneof![Just(OrLink), Just(ChoiceLink)], parts)
                .prop_map(|(ty, parts)| Formula::Or(ty, parts)),
            (prop_oneof![Just(NotLink), Just(AbsentLink)], inner)
                .prop_map(|(ty, inner)| Formula::Not(ty, Box::new(inner))),
        ]
    })
}

impl Formula {
    fn parts(&self) -> &[Self] {
        match self {
            Self::And(parts) | Self::Or(_, parts) => parts,
            Self::Not(_, inner) => std::slice::from_ref(inner),
            _ => &[],
        }
    }

    /// Whether it is one test as a whole, with nothing to search for.
    fn is_test(&self) -> bool {
        match self {
            Self::Clause(..) => false,
            Self::Or(ty, _) | Self::Not(ty, _) if [ChoiceLink, AbsentLink].contains(ty) => false,
            _ => self.parts().iter().all(Self::is_test),
        }
    }

    fn variables(&self) -> Vec<usize> {
        let arguments = match self {
            Self::Clause(_, arguments) => &arguments[..],
            Self::Test(_, arguments) => arguments,
            _ => return self.parts().iter().flat_map(Self::variables).collect(),
        };
        let mut variables = Vec::new();
        for argument in arguments {
            if let Argument::Variable(variable) = argument {
                variables.push(*variable);
            }
        }
        variables
    }

    /// The formula that this is the negation of, after pairs of negations have cancelled.
    fn without_double_negation(&self) -> (bool, &Self) {
        match self {
            Self::Not(_, inner) if !self.is_test() => {
                let (is_negated, innermost) = inner.without_double_negation();
                (!is_negated, innermost)
            }
            _ => (false, self),
        }
    }

    /// The variables that some of its solutions ground.
    fn grounded(&self) -> Vec<usize> {
        match self.without_double_negation() {
            (true, _) => Vec::new(),
            (false, plain) if plain.parts().is_empty() || plain.is_test() => plain.variables(),
            (false, plain) => plain.parts().iter().flat_map(Self::grounded).collect(),
        }
    }

    /// `beside` has the variables that the formulas joined with this one may ground.
    fn disjuncts(&self, beside: &[usize]) -> Vec<Vec<Literal<'_>>> {
        match self.without_double_negation() {
            (false, Self::Or(_, parts)) => parts
                .iter()
                .flat_map(|part| part.disjuncts(beside))
                .collect(),
            (false, Self::And(parts)) => {
                let mut all = vec![Vec::new()];
                for (position, part) in parts.iter().enumerate() {
                    let others = parts[..position].iter().chain(&parts[position + 1..]);
                    let beside =
                        Vec::from_iter(others.flat_map(Self::grounded).chain(beside.to_vec()));
                    let choices = part.disjuncts(&beside);
                    let mut longer = Vec::new();
                    for start in &all {
                        longer.extend(choices.iter().map(|choice| [&start[..], choice].concat()));
                    }
                    all = longer;
                }
                all
            }
            (false, plain) => vec![vec![Literal {
                formula: plain,
                ranging: plain.variables(),
            }]],
            (true, _) => {
                let mut ranging = self.variables();
                ranging.retain(|variable| beside.contains(variable));
                vec![vec![Literal {
                    formula: self,
                    ranging,
                }]]
            }
        }
    }

    /// Whether a clause or a test holds, with all its variables grounded.
    fn holds(&self, facts: &BTreeSet<Fact>, row: Row) -> bool {
        let value = |argument: &Argument| match *argument {
            Argument::Variable(variable) => row[variable].unwrap(),
            Argument::Constant(constant) => constant,
        };
        match self {
            Self::Clause(relation, arguments) => {
                facts.contains(&(*relation, arguments.iter().map(value).collect()))
            }
            Self::Test(ty, [a, b]) if *ty == EqualLink => value(a) == value(b),
            Self::Test(_, [a, b]) => value(a) < value(b),
            Self::And(parts) => parts.iter().all(|part| part.holds(facts, row)),
            Self::Or(_, parts) => parts.iter().any(|part| part.holds(facts, row)),
            Self::Not(_, inner) => !inner.holds(facts, row),
        }
    }

    fn solutions(&self, facts: &BTreeSet<Fact>, given: Row) -> BTreeSet<Row> {
        let mut found = BTreeSet::new();
        for conjunction in self.disjuncts(&[]) {
            let (negations, positives): (Vec<&Self>, Vec<&Self>) = conjunction
                .iter()
                .map(|literal| literal.formula)
                .partition(|part| part.without_double_negation().0);
            let mut rows = vec![given];
            for &variable in conjunction.iter().flat_map(|literal| &literal.ranging) {
                if rows[0][variable].is_none() {
                    rows = rows
                        .iter()
                        .flat_map(|row| each_grounding(*row, variable))
                        .collect();
                }
            }
            rows.retain(|row| positives.iter().all(|part| part.holds(facts, *row)));
            for negation in negations {
                let (_, negated) = negation.without_double_negation();
                rows.retain(|row| negated.solutions(facts, *row).is_empty());
            }
            found.extend(rows);
        }
        found
    }

    fn atom(&self, prefix: &str) -> Atom {
        let node = |argument: &Argument| match *argument {
            Argument::Variable(variable) => variable_node(prefix, variable),
            Argument::Constant(number) => constant(number),
        };
        let parts: Vec<Atom> = self.parts().iter().map(|part| part.atom(prefix)).collect();
        match self {
            Self::Clause(relation, arguments) => link(
                PresentLink,
                &[edge(*relation, arguments.iter().map(node).collect())],
            ),
            Self::Test(ty, arguments) if *ty == EqualLink => {
                link(*ty, &arguments.each_ref().map(node))
            }
            Self::Test(ty, arguments) => {
                let size = |argument| link(FloatValueOfLink, &[node(argument), size_key()]);
                link(*ty, &arguments.each_ref().map(size))
            }
            Self::And(_) => link(AndLink, &parts),
            Self::Not(ty, inner) if *ty == AbsentLink && matches!(**inner, Self::Clause(..)) => {
                link(*ty, parts[0].members())
            }
            Self::Or(ty, _) | Self::Not(ty, _) => link(*ty, &parts),
        }
    }
}

fn each_grounding(row: Row, variable: usize) -> impl Iterator<Item = Row> {
    (0..CONSTANTS).map(move |constant| {
        let mut grounded = row;
        grounded[variable] = Some(constant);
        grounded
    })
}

fn link(ty: Type, members: &[Atom]) -> Atom {
    Atom::link(ty, members).unwrap()
}

fn variable_node(prefix: &str, number: usize) -> Atom {
    Atom::node(VariableNode, &format!("{prefix}{number}")).unwrap()
}

fn constant(number: usize) -> Atom {
    Atom::node(ConceptNode, &number.to_string()).unwrap()
}

fn size_key() -> Atom {
    Atom::node(PredicateNode, "size").unwrap()
}

fn edge(relation: usize, members: Vec<Atom>) -> Atom {
    let name = Atom::node(PredicateNode, &format!("r{relation}")).unwrap();
    link(EdgeLink, &[name, link(ListLink, &members)])
}

/// A Meet of the formula, and the variable of each of its columns.
fn meet(formula: &Formula, prefix: &str) -> (Atom, BTreeSet<usize>) {
    let variables = BTreeSet::from_iter(formula.variables());
    let concept = Atom::node(TypeNode, "ConceptNode").unwrap();
    let mut declared = Vec::new();
    for &variable in &variables {
        declared.push(link(
            TypedVariableLink,
            &[variable_node(prefix, variable), concept.clone()],
        ));
    }
    (
        link(
            MeetLink,
            &[link(VariableList, &declared), formula.atom(prefix)],
        ),
        variables,
    )
}

fn fact() -> impl Strategy<Value = Fact> {
    (0..ARITIES.len(), [0..CONSTANTS, 0..CONSTANTS])
        .prop_map(|(relation, members)| (relation, members[..ARITIES[relation]].to_vec()))
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_query_gives_the_rows_of_its_normal_form(
        facts in prop::collection::btree_set(fact(), 4..16),
        parts in prop::collection::vec(formula(), 1..4),
        is_in_frame: bool,
    ) {
        let formula = if parts.len() == 1 { parts[0].clone() } else { Formula::And(parts) };
        let mut space = AtomSpace::new();
        for number in 0..CONSTANTS {
            space.set_value(&constant(number), &size_key(), number as f64).unwrap();
        }
        for (position, (relation, members)) in facts.iter().enumerate() {
            if is_in_frame && position == facts.len() / 2 {
                space = space.child().unwrap();
            }
            space.add(&edge(*relation, members.iter().map(|&member| constant(member)).collect())).unwrap();
        }
        let expected = formula.solutions(&facts, Row::default());
        let mut context = Context::new(&Session::new(), space.clone());
        // Names decide the order of an And's members. Each query stays in the space for the next.
        for prefix in ["$", "other "] {
            let (meet, variables) = meet(&formula, prefix);
            let query = Query::new(&space.add(&meet).unwrap()).unwrap();
            let rows: Vec<Vec<Atom>> = query.collect(&mut context).unwrap();
            let mut found = BTreeSet::new();
            for atoms in &rows {
                let mut row = Row::default();
                for (&variable, atom) in variables.iter().zip(atoms) {
                    row[variable] = atom.name().parse().ok();
                }
                found.insert(row);
            }
            prop_assert_eq!(&found, &expected, "{}", meet);
            prop_assert_eq!(rows.len(), expected.len());
            prop_assert_eq!(query.count(&mut context).unwrap(), expected.len());
            prop_assert_eq!(query.limit(2).count(&mut context).unwrap(), expected.len().min(2));
        }
    }
}
