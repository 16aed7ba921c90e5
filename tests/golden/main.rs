//! Runs `cases/` as a user would run their own.

use std::process::Command;

#[test]
fn each_script_prints_its_golden_file() {
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/cases");
    let output = Command::new(env!("CARGO_BIN_EXE_atomese"))
        .args(["test", cases])
        .output()
        .unwrap();
    let printed = [output.stdout, output.stderr].concat();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&printed)
    );
}
