//! Guards against CSV injection: a spreadsheet runs a cell that starts like a formula.
//! An export puts an apostrophe before such a cell, and an import takes it off again.

/// Whether the text starts like a formula, after any apostrophes.
fn is_risky(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    bare.starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_plain_number(bare)
}

fn is_plain_number(text: &str) -> bool {
    text.ends_with(|last: char| last.is_ascii_digit()) && text.parse::<f64>().is_ok()
}

/// What must be written before the text.
pub fn guard(text: &str) -> &'static str {
    if is_risky(text) { "'" } else { "" }
}

/// The cell without the apostrophe that [`guard`] put before it.
#[inline]
pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'')
        .filter(|text| is_risky(text))
        .unwrap_or(cell)
}
