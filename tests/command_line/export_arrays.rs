//! Arrays keep their shape and their element type on every way through a `.npy` file.

use std::fs;
use std::path::Path;

use crate::atomese;
use crate::export::run;
use crate::import::import_file;

/// A file as NumPy writes it.
fn npy(code: &str, shape: &str, elements: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{code}', 'fortran_order': False, 'shape': ({shape}), }}");
    [
        b"\x93NUMPY\x01\0\x76\0",
        format!("{header:117}\n").as_bytes(),
        elements,
    ]
    .concat()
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
    let shapes = [
        ("", 1),
        ("2,", 2),
        ("2, 1", 2),
        ("2, 3", 6),
        ("2, 3, 2", 12),
        ("2, 0", 0),
    ];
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
        for way in if shape.is_empty() {
            &["read"][..]
        } else {
            &["read", "rows"]
        } {
            let copy = fs::read(here(&format!("{way}-{number}.npy"))).unwrap();
            assert!(
                copy == *original,
                "{way}: {}",
                String::from_utf8_lossy(&original[10..90])
            );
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
    run("import a.npy --key ids")
        .and(run("import a.npy --key more"))
        .unwrap();

    run("export b.npy --key ids")
        .and(run("export b.parquet --key ids"))
        .unwrap();
    assert_eq!(fs::read(folder.path().join("b.npy")).unwrap(), original);
    assert_eq!(
        run("export - --key ids").unwrap(),
        "name,ids.0,ids.1\na,18446744073709551615,7\n"
    );
    assert_eq!(
        run("export - --key ids --format jsonl").unwrap(),
        "{\"name\":\"a\",\"ids\":[18446744073709551615,7]}\n"
    );
    assert!(
        run("import b.parquet --dry-run")
            .unwrap()
            .contains("\"18446744073709551615\" \"7\"")
    );
    assert!(
        run("export c.npy --key ids --key more")
            .unwrap_err()
            .contains("a float would change 18446744073709551615")
    );
}

const MODULES: &str = "(use-modules (opencog) (opencog exec) (opencog opencl) (opencog interchange) (atomese matrix))";

/// What the script prints in `folder`, or else its error.
fn run_script(folder: &Path, script: &str) -> Result<String, String> {
    fs::write(folder.join("script.scm"), format!("{MODULES}{script}")).unwrap();
    run(folder, "script.scm")
}

const SHAPED: &str = r#"(define key (Predicate "m"))
    (define (shaped! name . shape)
      (cog-set-value! (Concept name) key (opencl-reshape (opencl-vector 'i32 (iota (apply * shape))) shape)))"#;

#[test]
fn an_array_on_an_atom_comes_back_with_its_shape() {
    let folder = tempfile::tempdir().unwrap();
    for ending in ["jsonl", "parquet", "graphml"] {
        let script = format!(
            r#"{SHAPED}
            (export-columns "a.{ending}" (list (shaped! "a" 2 1 3) (Concept "none") (shaped! "b" 1 2 2)) key)
            (cog-set-atomspace! (cog-new-atomspace))
            (import-file "a.{ending}")
            (export-columns "-" (map Concept '("a" "none" "b")) (Predicate "m") #:format 'jsonl)"#
        );
        assert_eq!(
            run_script(folder.path(), &script).unwrap(),
            "{\"name\":\"a\",\"m\":[[[0.0,1.0,2.0]],[[3.0,4.0,5.0]]]}\n\
             {\"name\":\"none\",\"m\":null}\n\
             {\"name\":\"b\",\"m\":[[[0.0,1.0],[2.0,3.0]]]}\n",
            "{ending}"
        );
    }
}

#[test]
fn a_shape_is_written_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    let export = |path: &str, other_shape: &str, options: &str| {
        let atoms = format!(r#"(list (shaped! "a" 2 2) (shaped! "b" {other_shape}))"#);
        run_script(
            folder.path(),
            &format!("{SHAPED} (export-columns {path:?} {atoms} key {options})"),
        )
    };
    assert_eq!(
        export("-", "1 3", "").unwrap(),
        "name,m.0.0,m.0.1,m.0.2,m.1.0,m.1.1,m.1.2\na,0,1,,2,3,\nb,0,1,2,,,\n"
    );
    assert_eq!(
        export("-", "1", "").unwrap(),
        "name,m\na,\"[[0,1],[2,3]]\"\nb,0\n"
    );
    assert!(
        export("-", "1 1", "#:format 'nt")
            .unwrap()
            .contains("\"[[0]]\"")
    );
    assert!(
        export("a.npy", "1 4", "")
            .unwrap_err()
            .contains("would lose their shape")
    );
}

const PRODUCT: &str = r#"(define key (Predicate "v"))
    (cog-set-value! (Concept "id") key (FloatValue 1 2))
    (cog-set-value! (Concept "b") key (FloatValue 3 4))
    (define rows (Gather key (List (Concept "id") (Concept "b"))))
    (define turned (Transpose (Gather key (List (Concept "b") (Concept "id")))))
    (define product (MatrixProduct rows turned))"#;

#[test]
fn the_atoms_of_a_matrix_s_columns_are_written_and_come_back() {
    let folder = tempfile::tempdir().unwrap();
    let export = |path: &str, matrix: &str| {
        run_script(
            folder.path(),
            &format!("{PRODUCT} (export-results {path:?} {matrix})"),
        )
    };
    let read = |name: &str| import_file(&folder.path().join(name), "").unwrap().0;
    for name in ["a.csv", "a.jsonl", "a.parquet", "a.graphml", "a.npy"] {
        export(name, "product").unwrap();
        let edges = read(name)
            .replace(" v=(Float 1 2)", "")
            .replace(" v=(Float 3 4)", "");
        assert_eq!(
            edges,
            "b -edge- b value=(Float 25) | b -edge- id value=(Float 11) | \
             id -edge- b value=(Float 11) | id -edge- id value=(Float 5)",
            "{name}"
        );
    }
    assert_eq!(
        export("-", "turned").unwrap(),
        "source,target,value\n0,b,3.0\n0,id,1.0\n1,b,4.0\n1,id,2.0\n"
    );
    export("a.npy", "turned").unwrap();
    let numbers = [3.0, 1.0, 4.0, 2.0].map(f64::to_le_bytes).concat();
    assert_eq!(
        fs::read(folder.path().join("a.npy")).unwrap(),
        npy("<f8", "2, 2", &numbers)
    );
    assert!(read("a.npy").starts_with("0 -edge- b value=(Float 3) | 0 -edge- id"));

    export("a.npy", "rows").unwrap();
    assert_eq!(
        read("a.npy"),
        "b vector=(Float 3 4) | id vector=(Float 1 2)"
    );
    assert!(
        export("-", "product #:format 'npy")
            .unwrap_err()
            .contains("need a file")
    );
    let in_a_cell = "(list (LinkValue (Concept \"a\") (cog-execute! product)))";
    assert!(
        export("-", in_a_cell)
            .unwrap_err()
            .contains("is a matrix with atoms")
    );
}
