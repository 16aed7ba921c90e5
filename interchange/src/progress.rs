//! The progress bar, which shows only on a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar for reading so many bytes, if their number is known.
pub fn of_bytes(is_shown: bool, len: Option<u64>) -> ProgressBar {
    match len {
        Some(_) => bar(
            is_shown,
            len,
            "{wide_bar} {bytes} of {total_bytes}, {eta} left",
        ),
        None => bar(is_shown, len, "{spinner} {bytes}, {bytes_per_sec}"),
    }
}

pub fn of_records(is_shown: bool, len: u64) -> ProgressBar {
    bar(
        is_shown,
        Some(len),
        "{wide_bar} {human_pos} of {human_len} records, {eta} left",
    )
}

fn bar(is_shown: bool, len: Option<u64>, template: &str) -> ProgressBar {
    if !is_shown {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = len.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}
