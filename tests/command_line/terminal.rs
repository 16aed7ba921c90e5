//! The REPL and Ctrl-C, on a pseudo-terminal.

use std::path::Path;
use std::process::Command;

use rexpect::process::wait::WaitStatus;
use rexpect::session::{PtySession, spawn_command};

use crate::ATOMESE;

const PATIENCE_MS: u64 = 30_000;

struct Terminal(PtySession);

impl Terminal {
    fn start(home: &Path, arguments: &[&str]) -> Terminal {
        let mut command = Command::new(ATOMESE);
        command
            .args(arguments)
            .env("TERM", "xterm")
            .env("HOME", home)
            .env_remove("ATOMESE_HISTORY");
        Terminal(spawn_command(command, Some(PATIENCE_MS)).unwrap())
    }

    /// Types `keys`, and waits for `reply`.
    fn press(&mut self, keys: &str, reply: &str) {
        self.0.send(keys).unwrap();
        self.0.flush().unwrap();
        self.0.exp_string(reply).unwrap();
    }

    /// As `press`, once the editor has turned on bracketed paste, which it does before each prompt.
    fn enter(&mut self, keys: &str, reply: &str) {
        self.press("", "\x1b[?2004h");
        self.press(keys, reply);
    }

    fn status(self) -> i32 {
        let WaitStatus::Exited(_, status) = self.0.process.wait().unwrap() else {
            panic!("killed")
        };
        status
    }
}

#[test]
fn a_form_is_edited_over_several_lines_and_completed() {
    let home = tempfile::tempdir().unwrap();
    let mut terminal = Terminal::start(home.path(), &[]);
    terminal.enter("(define unusual-name\r40) 1\r", "$1 = 1");
    terminal.enter("(+ unusu\t (string-len\t \"ab\"))\r", "$2 = 42");
    terminal.enter(
        "\x1b[200~(list 1\n2)\n,d cons\n\x1b[201~\r",
        "Makes a pair.",
    );
    terminal.enter("\x04", "");
    assert_eq!(terminal.status(), 0);
}

#[test]
fn tab_completes_unimported_names_modules_keywords_paths_and_commands() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().to_str().unwrap();
    std::fs::create_dir(home.path().join("my lib")).unwrap();
    std::fs::write(home.path().join("my lib/answer.scm"), "(* 6 7)").unwrap();
    std::fs::write(
        home.path().join("zoology.scm"),
        "(define-module (zoology)) (define-public legs 4)",
    )
    .unwrap();
    let mut terminal = Terminal::start(home.path(), &["-L", folder]);
    terminal.enter("'opencl-wa\tr\t\r", "$1 = opencl-warnings");
    terminal.enter(
        "(use-modules ((ice-\t and-l\t) #:select (and-let*)) (zool\t)) legs\r",
        "$2 = 4",
    );
    terminal.enter(&format!("(load \"{folder}/my\tan\t\")\r"), "$3 = 42");
    terminal.enter(
        "(define* (f #:key loudness) loudness) 'defined\r",
        "$4 = defined",
    );
    terminal.enter("(f #:lo\t 11)\r", "$5 = 11");
    terminal.enter(
        "'(opencl-call node (list #\\( \")\") #:of\t)\r",
        "#:offset)\r\n",
    );
    terminal.enter("#:dampi\t\r", "$7 = #:damping");
    terminal.enter(",desc\t (ice-9 tim\t)\r", "Prints how long");
}

#[test]
fn history_outlives_the_process() {
    let home = tempfile::tempdir().unwrap();
    let mut first = Terminal::start(home.path(), &[]);
    first.enter("(* 6\r7)\r", "$1 = 42");
    drop(first);
    Terminal::start(home.path(), &[]).enter("\x1b[A\r", "$1 = 42");
}

#[test]
fn ctrl_c_stops_the_evaluation_and_keeps_definitions() {
    let home = tempfile::tempdir().unwrap();
    let mut terminal = Terminal::start(home.path(), &[]);
    terminal.enter("(define kept 40) (define (spin) (catch #t (lambda () (let loop () (loop))) list) (spin)) 1\r", "$1 = 1");
    for (round, work) in [
        "(spin)",
        "(sleep 1000)",
        "(join-thread (call-with-new-thread spin))",
    ]
    .iter()
    .enumerate()
    {
        terminal.enter(&format!("(use-modules (ice-9 threads)) (begin (display 'go) (display 'ing) (newline) {work})\r"), "going");
        terminal.press("\x03", "interrupted");
        terminal.enter("(+ kept 2)\r", &format!("${} = 42", round + 2));
    }
    terminal.enter("(unfinished\r\x03", "");
    terminal.enter("kept\r", "$5 = 40");
}

#[test]
fn ctrl_c_ends_a_script_whatever_it_catches() {
    let home = tempfile::tempdir().unwrap();
    for wait in ["(let loop () (loop))", "(read-char)"] {
        let text = format!(
            "(display \"going\n\") (let again () (catch #t (lambda () {wait}) list) (again))"
        );
        let mut terminal = Terminal::start(home.path(), &["-c", &text]);
        terminal.press("", "going");
        terminal.press("\x03", "");
        assert_eq!(terminal.status(), 130);
    }
}
