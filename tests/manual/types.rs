//! Each of the reference's types is implemented, or the manual says why not and using it is an error.

use std::collections::BTreeSet;

use atomese::{AtomSpace, Context, Error, Session, Type, Value, types};

/// Each type, with its direct parents.
fn of_the_reference() -> Vec<(Type, BTreeSet<Type>)> {
    let named = |name: &str| name.parse::<Type>().unwrap();
    let rows = include_str!("../conformance/types.tsv")
        .lines()
        .skip(1)
        .map(|row| row.split_once('\t').unwrap());
    rows.map(|(name, parents)| {
        (
            named(name),
            parents.split_terminator(',').map(named).collect(),
        )
    })
    .collect()
}

/// The types in the first column of the manual's table.
pub fn excused() -> BTreeSet<Type> {
    let page = include_str!("../../docs/compatibility.md");
    let section = page
        .split("\n## ")
        .find(|it| it.starts_with("Types that are not implemented"))
        .unwrap();
    let cells = section.lines().filter_map(|row| row.split('|').nth(1));
    cells
        .flat_map(|cell| cell.split('`'))
        .filter_map(Type::named)
        .collect()
}

pub fn context() -> Context {
    // This registers the types that plug in.
    drop(atomese::interpreter());
    Context::new(&Session::new(), AtomSpace::new())
}

#[test]
fn each_exists_with_its_parents() {
    assert_eq!(of_the_reference().len(), 276);
    for (ty, parents) in of_the_reference() {
        assert_eq!(
            BTreeSet::from_iter(ty.parents().iter().copied()),
            parents,
            "{ty}"
        );
    }
}

#[test]
fn each_value_can_be_made_or_is_listed() {
    let (mut scheme, excused) = (atomese::interpreter(), excused());
    scheme.import("opencog").unwrap();
    for (ty, _) in of_the_reference()
        .into_iter()
        .filter(|it| it.0.is_a(types::Value) && !it.0.is_a(types::Atom))
    {
        let is_refused = scheme
            .eval(&format!("({ty})"))
            .is_err_and(|it| it.to_string().contains("is not supported"));
        // Text files make these, and storage reads any device value back through its parent type.
        let is_made_otherwise = ty == types::StringStream || ty == types::OpenclDataValue;
        assert!(
            is_made_otherwise || is_refused == excused.contains(&ty),
            "{ty}"
        );
    }
}

#[test]
fn each_node_of_the_outside_answers_messages_or_refuses_them() {
    let (mut context, excused) = (context(), excused());
    let close = context
        .space()
        .node(types::PredicateNode, "*-close-*")
        .unwrap();
    for (ty, _) in of_the_reference()
        .into_iter()
        .filter(|it| it.0.is_any(&[types::SensoryNode, types::StorageNode]))
    {
        let node = context
            .space()
            .node(
                ty,
                if ty == types::OpenclNode {
                    "opencl://:/a.cl"
                } else {
                    "a"
                },
            )
            .unwrap();
        let is_refused = matches!(
            context.set_value(&node, &close, Value::Void),
            Err(Error::Unsupported { .. })
        );
        assert_eq!(node.value(&close), None, "{ty} stores a message");
        assert_eq!(is_refused, excused.contains(&ty), "{ty}");
    }
}
