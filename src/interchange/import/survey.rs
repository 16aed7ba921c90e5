//! Works out from the first lines of a text what the options leave open.

use atomspace::Result;

use super::cells::{Cells, Dialect};
use super::mapping::recognise;
use super::numbers::{Kind, number};
use super::source::{Line, Lines};
use super::{Import, Layout, quoted};
use crate::interchange::Format;

/// The lines that decide.
pub const SAMPLE: usize = 1000;
/// The most rows of a title.
const LONGEST_TITLE: usize = 10;

/// The format of a text whose name does not say.
pub fn text_format(lines: &mut Lines) -> Result<Format> {
    let sample = lines.sample(SAMPLE)?;
    let mut texts =
        sample.iter().filter(|it| !it.is_blank() && !is_comment(it)).map(|it| it.text.trim());
    let (first, second) = (texts.next().unwrap_or(""), texts.next().unwrap_or(""));
    let words = |text| Vec::from_iter(str::split_ascii_whitespace(text));
    let are_numbers = |words: &[&str]| words.iter().all(|word| word.parse::<f32>().is_ok());
    let is_vector = match (&words(first)[..], &words(second)[..]) {
        ([count, len], [_, numbers @ ..]) if numbers.len() > 1 => {
            count.parse::<u64>().is_ok() && len.parse() == Ok(numbers.len()) && are_numbers(numbers)
        }
        ([_, numbers @ ..], _) => {
            numbers.len() > 2
                && are_numbers(numbers)
                && numbers[0].contains('.')
                && !first.contains('\t')
        }
        _ => false,
    };
    let starts = ["@prefix ", "@base ", "PREFIX ", "BASE <", "_:"];
    Ok(if first.starts_with(['{', '[']) && first.ends_with(['}', ']']) {
        Format::JsonLines
    } else if starts.iter().any(|it| first.starts_with(it))
        || (first.starts_with('<') && first.contains("> <"))
    {
        Format::Turtle
    } else if is_vector {
        Format::Vectors
    } else {
        Format::Tsv
    })
}

/// A line such as graph collections put at the top of their files.
pub fn is_comment(line: &Line) -> bool {
    ["# ", "% ", "%%", "##"].iter().any(|start| line.text.starts_with(start)) || line.text == "#"
}

pub fn records(sample: &[Line], dialect: Dialect) -> Vec<Cells> {
    let (mut lines, mut cells, mut all) = (Lines::of_sample(sample), Cells::default(), Vec::new());
    while dialect.read(&mut lines, &mut cells).unwrap_or(false) {
        all.push(cells.clone());
    }
    all
}

/// The commonest number of cells, and how many records have it.
pub fn usual_len(records: &[Cells]) -> (usize, usize) {
    let sound = records.iter().filter(|cells| cells.fault.is_none());
    let mut lens = Vec::from_iter(sound.map(Cells::len));
    lens.sort_unstable();
    let runs = lens.chunk_by(|a, b| a == b).map(|run| (run[0], run.len()));
    runs.max_by_key(|&(len, count)| (count * (1 + usize::from(len > 1)), len)).unwrap_or((0, 0))
}

/// The separator that cuts the most records alike. Among equals a comma comes last but for a
/// space, since names and numbers hold those too.
pub fn separator(sample: &[Line], likely: u8, has_quotes: bool) -> u8 {
    let score = |separator| match usual_len(&records(sample, Dialect { separator, has_quotes })) {
        (2.., count) => count,
        _ => 0,
    };
    let best =
        [b',', b'|', b';', b'\t'].map(|it| (score(it), it)).into_iter().max_by_key(|it| it.0);
    let filled = sample.iter().filter(|line| !line.is_blank()).count();
    let Some((count, separator)) = best else { return likely };
    // A file that says it has commas is not cut at spaces: it may be one column of names.
    let spaced = if likely == b',' { 0 } else { score(b' ') };
    if 2 * count < filled && spaced > 2 * count {
        b' '
    } else if count > 0 && (4 * count >= filled || separator == likely) {
        separator
    } else {
        likely
    }
}

/// How many records at the top are a title: they have one cell, above a wider table.
pub fn title_len(records: &[Cells], width: usize) -> usize {
    let is_title = |cells: &&Cells| width > 1 && cells.fault.is_none() && cells.filled_len() == 1;
    let len = records.iter().take_while(is_title).count();
    if len <= LONGEST_TITLE && len < records.len() { len } else { 0 }
}

/// Whether the first record holds headings, and the layout unless those decide it.
pub fn header_and_layout(
    import: &Import,
    first: &Cells,
    rest: &[Cells],
) -> Result<(bool, Option<Layout>), String> {
    let width = first.filled_len();
    let kinds =
        Vec::from_iter((0..width).map(|at| Kind::of(rest.iter().map(|cells| cells.get(at)))));
    let is_number = |cell| number(cell, '.').or_else(|| number(cell, ',')).is_some();
    let headings = Vec::from_iter(first.iter().map(String::from));
    let asked = import.columns.iter().chain(&import.ignored).chain(&import.texts);
    let has_headings = recognise(&headings).is_some()
        || asked
            .flat_map(|it| it.split(','))
            .any(|it| !is_number(it) && headings.contains(&it.into()))
        || (width > 1 && first.get(0).is_empty())
        || (0..width).any(|at| {
            (kinds[at].is_number() || kinds[at] == Kind::Bool)
                && Kind::of([first.get(at)].into_iter()) == Kind::Text
                && kinds[at].read(first.get(at)).is_err()
                && !is_number(first.get(at))
        });
    let recurs =
        |at: usize| rest.iter().any(|cells| cells.iter().take(3).any(|it| it == first.get(at)));
    let has_fraction = |at: usize| {
        kinds[at].is_number() && is_number(first.get(at)) && first.get(at).contains(['.', ','])
    };
    let is_data = (0..width.min(3)).any(recurs)
        || (0..width).any(has_fraction)
        || (0..width).all(|at| is_number(first.get(at)));

    let named = import.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    // Whole words, or `knowledge.csv` would be edges.
    let has_word =
        |start| named.split(|it: char| !it.is_alphabetic()).any(|it| it.starts_with(start));
    let hint = [("triple", Layout::Triples), ("edge", Layout::Edges)]
        .into_iter()
        .find(|it| has_word(it.0));
    let chosen = import.columns.iter().flat_map(|it| it.split(',')).count();
    let of_count =
        [Layout::Table, Layout::Edges, Layout::Triples].get(chosen.wrapping_sub(1)).copied();
    let expected = import.layout.or(of_count).or(import.key.as_ref().map(|_| Layout::Table));
    let header = match (import.header, expected.or(hint.map(|it| it.1))) {
        (Some(header), _) => header,
        _ if has_headings => true,
        (_, Some(Layout::Table)) => !(0..width).any(has_fraction),
        (_, Some(_)) => false,
        _ if is_data => false,
        _ if width > 3 || first.iter().any(|it| it.eq_ignore_ascii_case("name")) => true,
        _ => {
            return Err(format!(
                "cannot tell whether {} is a header or a record\nhelp: give --as edges, --as triples or --as table",
                quoted(&first.line.text)
            ));
        }
    };
    if import.layout.is_some() || chosen > 0 || header {
        return Ok((header, import.layout));
    }
    let all = || std::iter::once(first).chain(rest);
    let is_whole = |at| all().all(|cells| cells.get(at).parse::<i64>().is_ok());
    let kind = |at| Kind::of(all().map(|cells| cells.get(at)));
    let are_ends = width > 1
        && ((is_whole(0) && is_whole(1)) || (kind(0), kind(1)) == (Kind::Text, Kind::Text));
    let layout = match (expected.or(hint.map(|it| it.1)), width) {
        (Some(layout), _) => layout,
        (_, 2) if are_ends => Layout::Edges,
        (_, 3) if are_ends && kind(2).is_number() && !(is_whole(0) && is_whole(2)) => Layout::Edges,
        (_, 3) if (0..3).all(|at| kind(at) == Kind::Text) => Layout::Triples,
        _ => return Err("it has no header, so say what a row is\nhelp: give --as edges, --as triples or --as table".into()),
    };
    Ok((false, Some(layout)))
}
