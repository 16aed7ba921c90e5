//! Atoms and values of any depth, and with shared parts, cost what their size does.

use atomese_atomspace::{Atom, AtomSpace, Error, Formula, Type, Value, types::*};

fn tower(ty: Type, base: Atom, height: usize, width: usize) -> Atom {
    (0..height).fold(base, |below, _| {
        Atom::link(ty, &vec![below; width]).unwrap()
    })
}

#[test]
fn a_deep_atom_is_added_compared_printed_and_extracted() {
    let base = Atom::node(ItemNode, "base").unwrap();
    let (top, space) = (tower(ListLink, base.clone(), 100_000, 1), AtomSpace::new());
    assert!(space.add(&top).unwrap().same_content(&top));
    assert_eq!(format!("{top:?}").matches("(List").count(), 100_000);
    assert!(space.extract_recursive(&base).unwrap());
    assert!(space.is_empty());
}

#[test]
fn a_deep_value_is_compared_and_dropped() {
    let nest = || (0..100_000).fold(Value::Void, |inner, _| [inner].into());
    assert!(nest() == nest());
}

#[test]
fn shared_parts_are_visited_once() {
    let space = AtomSpace::new();
    let sum = tower(PlusLink, Atom::number([1.0]).unwrap(), 200, 2);
    assert!(space.add(&sum).unwrap().same_content(&sum));
    assert_eq!(
        space.execute(&sum).unwrap().as_floats(),
        Some(&[2_f64.powi(200)][..])
    );

    let x = Atom::node(VariableNode, "x").unwrap();
    let function = Atom::link(LambdaLink, &[x.clone(), tower(PlusLink, x, 200, 2)]).unwrap();
    let call = Atom::link(
        ExecutionOutputLink,
        &[function, Atom::number([3.0]).unwrap()],
    )
    .unwrap();
    assert_eq!(
        space.execute(&call).unwrap().as_floats(),
        Some(&[3.0 * 2_f64.powi(200)][..])
    );
}

#[test]
fn execution_past_the_stated_depth_is_an_error() {
    let chain = |terms| (0..terms).fold(Formula::from(vec![0.0]), |sum, _| sum + 1.0);
    let space = AtomSpace::new();
    assert_eq!(
        space.execute(chain(100_000).as_atom()).unwrap(),
        Value::from([100_000.0])
    );
    assert!(matches!(
        space.execute(chain(200_001).as_atom()),
        Err(Error::Limit { limit: 200_000, .. })
    ));
}
