//! A formula that is folded before its evaluation gives what the evaluator gives.

use atomese_atomspace::{Atom, AtomSpace, types::*};
use fastrand::Rng;

fn formula(space: &AtomSpace, leaves: &[Atom], random: &mut Rng, depth: usize) -> Atom {
    if depth == 0 || random.usize(..6) == 0 {
        return leaves[random.usize(..leaves.len())].clone();
    }
    let ty = [PlusLink, MinusLink, TimesLink, DivideLink, AccumulateLink][random.usize(..5)];
    let arity = if ty == AccumulateLink { 1 } else { 2 };
    let members: Vec<Atom> = (0..arity)
        .map(|_| formula(space, leaves, random, depth - 1))
        .collect();
    space.link(ty, &members).unwrap()
}

#[test]
fn folded_formulas_agree_with_the_evaluator() {
    let space = AtomSpace::new();
    let mut random = Rng::with_seed(1);
    let owner = space.node(AnchorNode, "data").unwrap();
    let mut leaves = Vec::new();
    for (index, len) in [1, 1, 1, 5, 5, 5, 5, 5, 5, 8, 9, 0].into_iter().enumerate() {
        let numbers: Vec<f64> = (0..len).map(|_| random.f64() - 0.5).collect();
        let key = space.node(PredicateNode, &index.to_string()).unwrap();
        if index % 2 == 0 {
            leaves.push(Atom::number(numbers.clone()).unwrap());
        }
        space.set_value(&owner, &key, numbers).unwrap();
        leaves.push(space.link(FloatValueOfLink, &[&owner, &key]).unwrap());
    }

    let automatic = space.node(ConceptNode, "auto").unwrap();
    for _ in 0..2000 {
        let depth = random.usize(1..5);
        let formula = formula(&space, &leaves, &mut random, depth);
        if formula.members().is_empty() {
            continue;
        }
        // Only a whole expression is folded, and this link changes nothing.
        let wrapped = space.link(OnDeviceLink, &[&automatic, &formula]).unwrap();
        let [folded, evaluated] = [&formula, &wrapped].map(|atom| space.execute(atom).unwrap());
        assert_eq!(folded.to_string(), evaluated.to_string(), "{formula}");
    }
}
