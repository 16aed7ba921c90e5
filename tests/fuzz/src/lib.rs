//! What the fuzz targets share: seeds from the project's own cases, a scratch folder and a time limit.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, Once};
use std::time::{Duration, Instant};

use atomese::Session;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// How long one input may run before it is interrupted.
pub const PATIENCE: Duration = Duration::from_millis(100);

/// Fills the folder that `FUZZ_CORPUS` names, if it is empty.
pub fn seed(inputs: impl FnOnce() -> Vec<Vec<u8>>) {
    let Some(folder) = std::env::var_os("FUZZ_CORPUS").map(PathBuf::from) else {
        return;
    };
    if folder.read_dir().unwrap().next().is_none() {
        for (at, input) in inputs().iter().enumerate() {
            fs::write(folder.join(format!("seed-{at}")), input).unwrap();
        }
    }
}

/// All files in a folder of the project, at any depth.
pub fn files(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = Path::new(ROOT)
        .join(folder)
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files(path)
            } else {
                vec![path]
            }
        })
        .collect()
}

/// The text of each conformance case and golden case.
pub fn scripts() -> Vec<String> {
    let paths = [files("tests/conformance"), files("tests/golden/cases")].concat();
    let paths = paths
        .iter()
        .filter(|path| path.extension().is_some_and(|it| it == "scm"));
    paths
        .filter_map(|path| fs::read_to_string(path).ok())
        .collect()
}

/// The outermost forms of a script that start with a type's name.
pub fn atoms_in(mut text: &str) -> Vec<&str> {
    let mut atoms = Vec::new();
    while let Some(start) = text.find('(') {
        text = &text[start..];
        let is_atom = text[1..].starts_with(|it: char| it.is_ascii_uppercase());
        let form = is_atom
            .then(|| atomese::Interpreter::first_form(text))
            .flatten();
        atoms.extend(form.clone().map(|form| &text[form]));
        text = &text[form.map_or(1, |form| form.end)..];
    }
    atoms
}

/// A new file of this process's own, with these bytes.
pub fn scratch_file(name: &str, bytes: &[u8]) -> PathBuf {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    let path = FOLDER.path().join(name);
    let _may_be_absent = fs::remove_file(&path);
    fs::write(&path, bytes).unwrap();
    path
}

/// Does `work`, and interrupts the session if that takes too long. What does not stop then, the
/// fuzzer reports as a timeout.
pub fn timed<T>(session: &Session, work: impl FnOnce() -> T) -> T {
    static RUNNING: Mutex<Option<(Session, Instant)>> = Mutex::new(None);
    static WATCH: Once = Once::new();
    WATCH.call_once(|| {
        std::thread::spawn(|| {
            loop {
                std::thread::sleep(PATIENCE / 4);
                let running = RUNNING.lock().unwrap();
                running
                    .iter()
                    .filter(|it| it.1.elapsed() > PATIENCE)
                    .for_each(|it| it.0.interrupt());
            }
        });
    });
    let before = session.participants();
    *RUNNING.lock().unwrap() = Some((session.clone(), Instant::now()));
    let result = work();
    *RUNNING.lock().unwrap() = None;
    while session.participants() > before {
        session.interrupt();
        std::thread::sleep(Duration::from_millis(1));
    }
    result
}
