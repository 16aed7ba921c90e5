//! Keeps text in a CSV file from being run as a formula, in a way that reading undoes.

/// Whether the text starts like a formula, after any apostrophes.
fn is_risky(text: &str) -> bool {
    text.trim_start_matches('\'')
        .starts_with(['=', '+', '-', '@', '\t', '\r'])
        && !is_plain_number(text.trim_start_matches('\''))
}

fn is_plain_number(text: &str) -> bool {
    text.ends_with(|last: char| last.is_ascii_digit()) && text.parse::<f64>().is_ok()
}

/// What must be written before the text.
pub fn guard(text: &str) -> &'static str {
    if is_risky(text) { "'" } else { "" }
}

#[inline]
pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'')
        .filter(|text| is_risky(text))
        .unwrap_or(cell)
}
