//! In long chains of frames, the indexes that spare a walk agree with the listings, which walk.

use atomese_atomspace::{Atom, AtomSpace, types::*};
use fastrand::Rng;

#[test]
fn lookups_counts_and_degrees_agree_with_listings() {
    for seed in 0..30 {
        let mut random = Rng::with_seed(seed);
        let mut frames = vec![AtomSpace::new()];
        let hub = Atom::node(ConceptNode, "hub").unwrap();
        let item = |number: usize| Atom::node(ConceptNode, &number.to_string()).unwrap();
        let member = |number: usize| Atom::link(MemberLink, &[&item(number), &hub]).unwrap();
        (0..60).for_each(|number| drop(frames[0].add(&member(number))));
        let key = frames[0].node(PredicateNode, "key").unwrap();
        for step in 0..400 {
            let pick = |random: &mut Rng| {
                if random.bool() {
                    frames.len() - 1
                } else {
                    random.usize(..frames.len())
                }
            };
            let space = frames[pick(&mut random)].clone();
            let asked = frames[pick(&mut random)].clone();
            let link = member(random.usize(..120));
            match (random.usize(..10), space.find(&link)) {
                (0 | 1, _) => frames.push(frames[frames.len() - 1].child().unwrap()),
                (2, _) if frames.len() > 1 && random.bool() => drop(frames.pop()),
                (3, Some(link)) => drop(space.extract(&link)),
                (4, Some(link)) => drop(space.extract_recursive(&link.members()[0])),
                (5, Some(link)) => drop(space.set_value(&link, &key, [1.0])),
                (6, _) => drop(space.set_value(&space.add(&hub).unwrap(), &key, [1.0])),
                _ => drop(space.add(&link)),
            }
            let place = format!("seed {seed}, step {step}");
            let links: Vec<Atom> = asked.atoms_of_type(MemberLink).collect();
            assert_eq!(asked.count(MemberLink), links.len(), "{place}");
            assert_eq!(asked.len(), asked.atoms().len(), "{place}");
            assert_eq!(
                asked.find(&link).as_ref(),
                links.iter().find(|listed| listed.same_content(&link)),
                "{place}"
            );
            let hub = asked.find(&hub).unwrap();
            assert_eq!(
                asked.incoming_count(&hub, Some(MemberLink)),
                links.len(),
                "{place}"
            );
            assert_eq!(
                asked.incoming_count(&hub, None),
                asked.incoming(&hub).len(),
                "{place}"
            );
        }
    }
}

#[test]
fn many_states_of_a_subject_agree_with_listings() {
    for seed in 0..6 {
        let mut random = Rng::with_seed(seed);
        let mut frames = vec![AtomSpace::new()];
        let subject = Atom::node(AnchorNode, "subject").unwrap();
        for step in 0..500 {
            let pick = |random: &mut Rng| match random.usize(..4) {
                0 => random.usize(..frames.len()),
                _ => frames.len() - 1,
            };
            let space = frames[pick(&mut random)].clone();
            let asked = frames[pick(&mut random)].clone();
            let value = Atom::node(ConceptNode, &random.usize(..40).to_string()).unwrap();
            let present = space.atoms_of_type(StateLink).next();
            match (random.usize(..20), present) {
                (0..=6, _) => frames.push(frames[frames.len() - 1].child().unwrap()),
                (7, _) if frames.len() > 1 => drop(frames.pop()),
                (8, Some(state)) => drop(space.extract(&state)),
                _ => drop(space.add(&Atom::link(StateLink, &[&subject, &value]).unwrap())),
            }
            let place = format!("seed {seed}, step {step}");
            let states: Vec<Atom> = asked.atoms_of_type(StateLink).collect();
            assert!(states.len() <= 1, "{place}");
            assert_eq!(asked.count(StateLink), states.len(), "{place}");
            let listed = states.first().map(|state| state.members()[1].clone());
            assert_eq!(asked.binding(StateLink, &subject), listed, "{place}");
        }
    }
}
