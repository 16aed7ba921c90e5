//! Runs the manual's examples: a `scheme` block must print the `text` block that comes next.
//!
//! Each example is a script of its own, named `example.scm`. If it fails, its error counts as printed.
//! A page's `scheme setting` block runs before each of its examples.

#[allow(dead_code, reason = "examples have no files beside them")]
#[path = "../src/cli/test/case.rs"]
mod case;

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Failed, Trial};

struct Block {
    language: String,
    line: usize,
    text: String,
}

fn blocks(page: &str) -> Vec<Block> {
    let (mut lines, mut blocks) = (page.lines().zip(1..), Vec::new());
    while let Some((language, line)) =
        lines.find_map(|(text, line)| Some((text.strip_prefix("```")?, line)))
    {
        let body = lines
            .by_ref()
            .map(|it| it.0)
            .take_while(|text| *text != "```");
        blocks.push(Block {
            language: language.into(),
            line,
            text: body.flat_map(|text| [text, "\n"]).collect(),
        });
    }
    blocks
}

fn test(code: &str, expected: &str) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let script = folder.path().join("example.scm");
    fs::write(&script, code)?;
    let printed = case::run(
        &mut Command::new(env!("CARGO_BIN_EXE_atomese")),
        &script,
        case::TIMEOUT,
    )?;
    let all = printed.out + &printed.failure.unwrap_or_default();
    Ok(case::compare(
        "the output",
        expected.trim_end(),
        all.trim_end(),
    )?)
}

fn main() -> std::io::Result<ExitCode> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut trials = Vec::new();
    for entry in root.read_dir()?.chain(root.join("docs").read_dir()?) {
        let page = entry?.path();
        if page.extension() != Some("md".as_ref()) {
            continue;
        }
        let blocks = blocks(&fs::read_to_string(&page)?);
        let setting = blocks
            .iter()
            .find(|it| it.language == "scheme setting")
            .map_or("", |it| &it.text);
        for pair in blocks.windows(2) {
            if pair[0].language == "scheme" && pair[1].language == "text" {
                let name = format!(
                    "{}:{}",
                    page.strip_prefix(root).unwrap_or(&page).display(),
                    pair[0].line
                );
                let (code, expected) = (format!("{setting}{}", pair[0].text), pair[1].text.clone());
                trials.push(Trial::test(name, move || test(&code, &expected)));
            }
        }
    }
    assert!(!trials.is_empty(), "the manual has no examples");
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
