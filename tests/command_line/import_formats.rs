//! The formats other than CSV, and those that are only named.

use std::fs;

use crate::export::run;
use crate::import::{expect, expect_refusals, fixture, import, import_file};

const ROAD: &str =
    r#"Leek -edge- Hull km=(Float 165.5) name=(String "Ann's \"way\" <&>") toll=(Bool 1)"#;

#[test]
fn json_in_any_layout() {
    let expected = "a note=(String \"old\") x=(Float nan) | b x=(Float -inf)";
    for text in [
        "{\"id\": \"a\", \"x\": NaN, \"note\": \"old\"}\n{\"id\": \"b\", \"x\": -Infinity, \"note\": NaN}\n",
        "[{\"id\": \"a\", \"x\": NaN, \"note\": \"old\"}, {\"x\": -Infinity, \"id\": \"b\"}]",
        "\u{feff}[\r\n {\r\n  \"id\": \"a\", \"x\": NaN,\r\n  \"note\": \"old\"\r\n },\r\n {\"id\": \"b\", \"x\": -1e999}\r\n]\r\n",
        "{\n  \"id\": \"a\", \"x\": NaN, \"note\": \"old\"\n}\n{\n  \"id\": \"b\", \"x\": -Infinity\n}\n",
        "[[\"id\", \"x\", \"note\"], [\"a\", NaN, \"old\"], [\"b\", -Infinity, null]]",
    ] {
        expect(&[
            ("a.json", text, "", expected),
            ("download", text, "", expected),
        ]);
    }
}

#[test]
fn a_json_array_is_longer_than_any_buffer() {
    let records: Vec<String> = (0..20_000)
        .map(|id| format!("{{\"id\":{id},\"x\":true}}"))
        .collect();
    let (atoms, report) = import("a.json", format!("[{}]", records.join(",")), "").unwrap();
    assert_eq!(
        (report.records, atoms.matches("x=(Bool 1)").count()),
        (20_000, 20_000)
    );
}

#[test]
fn graphs_as_networkx_writes_them() {
    assert_eq!(import_file(&fixture("roads.edgelist"), "").unwrap().0, ROAD);
    assert_eq!(
        import_file(&fixture("roads.graphml"), "").unwrap().0,
        format!("{ROAD} | Rye people=(Float 4500)")
    );
    expect(&[(
        "a.txt",
        "ash elm {}\nelm yew {}\n",
        "",
        "ash -edge- elm | elm -edge- yew",
    )]);
}

#[test]
fn graphml_as_editors_write_it() {
    let graph =
        |body: &str| format!("<?xml version=\"1.0\"?>\n<graphml xmlns:y=\"y\">\n{body}</graphml>");
    let with_default = graph(
        r#"<key id="w" for="edge" attr.name="weight" attr.type="double"><default>1</default></key>
        <key id="g" for="node" yfiles.type="nodegraphics"/>
        <graph><edge source="a" target="b" label="knows"/><edge source="b" target="a"><data key="w">2</data></edge>
        <node id="c"><data key="g"><y:Shape> <y:NodeLabel><![CDATA[<C>]]></y:NodeLabel> </y:Shape></data></node></graph>"#,
    );
    let expected =
        "a -knows- b weight=(Float 1) | b -edge- a weight=(Float 2) | c label=(String \"<C>\")";
    expect(&[("a.xml", &with_default, "", expected)]);
    let latin = b"<?xml version='1.0' encoding='ISO-8859-1'?><graphml><graph><node id='caf\xe9'/></graph></graphml>";
    assert_eq!(import("a.graphml", latin, "").unwrap().0, "café");
    expect_refusals(&[
        (
            "a.graphml",
            &graph("<graph>\n<edge source='a'/></graph>"),
            "",
            "a.graphml:4: the edge has no target",
        ),
        (
            "a.graphml",
            &graph("<graph><hyperedge/></graph>"),
            "",
            "hyperedge",
        ),
        (
            "a.graphml",
            "<graphml><graph><node id='a'/>",
            "skip-bad=true",
            "cut off",
        ),
    ]);
}

#[test]
fn rdf_in_xml_and_with_graphs() {
    let without_blanks = |name| {
        let atoms = import_file(&fixture(name), "").unwrap().0;
        Vec::from_iter(
            atoms
                .split(" | ")
                .map(|edge| edge.split("_:").next().unwrap().to_owned()),
        )
    };
    assert_eq!(without_blanks("oak.rdf"), without_blanks("oak.nt"));

    let whole = fs::read_to_string(fixture("oak.rdf")).unwrap();
    let bomb = "<!DOCTYPE r [<!ENTITY a \"x\"><!ENTITY b \"&a;&a;\">]><RDF/>";
    expect_refusals(&[
        (
            "a.owl",
            whole.trim_end().strip_suffix("</rdf:RDF>").unwrap(),
            "",
            "cut off",
        ),
        ("a.rdf", bomb, "", "made of several others"),
    ]);
    let in_two = "a:a -a:b- a:c graph=(String \"g:1\" \"g:2\")";
    let quads = "<a:a> <a:b> <a:c> <g:2> .\n<a:a> <a:b> <a:c> <g:1> .\n";
    let decimal = "<a:a> <a:b> 0.12345678901234567890 .";
    expect(&[
        ("a.nq", quads, "", in_two),
        ("download", quads, "", in_two),
        (
            "a.trig",
            "<g:1> { <a:a> <a:b> <a:c> } <g:2> { <a:a> <a:b> <a:c> }",
            "",
            in_two,
        ),
        (
            "a.ttl",
            decimal,
            "",
            "a:a -a:b- (List (Item \"0.12345678901234567890\") (Item \"http://www.w3.org/2001/XMLSchema#decimal\"))",
        ),
    ]);
    let long = import("a.ttl", "<a:a> <a:b> \"\"\"x\r\ny\"\"\" .\r\n", "")
        .unwrap()
        .0;
    assert_eq!(
        long,
        import("a.nt", "<a:a> <a:b> \"x\\r\\ny\" .\n", "")
            .unwrap()
            .0
    );
}

#[test]
fn blank_nodes_belong_to_their_text_and_not_to_its_path() {
    let folder = tempfile::tempdir().unwrap();
    for who in ["Ann", "Bob", "Ann"] {
        fs::write(
            folder.path().join("part.nt"),
            format!("_:x <a:name> \"{who}\" .\n"),
        )
        .unwrap();
        run(folder.path(), "import part.nt --db a.redb").unwrap();
    }
    let people = run(folder.path(), "export - --type Concept --db a.redb").unwrap();
    assert_eq!(people.matches("_:").count(), 2);
}

#[test]
fn binary_word_vectors() {
    let floats = |numbers: [f32; 2]| numbers.map(f32::to_le_bytes).concat();
    let file = |ending: &[u8]| {
        [
            b"2 2\nox ",
            &floats([1.0, 2.0])[..],
            ending,
            b"yak ",
            &floats([3.0, 0.5]),
            ending,
        ]
        .concat()
    };
    let expected = "ox vector=(Float32 1 2) | yak vector=(Float32 3 0.5)";
    for (name, bytes) in [
        ("a.bin", file(b"\n")),
        ("a.w2v", file(b"")),
        ("a.bin", b"2 2\nox 1.0 2.0\nyak 3.0 0.5\n".into()),
    ] {
        assert_eq!(import(name, bytes, "").unwrap().0, expected);
    }
    let error = import("a.bin", &file(b"")[..20], "skip-bad=true")
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("row 2: it promises 2 words, but is cut off"),
        "{error}"
    );
}

#[test]
fn parquet_keeps_its_digits() {
    assert_eq!(
        import_file(&fixture("warehouse.parquet"), "").unwrap().0,
        "10004 -edge- 1234567890123456789 serial=(String \"9007199254740993\") until=(Float 253402214400) | \
         7 -edge- 1234567890123456790 serial=(String \"5\")"
    );
    assert_eq!(
        import_file(&fixture("range.parquet"), "").unwrap().0,
        "7 rings=(Float 2.5) | 8 rings=(Float 3.5)"
    );
}

#[test]
fn times_are_seconds_whatever_the_unit_of_their_part() {
    let row = |name| format!("{name} at=(Float 1577934245) lap.all=(Float 90 2) took=(Float 90)");
    assert_eq!(
        import_file(&fixture("units"), "").unwrap().0,
        ["ms", "ns", "s", "us"].map(row).join(" | ")
    );
}

#[test]
fn a_date_or_a_time_that_is_a_name_is_spelled_out() {
    let read = |options| import_file(&fixture("dates.parquet"), options).unwrap().0;
    assert_eq!(
        read("text=clock,local,utc"),
        "2020-01-02 clock=(String \"10:00:00\") local=(String \"1969-12-31T23:59:59.25\") \
         utc=(String \"2020-01-02T03:04:05Z\")"
    );
    assert_eq!(
        read("columns=utc,id"),
        "2020-01-02T03:04:05Z -edge- 2020-01-02 clock=(Float 36000) local=(Float -0.75)"
    );
}

#[test]
fn uneven_lists_are_no_array() {
    expect(&[(
        "a.jsonl",
        "{\"id\":1,\"m\":[[1,2],[3]]}",
        "",
        "1 m=(String \"[[1,2],[3]]\")",
    )]);
}

#[test]
fn a_flipped_bit_fails_its_checksum() {
    let mut bytes = fs::read(fixture("checksums.parquet")).unwrap();
    assert_eq!(
        import("a.parquet", &bytes, "").unwrap().0,
        "oak rings=(Float 2)"
    );
    let stored = bytes
        .windows(8)
        .position(|window| window == 2_f64.to_le_bytes())
        .unwrap();
    bytes[stored + 6] ^= 8;
    let error = import("a.parquet", &bytes, "skip-bad=true")
        .unwrap_err()
        .to_string();
    assert!(error.contains("checksum"), "{error}");
}

#[test]
fn a_folder_of_parts_in_brotli_and_lz4() {
    assert_eq!(
        import_file(&fixture("parts"), "").unwrap().0,
        "ash rings=(Float 1) year=(Float 2023) | elm note=(String \"new\") rings=(Float 2) year=(Float 2024)"
    );
    let folder = tempfile::tempdir().unwrap();
    let refusal = || import_file(folder.path(), "").unwrap_err().to_string();
    assert!(refusal().contains("no Parquet file"));
    fs::create_dir(folder.path().join("_delta_log")).unwrap();
    assert!(refusal().contains("Delta"));
}

#[test]
fn spaces_around_the_names_of_an_array_need_a_word() {
    let folder = tempfile::tempdir().unwrap();
    let array = folder.path().join("a.npy");
    fs::copy(fixture("vectors.npy"), &array).unwrap();
    fs::write(folder.path().join("a.names.txt"), "ash \nelm \nyew \n").unwrap();
    let error = import_file(&array, "").unwrap_err().to_string();
    assert!(
        error.contains("a.names.txt:1: cannot tell whether the spaces"),
        "{error}"
    );
    assert!(
        import_file(&array, "spaces=trim")
            .unwrap()
            .0
            .starts_with("ash vector")
    );
    assert!(
        import_file(&array, "spaces=keep")
            .unwrap()
            .0
            .starts_with("ash  vector")
    );
}

#[test]
fn another_format_is_named() {
    expect_refusals(&[
        (
            "a.xml",
            "<?xml version=\"1.0\"?>\n<gexf><graph/></gexf>",
            "",
            "it is GEXF",
        ),
        (
            "a.csv",
            "<!DOCTYPE html>\n<html><body>Not found</body></html>",
            "",
            "it is HTML",
        ),
        (
            "a.owl",
            "<Ontology xmlns=\"http://www.w3.org/2002/07/owl#\"/>",
            "",
            "it is OWL/XML",
        ),
        (
            "a.txt",
            "graph [\n  node [\n    id 0\n  ]\n]\n",
            "",
            "it is GML",
        ),
        (
            "a.net",
            "*Vertices 2\n1 a\n2 b\n*Arcs\n1 2\n",
            "",
            "it is Pajek",
        ),
        (
            "a.txt",
            "digraph g {\n a -> b\n}\n",
            "",
            "it is Graphviz DOT",
        ),
        (
            "a.json",
            "{\"nodes\": [{\"id\": 1}], \"links\": []}",
            "",
            "node-link",
        ),
        (
            "a.json",
            "[{\"@id\": \"a:a\"}, {\"@id\": \"a:b\"}]",
            "",
            "JSON-LD",
        ),
        (
            "a.json",
            "{\"name\": {\"0\": \"oak\"}, \"height\": {\"0\": 2}}",
            "",
            "orient",
        ),
        ("a.data", "ARROW1\0\0", "", "Arrow"),
        ("a.db", "SQLite format 3\0", "", "SQLite"),
    ]);
    expect(&[(
        "a.csv",
        "digraph theory,maths\nmaths,science\n",
        "",
        "digraph theory -edge- maths | maths -edge- science",
    )]);
}
