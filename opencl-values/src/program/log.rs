//! Makes a compiler's log fit to read.

use std::collections::HashSet;

/// Puts `name` where a log has the driver's own name for the source.
pub fn name_the_source(log: &str, name: &str) -> String {
    let mut renamed = String::new();
    for word in log.split_inclusive([' ', '\n', '=']) {
        match word.split_once(':') {
            Some((file, place)) if is_drivers_name(file, place) => {
                renamed.extend([name, ":", place]);
            }
            _ => renamed.push_str(word),
        }
    }
    renamed
}

/// NVIDIA says `<kernel>`, Mesa `input.cl`, PoCL a temporary file, and Intel a number.
fn is_drivers_name(file: &str, place: &str) -> bool {
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    let has_line_and_column = place
        .split(':')
        .take(2)
        .filter(|part| is_number(part))
        .count()
        == 2;
    matches!(file, "<kernel>" | "input.cl")
        || file.contains("/tempfile_")
        || (is_number(file) && has_line_and_column && place.trim_end().ends_with(':'))
}

/// A line for each warning and its notes. Drivers also log their progress, and PoCL repeats itself.
pub fn warnings(log: &str) -> String {
    let mut seen = HashSet::new();
    let mut warnings = String::new();
    for line in log.lines() {
        let is_warning = line.contains("warning:") || line.contains("warning :");
        let is_note = line.contains("note:") && !warnings.is_empty();
        if (is_warning || is_note) && seen.insert(line) {
            warnings.extend([line.trim(), "\n"]);
        }
    }
    warnings
}

#[test]
fn each_drivers_log_comes_down_to_its_warnings() {
    let intel = "Compilation started\n4:1:2: warning: gap\n    1 | #warning gap\n      |  ^\nDone.";
    let nvidia = "<kernel>:1:2: warning: gap\n#warning gap\n ^\n(): Warning: k is a kernel\n";
    let pocl = "warning: /tmp/tempfile_qT.cl:1:2: gap\n".repeat(2);
    let shown = |log| name_the_source(&warnings(log), "k.cl");
    assert_eq!(shown(intel), "k.cl:1:2: warning: gap\n");
    assert_eq!(shown(nvidia), "k.cl:1:2: warning: gap\n");
    assert_eq!(shown(&pocl), "warning: k.cl:1:2: gap\n");
    assert_eq!(shown("Compilation started\nDone."), "");
}
