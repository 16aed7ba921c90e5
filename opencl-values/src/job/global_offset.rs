//! Tells a kernel that allows for the global work offset from one that would index past its vectors.

use crate::Kernel;

/// Whether the kernel's own body calls `get_global_offset`, or `get_global_linear_id`, which
/// subtracts it.
pub fn is_read_by(kernel: &Kernel) -> bool {
    let Some(source) = kernel.source_text() else {
        return false;
    };
    let code = without_comments(source);
    let mut is_defined = false;
    // The preprocessor may choose among several definitions.
    for (start, name) in code.match_indices(kernel.name()) {
        let Some(body) = body(&code, start, name.len()) else {
            continue;
        };
        if !body.contains("get_global_offset") && !body.contains("get_global_linear_id") {
            return false;
        }
        is_defined = true;
    }
    is_defined
}

/// The body of the function, if this name starts a definition.
fn body(code: &str, start: usize, len: usize) -> Option<&str> {
    let before = &code[..start];
    let rest = code[start + len..].trim_start();
    let is_in_word = before.ends_with(|last: char| last.is_alphanumeric() || last == '_');
    if is_in_word || !rest.starts_with('(') {
        return None;
    }
    let block = &rest[rest.find(['{', ';'])?..];
    let mut depth = 0;
    for (end, byte) in block.bytes().enumerate() {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        if depth == 0 {
            return (end > 0).then(|| &block[..end]);
        }
    }
    None
}

fn without_comments(source: &str) -> String {
    let mut code = String::new();
    let mut rest = source;
    while let Some((before, after)) = rest.split_once('/') {
        code += before;
        let ending = match after.as_bytes().first() {
            Some(b'/') => "\n",
            Some(b'*') => "*/",
            _ => {
                code.push('/');
                rest = after;
                continue;
            }
        };
        code.push(' ');
        rest = after[1..].split_once(ending).map_or("", |(_, after)| after);
    }
    code + rest
}
