//! The rule for rows: what a file proves is read, and what it leaves open stops the import.

use atomese::interchange::{Fault, FileError, Place};

use crate::atomese;
use crate::export::run;
use crate::import::{expect, expect_refusals, import};

const PATH: &str = "ash -edge- elm | elm -edge- yew";

#[test]
fn headings_choose_the_layout() {
    expect(&[
        ("a.csv", "source_id,target_id\nash,elm\nelm,yew\n", "", PATH),
        ("a.csv", "To Node,From Node\nelm,ash\nyew,elm\n", "", PATH),
        (
            "a.csv",
            "origin,destination,count\nA,B,7\nA,C,2\n",
            "",
            "A -edge- B count=(Float 7) | A -edge- C count=(Float 2)",
        ),
        (
            "a.csv",
            "source,target,r,p\na,b,0.5,0.01\n",
            "",
            "a -edge- b p=(Float 0.01) r=(Float 0.5)",
        ),
        (
            "a.csv",
            "source,target,type\ncat,fish,eats\n",
            "as=triples",
            "cat -eats- fish",
        ),
        (
            "a.csv",
            "source,target,type\ncat,fish,eats\n",
            "",
            "cat -edge- fish type=(String \"eats\")",
        ),
        (
            "a.csv",
            "name,id,size\nMill,n1,3\n",
            "",
            "n1 name=(String \"Mill\") size=(Float 3)",
        ),
        (
            "a.csv",
            "Id,Label\nn1,Old Mill\n",
            "",
            "n1 Label=(String \"Old Mill\")",
        ),
        (
            "a.csv",
            "\"rain\"\n\"Rye\",1.5\n\"Hull\",2\n",
            "",
            "Hull rain=(Float 2) | Rye rain=(Float 1.5)",
        ),
        (
            "a.csv",
            "name,2023,2024\nRye,1.5,2\n",
            "",
            "Rye 2023=(Float 1.5) 2024=(Float 2)",
        ),
    ]);
}

#[test]
fn headings_of_neo4j_and_kgx() {
    expect(&[
        (
            "a.csv",
            "born:int,key:ID,zip:string,marks:double[],old:boolean,x:IGNORE,:LABEL\n1970,p1,12,1;2.5,true,x,Person;Actor\n",
            "",
            "p1 born=(Float 1970) label=(String \"Person\" \"Actor\") marks=(Float 1 2.5) old=(Bool 1) zip=(String \"12\")",
        ),
        (
            "a.csv",
            ":START_ID(Actor),role,:END_ID(Movie),:TYPE\n1,Neo,1,ACTED_IN\n",
            "",
            "(Actor \"1\") -ACTED_IN- (Movie \"1\") role=(String \"Neo\")",
        ),
        (
            "a.tsv",
            "id\tsubject\tpredicate\tobject\trelation\ne1\tHGNC:5\tbiolink:causes\tMONDO:7\tRO:1\n",
            "",
            "HGNC:5 -biolink:causes- MONDO:7 id=(String \"e1\") relation=(String \"RO:1\")",
        ),
    ]);
}

#[test]
fn two_readings_stop_the_import_and_name_their_options() {
    expect_refusals(&[
        (
            "a.csv",
            "name,party,from,to\nAda,Red,1990,1994\nBen,Blue,1990,1994\n",
            "",
            "--as table --columns 1",
        ),
        (
            "edges.csv",
            "person,friend\nann,bob\nbob,cy\n",
            "as=edges",
            "--no-header",
        ),
        (
            "a.csv",
            "country,code,2020\nSpain,ES,1.5\nFrance,FR,2.5\n",
            "",
            "--header",
        ),
        ("a.csv", "oak,1\nelm,2\n", "as=table", "--no-header"),
        ("a.txt", "1 2 1\n2 3 2\n", "", "--as triples"),
        (
            "a.tsv",
            "cat\tfish\teats\ndog\tcat\tchases\n",
            "",
            "--columns 1,3,2",
        ),
        ("a.csv", "1 0 1.0\n2 0 0.5\n", "", "--separator space"),
        ("a.csv", "a,x;y\nb,z;w\n", "", "--separator ';'"),
        (
            "a.csv",
            "name,n\na,1\n# of legs,4\n",
            "",
            "a.csv:3: cannot tell whether this line is a comment",
        ),
        ("a.csv", "# a,b\nb,c\nc,b\n", "", "--no-comments"),
        (
            "a.txt",
            "ash elm\n#later on\nelm yew\n",
            "",
            "a.txt:2: cannot tell whether this line",
        ),
        (
            "a.csv",
            "Exported,today,\nname,a,b\nx,1,2\n",
            "",
            "--skip-lines 1",
        ),
        (
            "a.csv",
            "Place,Weather,\ntown,rain,wind\nRye,1,2\n",
            "",
            "--skip-lines 1",
        ),
        (
            "a.tsv",
            "a\tsays\t\"hi\nb\tsays\tyo\"\nc\tsays\tx\n",
            "",
            "--no-quotes",
        ),
        (
            "a.csv",
            "name,n\na,1\nb,2\nTotal,3\n",
            "",
            "a.csv:4: it holds the totals",
        ),
    ]);
}

#[test]
fn an_ambiguity_shows_the_first_rows_under_each_reading() {
    let error = import("a.csv", "name,from,to\nAda,1990,1994\n", "").unwrap_err();
    let atomese::Error::Foreign(error) = error else {
        panic!("{error}")
    };
    let Some(FileError {
        fault: Fault::Ambiguous { readings, .. },
        ..
    }) = error.downcast_ref()
    else {
        panic!("{error}")
    };
    let shown: Vec<_> = readings
        .iter()
        .map(|reading| (&*reading.options, &*reading.rows[0]))
        .collect();
    assert_eq!(
        shown,
        [
            (
                "--as table --columns 1",
                "node `Ada`, from = `1990`, to = `1994`"
            ),
            (
                "--as edges --columns 2,3",
                "`1990` -edge-> `1994`, name = `Ada`"
            ),
        ]
    );
}

#[test]
fn comments_and_headers_take_no_row() {
    expect(&[
        ("a.txt", "# north\nash elm\n# south\nelm yew\n", "", PATH),
        (
            "a.txt",
            "ash elm\n#later on\nelm yew\n",
            "comments=true",
            PATH,
        ),
        ("a.txt", "#a #b\n#b #c\n", "", "#a -edge- #b | #b -edge- #c"),
        ("a.csv", "ash,elm\n# south\nelm,yew\n", "", PATH),
        (
            "a.csv",
            "#a,b,c\nash,elm\n#west\nelm,yew\n",
            "comments=true",
            PATH,
        ),
        (
            "a.txt",
            "# Nodes: 3\n# SrcNId\tDstNId\n1\t2\n1\t3\n",
            "",
            "1 -edge- 2 | 1 -edge- 3",
        ),
        ("a.tsv", "# to\tfrom\nelm\tash\nyew\telm\n", "", PATH),
        (
            "a.tsv",
            "# name\tkind\noak\ttree\nbox\tbush\n",
            "",
            "box kind=(String \"bush\") | oak kind=(String \"tree\")",
        ),
        (
            "a.csv",
            "##ing,run\n##ed,walk\n",
            "as=edges no-header=true",
            "##ed -edge- walk | ##ing -edge- run",
        ),
        (
            "a.csv",
            "name,n\n# of legs,4\n",
            "no-comments=true",
            "# of legs n=(Float 4)",
        ),
        (
            "a.csv",
            "name,n\na,1\nname,n\nb,2\n",
            "",
            "a n=(Float 1) | b n=(Float 2)",
        ),
        (
            "a.csv",
            "1 0 1.0\n2 0 0.5\n",
            "as=edges",
            "1 -edge- 0 weight=(Float 1) | 2 -edge- 0 weight=(Float 0.5)",
        ),
        (
            "a.tsv",
            "0\t3\n1\t4\n",
            "as=table",
            "0 c2=(Float 3) | 1 c2=(Float 4)",
        ),
        (
            "a.tsv",
            "GO:1\tisa\tGO:2\nGO:3\thas\tGO:4\n",
            "",
            "GO:1 -isa- GO:2 | GO:3 -has- GO:4",
        ),
    ]);
}

#[test]
fn numbered_headings_are_no_record() {
    expect(&[
        ("a.csv", "0,1\nash,elm\nelm,yew\n", "", PATH),
        ("a.csv", "0,1,\nash,elm,\nelm,yew,\n", "", PATH),
        ("a.tsv", "0\t1\nash\telm\nelm\tyew\n", "as=edges", PATH),
        (
            "a.csv",
            "0,1,2\nash,elm,0.5\n",
            "",
            "ash -edge- elm weight=(Float 0.5)",
        ),
        ("a.csv", "0,1,2\nash,isa,tree\n", "", "ash -isa- tree"),
        (
            "a.csv",
            "0,1,2\nash,0.5,2\n",
            "key=v",
            "ash v=(Float 0.5 2)",
        ),
        ("a.csv", "0\nash\nelm\n", "as=table", "ash | elm"),
        ("a.csv", "0,1\n1,2\n", "", "0 -edge- 1 | 1 -edge- 2"),
    ]);
    expect_refusals(&[
        ("a.csv", "0,1\n101,102\n102,103\n", "", "--no-header"),
        ("a.csv", "0,1,2\n1,2,0.5\n", "as=edges", "--no-header"),
        ("a.csv", "1,2\nash,elm\nelm,yew\n", "", "--no-header"),
    ]);
}

#[test]
fn no_row_is_presumed_to_be_a_header_or_a_comment() {
    let cities = "alice\tparis\nbob\trome\n";
    let both = "alice c2=(String \"paris\") | bob c2=(String \"rome\")";
    expect(&[("a.tsv", cities, "as=table no-header=true", both)]);
    expect_refusals(&[
        ("a.tsv", cities, "as=table", "--no-header"),
        ("a.tsv", cities, "columns=1", "--no-header"),
        ("a.csv", "alice\nbob\n", "as=table", "--no-header"),
        (
            "a.csv",
            "tag,n,note\n#rust,5\nb,3,x\n",
            "",
            "a.csv:2: expected 3 cells, but found 2",
        ),
        (
            "a.csv",
            "id,x\n#1,5\n#2,6,7\nb,3\n",
            "",
            "a.csv:3: expected 2 cells, but found 3",
        ),
        ("a.csv", "id,x\na,5\n#rust\nb,3\n", "", "--comments"),
        (
            "a.csv",
            "#rust,go\na,b,0.5\nb,c,1\n",
            "",
            "a.csv:1: expected 3 cells, but found 2",
        ),
    ]);
}

#[test]
fn a_column_must_show_its_own_thousands() {
    expect(&[
        (
            "a.csv",
            "id;n\na;1.234.567\nb;48.137\n",
            "",
            "a n=(Float 1234567) | b n=(Float 48137)",
        ),
        (
            "a.csv",
            "id;n\na;1.234,5\nb;48.137\n",
            "",
            "a n=(Float 1234.5) | b n=(Float 48137)",
        ),
        (
            "a.csv",
            "id;n\na;0,5\nb;48.137\n",
            "",
            "a n=(Float 0.5) | b n=(Float 48137)",
        ),
        (
            "a.csv",
            "id;m;n\na;48.137;1,5\n",
            "decimal=,",
            "a m=(Float 48137) n=(Float 1.5)",
        ),
    ]);
    expect_refusals(&[
        (
            "a.csv",
            "id;lat;n\na;48.137;1,5\nb;52.520;2,5\n",
            "",
            "the marks in `48.137`",
        ),
        (
            "a.csv",
            "id;ip\na;192.168.100.200\nb;110.120.130.140\n",
            "",
            "--text",
        ),
        ("a.csv", "id;ip;n\na;192.168.001.010;1,5\n", "", "--text"),
    ]);
}

#[test]
fn a_telephone_number_keeps_its_plus() {
    expect(&[
        (
            "a.csv",
            "id,tel\na,+14155550123\n",
            "",
            "a tel=(String \"+14155550123\")",
        ),
        (
            "a.csv",
            "id,tel\na,+34 612 345 678\n",
            "",
            "a tel=(String \"+34 612 345 678\")",
        ),
        (
            "a.csv",
            "id,n\na,+1200000\n",
            "numbers=n",
            "a n=(Float 1200000)",
        ),
        (
            "a.csv",
            "id,n\na,+1200000\nb,-5\n",
            "",
            "a n=(Float 1200000) | b n=(Float -5)",
        ),
        ("a.csv", "id,n\na,+5\n", "", "a n=(Float 5)"),
    ]);
}

#[test]
fn a_column_has_one_kind_and_keeps_its_digits() {
    expect(&[
        (
            "a.csv",
            "name,v\na,\"[0.5, 1.5]\"\nb,[1. 2.]\n",
            "",
            "a v=(Float 0.5 1.5) | b v=(Float 1 2)",
        ),
        (
            "a.tsv",
            "name\tscore\tgroups\na\t0.5\t12,15\nb\t0.75\t7\n",
            "",
            "a groups=(String \"12,15\") score=(Float 0.5) | b groups=(String \"7\") score=(Float 0.75)",
        ),
        (
            "a.csv",
            "name,n\na,\"2,000,000\"\nb,\"1,234\"\n",
            "",
            "a n=(Float 2000000) | b n=(Float 1234)",
        ),
        (
            "a.csv",
            "name,n\na,5\nb,007\n",
            "",
            "a n=(String \"5\") | b n=(String \"007\")",
        ),
        (
            "a.csv",
            "name,n\na,5\nb,007\n",
            "numbers=n",
            "a n=(Float 5) | b n=(Float 7)",
        ),
        (
            "a.csv",
            "name,n\na,5\nb,6\nc,none yet\n",
            "text=n",
            "a n=(String \"5\") | b n=(String \"6\") | c n=(String \"none yet\")",
        ),
        (
            "a.csv",
            "name,n\na,9100000000000000.0\n",
            "",
            "a n=(Float 9100000000000000)",
        ),
        (
            "a.csv",
            "name,n\na,5\nb,-999\n",
            "missing=-999",
            "a n=(Float 5) | b",
        ),
        (
            "a.jsonl",
            "{\"id\":\"a\",\"r\":[5]}\n{\"id\":\"b\",\"r\":[1234567890123456789]}\n",
            "",
            "a r=(String \"5\") | b r=(String \"1234567890123456789\")",
        ),
        (
            "a.csv",
            "name,text\r\na,\"x\r\ny\"\r\n",
            "",
            "a text=(String \"x\r\ny\")",
        ),
        (
            "a.csv",
            "name,text\n a , b\n",
            "spaces=keep",
            " a  text=(String \" b\")",
        ),
    ]);
    expect_refusals(&[(
        "a.csv",
        "name,v\na,[1. 2. ... 9.]\n",
        "",
        "middle was left out",
    )]);

    let joined = "p v=(Float 1 nan) | q v=(Float nan 2)";
    expect(&[
        ("a.csv", "name,x,y\np,1,\nq,,2\n", "key=v", joined),
        (
            "a.jsonl",
            "{\"name\":\"p\",\"x\":1,\"y\":null}\n{\"name\":\"q\",\"x\":null,\"y\":2}\n",
            "key=v",
            joined,
        ),
    ]);
}

#[test]
fn numbers_below_the_sample_are_numbers() {
    let missing: String = (0..70_000).map(|row| format!("g{row},NA\n")).collect();
    let (atoms, _) = import("a.csv", format!("name,score\n{missing}late,2.5\n"), "").unwrap();
    assert!(atoms.ends_with("late score=(Float 2.5)") && atoms.matches("score").count() == 1);
}

#[test]
fn repeated_records_agree_or_are_merged_as_asked() {
    let payments = "source,target,amount\na,b,10\nb,c,1\na,b,5\n";
    let merged = |first| format!("a -edge- b amount=(Float {first}) | b -edge- c amount=(Float 1)");
    expect(&[
        ("a.csv", payments, "repeats=sum", &merged("15")),
        ("a.csv", payments, "repeats=first", &merged("10")),
        ("a.csv", payments, "repeats=last", &merged("5")),
        ("a.csv", payments, "repeats=list", &merged("10 5")),
        (
            "a.csv",
            payments,
            "repeats=count",
            "a -edge- b count=(Float 2) | b -edge- c count=(Float 1)",
        ),
        (
            "a.csv",
            "name,x,y\na,1,\na,1,2\n",
            "",
            "a x=(Float 1) y=(Float 2)",
        ),
        (
            "a.vec",
            "a 1 2\na 3 4\n",
            "repeats=sum",
            "a vector=(Float32 4 6)",
        ),
    ]);
    expect_refusals(&[
        ("a.csv", payments, "", "--repeats"),
        ("a.csv", payments, "skip-bad=true", "--repeats"),
        (
            "a.csv",
            "user,item,stars\nu1,i1,5\nu1,i2,3\n",
            "",
            "--as edges",
        ),
        (
            "a.csv",
            "name,note\na,x\na,y\n",
            "repeats=sum",
            "cannot be added",
        ),
        ("a.vec", "a 1 2\na 3 4\n", "", "--repeats"),
    ]);
}

#[test]
fn repeats_are_found_across_batches() {
    let between: String = (0..70_000).map(|row| format!("n{row},1\n")).collect();
    let text = format!("name,n\na,1\n{between}a,2\n");
    let atomese::Error::Foreign(error) = import("a.csv", &text, "").unwrap_err() else {
        panic!()
    };
    let error: &FileError = error.downcast_ref().unwrap();
    assert!(
        matches!(error.fault, Fault::Repeated { .. }) && error.place == Some(Place::Line(70_003)),
        "{error}"
    );
    let (atoms, report) = import("a.csv", &text, "repeats=sum").unwrap();
    assert!(atoms.starts_with("a n=(Float 3) | ") && report.repeated == 1);
}

#[test]
fn the_ends_of_an_edge_have_types_of_their_own() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("a.csv"),
        "userId,movieId,rating\n1,1,4\n",
    )
    .unwrap();
    let count = "(use-modules (opencog)) (write (map cog-count-atoms '(User Film Concept)))";
    std::fs::write(folder.path().join("count.scm"), count).unwrap();
    run(
        folder.path(),
        "import a.csv --source-type user --target-type Film --db a.redb",
    )
    .unwrap();
    assert_eq!(
        run(folder.path(), "--db a.redb count.scm").unwrap(),
        "(1 1 0)"
    );
}

#[test]
fn a_dry_run_adds_nothing_and_everybody_gets_its_report() {
    let text = "source,target,w\na,b,1\na,b,2\n";
    let atom =
        "(Edge (Predicate \"edge\") (List (Concept \"a\") (Concept \"b\")))\n  w: (FloatValue 3)";
    let (atoms, report) = import("a.csv", text, "dry-run=true repeats=sum").unwrap();
    assert_eq!((&*atoms, report.records, report.repeated), ("", 2, 1));
    assert_eq!(report.first_atoms, Some(vec![atom.into()]));
    assert!(
        report
            .reading
            .starts_with("edges from `source` to `target`; a header on line 1")
    );

    let files = [("a.csv", text.as_bytes())];
    let command = atomese(
        &["import", "a.csv", "--dry-run", "--repeats", "sum"],
        &files,
        "",
    );
    assert_eq!(
        (command.out, command.err),
        (format!("{atom}\n"), format!("{report}\n"))
    );
    let script = r#"(use-modules (opencog) (opencog interchange))
        (define report (import-file "a.csv" #:dry-run #t #:repeats 'sum))
        (display (list (assq-ref report 'reading) (assq-ref report 'first-atoms) (cog-count-atoms 'Edge)))"#;
    assert_eq!(
        atomese(&["-c", script], &files, "").out,
        format!("({} ({atom}) 0)", report.reading)
    );

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.csv"), text).unwrap();
    run(
        folder.path(),
        "import a.csv --dry-run --repeats sum --db a.redb",
    )
    .unwrap();
    assert!(!folder.path().join("a.redb").exists());
}
