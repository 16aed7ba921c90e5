//! Text files: dumps, gzip, and files that are cut off.

use std::fs;

use atomese::AtomSpace;
use atomese::storage::{Storage, save_file};
use fastrand::Rng;

use crate::spaces::{assert_same, fill};
use crate::suite::{WHOLE_SPACES, check_all, loaded, space_of};
use crate::{assert_fails, atomese, run};

#[test]
fn a_file_passes_the_suite_packed_or_not() {
    let folder = tempfile::tempdir().unwrap();
    for ending in ["scm", "scm.gz"] {
        check_all(&[WHOLE_SPACES], |name| {
            format!("file://{}/{name}.{ending}", folder.path().display())
        });
    }
    assert_eq!(
        fs::read(folder.path().join("later_writes_win.scm.gz")).unwrap()[..2],
        [0x1f, 0x8b]
    );
}

#[test]
fn a_dump_does_not_depend_on_the_order_of_making() {
    let (folder, space, reversed) = (
        tempfile::tempdir().unwrap(),
        AtomSpace::new(),
        AtomSpace::new(),
    );
    fill(&space, &mut Rng::with_seed(3), 400);
    for atom in Vec::from_iter(space.atoms()).iter().rev() {
        let copy = reversed.add(atom).unwrap();
        atom.values()
            .for_each(|(key, _)| _ = reversed.remove_value(&copy, &key));
        Vec::from_iter(atom.values())
            .into_iter()
            .rev()
            .for_each(|(key, value)| _ = reversed.set_value(&copy, &key, value));
    }
    let path = folder.path().join("dump.scm");
    let [one, other] = [space, reversed]
        .map(|space| save_file(&space, &path).map(|()| fs::read_to_string(&path).unwrap()));
    assert_eq!(one.unwrap(), other.unwrap());
}

#[test]
fn floats_have_the_references_digits_unless_that_loses_a_bit() {
    let folder = tempfile::tempdir().unwrap();
    let numbers = "0.1 0.30000000000000004 9.300000000000001 -0 100000000 1e+16 0.0001 1e-05 123456.5 1.7976931348623157e+308 -inf nan";
    let record = format!("(Node \"n\" (alist (cons (Node \"n\")(FloatValue {numbers}))))\n");
    save_file(&space_of(&record), folder.path().join("f")).unwrap();
    assert_eq!(fs::read_to_string(folder.path().join("f")).unwrap(), record);
}

#[test]
fn a_type_is_declared_for_all_pieces_of_a_large_file() {
    let filler = "(Item \"filler\")\n".repeat(20_000);
    let text = format!(
        "{filler}(cog-declare-type! 'LateNode 'Node)\n{}",
        "(Late \"x\")\n".repeat(30_000)
    );
    assert_eq!(space_of(&text).len(), 2);
}

#[test]
fn a_cut_off_record_is_an_error_or_on_request_a_warning() {
    let (folder, whole) = (
        tempfile::tempdir().unwrap(),
        "(Item \"a\")\n(List (Item \"b\")\n  (Item \"c\"))",
    );
    let (path, count) = (
        folder.path().join("cut.scm"),
        "(display (cog-count-atoms 'Item))",
    );
    for length in [12, 25, 28, whole.len() - 1] {
        fs::write(&path, &whole[..length]).unwrap();
        assert_fails(
            run(folder.path(), r#"(load-file "cut.scm")"#),
            "cut.scm:2:1",
        );
        assert_fails(
            run(
                folder.path(),
                r#"(cog-open (FileStorage "cut.scm")) (store-atom (Item "d"))"#,
            ),
            "line 2 is not closed",
        );
        let output = atomese(
            folder.path(),
            &[],
            &format!(r#"(load-file "cut.scm" #:allow-truncated #t) {count}"#),
        )
        .output()
        .unwrap();
        assert!(
            output.stdout == b"1" && output.stderr.starts_with(b"warning: the file ends"),
            "{output:?}"
        );
        let append = r#"(cog-open (FileStorage "cut.scm") #:allow-truncated #t) (load-atomspace) (store-atom (Item "d"))"#;
        run(folder.path(), append).unwrap();
        assert_eq!(
            fs::read_to_string(&path).unwrap(),
            "(Item \"a\")\n(ItemNode \"d\")\n"
        );
    }
    fs::write(&path, "(List (Item \"a\")\n(Item \"b\")\n").unwrap();
    assert_fails(
        run(
            folder.path(),
            r#"(load-file "cut.scm" #:allow-truncated #t)"#,
        ),
        "cut.scm:1:1",
    );
}

#[test]
fn a_cut_off_archive_keeps_its_first_records() {
    let folder = tempfile::tempdir().unwrap();
    let (path, space) = (folder.path().join("all.gz"), AtomSpace::new());
    save_file(
        &space_of(&String::from_iter(
            (0..5000).map(|at| format!("(Item \"{at}\")")),
        )),
        &path,
    )
    .unwrap();
    let packed = fs::read(&path).unwrap();
    for (length, least) in [(packed.len() / 2, 1000), (packed.len() - 3, 5000)] {
        fs::write(&path, &packed[..length]).unwrap();
        assert_fails(atomese::load_file(&space, &path), "ends");
        assert!(space.len() >= least);
    }
}

#[test]
fn records_are_not_added_to_a_last_comment() {
    let folder = tempfile::tempdir().unwrap();
    let (path, space) = (folder.path().join("f"), space_of("(Item \"b\")"));
    fs::write(&path, "\u{feff}#| ( |#\r\n(Item \"a\") ; no line break (").unwrap();
    let url = format!("file://{}", path.display());
    Storage::open(&url).unwrap().store_space(&space).unwrap();
    assert_same(&loaded(&url), &space_of("(Item \"a\") (Item \"b\")"));
}

#[test]
fn what_cannot_be_saved_leaves_the_file_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let (path, space, queue) = (
        folder.path().join("f"),
        space_of("(Item \"a\")"),
        atomese::atomspace::Queue::new(),
    );
    save_file(&space, &path).unwrap();
    queue.push(queue.clone().into()).unwrap();
    let atom = space.atoms().next().unwrap();
    space.set_value(&atom, &atom, queue).unwrap();
    assert_fails(save_file(&space, &path), "holds itself");
    assert_eq!(fs::read_to_string(&path).unwrap(), "(ItemNode \"a\")\n");
}

#[test]
fn records_are_not_added_to_another_kind_of_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("f");
    for bytes in [
        &b"name,height\noak,21\n"[..],
        b"\xff\xfe(\0)\0",
        b"(\0)\0",
        b"redb\x1a\n",
    ] {
        fs::write(&path, bytes).unwrap();
        for store in ["(store-atom (List))", "(store-atomspace)"] {
            let code = format!(r#"(cog-open (FileStorage "f")) {store}"#);
            assert_fails(run(folder.path(), &code), "f: it is not Atomese in UTF-8");
        }
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
}

#[test]
fn a_dump_to_standard_output_keeps_what_was_printed() {
    let folder = tempfile::tempdir().unwrap();
    let code = r#"(display "; title\n") (force-output) (List) (save-file "/dev/fd/1")"#;
    let out = fs::File::create(folder.path().join("out")).unwrap();
    assert!(
        atomese(folder.path(), &[], code)
            .stdout(out)
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(
        fs::read_to_string(folder.path().join("out")).unwrap(),
        "; title\n(ListLink )\n"
    );
}

#[test]
fn a_dump_follows_a_link_to_a_file_that_is_not_there_yet() {
    let folder = tempfile::tempdir().unwrap();
    let [link, file] = ["link", "file"].map(|name| folder.path().join(name));
    std::os::unix::fs::symlink(&file, &link).unwrap();
    save_file(&space_of("(List)"), &link).unwrap();
    assert!(link.is_symlink() && fs::read_to_string(file).unwrap() == "(ListLink )\n");
}
