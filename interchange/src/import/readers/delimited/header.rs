//! Finds where a table starts, and whether its first row holds headings. [`prove`] looks for
//! evidence in the sample, such as a word above a column of numbers. Without evidence, [`presume`]
//! may still take the row for a record. It never takes it for a header, which would lose a row.
//! What is left is an ambiguity that the user must settle.

use foldhash::HashSet;

use super::separator::UsualWidth;
use super::split::{Cells, Dialect};
use crate::import::headings::{Headings, is_id};
use crate::import::layout::SHOWN_ROWS;
use crate::import::stats::{ColumnStats, Kind};
use crate::import::{Import, Layout, numbers};
use crate::lines::Line;
use crate::{Fault, Place, Reading};

/// The most rows above a header.
const MAX_TITLE_ROWS: usize = 10;

/// The top of a table.
pub struct TableStart<'a> {
    /// Rows of one cell above the table.
    pub title: &'a [Cells],
    pub header: Option<Cells>,
    /// The records of the sample.
    pub rows: &'a [Cells],
}

/// Why the start of the table is unclear, with the line that shows it.
pub struct Undecided {
    pub place: Place,
    pub fault: Fault,
}

/// Finds the title and the header among the first records, of which there is at least one.
/// `comment` is the last comment above them.
pub fn find<'a>(
    import: &Import,
    dialect: Dialect,
    comment: Option<&Line>,
    records: &'a [Cells],
) -> Result<TableStart<'a>, Undecided> {
    let width = UsualWidth::of(records).width;
    let (title, table) = records.split_at(title_len(import, records, width));
    let (first, rest) = table.split_first().expect("a title has rows below it");
    // R writes no heading above the names of its rows, and quotes all the others.
    let lacks_first_heading = first.line.text.starts_with('"')
        && first.iter().all(is_word)
        && rest.iter().all(|row| row.len() == first.len() + 1)
        && rest.iter().any(|row| row.filled_len() > first.len());
    let proof = import
        .header
        .or(lacks_first_heading.then_some(true))
        .or_else(|| prove(import, first, rest));

    if let Some(header) = comment.and_then(|line| commented_header(import, dialect, line, width))
        && title.is_empty()
        && prove(import, first, rest) != Some(true)
    {
        return Ok(TableStart {
            title,
            header: Some(header),
            rows: table,
        });
    }
    if import.skipped_lines.is_none() && import.header.is_none() {
        refuse_later_header(first, rest)?;
        if proof == Some(true)
            && dialect.separator == b' '
            && first.line.text.starts_with('#')
            && !has_usual_headings(first)
        {
            let help = format!(
                "give --header, or --skip-lines {} if it is a comment",
                first.line.number
            );
            let fault = Fault::mismatch("this may be a header or a comment", help);
            return Err(Undecided {
                place: first.place(),
                fault,
            });
        }
    }
    let has_header = proof
        .or_else(|| presume(import, first, rest))
        .ok_or_else(|| undecided(first, rest))?;
    if !has_header {
        // Without a header, a row that has all its separators is a record.
        // So is `#rust,5` among wider rows, though a bad one.
        let has_remarks = dialect.separator == b' ' || import.comments == Some(true);
        let is_title =
            |cells: &&Cells| cells.len() != width && (has_remarks || has_one_cell(cells));
        let (title, rows) = records.split_at(title.iter().take_while(is_title).count());
        return Ok(TableStart {
            title,
            header: None,
            rows,
        });
    }
    let mut header = first.clone();
    if lacks_first_heading {
        header.shift_right();
    }
    Ok(TableStart {
        title,
        header: Some(header),
        rows: rest,
    })
}

/// How many rows at the top have one cell above a wider table, or start with `#` and fit no row.
fn title_len(import: &Import, records: &[Cells], width: usize) -> usize {
    let is_remark = |cells: &&Cells| {
        has_one_cell(cells) || (cells.len() != width && cells.line.text.starts_with('#'))
    };
    let len = records.iter().take_while(is_remark).count();
    let ([.., last], [first, rest @ ..]) = records.split_at(len) else {
        return 0;
    };
    // pandas and R write a table of one column with no heading above its index.
    let may_be_header = match last.len() {
        1 => first.len() == 2 && last.line.text.starts_with('"'),
        _ => last.get(0).is_empty(),
    };
    let is_title = !may_be_header || prove(import, first, rest) == Some(true);
    if is_title && len <= MAX_TITLE_ROWS && import.skipped_lines.is_none() {
        len
    } else {
        0
    }
}

fn has_one_cell(cells: &Cells) -> bool {
    cells.iter().filter(|cell| !cell.is_empty()).count() == 1
}

/// Whether the cells are 0, 1, 2 and so on, as pandas heads the columns that have no names.
pub fn is_numbered(cells: &Cells) -> bool {
    (0..cells.filled_len()).all(|index| cells.get(index) == index.to_string())
}

/// The cells of a column that are not empty.
fn column(rows: &[Cells], column: usize) -> impl Iterator<Item = &str> {
    rows.iter()
        .map(move |cells| cells.get(column))
        .filter(|cell| !cell.is_empty())
}

fn is_word(cell: &str) -> bool {
    let stats = ColumnStats::of([cell]);
    stats.majority() == Kind::Text && !stats.is_blank()
}

/// Whether a cell is a word above numbers, vectors or truth values, which does not come again
/// there.
fn has_word_above_numbers(first: &Cells, rest: &[Cells]) -> bool {
    first.iter().enumerate().any(|(index, cell)| {
        is_word(cell)
            && ColumnStats::of(column(rest, index)).majority() != Kind::Text
            && column(rest, index).all(|below| below != cell)
    })
}

fn has_usual_ends(cells: &Cells) -> bool {
    Headings::new(cells.iter())
        .ends()
        .is_some_and(|ends| !ends.is_ambiguous)
}

fn has_usual_headings(cells: &Cells) -> bool {
    let headings = Headings::new(cells.iter());
    headings.ends().is_some() || headings.id().or(headings.name()).is_some()
}

fn is_named_by_option(import: &Import, cells: &Cells) -> bool {
    let lists = [
        &import.columns,
        &import.ignored,
        &import.texts,
        &import.numbers,
    ]
    .into_iter()
    .flatten();
    let mut names = lists.flat_map(|list| list.split(',').chain([&**list]));
    names.any(|name| name.parse::<usize>().is_err() && cells.iter().any(|cell| cell == name))
}

/// Whether the first row is a header, if the file shows that.
fn prove(import: &Import, first: &Cells, rest: &[Cells]) -> Option<bool> {
    // Files that have been joined have their header several times.
    if rest.iter().any(|row| row.iter().eq(first.iter())) {
        let others: Vec<Cells> = rest
            .iter()
            .filter(|row| !row.iter().eq(first.iter()))
            .cloned()
            .collect();
        if first.len() > 1 && (has_usual_headings(first) || has_word_above_numbers(first, &others))
        {
            return prove(import, first, &others);
        }
    }
    // pandas writes no heading above its index.
    if has_usual_ends(first)
        || is_named_by_option(import, first)
        || (first.len() > 1 && first.get(0).is_empty())
        || has_word_above_numbers(first, rest)
    {
        return Some(true);
    }
    if !first.iter().any(is_word) {
        return prove_without_words(first, rest);
    }
    let has_recurring_word = has_recurring_word(import, first, rest);
    if has_usual_headings(first) {
        let has_number = first.iter().any(numbers::is_fraction);
        return (!has_recurring_word && !has_number).then_some(true);
    }

    let is_measure = |cell: &str| numbers::is_fraction(cell) || numbers::list_items(cell).is_some();
    if has_recurring_word || first.iter().any(is_measure) || shares_stem_with_column(first, rest) {
        return Some(false);
    }
    differs_from_column(first, rest).then_some(true)
}

/// Whether a word of the first row comes again below it.
fn has_recurring_word(import: &Import, first: &Cells, rest: &[Cells]) -> bool {
    let is_table = import.asked_layout() == Some(Layout::Table) || first.len() > 3;
    first.iter().enumerate().any(|(index, cell)| {
        // In an edge list, the name of an end may come again at the other end.
        let mut columns = if is_table {
            index..index + 1
        } else {
            0..first.len()
        };
        is_word(cell) && columns.any(|other| column(rest, other).any(|below| below == cell))
    })
}

/// Whether a cell of the first row is an identifier of the same scheme as all cells below it.
fn shares_stem_with_column(first: &Cells, rest: &[Cells]) -> bool {
    !rest.is_empty()
        && first.iter().enumerate().any(|(index, cell)| {
            let own = stem(cell);
            own.is_some() && column(rest, index).all(|below| stem(below) == own)
        })
}

/// Whether a word of the first row lacks the digits that all cells below it have, or stands above a
/// few repeating categories.
fn differs_from_column(first: &Cells, rest: &[Cells]) -> bool {
    let has_digit = |cell: &str| cell.contains(|next: char| next.is_ascii_digit());
    first.iter().enumerate().any(|(index, cell)| {
        let below: Vec<&str> = column(rest, index).collect();
        let lacks_digit = !has_digit(cell) && below.iter().copied().all(has_digit);
        let is_above_categories =
            first.len() > 3 && 2 * HashSet::from_iter(&below).len() <= below.len();
        is_word(cell) && !below.is_empty() && (lacks_digit || is_above_categories)
    })
}

/// Like [`prove`], for a first row without words. Numbers above numbers are a record, but `0,1` is
/// both pandas's header and a common first edge.
fn prove_without_words(first: &Cells, rest: &[Cells]) -> Option<bool> {
    let is_above_words = |(index, cell): (usize, &str)| {
        let mut below = column(rest, index).peekable();
        numbers::is_number(cell) && below.peek().is_some() && below.all(is_word)
    };
    let has_words_below = first.iter().enumerate().any(is_above_words);
    if !is_numbered(first) {
        return (!has_words_below).then_some(false);
    }
    if has_words_below || column(rest, 0).any(numbers::is_fraction) {
        return Some(true);
    }
    let below = || rest.iter().flat_map(Cells::iter);
    let recurs = below().any(|cell| cell == "0" || cell == "1");
    let is_among_integers =
        below().all(|cell| !numbers::is_number(cell) || !cell.contains(['.', ',']));
    (rest.is_empty() || (recurs && is_among_integers)).then_some(false)
}

/// The prefix that identifiers of one scheme share: `GO:` of `GO:0008150`, or `user` of `user7`.
fn stem(cell: &str) -> Option<&str> {
    let end = cell
        .find("://")
        .or_else(|| cell.find(|next: char| next.is_ascii_digit()))?;
    Some(&cell[..end]).filter(|stem| !stem.is_empty())
}

/// Returns `Some(false)` if a first row without evidence is still taken for a record. That is so if
/// it is the only row of an edge list, or has a word beside a number other than a year.
fn presume(import: &Import, first: &Cells, rest: &[Cells]) -> Option<bool> {
    if !first.iter().any(is_word) {
        return None;
    }
    let is_year = |cell: &str| {
        cell.parse()
            .is_ok_and(|year: u16| (1800..=2100).contains(&year))
    };
    let has_quantity = first
        .iter()
        .any(|cell| numbers::is_number(cell) && !is_year(cell));
    let implied_by_key = import.key.is_some().then_some(Layout::Table);
    match import.asked_layout().or(implied_by_key) {
        Some(Layout::Table) => None,
        Some(_) => (rest.is_empty() || has_quantity || first.len() == 1).then_some(false),
        None => (has_quantity && first.len() <= 3 && !has_usual_headings(first)).then_some(false),
    }
}

/// The headings in a comment such as `# name<tab>kind`. Prose has a space after its commas.
fn commented_header(import: &Import, dialect: Dialect, line: &Line, width: usize) -> Option<Cells> {
    let text = line.comment()?;
    let uncommented = Line::of_bytes(line.number, text.into(), "");
    let cells = dialect.records(&[uncommented]).pop()?;
    let is_wanted =
        import.header == Some(true) || import.asked_layout() == Some(Layout::Table) || width > 3;
    let is_prose = dialect.separator == b' ' || text.contains(", ") || width == 1;
    let headings = Headings::new(cells.iter());
    let is_usual =
        headings.ends().is_some() || headings.name().is_some() || cells.iter().any(is_id);
    let is_header = is_usual || is_named_by_option(import, &cells) || (is_wanted && !is_prose);
    (is_header && cells.len() == width && cells.iter().all(is_word) && import.header != Some(false))
        .then_some(cells)
}

/// Fails if a later row looks like the header, as when rows of details or of group names stand
/// above it.
fn refuse_later_header(first: &Cells, rest: &[Cells]) -> Result<(), Undecided> {
    if has_usual_headings(first) {
        return Ok(());
    }
    for (index, row) in rest.iter().enumerate().take(MAX_TITLE_ROWS) {
        let below = &rest[index + 1..];
        let is_unlike_first = index == 0 || row.filled_len() != first.filled_len();
        // A group's name stands above its first column only.
        let has_gaps =
            (1..row.filled_len().min(first.len())).any(|column| first.get(column).is_empty());
        let is_below_groups =
            index == 0 && has_gaps && row.iter().take(row.filled_len()).all(is_word);
        if is_below_groups
            || has_usual_ends(row)
            || (has_usual_headings(row) && is_unlike_first && has_word_above_numbers(row, below))
        {
            let help = format!(
                "give --skip-lines {}, or --skip-lines 0 if this is a record",
                row.line.number - 1
            );
            let fault = Fault::mismatch(
                "this looks like the header, but there are rows above it",
                help,
            );
            return Err(Undecided {
                place: row.place(),
                fault,
            });
        }
    }
    Ok(())
}

fn undecided(first: &Cells, rest: &[Cells]) -> Undecided {
    let records = || {
        rest.iter()
            .take(SHOWN_ROWS - 1)
            .map(|cells| format!("record {}", cells.excerpt()))
    };
    let reading = |options: &str, role: &str| Reading {
        options: options.into(),
        rows: std::iter::once(format!("{role} {}", first.excerpt()))
            .chain(records())
            .collect(),
    };
    let question = "whether the first row is a header or a record".into();
    let readings = vec![
        reading("--header", "headings"),
        reading("--no-header", "record"),
    ];
    Undecided {
        place: first.place(),
        fault: Fault::Ambiguous { question, readings },
    }
}
