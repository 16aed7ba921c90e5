//! Files, the database, the server and the cluster.

mod cluster;
mod commits;
mod crashes;
mod database;
mod faults;
mod files;
mod hash_order;
mod kept;
mod lazy;
mod loader;
mod nodes;
mod protocol;
mod questions;
mod replacing;
mod rocks;
mod room;
mod select;
mod server;
mod spaces;
mod suite;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

const ATOMESE: &str = env!("CARGO_BIN_EXE_atomese");
const MODULES: &str =
    "(use-modules (opencog) (opencog exec) (opencog persist) (opencog persist-file))";

/// The command, about to evaluate `code` in a folder.
fn atomese(folder: &Path, options: &[&str], code: &str) -> Command {
    let mut command = Command::new(ATOMESE);
    command
        .current_dir(folder)
        .args(options)
        .args(["-c", &format!("{MODULES}{code}")]);
    command.env_remove("ATOMESE_TOKEN").stdin(Stdio::null());
    command
}

/// What a command printed; or if it failed, its diagnostics.
fn outcome(mut command: Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    assert!(
        output.status.code().is_some_and(|code| code != 101),
        "{}",
        text(output.stderr)
    );
    if output.status.success() {
        Ok(text(output.stdout))
    } else {
        Err(text(output.stderr))
    }
}

fn run(folder: &Path, code: &str) -> Result<String, String> {
    outcome(atomese(folder, &[], code))
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, impl std::fmt::Display>, cause: &str) {
    let message = result.expect_err(cause).to_string();
    assert!(message.contains(cause), "expected `{cause}` in: {message}");
}

/// A process that does not outlive its test.
struct Process(Child);

impl Process {
    /// Starts it, and waits for its first line on standard error.
    fn start(mut command: Command) -> (Self, String) {
        let (mut process, mut line) = (
            Self(command.stderr(Stdio::piped()).spawn().unwrap()),
            String::new(),
        );
        BufReader::new(process.0.stderr.as_mut().unwrap())
            .read_line(&mut line)
            .unwrap();
        (process, line)
    }

    /// Sends it a signal, and returns its exit status.
    fn signal(&mut self, name: &str) -> Option<i32> {
        let kill = format!("kill -{name} {}", self.0.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        self.0.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
