//! Arrays keep their shape and their element type on every way through a `.npy` file.

use std::fs;

use crate::atomese;
use crate::export::run;

/// A file as NumPy writes it.
fn npy(code: &str, shape: &str, elements: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{code}', 'fortran_order': False, 'shape': ({shape}), }}");
    [b"\x93NUMPY\x01\0\x76\0", format!("{header:117}\n").as_bytes(), elements].concat()
}

/// Bytes that are finite numbers of any type, and integers that no double holds.
fn elements(code: &str, count: usize) -> Vec<u8> {
    let size: usize = code[2..].parse().unwrap();
    (0..count * size)
        .map(|index| if code == "|b1" { index % 2 } else { 1 + index % 61 } as u8)
        .collect()
}

#[test]
fn every_element_type_and_rank_comes_back_byte_for_byte() {
    let folder = tempfile::tempdir().unwrap();
    let here = |name: &str| folder.path().join(name);
    let codes = [
        "<f8", "<f4", "<f2", "|i1", "<i2", "<i4", "<i8", "|u1", "<u2", "<u4", "<u8", "|b1", "<c8",
        "<c16",
    ];
    let shapes = [("", 1), ("2,", 2), ("2, 1", 2), ("2, 3", 6), ("2, 3, 2", 12), ("2, 0", 0)];
    fs::write(here("names"), "a\nb\n").unwrap();
    let mut script = String::from("(use-modules (opencog) (opencog interchange) (atomese matrix))");
    let mut files = Vec::new();
    for code in codes {
        for (shape, count) in shapes {
            let number = files.len();
            files.push((shape, npy(code, shape, &elements(code, count))));
            fs::write(here(&format!("{number}.npy")), &files[number].1).unwrap();
            script += &format!(r#"(export-results "read-{number}.npy" (read-npy "{number}.npy"))"#);
            if !shape.is_empty() {
                script += &format!(
                    r#"(import-file "{number}.npy" #:names "names")
                    (export-columns "rows-{number}.npy" (list (Concept "a") (Concept "b")) (Predicate "vector"))"#
                );
            }
        }
    }
    fs::write(here("script.scm"), script).unwrap();
    run(folder.path(), "script.scm").unwrap();
    for (number, (shape, original)) in files.iter().enumerate() {
        for way in if shape.is_empty() { &["read"][..] } else { &["read", "rows"] } {
            let copy = fs::read(here(&format!("{way}-{number}.npy"))).unwrap();
            assert!(copy == *original, "{way}: {}", String::from_utf8_lossy(&original[10..90]));
        }
    }
}

#[test]
fn a_computed_matrix_without_atoms_keeps_its_shape() {
    let script = r#"(use-modules (opencog) (opencog exec) (opencog interchange) (atomese matrix))
        (define weights (Reshape (Number 2 3) (Range (Number 6))))
        (export-results "a.npy" (cog-execute! weights))
        (export-results "-" weights)
        (write (matrix-shape (read-npy "a.npy")))"#;
    assert_eq!(
        atomese(&["-c", script], &[], "").out,
        "value.0,value.1,value.2\n0.0,1.0,2.0\n3.0,4.0,5.0\n(2 3)"
    );
}

#[test]
fn long_integers_go_through_a_store_into_every_format() {
    let folder = tempfile::tempdir().unwrap();
    let run = |words: &str| run(folder.path(), &format!("{words} --db a.redb"));
    let original = npy("<u8", "1, 2", &[u64::MAX, 7].map(u64::to_le_bytes).concat());
    fs::write(folder.path().join("a.npy"), &original).unwrap();
    fs::write(folder.path().join("a.names.txt"), "a\n").unwrap();
    run("import a.npy --key ids").and(run("import a.npy --key more")).unwrap();

    run("export b.npy --key ids").and(run("export b.parquet --key ids")).unwrap();
    assert_eq!(fs::read(folder.path().join("b.npy")).unwrap(), original);
    assert_eq!(run("export - --key ids").unwrap(), "name,ids.0,ids.1\na,18446744073709551615,7\n");
    assert_eq!(
        run("export - --key ids --format jsonl").unwrap(),
        "{\"name\":\"a\",\"ids\":[18446744073709551615,7]}\n"
    );
    assert!(run("import b.parquet --dry-run").unwrap().contains("\"18446744073709551615\" \"7\""));
    assert!(
        run("export c.npy --key ids --key more")
            .unwrap_err()
            .contains("a float would change 18446744073709551615")
    );
}
