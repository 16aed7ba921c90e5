//! The commands `,describe` and `,apropos`.

use atomese::Interpreter;
use sexpr::Result;

/// Help for a name, or for each name of a built-in module that is written in parentheses.
pub fn describe(interpreter: &mut Interpreter, subject: &str) -> Result<String> {
    let words = subject
        .strip_prefix('(')
        .and_then(|it| it.strip_suffix(')'));
    let Some(module) = words.map(|it| Vec::from_iter(it.split_whitespace()).join(" ")) else {
        return Ok(format!(
            "{}\n",
            interpreter.describe(subject.trim_start_matches('\''))?
        ));
    };
    let modules = interpreter.built_in_names();
    match modules.iter().find(|it| it.0 == module) {
        Some((_, names)) if names.is_empty() => Ok(format!(
            "({module}) can be imported, and has no names of its own.\n"
        )),
        Some((_, names)) => names
            .iter()
            .map(|name| Ok(format!("{}\n", interpreter.describe_in(&module, name)?)))
            .collect(),
        None => Ok(modules.iter().fold(
            format!("({module}) is not built in. These are:\n"),
            |text, it| format!("{text}({})\n", it.0),
        )),
    }
}

/// The names that hold `part`. Those that are not imported yet come last, with their modules.
pub fn apropos(interpreter: &Interpreter, part: &str) -> String {
    let (wanted, visible) = (part.trim_matches('"').to_lowercase(), interpreter.names());
    let fits = |name: &&String| name.to_lowercase().contains(&wanted);
    let mut text: String = visible
        .iter()
        .filter(fits)
        .map(|name| format!("{name}\n"))
        .collect();
    for (module, names) in interpreter.built_in_names() {
        let others = names
            .iter()
            .filter(fits)
            .filter(|name| visible.binary_search(name).is_err());
        text.extend(others.map(|name| format!("{name:31} ({module})\n")));
    }
    if text.is_empty() {
        format!("No name holds {part}.\n")
    } else {
        text
    }
}
