//! Killed processes and full disks lose nothing that a barrier acknowledged.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use atomese::storage::Storage;
use atomese::types::*;
use atomese::{AtomSpace, Value};
use fastrand::Rng;

use crate::suite::loaded;
use crate::{Process, assert_fails, atomese};

/// Stores numbered entries of many sizes, and prints each number once its barrier has returned.
/// A database also counts them, and deletes a scratch atom.
fn writer(folder: &Path, url: &str, first: usize) -> Command {
    let code = format!(
        r#"(cog-open (StorageNode {url:?}) #:allow-truncated #t)
        (let next ((n {first}))
          (store-atom (cog-set-value! (List (Item "log") (Number n)) (Item "k") (FloatValue (make-list (modulo (* n 617) 1500) n))))
          (when {} (update-value (Item "log") (Item "k") (FloatValue 1))
                   (store-atom (Concept (number->string n)))
                   (cog-delete! (Concept (number->string (- n 1)))))
          (barrier) (display n) (newline) (force-output)
          (next (+ n 1)))"#,
        if url.starts_with("redb") { "#t" } else { "#f" }
    );
    atomese(folder, &[], &code)
}

fn assert_entries(space: &AtomSpace, numbers: std::ops::Range<usize>) {
    let [log, key] = ["log", "k"].map(|name| space.node(ItemNode, name).unwrap());
    for n in numbers {
        let entry = space.find_link(ListLink, &[&log, &space.number([n as f64]).unwrap()]);
        assert_eq!(
            entry.and_then(|it| it.value(&key)),
            Some(vec![n as f64; n * 617 % 1500].into()),
            "entry {n}"
        );
    }
}

/// Checks the entries from `first` on, and returns how many the database has.
fn count_entries(url: &str, first: usize, printed: &str) -> usize {
    let (storage, space) = (Storage::open(url).unwrap(), AtomSpace::new());
    let [log, key] = ["log", "k"].map(|name| space.node(ItemNode, name).unwrap());
    let counter = storage.fetch_atom(&space, &log).unwrap().value(&key);
    let count = counter
        .as_ref()
        .and_then(Value::as_floats)
        .map_or(0, |it| it[0] as usize);
    let acknowledged = first + printed.matches('\n').count();
    assert!(
        (acknowledged..=acknowledged + 1).contains(&count),
        "{count} of {acknowledged} are there"
    );
    for n in first..count {
        storage
            .fetch_incoming(&space, &space.number([n as f64]).unwrap(), None)
            .unwrap();
    }
    assert_entries(&space, first..count);
    storage.load_type(&space, ConceptNode).unwrap();
    assert_eq!(space.count(ConceptNode), count.min(1));
    count
}

#[test]
fn two_hundred_kills_lose_nothing() {
    let mut rng = Rng::with_seed(200);
    for _database in 0..4 {
        let (folder, mut count) = (tempfile::tempdir().unwrap(), 0);
        let url = format!("redb://{}/db", folder.path().display());
        for round in 0..50 {
            let mut process = Process(
                writer(folder.path(), &url, count)
                    .stdout(Stdio::piped())
                    .spawn()
                    .unwrap(),
            );
            let (mut output, mut printed) = (
                BufReader::new(process.0.stdout.take().unwrap()),
                String::new(),
            );
            // The others die while they start, create the file or open it.
            if round % 4 != 0 {
                assert!(output.read_line(&mut printed).unwrap() > 0);
            }
            std::thread::sleep(Duration::from_micros(rng.u64(..30_000)));
            drop(process);
            output.read_to_string(&mut printed).unwrap();
            count = count_entries(&url, count, &printed);
        }
        let space = loaded(&url);
        assert!(count >= 37 && space.count(ListLink) == count);
        assert_entries(&space, 0..count);
    }
}

/// Runs a command that can write nothing past so many blocks of any file. Returns what it printed.
fn with_disk_of(blocks: usize, command: &Command) -> String {
    let mut limited = Command::new("sh");
    limited
        .arg("-c")
        .arg(format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\""))
        .arg("sh");
    limited
        .arg(command.get_program())
        .args(command.get_args())
        .current_dir(command.get_current_dir().unwrap());
    let output = limited.output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert_fails(
        Err::<(), _>(String::from_utf8(output.stderr).unwrap()),
        "File too large",
    );
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_full_disk_loses_nothing_from_a_database() {
    let (folder, mut count) = (tempfile::tempdir().unwrap(), 0);
    let url = format!("redb://{}/db", folder.path().display());
    for blocks in [8, 100, 300, 700, 1100, 2500, 200, 4500] {
        count = count_entries(
            &url,
            count,
            &with_disk_of(blocks, &writer(folder.path(), &url, count)),
        );
    }
    assert!(count > 50);
    assert_entries(&loaded(&url), 0..count);
    let retry = r#"(cog-open (RedbStorage "db")) (store-atom (Item (make-string 9000000 #\x)))
        (catch #t barrier (const #f)) (barrier) (display "acknowledged")"#;
    assert_eq!(with_disk_of(4500, &atomese(folder.path(), &[], retry)), "");
}

#[test]
fn a_full_disk_leaves_a_file_whole() {
    let (folder, mut count) = (tempfile::tempdir().unwrap(), 0);
    let url = format!("file://{}/log.scm", folder.path().display());
    for blocks in [9, 40, 100] {
        count += with_disk_of(blocks, &writer(folder.path(), &url, count))
            .lines()
            .count();
    }
    let dump = r#"(cog-open (FileStorage "log.scm")) (load-atomspace) (store-atomspace)"#;
    with_disk_of(120, &atomese(folder.path(), &[], dump));
    assert!(count > 10 && folder.path().read_dir().unwrap().count() == 1);
    assert_entries(&loaded(&url), 0..count);
}
