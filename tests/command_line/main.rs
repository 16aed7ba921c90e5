//! The `atomese` command, as a shell and a terminal see it.

mod export;
mod export_arrays;
mod export_graphs;
mod golden;
mod import;
mod import_formats;
mod import_large;
mod import_rows;
mod learn;
mod limits;
mod pipe;
mod query;
mod rules;
mod scripts;
mod search;
mod terminal;

use std::io::Write;
use std::process::{Command, Stdio};

const ATOMESE: &str = env!("CARGO_BIN_EXE_atomese");

struct Outcome {
    status: i32,
    out: String,
    err: String,
}

/// Runs the command in a new folder that holds `files`.
fn atomese(arguments: &[&str], files: &[(&str, &[u8])], input: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    let mut command = Command::new(ATOMESE);
    command.args(arguments).current_dir(&folder);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome {
        status: output.status.code().expect("no crash"),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

/// What a script of the folder `examples` prints.
fn example(name: &str, arguments: &[&str], files: &[(&str, &[u8])]) -> String {
    let path = format!("{}/examples/{name}.scm", env!("CARGO_MANIFEST_DIR"));
    query::printed(atomese(&[&[&*path], arguments].concat(), files, ""))
}
