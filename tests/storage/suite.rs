//! What every back end must do. Each check gets the URL of an empty store.

use atomese::atomspace::matrix::Matrix;
use atomese::storage::Storage;
use atomese::types::*;
use atomese::{Atom, AtomSpace, Context, Session, Value, load_text, read_atom};
use fastrand::Rng;

use crate::spaces::{assert_same, fill, stack};
use crate::{assert_fails, run};

pub type Check = (&'static str, fn(&str));

macro_rules! checks {
    ($($name:ident),*) => { &[$((stringify!($name), $name)),*] };
}

/// A text file does these too.
pub const WHOLE_SPACES: &[Check] = checks![
    random_spaces_come_back,
    later_writes_win,
    code_comes_back,
    types_come_back,
    matrices_keep_their_atoms
];
pub const SINGLE_ATOMS: &[Check] = checks![
    values_are_fetched_and_added_to,
    neighbourhoods_are_fetched,
    a_hub_is_fetched_whole,
    atoms_are_deleted,
    scopes_are_one_atom,
    deep_and_shared_trees_come_back,
    random_frames_come_back,
    frames_hide_and_are_deleted,
    queries_see_storage_and_memory,
    proxies_pass_requests_on
];

pub fn check_all(checks: &[&[Check]], mut new_store: impl FnMut(&str) -> String) {
    for (name, check) in checks.concat() {
        println!("{name}");
        check(&new_store(name));
    }
}

pub fn space_of(text: &str) -> AtomSpace {
    let space = AtomSpace::new();
    load_text(&space, "text", text.as_bytes()).unwrap();
    space
}

fn atom(text: &str) -> Atom {
    read_atom(text).unwrap()
}

pub fn saved(url: &str, space: &AtomSpace) {
    let storage = Storage::open(url).unwrap();
    storage.store_space(space).unwrap();
    storage.close().unwrap();
}

pub fn loaded(url: &str) -> AtomSpace {
    let space = AtomSpace::new();
    Storage::open(url).unwrap().load_space(&space).unwrap();
    space
}

/// Runs a script, in a process of its own, with the store open.
fn script(url: &str, code: &str) -> String {
    let code = format!("(define store (StorageNode {url:?})) (cog-open store) {code}");
    run(tempfile::tempdir().unwrap().path(), &code).unwrap()
}

fn random_spaces_come_back(url: &str) {
    for seed in 0..6 {
        let (space, storage) = (AtomSpace::new(), Storage::open(url).unwrap());
        fill(&space, &mut Rng::with_seed(seed), 300);
        storage.erase().unwrap();
        if seed % 2 == 0 {
            space
                .atoms()
                .for_each(|atom| storage.store_atom(&atom).unwrap());
        }
        // Storing again, and storing more, must not disturb what is there.
        storage.store_space(&space).unwrap();
        fill(&space, &mut Rng::with_seed(100 + seed), 50);
        storage.store_space(&space).unwrap();
        storage.close().unwrap();
        assert_same(&loaded(url), &space);
    }
}

fn later_writes_win(url: &str) {
    let storage = Storage::open(url).unwrap();
    let space = space_of(
        r#"(Item "a" (alist (cons (Item "k") (FloatValue 1)) (cons (Item "gone") (FloatValue 2))))"#,
    );
    let [a, key, gone] = ["a", "k", "gone"].map(|name| space.node(ItemNode, name).unwrap());
    storage.store_space(&space).unwrap();
    storage
        .store_value(&space.set_value(&a, &key, "new").unwrap(), &key)
        .unwrap();
    storage
        .store_value(&space.remove_value(&a, &gone).unwrap(), &gone)
        .unwrap();
    storage.store_atom(&atom(r#"(Item "a")"#)).unwrap();
    for (state, syncs) in [(&key, true), (&gone, false), (&a, false), (&key, true)] {
        storage
            .store_atom(&space.link(StateLink, &[&a, state]).unwrap())
            .unwrap();
        if syncs {
            storage.barrier().unwrap();
        }
    }
    storage.close().unwrap();
    assert_same(&loaded(url), &space);
}

fn code_comes_back(url: &str) {
    script(
        url,
        r#"(Define (DefinedSchema "z") (Lambda (Variable "$x") (Variable "$x")))
        (Define (DefinedSchema "a") (Filter (DefinedSchema "z") (List (Item "i"))))
        (define (keep name value) (cog-set-value! (Item "i") (Predicate name) value))
        (keep "n" (FloatValue 2))
        (keep "formula" (FormulaStream (Times (Number 3) (FloatValueOf (Item "i") (Predicate "n")))))
        (keep "random" (RandomStream 4))
        (keep "flat" (FlatStream (List (Item "p") (Item "q"))))
        (keep "sorted" (SortedValue (Lambda (VariableList (Variable "$a") (Variable "$b")) (Not (LessThan (Variable "$a") (Variable "$b"))))
                                    (List (Number 1) (Number 3) (Number 2))))
        (keep "computed" (cog-execute! (Reshape (Number 2 3) (Range (Number 6)))))
        (keep "space" (AtomSpace "inner"))
        (cog-execute! (Meet (Variable "$x") (Present (List (Variable "$x")))))
        (store-atomspace)"#,
    );
    let printed = script(
        url,
        r#"(load-atomspace)
        (define (kept name) (cog-value (Item "i") (Predicate name)))
        (cog-set-value! (Item "i") (Predicate "n") (FloatValue 5))
        (write (list (cog-value->list (kept "formula")) (cog-type (kept "random")) (cog-arity (kept "random"))
                     (map cog-name (cog-value->list (kept "flat"))) (map cog-name (cog-value->list (kept "sorted")))
                     (cog-value->list (cog-execute! (AlongAxis (Number 1) (Accumulate (FloatValueOf (Item "i") (Predicate "computed"))))))
                     (cog-name (kept "space")) (cog-count-atoms 'Define)
                     (cog-arity (cog-execute! (Meet (Variable "$x") (Present (List (Variable "$x"))))))))"#,
    );
    assert_eq!(
        printed,
        r#"((15.0) RandomStream 4 ("p") ("3" "2" "1") (3.0 12.0) "inner" 2 1)"#
    );
}

fn types_come_back(url: &str) {
    script(
        url,
        r#"(cog-declare-type! 'VesselNode 'ConceptNode) (cog-declare-type! 'FerryNode 'VesselNode)
        (cog-declare-type! 'CargoNode 'Node) (cog-declare-type! 'CrewNode 'Node)
        (store-atom (cog-set-value! (Ferry "Hebe") (Predicate "k") (LinkValue (Type 'Crew)))) (store-atom (Type 'Cargo))"#,
    );
    let code = "(load-atomspace) (write (list (map cog-type (cog-get-atoms 'Vessel #t)) (cog-subtype? 'Concept 'Ferry) (cog-count-atoms 'Type)))";
    assert_eq!(script(url, code), "((FerryNode) #t 2)");
}

fn matrices_keep_their_atoms(url: &str) {
    let space = AtomSpace::new();
    let (atoms, context) = (
        space.nodes(ItemNode, &["a", "b", "c"]).unwrap(),
        Context::new(&Session::new(), space.clone()),
    );
    let axes = [atoms.clone().into(), atoms[1..].to_vec().into()];
    let matrices = [
        Matrix::dense(vec![1f32, 2.0, 3.0, 4.0, 5.0, 6.0], 2)
            .unwrap()
            .with_rows(atoms.clone().into())
            .unwrap(),
        Matrix::dense(vec![0.1, 0.2, 0.3], 1)
            .unwrap()
            .with_rows(atoms.clone().into())
            .unwrap(),
        Matrix::sparse(&context, axes, &[[0, 1], [2, 0]], vec![0.5, 7.0]).unwrap(),
    ];
    let parts = |matrix: &Matrix| {
        let positions = matrix.positions().map(Vec::from_iter);
        format!(
            "{matrix:?} {:?} {:?} {positions:?} {:?}",
            matrix.rows(),
            matrix.columns(),
            matrix.numbers()
        )
    };
    atoms
        .iter()
        .zip(&matrices)
        .for_each(|(atom, matrix)| _ = space.set_value(atom, atom, matrix.clone()).unwrap());
    saved(url, &space);
    let again = loaded(url);
    for (atom, matrix) in atoms.iter().zip(&matrices) {
        assert_eq!(
            parts(&Matrix::try_from(&again.find(atom).unwrap().value(atom).unwrap()).unwrap()),
            parts(matrix)
        );
    }
}

fn vectors_of_any_type_are_added_to(storage: &Storage) {
    // The first number is subnormal in f16, and the width takes two bytes.
    let long = format!("1e-6 {}", "-0.3 2.7 0 ".repeat(50));
    for (ty, numbers) in [
        ("Float16Value", &*long),
        ("Bfloat16Value", &long),
        ("Scaled8Value", &long),
        ("OpenclFloatValue", &long),
        ("OpenclFloat32Value", &long),
        ("OpenclFloat16Value", &long),
        ("OpenclInt8Value", "-3 4"),
        ("OpenclInt64Value", "-5000000000 4"),
        ("OpenclUint32Value", "4000000000 4"),
        ("CountTruthValue", "1 0.5 3"),
    ] {
        let space = space_of(&format!(
            r#"(Item "{ty}" (alist (cons (Item "{ty}") ({ty} {numbers}))))"#
        ));
        let atom = space.node(ItemNode, ty).unwrap();
        let floats = || atom.value(&atom).unwrap().to_floats().unwrap().to_vec();
        let mut expected = floats();
        expected[1] += 10.0;
        if atom
            .value(&atom)
            .unwrap()
            .is_a(atomese::types::Float32Value)
        {
            expected[1] = f64::from(expected[1] as f32);
        }

        storage.store_space(&space).unwrap();
        storage.barrier().unwrap();
        storage.increment(&atom, &atom, &[0.0, 10.0]).unwrap();
        storage.barrier().unwrap();
        storage.fetch_atom(&space, &atom).unwrap();
        assert_eq!(floats(), expected, "{ty}");
    }
}

fn no_increment_of_an_array_is_dropped_in_silence(storage: &Storage) {
    let space = space_of(
        r#"(Item "big" (alist (cons (Item "big") (OpenclInt64Value 9007199254740993 4))))"#,
    );
    let [big, count] = ["big", "count"].map(|name| space.node(ItemNode, name).unwrap());
    let before = big.value(&big).unwrap().to_string();
    storage.store_space(&space).unwrap();
    storage.barrier().unwrap();

    storage.increment(&big, &count, &[1.0]).unwrap();
    let added = storage.increment(&big, &big, &[0.0, 1.0]);
    let outcome = added.and_then(|()| storage.barrier());
    storage.barrier().unwrap();
    storage.fetch_atom(&space, &big).unwrap();
    let is_unchanged = big.value(&big).unwrap().to_string() == before;
    assert_eq!(outcome.is_err(), is_unchanged, "{outcome:?}");
    assert_eq!(big.value(&count), Some([1.0].into()));
}

fn values_are_fetched_and_added_to(url: &str) {
    let storage = Storage::open(url).unwrap();
    vectors_of_any_type_are_added_to(&storage);
    no_increment_of_an_array_is_dropped_in_silence(&storage);
    let stored = r#"(Item "a" (alist (cons (Item "n") (FloatValue 1 2)) (cons (Item "s") (StringValue "x")) (cons (Item "f") (Float32Value 1))))"#;
    storage.store_space(&space_of(stored)).unwrap();
    let space = space_of(
        r#"(Item "a" (alist (cons (Item "n") (FloatValue 9)) (cons (Item "own") (FloatValue 7))))"#,
    );
    let [a, n, s, f, own, new] =
        ["a", "n", "s", "f", "own", "new"].map(|name| space.node(ItemNode, name).unwrap());
    storage.fetch_value(&space, &a, &s).unwrap();
    assert_eq!(
        [&n, &s].map(|key| a.value(key)),
        [Some([9.0].into()), Some("x".into())]
    );
    for amounts in [&[0.5, 0.0, 4.0][..], &[1.0]] {
        [&n, &s, &f, &new]
            .iter()
            .for_each(|key| storage.increment(&a, key, amounts).unwrap());
        storage.barrier().unwrap();
    }
    assert_eq!(a.value(&n), Some([9.0].into()));
    storage.fetch_atom(&space, &a).unwrap();
    let expected: [Value; 5] = [
        [2.5, 2.0, 4.0].into(),
        "x".into(),
        [2.5f32, 0.0, 4.0].into(),
        [7.0].into(),
        [1.5, 0.0, 4.0].into(),
    ];
    assert_eq!(
        [&n, &s, &f, &own, &new].map(|key| a.value(key)),
        expected.map(Some)
    );
    // A write and an increment that wait in one buffer.
    storage.store_value(&a, &own).unwrap();
    storage.increment(&a, &own, &[1.0]).unwrap();
    assert_eq!(
        storage.fetch_value(&space, &a, &own).unwrap().value(&own),
        Some([8.0].into())
    );
    assert_eq!(
        storage.fetch_atom(&space, &new).unwrap().values().count(),
        0
    );
}

fn neighbourhoods_are_fetched(url: &str) {
    let (list, set) = (
        r#"(List (Item "a") (Item "b") (alist (cons (Item "b") (FloatValue 1))))"#,
        r#"(Set (Item "a") (Item "a") (List))"#,
    );
    saved(
        url,
        &space_of(&format!(
            r#"(Edge (Item "far") {list}) {set} (List (Item "b"))"#
        )),
    );
    let (storage, a) = (Storage::open(url).unwrap(), atom(r#"(Item "a")"#));
    for (only, expected) in [
        (None, format!("{list}{set}")),
        (Some(SetLink), set.into()),
        (Some(MemberLink), format!("{a}")),
    ] {
        let space = AtomSpace::new();
        storage.fetch_incoming(&space, &a, only).unwrap();
        assert_same(&space, &space_of(&expected));
    }
    let space = AtomSpace::new();
    storage.load_type(&space, ListLink).unwrap();
    assert_same(
        &space,
        &space_of(&format!(r#"{list} (List) (List (Item "b"))"#)),
    );
}

fn a_hub_is_fetched_whole(url: &str) {
    let (space, storage, mut rng) = (
        AtomSpace::new(),
        Storage::open(url).unwrap(),
        Rng::with_seed(1),
    );
    let hub = space.node(ItemNode, "hub").unwrap();
    for round in 0..3000 {
        let spoke = space.node(ItemNode, &rng.u16(..).to_string()).unwrap();
        storage
            .store_atom(&space.link(ListLink, &[&spoke, &hub]).unwrap())
            .unwrap();
        if round % 500 == 0 {
            storage.barrier().unwrap();
        }
    }
    let fetched = AtomSpace::new();
    storage
        .fetch_incoming(&fetched, &hub, Some(ListLink))
        .unwrap();
    assert_same(&fetched, &space);
    storage.delete_recursive(&fetched, &hub).unwrap();
    storage.close().unwrap();
    space.extract_recursive(&hub).unwrap();
    assert_same(&loaded(url), &space);
}

fn atoms_are_deleted(url: &str) {
    let valued = |name| format!(r#"(Item "{name}" (alist (cons (Item "b") (FloatValue 1))))"#);
    saved(
        url,
        &space_of(&format!(
            r#"(Set (List {} (Item "b"))) {}"#,
            valued("a"),
            valued("c")
        )),
    );
    let (storage, space) = (Storage::open(url).unwrap(), AtomSpace::new());
    let [a, c, absent] = ["a", "c", "absent"].map(|name| space.node(ItemNode, name).unwrap());
    assert_eq!(
        [&a, &c, &absent].map(|atom| storage.delete(&space, atom).unwrap()),
        [false, true, true]
    );
    assert_eq!([&a, &c].map(Atom::is_stale), [false, true]);
    storage.delete_recursive(&space, &a).unwrap();
    storage.store_atom(&atom(r#"(Item "c")"#)).unwrap();
    storage.close().unwrap();
    assert_same(&loaded(url), &space_of(r#"(Item "b") (Item "c")"#));
}

fn scopes_are_one_atom(url: &str) {
    let nested = |a: &str, b: &str| {
        format!(
            r#"(List (Lambda (Variable "{a}") (Lambda (Variable "{b}") (Set (List (Variable "{a}")) (Variable "{b}")))))"#
        )
    };
    let (storage, key) = (Storage::open(url).unwrap(), atom(r#"(Item "k")"#));
    for (a, b) in [("$a", "$b"), ("$c", "$d"), ("$b", "$a")] {
        storage
            .increment(&atom(&nested(a, b)), &key, &[1.0])
            .unwrap();
        storage
            .increment(&key, &atom(&nested(a, b)), &[1.0])
            .unwrap();
        storage.barrier().unwrap();
    }
    let (space, other) = (AtomSpace::new(), atom(&nested("$y", "$z")));
    assert_eq!(
        storage.fetch_atom(&space, &other).unwrap().value(&key),
        Some([3.0].into())
    );
    assert_eq!(
        storage
            .fetch_value(&space, &key, &other)
            .unwrap()
            .value(&other),
        Some([3.0].into())
    );
    let unlike = atom(&nested("$a", "$b").replace(
        r#"(List (Variable "$a")) (Variable "$b")"#,
        r#"(List (Variable "$b")) (Variable "$a")"#,
    ));
    assert_eq!(
        storage.fetch_atom(&space, &unlike).unwrap().value(&key),
        None
    );
}

fn deep_and_shared_trees_come_back(url: &str) {
    let (space, storage) = (AtomSpace::new(), Storage::open(url).unwrap());
    let tower = |levels, width| {
        (0..levels).fold(space.node(ItemNode, "foot").unwrap(), |below, _| {
            space.link(ListLink, &vec![below; width]).unwrap()
        })
    };
    if url.starts_with("cog:") {
        // Text spells out each repeat, and a server limits depth.
        assert_fails(storage.store_atom(&tower(100, 2)), "too many bytes");
        storage.store_atom(&tower(1001, 1)).unwrap();
        return assert_fails(storage.barrier(), "deeper than the limit of 1000");
    }
    let (deep, shared) = (tower(5000, 1), tower(100, 2));
    let nest = (0..5000).fold(Value::from(&shared), |inner, _| [inner].into());
    storage
        .store_atom(&space.set_value(&deep, &shared, nest.clone()).unwrap())
        .unwrap();
    storage.close().unwrap();
    let again = loaded(url);
    assert!(again.len() == space.len() && again.find(&deep).unwrap().value(&shared) == Some(nest));
}

fn random_frames_come_back(url: &str) {
    for seed in 0..4 {
        let (frames, storage) = (
            stack(&mut Rng::with_seed(seed)),
            Storage::open(url).unwrap(),
        );
        storage.erase().unwrap();
        // Frames before their atoms, or after.
        if seed % 2 == 0 {
            storage.store_frames(&frames[4]).unwrap();
        } else {
            frames[1]
                .atoms()
                .for_each(|atom| storage.store_atom(&atom).unwrap());
        }
        storage.store_space(&frames[4]).unwrap();
        storage.close().unwrap();
        let (storage, home) = (Storage::open(url).unwrap(), AtomSpace::new());
        let [top] = &storage.load_frames(&home).unwrap()[..] else {
            panic!("one top")
        };
        assert_eq!(
            Vec::from_iter(top.parents().iter().map(AtomSpace::name)),
            ["left", "right"]
        );
        storage.load_space(top).unwrap();
        for frame in &frames {
            assert_same(
                &home
                    .find_node(AtomSpace, frame.name())
                    .unwrap()
                    .to_space()
                    .unwrap(),
                frame,
            );
        }
        storage.close().unwrap();
        assert_same(&loaded(url), &frames[0]);
    }
}

fn frames_hide_and_are_deleted(url: &str) {
    script(
        url,
        r#"(define k (Predicate "k"))
        (for-each (lambda (name) (store-atom (cog-set-value! (Item name) k (FloatValue 1)))) '("a" "b" "c"))
        (store-atom (List (Item "b"))) (Item "low")
        (cog-set-atomspace! (AtomSpace "draft" (cog-atomspace)))
        (store-atom (Set (Item "low") (Item "a")))
        (update-value (cog-inc-value! (Item "c") k 1 0) k (FloatValue 10))
        (cog-delete-recursive! (Item "b"))"#,
    );
    let printed = script(
        url,
        r#"(define base (cog-atomspace)) (define draft (car (load-frames))) (define k (Predicate "k"))
        (define (stored name) (let ((value (cog-value (fetch-atom (Item name)) k))) (and value (cog-value-ref value 0))))
        (cog-set-atomspace! draft)
        (fetch-incoming-set (Item "b")) (load-atoms-of-type 'Item)
        (write (list (cog-count-atoms 'List) (map stored '("a" "b" "c")) (equal? base (cog-atomspace (cog-node 'Item "low")))))
        (cog-set-atomspace! base)
        (write (list (map stored '("b" "c")) (cog-delete! (Item "a"))))
        (delete-frame! draft)
        (write (list (cog-delete! (Item "a")) (memv draft (load-frames))))"#,
    );
    assert_eq!(printed, "(0 (1.0 #f 11.0) #t)((1.0 1.0) #f)(#t #f)");
}

fn queries_see_storage_and_memory(url: &str) {
    let edge = |a, b| format!(r#"(Edge (Predicate "is") (List (Concept "{a}") (Concept "{b}")))"#);
    saved(
        url,
        &space_of(
            &[
                edge("cat", "pet"),
                edge("pet", "animal"),
                edge("oak", "tree"),
            ]
            .concat(),
        ),
    );
    let printed = script(
        url,
        r#"(define (is a b) (Edge (Predicate "is") (List a b)))
        (define query (Meet (And (is (Concept "cat") (Variable "$x")) (is (Variable "$x") (Variable "$y")))))
        (define (count . flags) (cog-arity (cog-value (apply fetch-query query (Predicate "found") flags) (Predicate "found"))))
        (write (count))
        (store-atom (is (Concept "pet") (Concept "friend")))
        (write (list (count) (count (Predicate "when") #t) (cog-type (cog-value query (Predicate "when")))))"#,
    );
    assert_eq!(printed, "1(1 2 FloatValue)");
}

fn proxies_pass_requests_on(url: &str) {
    let printed = script(
        url,
        r#"(define (proxy make name . parts) (cog-set-value! (make name) (*-proxy-parts-*) (List parts)))
        (define both (proxy ReadWriteProxy "both" (proxy CachingProxy "cache" store) (proxy WriteBufferProxy "buffer" store)))
        (define k (Predicate "k"))
        (cog-open both)
        (for-each (lambda (name) (cog-set-value! (Item name) k (FloatValue 1 2)) (cog-execute! (StoreValueOf (Item name) k both))) '("a" "b"))
        (barrier) (cog-extract-recursive! (Item "a")) (cog-delete-recursive! (Item "b"))
        (for-each (lambda (name) (write (cog-execute! (Plus (Number 1) (FetchValueOf (Item name) k both (Number 0)))))) '("a" "b"))"#,
    );
    assert_eq!(printed, "(FloatValue 2 3)\n(Number \"1\")\n");
}
