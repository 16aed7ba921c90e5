//! Random spaces, and an exact description of what a space sees.

use std::collections::BTreeSet;

use atomese::opencl_values::{Array, ElementType, Ragged};
use atomese::types::{self, *};
use atomese::{Atom, AtomSpace, Context, Session, Type, Value};
use fastrand::Rng;

const PIECES: &[&str] = &[
    "a", "007", "NA", " ", "\"", "\\", "\\n", "\n", "\r\n", "\r", "\t", "\0", "(", ")", "\n(", ";",
    "#|", "é", "сова", "🦉", "\u{feff}", "'", "{x}", " . ",
];

fn text(rng: &mut Rng) -> String {
    (0..rng.usize(..4))
        .map(|_| PIECES[rng.usize(..PIECES.len())])
        .collect()
}

fn float(rng: &mut Rng) -> f64 {
    let special = [
        0.0,
        -0.0,
        0.1,
        1e-5,
        1e15,
        1e16,
        1e22,
        f64::MAX,
        5e-324,
        f64::NEG_INFINITY,
        f64::NAN,
        -f64::NAN,
    ];
    match rng.u8(..5) {
        0 => special[rng.usize(..special.len())],
        1 => f64::from_bits(0x7ff << 52 | rng.u64(..)),
        2 => f64::from_bits(rng.u64(..)),
        3 => f64::from(rng.i32(..)),
        _ => rng.f64() * 10f64.powi(rng.i32(-6..18)),
    }
}

fn several<T>(rng: &mut Rng, most: usize, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(..=most)).map(|_| make(rng)).collect()
}

fn array(rng: &mut Rng) -> Value {
    let element = ElementType::ALL[rng.usize(..ElementType::ALL.len())];
    let shape = [vec![rng.usize(..4)], vec![2, rng.usize(1..3)]][rng.usize(..2)].clone();
    let most = if element == ElementType::Bool {
        1
    } else {
        u8::MAX
    };
    let bytes = Vec::from_iter(
        (0..shape.iter().product::<usize>() * element.size()).map(|_| rng.u8(..=most)),
    );
    Array::from(bytes)
        .cast(element)
        .unwrap()
        .reshape(&shape)
        .unwrap()
        .into()
}

fn value(rng: &mut Rng, context: &mut Context, atoms: &[Atom], depth: usize) -> Value {
    let mut members = |rng: &mut Rng| several(rng, 3, |rng| value(rng, context, atoms, depth + 1));
    let (ty, arguments) = match rng.u8(..if depth < 2 { 16 } else { 8 }) {
        0 => return Value::Void,
        1 | 2 => return several(rng, 5, float).into(),
        3 => {
            return several(rng, 5, |rng| {
                f32::from_bits(rng.u32(..) | (rng.u32(..2) * 0xff) << 23)
            })
            .into();
        }
        4 => return several(rng, 40, Rng::bool).into(),
        5 => return several(rng, 3, text).into(),
        6 => return (&atoms[rng.usize(..atoms.len())]).into(),
        7 => return array(rng),
        8 => {
            return Ragged::from_strings(several(rng, 3, text).iter().map(String::as_str))
                .unwrap()
                .into();
        }
        9 => {
            return Ragged::from_rows([vec![1i16, -2], vec![], vec![rng.i16(..)]])
                .unwrap()
                .into();
        }
        10 => (CountTruthValue, vec![[rng.f64(), rng.f64(), 3.0].into()]),
        11 => (SectionValue, vec![Value::Void, members(rng).into()]),
        12 => (QueueValue, members(rng)),
        13 => (UnisetValue, vec![(&atoms[0]).into(), "one".into()]),
        _ => (LinkValue, members(rng)),
    };
    context.make_value(ty, &arguments).unwrap()
}

/// Adds atoms of many types, and values of every kind.
pub fn fill(space: &AtomSpace, rng: &mut Rng, count: usize) {
    let place = Type::declare("PlaceNode", &[ConceptNode]).unwrap();
    let harbour = Type::declare("HarbourNode", &[place]).unwrap();
    let route = Type::declare("RouteLink", &[UnorderedLink]).unwrap();
    let (mut atoms, mut context) = (
        vec![space.node(ItemNode, "first").unwrap()],
        Context::new(&Session::new(), space.clone()),
    );
    let mut older = Vec::from_iter(
        space
            .atoms()
            .filter(|it| it.is_a(Node) && !it.is_a(VariableNode)),
    );
    older.sort_by(Atom::content_order);
    atoms.extend(older);
    for _ in 0..count {
        let any = |rng: &mut Rng| atoms[rng.usize(..atoms.len())].clone();
        let atom = match rng.u8(..12) {
            0..3 => space.node(
                [ConceptNode, TagNode, harbour, Type::named("Word").unwrap()][rng.usize(..4)],
                &text(rng),
            ),
            3 => space.number(several(rng, 3, float)),
            4 => space.node(TypeNode, [place, ListLink][rng.usize(..2)].name()),
            5 => {
                let variable = space.node(VariableNode, "$x").unwrap();
                let body = space.link(ListLink, &[variable.clone(), any(rng)]).unwrap();
                space.link(LambdaLink, &[variable, body])
            }
            _ => space.link(
                [ListLink, SetLink, route, EdgeLink, TagLink][rng.usize(..5)],
                &several(rng, 3, any),
            ),
        };
        atoms.push(atom.unwrap());
    }
    for _ in 0..count / 2 {
        let value = value(rng, &mut context, &atoms, 0);
        space
            .set_value(
                &atoms[rng.usize(..atoms.len())],
                &atoms[rng.usize(..atoms.len().min(12))],
                value,
            )
            .unwrap();
    }
}

/// A base and four frames, two of them side by side, which change and hide what lies below them.
pub fn stack(rng: &mut Rng) -> Vec<AtomSpace> {
    let mut frames = Vec::<AtomSpace>::new();
    for (name, parents) in [
        ("base", &[][..]),
        ("one", &[0]),
        ("left", &[1]),
        ("right", &[1]),
        ("top", &[2, 3]),
    ] {
        let parents = Vec::from_iter(parents.iter().map(|&at: &usize| frames[at].clone()));
        let frame = AtomSpace::with_parents(Some(name), &parents).unwrap();
        let mut lower = Vec::from_iter(frame.atoms());
        lower.sort_by(Atom::content_order);
        // In text, a value brings back the atoms that it holds.
        let values = lower
            .iter()
            .flat_map(Atom::values)
            .map(|(_, value)| exactly(&value));
        let held: String = values.collect();
        for atom in lower.iter().filter(|_| name != "right") {
            match (
                rng.u8(..16),
                atom.values().map(|it| it.0).min_by(Atom::content_order),
            ) {
                (0 | 4, _) if atom.is_a(Link) && !held.contains(&exactly(&atom.into())) => {
                    _ = frame.extract_recursive(atom).unwrap()
                }
                (1..4, Some(key)) if frame.find(atom).is_some() => {
                    _ = frame.remove_value(atom, &key).unwrap()
                }
                _ => {}
            }
        }
        if name == "right" {
            _ = frame.node(ItemNode, "on the right")
        } else {
            fill(&frame, rng, 30)
        }
        frames.push(frame);
    }
    frames
}

fn exactly(value: &Value) -> String {
    let inside = match (value, value.downcast_ref::<Array>()) {
        (_, Some(array)) => format!(
            "{:?} {:?}",
            array.shape(),
            array.cast(ElementType::U8).unwrap().read::<u8>().unwrap()
        ),
        (Value::Foreign(_), _) => {
            let rows = value
                .downcast_ref::<Ragged>()
                .map(|rows| rows.elements().element_type());
            format!("{rows:?} {}", exactly(&value.contents().unwrap()))
        }
        (Value::Float(floats), _) => {
            format!(
                "{:x?}",
                Vec::from_iter(floats.iter().map(|it| it.to_bits()))
            )
        }
        (Value::Float32(floats), _) => {
            format!(
                "{:x?}",
                Vec::from_iter(floats.iter().map(|it| it.to_bits()))
            )
        }
        (Value::Bool(bits), _) => format!("{bits:?}"),
        (Value::Link(members) | Value::Section(members), _) => {
            members.iter().map(exactly).collect()
        }
        (Value::Atom(atom), _) if atom.is_a(types::Link) => atom
            .members()
            .iter()
            .map(|it| exactly(&it.into()))
            .collect(),
        _ => format!("{value:?}"),
    };
    format!("<{} {inside}>", value.value_type())
}

/// A line for each atom and each value.
pub fn describe(space: &AtomSpace) -> BTreeSet<String> {
    let lines = |atom: Atom| {
        let name = exactly(&atom.clone().into());
        let values = atom
            .values()
            .map(|(key, value)| format!("{name} {} {}", exactly(&key.into()), exactly(&value)));
        values.chain([name.clone()]).collect::<Vec<_>>()
    };
    space
        .atoms()
        .filter(|atom| !atom.is_a(types::AtomSpace))
        .flat_map(lines)
        .collect()
}

#[track_caller]
pub fn assert_same(loaded: &AtomSpace, original: &AtomSpace) {
    let (found, expected) = (describe(loaded), describe(original));
    let (lost, extra) = (
        Vec::from_iter(expected.difference(&found).take(3)),
        Vec::from_iter(found.difference(&expected).take(3)),
    );
    assert!(
        found == expected,
        "in {}, lost {lost:#?}\nand gained {extra:#?}",
        original.name()
    );
}
