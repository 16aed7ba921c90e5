//! The commands `,describe` and `,apropos`.

use crate::Interpreter;
use sexpr::Result;

/// Help for a name, or for each name of a built-in module that is written in parentheses.
pub fn describe(interpreter: &mut Interpreter, subject: &str) -> Result<String> {
    if let Some(inside) = subject
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'))
    {
        let words: Vec<&str> = inside.split_whitespace().collect();
        return describe_module(interpreter, &words.join(" "));
    }
    let help = interpreter.describe(subject.trim_start_matches('\''))?;
    Ok(format!("{help}\n"))
}

fn describe_module(interpreter: &mut Interpreter, module: &str) -> Result<String> {
    let modules = interpreter.built_in_names();
    let Some((_, names)) = modules.iter().find(|(known, _)| known == module) else {
        let mut text = format!("({module}) is not built in. These are:\n");
        for (known, _) in &modules {
            text += &format!("({known})\n");
        }
        return Ok(text);
    };
    if names.is_empty() {
        return Ok(format!(
            "({module}) can be imported, and has no names of its own.\n"
        ));
    }
    let mut text = String::new();
    for name in names {
        text += &format!("{}\n", interpreter.describe_in(module, name)?);
    }
    Ok(text)
}

/// The names that contain `part`. Those that are not imported yet come last, with their modules.
pub fn apropos(interpreter: &Interpreter, part: &str) -> String {
    let wanted = part.trim_matches('"').to_lowercase();
    let visible = interpreter.names();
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
