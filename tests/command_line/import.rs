//! Importing what other programs wrote, what people type, and what is broken.
//!
//! `scripts/interchange-peers.py make` wrote the files in `files`.

use std::path::{Path, PathBuf};

use atomese::interchange::{BadRecord, Configurable, Import, Place, Report};
use atomese::{Atom, AtomSpace, Context, Error, Session, types};

use crate::atomese;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/command_line/files")
        .join(name)
}

/// Each node or edge that no link holds, with its values, on sorted lines.
pub fn contents(space: &AtomSpace) -> String {
    let name = |atom: &Atom| {
        if atom.atom_type() == types::ConceptNode {
            atom.name().into()
        } else {
            format!("{atom:?}")
        }
    };
    let line = |atom: Atom| {
        let own = match atom.members() {
            [relation, ends] => format!(
                "{} -{}- {}",
                name(&ends.members()[0]),
                relation.name(),
                name(&ends.members()[1])
            ),
            _ => name(&atom),
        };
        let mut values = Vec::from_iter(
            atom.values()
                .map(|(key, value)| format!(" {}={value}", key.name())),
        );
        values.sort();
        own + &values.concat().replace("Value", "")
    };
    let tops = space
        .atoms()
        .filter(|atom| !atom.is_a(types::PredicateNode) && space.incoming_count(atom, None) == 0);
    let mut lines = Vec::from_iter(tops.map(line));
    lines.sort();
    lines.join(" | ")
}

/// `options` are as in `as=edges skip-bad=true`. After an error the space must be empty.
pub fn import_file(path: &Path, options: &str) -> Result<(String, Report), Error> {
    let (mut import, context) = (
        Import::new(path),
        Context::new(&Session::new(), AtomSpace::new()),
    );
    for (name, value) in options
        .split_whitespace()
        .filter_map(|option| option.split_once('='))
    {
        (Import::SETTINGS
            .iter()
            .find(|it| it.name == name)
            .unwrap()
            .set)(&mut import, value)
        .unwrap();
    }
    let report = import
        .run(&context)
        .inspect_err(|_| assert_eq!(context.space().len(), 0))?;
    Ok((contents(context.space()), report))
}

pub fn import(
    name: &str,
    bytes: impl AsRef<[u8]>,
    options: &str,
) -> Result<(String, Report), Error> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    import_file(&folder.path().join(name), options)
}

pub fn expect(cases: &[(&str, &str, &str, &str)]) {
    for (name, text, options, expected) in cases {
        let outcome = import(name, text, options)
            .map(|it| it.0)
            .map_err(|it| it.to_string());
        assert_eq!(outcome.as_deref(), Ok(*expected), "{text:?}");
    }
}

/// Each case is a file's name, its text, options, and words that the refusal must have.
pub fn expect_refusals(cases: &[(&str, &str, &str, &str)]) {
    for (name, text, options, cause) in cases {
        match import(name, text, options) {
            Ok((atoms, _)) => panic!("{text:?} was imported as {atoms}"),
            Err(error) => assert!(error.to_string().contains(cause), "{text:?}: {error}"),
        }
    }
}

pub const TREES: &str = "007 height=(Float 1.5) note=(String \"a\nb\") wet=(Bool 1) | \
    NA note=(String \"NA\") wet=(Bool 0) | café, \"x\" height=(Float -2e-07) wet=(Bool 1)";
pub const VECTORS: &str = "007 vector=(Float32 0.1 -2) | NA vector=(Float32 2.9999999e-08 4) | café, \"x\" vector=(Float32 5 6)";

#[test]
fn one_table_as_each_program_writes_it() {
    let files = fixture("")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let tables = Vec::from_iter(files.filter(|it| {
        it.file_name()
            .unwrap()
            .to_string_lossy()
            .starts_with("trees-")
    }));
    assert_eq!(tables.len(), 8);
    for path in tables {
        assert_eq!(import_file(&path, "").unwrap().0, TREES, "{path:?}");
    }
}

#[test]
fn every_type_of_parquet() {
    let with_nested = import_file(&fixture("types.parquet"), "").unwrap().0;
    assert!(with_nested.contains("nested=(OpenclFloat"), "{with_nested}");
    assert_eq!(
        import_file(&fixture("types.parquet"), "ignore=11")
            .unwrap()
            .0,
        "18446744073709551615 day=(Float 172800) flags=(Bool 1 0) half=(Float 0.5) place.x=(Float -3) \
         price=(Float -12.34) tags=(String \"a\" \"b\") time=(Float 1.5) \
         uuid=(String \"00000000-0000-0000-0000-0000000000ff\") vector=(Float32 0.25 nan) | \
         7 half=(Float -1) tags=(String)"
    );
}

#[test]
fn arrays_and_word_vectors() {
    let names = format!("names={}", fixture("vectors.names.txt").display());
    for (file, options) in [("vectors.npy", ""), ("by-column.npy", &*names)] {
        assert_eq!(import_file(&fixture(file), options).unwrap().0, VECTORS);
    }
    let words = ". . . v=(Float32 1 2 3) | NA v=(Float32 0.5 0 -1)";
    expect(&[
        (
            "glove.txt",
            "NA 0.5 0 -1\n. . . 1 2 3\nNA 0.5 0 -1\n",
            "key=v",
            words,
        ),
        (
            "w2v.txt",
            "2 3\r\nNA 0.5 0 -1 \r\n. . . 1 2 3 \r\n",
            "key=v",
            words,
        ),
        (
            "a.csv",
            "word,x,y\nox,1,\nyak,2,3\n",
            "key=v",
            "ox v=(Float 1 nan) | yak v=(Float 2 3)",
        ),
    ]);
}

#[test]
fn rdf_as_rdflib_writes_it() {
    let has = |object| format!("http://example.org/oak -http://example.org/has- {object}");
    let objects = [
        r#"(Item "a \"b\"\nc")"#,
        r#"(List (Item "chêne") (Item "@fr"))"#,
        r#"(List (Item "true") (Item "http://www.w3.org/2001/XMLSchema#boolean"))"#,
        r#"(Number "2.5")"#,
        r#"(Number "7")"#,
        "_:",
        "http://example.org/tree",
    ];
    let [triples, turtle, again] =
        ["oak.nt", "oak.ttl", "oak.ttl"].map(|it| import_file(&fixture(it), "").unwrap().0);
    for graph in [&triples, &turtle] {
        let edges = graph
            .split(" | ")
            .map(|edge| edge.split_inclusive("_:").next().unwrap());
        assert_eq!(Vec::from_iter(edges), objects.map(has));
    }
    assert!(
        turtle == again && turtle != triples,
        "blank nodes belong to their file"
    );
}

#[test]
fn one_table_as_people_save_it() {
    let expected = "007 rain=(Float 1234.5) | NA rain=(Float -2) | Rye, Kent";
    let clean = "town,rain\n007,1234.5\nNA,-2\n\"Rye, Kent\",\n";
    for text in [
        clean,
        "\u{feff}town,rain\r\n007,1234.5\r\nNA,-2\r\n\"Rye, Kent\",NA",
        "town,rain\r007,1234.5\rNA,-2\r\"Rye, Kent\",\r",
        "Rainfall,\ntown,rain\n007,1234.5\nNA,-2\n\"Rye, Kent\",\n",
        "Rainfall\n\ntown;rain\n\n007;1234,5\n;\nNA;-2\nRye, Kent;\n\n",
        "sep=;\ntown;rain;;\n007;1.234,5;;\nNA;\u{2212}2;;\nRye, Kent;;;\n",
        "# made today\ntown\train\n007\t1,234.5\nNA\t-2\nRye, Kent\t\n",
        "\"town\" | \"rain\"\n\"007\" | \"1234.5\"\nNA | -2\nRye, Kent | n/a\n",
        "\"\",\"rain\"\n\"007\",1234.5\n\"NA\",-2\n\"Rye, Kent\",NA\n",
    ] {
        expect(&[("rain.csv", text, "", expected)]);
    }
    let wide = |bytes: fn(u16) -> [u8; 2]| {
        Vec::from_iter(format!("\u{feff}{clean}").encode_utf16().flat_map(bytes))
    };
    for bytes in [wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
        assert_eq!(import("rain.csv", bytes, "").unwrap().0, expected);
    }
    assert_eq!(
        import("a.csv", b"name\ncaf\xe9", "encoding=windows-1252")
            .unwrap()
            .0,
        "café"
    );
}

#[test]
fn edges_and_triples() {
    expect(&[
        (
            "a.tsv",
            "a\tlikes\tb\nb\tknows\t\"c\" d\n",
            "",
            "a -likes- b | b -knows- \"c\" d",
        ),
        (
            "a.txt",
            "# Nodes: 3\n# From\tTo\n1 2\n2  3\n",
            "relation=cites",
            "1 -cites- 2 | 2 -cites- 3",
        ),
        (
            "a.edgelist",
            "a b 0.5\nb c 2\n",
            "",
            "a -edge- b weight=(Float 0.5) | b -edge- c weight=(Float 2)",
        ),
        (
            "a.csv",
            ",Target,Source,w\n0,b,a,1\n",
            "",
            "a -edge- b w=(Float 1)",
        ),
        ("a.csv", "x,y,z\na,b,c\n", "columns=z,y,x", "c -b- a"),
        ("a.csv", "oak,elm\n", "as=edges", "oak -edge- elm"),
        (
            "knowledge.csv",
            "name,kind\noak,tree\n",
            "",
            "oak kind=(String \"tree\")",
        ),
        (
            "a.csv",
            "n,zip,code\na,01234,12\na,5,13\n",
            "text=code as=table repeats=last",
            "a code=(String \"13\") zip=(String \"5\")",
        ),
        (
            "a.jsonl",
            "[\"a\",\"is\",1.50]\n",
            "as=triples",
            "a -is- 1.50",
        ),
        (
            "a.jsonl",
            "{\"to\":\"b\",\"from\":\"a\",\"v\":[1,null],\"m\":{\"k\": 1},\"n\":12345678901234567890}",
            "",
            "a -edge- b m=(String \"{\\\"k\\\": 1}\") n=(String \"12345678901234567890\") v=(Float 1 nan)",
        ),
        ("a.csv", "", "", ""),
    ]);
}

#[test]
fn a_bad_record_names_its_line_and_can_be_skipped() {
    let long = format!("name,n\n{}b,seven\n", "a,1\n".repeat(70_000));
    for (name, text, line, cause, good) in [
        (
            "a.csv",
            "name,n\na,1\n\nb\nc,2\n",
            4,
            "2 cells, but found 1",
            2,
        ),
        (
            "a.csv",
            "name,n\n\"a\nb\",1\nc,2,3\nd,4\n",
            4,
            "2 cells, but found 3",
            2,
        ),
        (
            "a.csv",
            "name,n\na,1\nb,2\nc,12 kg\n",
            4,
            "`12 kg` is not a number",
            2,
        ),
        ("a.csv", "name,n\na,1\n\"b,2\nc,3\n", 3, "never closed", 2),
        (
            "a.csv",
            "name,n\na,1\n\"b,2\n\"c\",3\n",
            3,
            "follows a closing quote",
            2,
        ),
        ("a.csv", "name,n\na,1\n,2\n", 3, "the name is missing", 1),
        ("a.csv", "name;n\na;1\nb;1.234\n", 3, "--decimal", 1),
        ("a.csv", "name,n\na,1\nb,\"1,234\"\n", 3, "--decimal", 1),
        ("a.csv", &long, 70_002, "`seven` is not a number", 70_000),
        (
            "a.jsonl",
            "{\"name\":\"a\"}\n{\"name\":\n{\"name\":\"b\"}\n",
            2,
            "does not end",
            2,
        ),
        (
            "a.jsonl",
            "{\"name\":\"a\"}\n{\"name\":\"b\",\"name\":\"c\"}\n",
            2,
            "twice",
            1,
        ),
        (
            "a.vec",
            "a 1 2\nb 1\nc 1 2\nd 3 4\n",
            2,
            "2 numbers, but found 1",
            3,
        ),
        ("a.vec", "3 2\na 1 2\nb 1 2\n", 1, "promises 3 words", 2),
        (
            "a.nt",
            "<a:a> <a:b> <a:c> .\n<a:a> <a:b> c .\n",
            2,
            "at character 13",
            1,
        ),
    ] {
        let Err(Error::Foreign(error)) = import(name, text, "") else {
            panic!("{text:.80} was imported")
        };
        let record: &BadRecord = error.downcast_ref().unwrap();
        assert!(
            record.place == Place::Line(line) && record.cause.contains(cause),
            "{record}"
        );
        assert!(record.to_string().contains(&format!("{name}:{line}: ")));
        let report = import(name, text, "skip-bad=true").unwrap().1;
        assert_eq!(
            (report.records, report.skipped, report.examples[0].place),
            (good, 1, record.place),
            "{text:.80}"
        );
    }
}

#[test]
fn what_cannot_be_imported_says_why() {
    let array = std::fs::read(fixture("vectors.npy")).unwrap();
    let names = format!("names={}", fixture("vectors.names.txt").display());
    let packed = std::fs::read(fixture("trees-pandas.tsv.gz")).unwrap();
    let cases: [(_, &[u8], _, _); _] = [
        ("a.csv", b"x,y,z\na,b,c\n", "", "--no-header"),
        (
            "a.csv",
            b"name,n,n\na,1,2\n",
            "",
            "two columns have the heading `n`",
        ),
        ("a.csv", b"name,n\na,1\n", "columns=nom", "no column `nom`"),
        ("a.csv", b"name\ncaf\xe9\n", "", "a.csv:2: it is not UTF-8"),
        ("a.csv", b"n\0a\0m\0e\0\n\0", "", "utf-16le"),
        ("a.csv", b"name\na\n", "type=Number", "takes any name"),
        ("a.xlsx", b"PK\x03\x04", "", "an Excel workbook"),
        (
            "a.json",
            b"[{\"name\":\"a\"},\n",
            "skip-bad=true",
            "a.json:2: it is cut off",
        ),
        (
            "a.ttl",
            b"<a:a> <a:b>\n <a:c>, ex:d .",
            "skip-bad=true",
            "a.ttl:2:",
        ),
        ("a.npy", &array, "", "--names"),
        (
            "a.npy",
            &[&b"\x93NUMPY\x02\0"[..], &[0xff; 1 << 17]].concat(),
            "",
            "longer than 65536",
        ),
        ("a.npy", &array[..array.len() - 1], &names, "fewer elements"),
        (
            "a.tsv.gz",
            &packed[..packed.len() - 9],
            "skip-bad=true",
            "a.tsv.gz:",
        ),
        ("a.csv", &vec![b'x'; 17 << 20], "", "longer than 16 MiB"),
    ];
    for (name, bytes, options, cause) in cases {
        let error = import(name, bytes, options).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_damaged_file_is_refused_or_read_and_never_half_applied() {
    let (mut random, mut refused) = (fastrand::Rng::with_seed(7), 0);
    for name in [
        "trees-pandas.csv",
        "trees-pandas.jsonl",
        "trees-duckdb.parquet",
        "types.parquet",
        "oak.ttl",
        "oak.nt",
        "oak.rdf",
        "roads.graphml",
        "roads.edgelist",
    ] {
        let whole = std::fs::read(fixture(name)).unwrap();
        for _ in 0..150 {
            let (mut bytes, at) = (whole.clone(), random.usize(..whole.len()));
            bytes[at] = random.u8(..);
            bytes.truncate(if random.u8(..8) == 0 { at } else { whole.len() });
            refused += usize::from(
                import(
                    name,
                    bytes,
                    if name == "types.parquet" {
                        "ignore=11"
                    } else {
                        ""
                    },
                )
                .is_err(),
            );
        }
    }
    assert!(refused > 500, "{refused}");
}

#[test]
fn the_command_prints_atomese_and_a_summary() {
    let outcome = atomese(
        &[
            "import",
            "-",
            "--as",
            "edges",
            "--skip-bad",
            "--type",
            "Item",
        ],
        &[],
        "a,b\nc,d,e\nb,a\n",
    );
    let edge = |from, to| {
        format!(
            "(EdgeLink (PredicateNode \"edge\")(ListLink (ItemNode \"{from}\")(ItemNode \"{to}\")))\n"
        )
    };
    assert_eq!(
        (outcome.status, outcome.out),
        (0, edge("a", "b") + &edge("b", "a"))
    );
    assert!(
        outcome.err.contains(":2: expected 2 cells")
            && outcome
                .err
                .contains("Imported 2 records, and skipped 1 bad one"),
        "{}",
        outcome.err
    );
    assert_eq!(
        atomese(&["import", "a.csv", "--as", "graph"], &[], "").status,
        2
    );
    assert_eq!(atomese(&["import", "a.csv"], &[], "").status, 1);
}

#[test]
fn load_table_refuses_what_its_rules_would_misread() {
    let code = r#"(use-modules (opencog) (opencog csv-table)) (load-table (Item "t") "t.csv")"#;
    for (text, cause) in [
        ("x;y\n1.5;2\n", "t.csv: its cells lie between semicolons"),
        (
            "x,y\n2,\"1,234.5\"\n",
            "t.csv:2: `1,234.5` would be read as 1",
        ),
        ("x\ty\n2\t1,5\n", "t.csv:2: expected 2 cells, but found 3"),
        ("x,x\n2,3\n", "two columns have the heading `x`"),
    ] {
        let outcome = atomese(&["-c", code], &[("t.csv", text.as_bytes())], "");
        assert!(
            outcome.status == 1 && outcome.err.contains(cause),
            "{}",
            outcome.err
        );
    }
}

#[test]
fn wide_rows_of_an_array_are_values_like_any_others() {
    let (folder, header) = (
        tempfile::tempdir().unwrap(),
        "{'descr': '<f8', 'fortran_order': False, 'shape': (3, 20)}",
    );
    let mut numbers = Vec::from_iter((0..60).map(f64::from));
    let bytes = Vec::from_iter(numbers.iter().flat_map(|it| it.to_le_bytes()));
    let array = [
        b"\x93NUMPY\x01\0",
        &[header.len() as u8, 0][..],
        header.as_bytes(),
        &bytes,
    ];
    std::fs::write(folder.path().join("a.npy"), array.concat()).unwrap();
    std::fs::write(folder.path().join("a.names.txt"), "a\nb\nc").unwrap();
    let context = Context::new(&Session::new(), AtomSpace::new());
    Import::new(folder.path().join("a.npy"))
        .run(&context)
        .unwrap();

    let space = context.space().clone();
    let [a, b, c] = ["a", "b", "c"].map(|name| space.node(types::ConceptNode, name).unwrap());
    let key = space.node(types::PredicateNode, "vector").unwrap();
    assert_eq!(c.value(&key), Some(numbers[40..].into()));
    space
        .increment(&b, &key, 1, &[0.5])
        .and_then(|_| space.extract(&a))
        .unwrap();
    numbers[21] += 0.5;
    let gathered = atomese::matrix::Matrix::gather(&context, &vec![c, b].into(), &key, None);
    let expected = [&numbers[40..], &numbers[20..40]].concat();
    assert_eq!(
        gathered.unwrap().numbers().unwrap().to_floats().unwrap()[..],
        expected
    );
}

#[test]
fn what_would_be_misread_is_refused_or_reported() {
    let refusal = |name, text, options| import(name, text, options).unwrap_err().to_string();
    assert!(refusal("t.csv", "name,v\na,1\n", "relation=likes").contains("--as edges"));
    let market = "%%MatrixMarket matrix coordinate real general\n3 3 2\n1 2 0.5\n2 3 1.5\n";
    assert!(refusal("m.mtx", market, "").contains("--skip-lines"));
    assert_eq!(
        import("m.mtx", market, "skip-lines=2").unwrap().1.records,
        2
    );
}

#[test]
fn load_table_keeps_dates_apart() {
    let code = r#"(use-modules (opencog) (opencog csv-table)) (load-table (Item "t") "t.csv")
        (write (cog-value->list (cog-value (Item "t") (Predicate "day"))))"#;
    let outcome = atomese(
        &["-c", code],
        &[("t.csv", b"day,v\n2024-01-05,1.5\n2024-03-09,2.5\n")],
        "",
    );
    assert_eq!(outcome.out, r#"("2024-01-05" "2024-03-09")"#);
}
