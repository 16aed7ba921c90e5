//! Atoms and values through serde.

use atomese_atomspace::{Atom, AtomSpace, Value, types::*};

#[test]
fn an_atom_is_written_by_type_name_and_content() {
    let space = AtomSpace::new();
    let link = space
        .link(ListLink, &[space.node(ConceptNode, "a\"b").unwrap(), space.number([0.1]).unwrap()])
        .unwrap();
    let text = serde_json::to_string(&link).unwrap();
    assert_eq!(
        text,
        r#"{"link":["ListLink",[{"node":["ConceptNode","a\"b"]},{"node":["NumberNode","0.100000000000000006"]}]]}"#
    );
    assert_eq!(space.find(&serde_json::from_str(&text).unwrap()), Some(link));
}

#[test]
fn every_plain_value_comes_back() {
    let atom = Atom::node(ItemNode, "tea").unwrap();
    let value = Value::from([
        Value::Void,
        atom.into(),
        [0.1, -0.0, 1e300].into(),
        [0.1_f32].into(),
        [true, false].into(),
        "two\nlines".into(),
    ]);
    let back: Value = serde_json::from_str(&serde_json::to_string(&value).unwrap()).unwrap();
    assert_eq!(back, value);
    assert_eq!(back.to_string(), value.to_string());
}

#[test]
fn a_wrong_type_or_shape_is_named() {
    let error = |text| serde_json::from_str::<Atom>(text).unwrap_err().to_string();
    assert!(error(r#"{"node":["ConceptNod","a"]}"#).contains("did you mean `ConceptNode`"));
    assert!(error(r#"{"link":["ConceptNode",[]]}"#).contains("not a link type"));
    assert!(error(r#"{"link":["PowLink",[]]}"#).contains("it takes 2 members"));
}
