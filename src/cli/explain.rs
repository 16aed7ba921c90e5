//! `atomese explain`, and the options that say how formulas run.

use std::io::Write;

use atomspace::{Context, Placement};
use clap::{Arg, ArgGroup, ArgMatches, Command};
use sexpr::{Interpreter, Result, Source};

use super::options::{flag, load_option, values};
use super::script;
use super::shutdown::Shutdown;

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
        .arg(load_option(
            "Load a file first, without showing its kernels",
        ))
}

pub fn fusion_option() -> Arg {
    let help = "Run each operation of a formula as a kernel of its own";
    flag("no-fusion", help).global(true)
}

/// Applies the options to every context of this process.
pub fn set_up_formulas(context: &mut Context, placement: Placement, matches: &ArgMatches) {
    context.set_placement(placement);
    if matches.get_flag("no-fusion") {
        context.set_fusion(false);
    }
    context.make_formula_settings_default();
}

pub fn run(interpreter: &mut Interpreter, matches: &ArgMatches, shutdown: &Shutdown) -> Result<()> {
    shutdown.exit_on_ctrl_c(interpreter.session());
    script::load_files(interpreter, matches)?;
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
    let words: Vec<String> = values(matches, "file").cloned().collect();
    interpreter.set_command_line(words.clone());
    interpreter.run_file(&words[0]).map(drop)
}
