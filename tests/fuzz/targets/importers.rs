//! Every importer, `load-table` and `read_npy`. An input is a line with a file's ending and options,
//! and then the file. A refused file must leave the space empty.

#![no_main]

use std::cell::RefCell;

use atomese::interchange::{Configurable, Import};
use atomese::{AtomSpace, Context, Interpreter, Session};
use atomese_fuzz::{files, scratch_file, seed};

const ENDINGS: &[&str] = &[
    "txt", "csv", "tsv", "jsonl", "vec", "nt", "ttl", "npy", "parquet", "bin", "nq", "rdf",
    "graphml", "edgelist",
];

fn seeds() -> Vec<Vec<u8>> {
    let typed = [
        "csv decimal=, skip-bad=true\nsep=;\nTrees\nname;km\n\"a\"\"b\";1.234,5\nc;NA\n",
        "txt as=edges relation=r skip-lines=1\n# From To\n1 2 0.5\n2  3 1\n",
        "tsv columns=1,2,3 text=4 ignore=5 no-header=true no-quotes=true\na\tb\tc\t1\t2\n",
        "csv key=v type=Item encoding=utf-16le header=true separator=|\nn\0|\0x\0\n\0a\0|\01\0",
        "vec\n2 3\noak 0.1 0.2 0.3\nnew york 1 2 3\n",
        "csv repeats=list source-type=user\n:START_ID(A),:END_ID,n:int[]\n1,1,2;3\n1,1,4\n",
        "jsonl dry-run=true\n[{\"id\":1,\"x\":NaN},\n{\"id\":2}]",
        "bin\n1 1\noak \0\0\0@\n",
        "nq\n_:a <a:b> \"c\" <a:g> .\n",
        "jsonl\n[\"a\",\"is\",1.5]\n",
    ];
    let written = files("tests/command_line/files")
        .into_iter()
        .filter(|path| path.extension().is_some())
        .map(|path| {
            let ending = path.extension().unwrap().as_encoded_bytes();
            [ending, b"\n", &std::fs::read(&path).unwrap()].concat()
        });
    typed.map(Vec::from).into_iter().chain(written).collect()
}

fn load_table(path: &str) {
    thread_local!(static SCHEME: RefCell<Interpreter> = atomese::interpreter().into());
    let code = format!(
        "(use-modules (opencog) (opencog csv-table)) (cog-atomspace-clear) (load-table (List) {path:?})"
    );
    let _ = SCHEME.with_borrow_mut(|scheme| scheme.eval(&code));
}

/// The importer catches the panics of Parquet's decoder, so those must not abort the run.
fn set_up() {
    let abort = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |place| place.file());
        if !file.contains("/parquet-") && !file.contains("/arrow-") {
            abort(panic);
        }
    }));
    seed(seeds);
}

libfuzzer_sys::fuzz_target!(init: set_up(), |bytes: &[u8]| {
    let Some(end) = bytes.iter().position(|&it| it == b'\n') else { return };
    let line = String::from_utf8_lossy(&bytes[..end]);
    let ending = ENDINGS.iter().find(|it| line.starts_with(**it)).unwrap_or(&"txt");
    let mut import = Import::new(scratch_file(&format!("a.{ending}"), &bytes[end + 1..]));
    for (name, value) in line.split(' ').filter_map(|option| option.split_once('=')) {
        let setting = Import::SETTINGS.iter().find(|it| it.name == name);
        let _ = setting.map(|setting| (setting.set)(&mut import, value));
    }
    import.names = (*ending == "npy").then(|| scratch_file("names", b"a\nb\nc\n"));
    let context = Context::new(&Session::new(), AtomSpace::new());
    if let Err(error) = import.run(&context) {
        assert!(context.space().is_empty(), "{error}");
    }
    match *ending {
        "npy" => drop(atomese::matrix::read_npy(&import.path)),
        "csv" => load_table(import.path.to_str().unwrap()),
        _ => {}
    }
});
