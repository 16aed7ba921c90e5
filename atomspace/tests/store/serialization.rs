//! Atoms and values through serde.

use atomese_atomspace::matrix::{Axis, Matrix};
use atomese_atomspace::{Atom, AtomSpace, Context, Session, TruthValue, Value, types::*};

#[test]
fn an_atom_is_written_by_type_name_and_content() {
    let space = AtomSpace::new();
    let link = space
        .link(
            ListLink,
            &[
                space.node(ConceptNode, "a\"b").unwrap(),
                space.number([0.1]).unwrap(),
            ],
        )
        .unwrap();
    let text = serde_json::to_string(&link).unwrap();
    assert_eq!(
        text,
        r#"{"link":["ListLink",[{"node":["ConceptNode","a\"b"]},{"node":["NumberNode","0.100000000000000006"]}]]}"#
    );
    assert_eq!(
        space.find(&serde_json::from_str(&text).unwrap()),
        Some(link)
    );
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

fn round_trip(value: impl Into<Value>) -> Value {
    serde_json::from_str(&serde_json::to_string(&value.into()).unwrap()).unwrap()
}

#[test]
fn a_matrix_keeps_its_shape_type_and_atoms() {
    let context = Context::new(&Session::new(), AtomSpace::new());
    let atoms = Axis::from(context.space().nodes(ConceptNode, &["a", "b"]).unwrap());
    let bare = Matrix::dense(vec![1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0], 3).unwrap();
    let labelled = bare.with_rows(atoms.clone()).unwrap();
    let transposed = labelled.transpose(&context).unwrap();
    let sparse = Matrix::sparse(&context, [atoms.clone(), atoms], &[[1, 0]], vec![0.5]).unwrap();
    for matrix in [bare, labelled, transposed, sparse] {
        let back = Matrix::try_from(&round_trip(matrix.clone())).unwrap();
        assert_eq!(format!("{back:?}"), format!("{matrix:?}"));
        assert_eq!(
            (back.rows(), back.columns()),
            (matrix.rows(), matrix.columns())
        );
        assert_eq!(
            back.positions().map(Vec::from_iter),
            matrix.positions().map(Vec::from_iter)
        );
        assert_eq!(back.numbers().unwrap(), matrix.numbers().unwrap());
    }
}

#[test]
fn a_matrix_remembers_that_it_summed_parallel_edges() {
    let context = Context::new(&Session::new(), AtomSpace::new());
    let atoms = Axis::from(context.space().nodes(ConceptNode, &["a", "b"]).unwrap());
    let distances_after_saving = |pairs: &[[u32; 2]]| {
        let axes = [atoms.clone(), atoms.clone()];
        let graph = Matrix::sparse(&context, axes, pairs, vec![1.0, 2.0]).unwrap();
        let back = Matrix::try_from(&round_trip(graph)).unwrap();
        back.weighted_distances(&context, &atoms)
    };
    distances_after_saving(&[[0, 1], [1, 0]]).unwrap();
    let refusal = distances_after_saving(&[[0, 1], [0, 1]]).unwrap_err();
    assert!(refusal.to_string().contains("parallel edges"));

    let earlier_text = r#"{"matrix":{"sparse":{"rows":[{"node":["ConceptNode","a"]}],
        "columns":[{"node":["ConceptNode","b"]}],"positions":[[0,0]],"numbers":NUMBERS}}}"#;
    let numbers = serde_json::to_string(&Value::from([3.0])).unwrap();
    let earlier: Value = serde_json::from_str(&earlier_text.replace("NUMBERS", &numbers)).unwrap();
    let numbers = Matrix::try_from(&earlier).unwrap().numbers().unwrap();
    assert_eq!(numbers, Value::from([3.0]));
}

#[test]
fn a_truth_value_stays_one() {
    assert_eq!(
        round_trip(TruthValue::new(0.5, 1.0).counted(7.0)).to_string(),
        "(ctv 0.5 1 7)"
    );
}

#[test]
fn a_wrong_type_or_shape_is_named() {
    let error = |text| serde_json::from_str::<Atom>(text).unwrap_err().to_string();
    assert!(error(r#"{"node":["ConceptNod","a"]}"#).contains("did you mean `ConceptNode`"));
    assert!(error(r#"{"link":["ConceptNode",[]]}"#).contains("not a link type"));
    assert!(error(r#"{"link":["PowLink",[]]}"#).contains("it takes 2 members"));
}
