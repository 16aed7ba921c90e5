//! Stores that were written while unordered links listed their members in hash order, a LocalQuote
//! left a scope its variables, and genes were molecules. The samples must never be made again.

use std::fs::File;
use std::path::Path;

use atomese::storage::Storage;
use atomese::types::*;
use atomese::{AtomSpace, Type};

use crate::spaces::assert_same;
use crate::suite::{loaded, space_of};
use crate::{atomese, outcome};

fn unpack(path: &Path) {
    let mut packed =
        flate2::read::GzDecoder::new(&include_bytes!("samples/hash-order.redb.gz")[..]);
    std::io::copy(&mut packed, &mut File::create(path).unwrap()).unwrap();
}

/// Loads, fetches, updates and deletes each atom of the sample.
pub fn assert_whole(url: &str) {
    let expected = space_of(include_str!("samples/hash-order.scm"));
    assert_same(&loaded(url), &expected);
    assert_eq!(expected.count(MeetLink), 8);
    assert_eq!(
        expected.atoms_under(Type::named("Molecule").unwrap()).len(),
        5
    );
    for link in expected.atoms_under(UnorderedLink) {
        assert!(
            link.members().is_sorted_by_key(|member| member.is_a(Link)),
            "{link}"
        );
    }

    let storage = Storage::open(url).unwrap();
    let fetched = AtomSpace::new();
    for atom in expected.atoms() {
        let without_values = space_of(&format!("{atom:?}"));
        let bare = without_values.find(&atom).unwrap();
        storage.fetch_atom(&fetched, &bare).unwrap();
    }
    assert_same(&fetched, &expected);

    // A second record of an atom would count from zero.
    let key = expected.find_node(ItemNode, "count").unwrap();
    for atom in expected.atoms() {
        if let Some(count) = atom.value(&key) {
            storage.increment(&atom, &key, &[10.0]).unwrap();
            let sum = count.as_floats().unwrap()[0] + 10.0;
            expected.set_value(&atom, &key, [sum]).unwrap();
        }
    }
    let updated = AtomSpace::new();
    storage.load_space(&updated).unwrap();
    assert_same(&updated, &expected);

    // A second record would also outlive the deletion of the first.
    storage.store_space(&expected).unwrap();
    let rest = AtomSpace::new();
    for link in expected.atoms_under(Link) {
        storage.delete_recursive(&rest, &link).unwrap();
    }
    storage.load_space(&rest).unwrap();
    assert_eq!(Vec::from_iter(rest.atoms_under(Link)), []);
    assert_eq!(
        rest.atoms_under(Node).len(),
        expected.atoms_under(Node).len()
    );
}

#[test]
fn a_database_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    unpack(&path);
    assert_whole(&format!("redb://{}", path.display()));
}

/// Each `Equivalence` of the frame `top` holds that frame's copy of a node, and the base's copy of
/// a link that the frame has too.
#[test]
fn the_members_of_a_frames_links_stay_in_their_frames() {
    let folder = tempfile::tempdir().unwrap();
    unpack(&folder.path().join("db"));
    let code = r#"
        (cog-set-atomspace! (car (load-frames)))
        (define (in-top? atom) (equal? (cog-atomspace atom) (cog-atomspace)))
        (for-each (lambda (link) (display (map in-top? (cog-outgoing-set link)))) (cog-get-atoms 'Equivalence))
        (define top (cog-atomspace))
        (define base (car (cog-atomspace-env)))
        (do ((i (cog-count-atoms 'Equivalence) (+ i 1))) ((= i 12))
          (cog-set-atomspace! base)
          (let ((link (List (Item (format #f "new ~a" i)))))
            (cog-set-atomspace! top)
            (Equivalence link (Concept (format #f "new ~a" i)))
            (cog-set-value! link (Item "count") (FloatValue 1))))"#;
    for links in [4, 12] {
        let homes = outcome(atomese(folder.path(), &["--db", "db"], code)).unwrap();
        assert_eq!(homes, "(#t #f)".repeat(links));
    }
}

#[test]
fn a_stored_type_opens_after_an_add_on_has_taken_its_name() {
    let folder = tempfile::tempdir().unwrap();
    unpack(&folder.path().join("db"));
    let code = r#"(Patient "new") (cog-open (RedbStorage "db"))
        (display (cog-value (fetch-atom (Patient "bio")) (Item "count")))"#;
    assert_eq!(crate::run(folder.path(), code).unwrap(), "(FloatValue 1)\n");

    let code = "(display (cog-count-atoms 'Patient)) (display (cog-subtype? 'Visitor 'Patient))";
    assert_eq!(
        outcome(atomese(folder.path(), &["--db", "db"], code)).unwrap(),
        "1#t"
    );
}
