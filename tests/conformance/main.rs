//! Each script in each folder here must print what the reference printed.
//! Those outputs are records, so this program has no way to update them. `docs/compatibility.md` lists
//! the lines that have the right result in place of a wrong one.

#[path = "../../src/cli/test/case.rs"]
mod case;

use std::path::Path;
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Trial};

/// Another way to run the cases of some folders, besides the plain one.
struct Treatment {
    name: &'static str,
    folders: &'static [&'static str],
    environment: &'static [(&'static str, &'static str)],
}

const EXECUTING: &[&str] = &[
    "numeric", "flow", "streams", "control", "opencl", "query", "rewrite",
];

const TREATMENTS: &[Treatment] = &[
    Treatment {
        name: "cpu",
        folders: EXECUTING,
        environment: &[("ATOMESE_DEVICE", "cpu")],
    },
    Treatment {
        name: "device",
        folders: EXECUTING,
        environment: &[("ATOMESE_DEVICE", ":")],
    },
    Treatment {
        name: "unfused",
        folders: EXECUTING,
        environment: &[("ATOMESE_FUSION", "off"), ("ATOMESE_DEVICE", ":")],
    },
    Treatment {
        name: "c-locale",
        folders: &["scheme"],
        environment: &[("LC_ALL", "C"), ("TZ", "Asia/Tokyo")],
    },
];

fn main() -> std::io::Result<ExitCode> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance");
    for folder in TREATMENTS.iter().flat_map(|treatment| treatment.folders) {
        assert!(
            root.join(folder).is_dir(),
            "a treatment names the missing folder {folder}"
        );
    }
    let mut trials = Vec::new();
    for entry in root.read_dir()? {
        let folder = entry?.file_name().to_string_lossy().into_owned();
        if !root.join(&folder).is_dir() {
            continue;
        }
        let treatments = TREATMENTS
            .iter()
            .filter(|it| it.folders.contains(&folder.as_str()));
        let treated = treatments.map(|it| (format!(" [{}]", it.name), it.environment));
        for (label, environment) in treated.chain([(String::new(), &[][..])]) {
            for script in case::scripts_in(&root.join(&folder))? {
                let name = format!(
                    "{folder}/{}{label}",
                    script.file_stem().unwrap_or_default().display()
                );
                trials.push(Trial::test(name, move || {
                    let mut atomese = Command::new(env!("CARGO_BIN_EXE_atomese"));
                    atomese.envs(environment.iter().copied());
                    Ok(case::check(
                        &script,
                        &case::run(&mut atomese, &script, case::TIMEOUT)?,
                    )?)
                }));
            }
        }
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
