//! `atomese explain`, and the options that say how formulas run.

use std::io::Write;
use std::process::ExitCode;

use atomspace::{Context, Placement};
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command};
use sexpr::{Interpreter, Result, Source};

use super::script;

pub fn command() -> Command {
    Command::new("explain")
        .about("Show where formulas run and their kernels' source, and the plans of queries")
        .arg(
            Arg::new("file")
                .value_names(["FILE", "ARG"])
                .num_args(1..)
                .trailing_var_arg(true)
                .help("Run a script, and show each kernel and plan when it first runs"),
        )
        .arg(
            Arg::new("expression")
                .short('c')
                .value_name("EXPR")
                .help("Explain the formula or query that this expression makes"),
        )
        .group(
            ArgGroup::new("subject")
                .args(["file", "expression"])
                .required(true),
        )
        .arg(
            Arg::new("load")
                .short('l')
                .value_name("FILE")
                .action(ArgAction::Append)
                .help("Load a file first, without showing its kernels"),
        )
}

pub fn fusion_option() -> Arg {
    Arg::new("no-fusion")
        .long("no-fusion")
        .global(true)
        .action(ArgAction::SetTrue)
        .help("Run each operation of a formula as a kernel of its own")
}

/// Applies the options to every context of this process.
pub fn set_up_formulas(context: &mut Context, placement: Placement, matches: &ArgMatches) {
    context.set_placement(placement);
    if matches.get_flag("no-fusion") {
        context.set_fusion(false);
    }
    context.make_formula_settings_default();
}

pub fn run(matches: &ArgMatches) -> ExitCode {
    script::run_with(matches, explain)
}

fn explain(interpreter: &mut Interpreter, matches: &ArgMatches) -> Result<()> {
    let all = |id| matches.get_many::<String>(id).into_iter().flatten();
    script::end_on_interrupt(interpreter);
    all("load").try_for_each(|file| interpreter.run_file(file).map(drop))?;
    if let Some(expression) = matches.get_one::<String>("expression") {
        interpreter.import("opencog")?;
        interpreter.import("opencog exec")?;
        return interpreter.run(|vm| {
            let explain = vm.eval_source(Source::new("explain", "cog-explain"))?;
            let formula = vm.eval_source(Source::new("-c", expression))?;
            vm.call(&explain, &[formula]).map(drop)
        });
    }
    let context = interpreter.vm().context();
    // A reader that has left, such as `head`, wanted no more.
    context.trace_formulas(|kernel| drop(std::io::stdout().write_all(kernel.as_bytes())));
    context.make_formula_settings_default();
    let words: Vec<String> = all("file").cloned().collect();
    interpreter.set_command_line(words.clone());
    interpreter.run_file(&words[0]).map(drop)
}
