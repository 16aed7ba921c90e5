//! `load-table`: each column of a file becomes one vector on an atom, by the rules that
//! OpenCog AtomSpace scripts expect.

use std::path::Path;

use atomspace::{Atom, Context, Result, Value, types};

use super::import::{BadRecord, Line, Source, quoted};
use super::{check_interrupt, failure};

/// The first so many lines decide the types.
const DECIDING: usize = 20;
const HELP: &str = "help: import-file reads such tables";

pub fn load_table(context: &Context, atom: &Atom, path: &Path) -> Result<()> {
    let (mut lines, mut line) = (Source::open(path, false)?.lines(None)?, Line::default());
    let mut next_row = || -> Result<Option<(Line, Vec<String>)>> {
        while lines.read(&mut line)? {
            let text = line.checked().map_err(|cause| BadRecord::at(path, line.place(), cause))?;
            let cells = if text.starts_with(['#', ';', '!']) { Vec::new() } else { cut(text) };
            if !cells.is_empty() {
                return Ok(Some((std::mem::take(&mut line), cells)));
            }
        }
        Ok(None)
    };
    let mut start: Vec<_> =
        std::iter::from_fn(|| next_row().transpose()).take(DECIDING).collect::<Result<_>>()?;
    let [(_, first), deciding @ ..] = &start[..] else { return Err(failure(path, "it is empty")) };
    if deciding.is_empty() {
        return Err(failure(path, "it has only one row"));
    }
    if first.len() == 1 && start.iter().all(|(line, _)| line.text.contains(';')) {
        return Err(failure(path, format!("its cells lie between semicolons\n{HELP}")));
    }
    let of_column =
        |at: usize| Column::holding(deciding.iter().filter_map(|(_, cells)| cells.get(at)));
    let mut columns = Vec::from_iter((0..first.len()).map(of_column));
    let is_heading = |(cell, column): (&String, &Column)| {
        !matches!(column, Column::Texts(_)) && bit(cell).is_none() && leading_number(cell).is_none()
    };
    let headings = match first.iter().zip(&columns).any(is_heading) {
        true => start.remove(0).1,
        false => (0..first.len()).map(|at| format!("c{at}")).collect(),
    };
    let mut seen = foldhash::HashSet::default();
    if let Some(twice) = headings.iter().find(|heading| !seen.insert(*heading)) {
        return Err(failure(path, format!("two columns have the heading {}", quoted(twice))));
    }
    for row in start.into_iter().map(Ok).chain(std::iter::from_fn(|| next_row().transpose())) {
        let (line, cells) = row?;
        check_interrupt(context.session())?;
        let outcome = match cells.len() {
            len if len == columns.len() => {
                columns.iter_mut().zip(cells).try_for_each(|(it, cell)| it.push(cell))
            }
            len => Err(format!("expected {} cells, but found {len}\n{HELP}", columns.len())),
        };
        outcome.map_err(|cause| BadRecord::at(path, line.place(), cause))?;
    }

    let (space, mut keys) = (context.space(), Vec::new());
    for (heading, column) in headings.iter().zip(columns) {
        let key = space.node(types::PredicateNode, heading)?;
        space.set_value(atom, &key, column)?;
        keys.push(Value::from(key));
    }
    space.set_value(atom, &space.node(types::PredicateNode, "*-column-keys-*")?, keys).map(drop)
}

/// Runs of commas, tabs and spaces separate. Quotes group, and a backslash escapes.
fn cut(text: &str) -> Vec<String> {
    let (mut cells, mut cell, mut is_quoted) = (Vec::new(), None::<String>, false);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            ',' | '\t' | ' ' if !is_quoted => cells.extend(cell.take()),
            '"' => {
                is_quoted = !is_quoted;
                cell.get_or_insert_default();
            }
            '\\' => cell.get_or_insert_default().extend(characters.next()),
            _ => cell.get_or_insert_default().push(character),
        }
    }
    cells.into_iter().chain(cell).collect()
}

enum Column {
    Bits(Vec<bool>),
    Numbers(Vec<f64>),
    Texts(Vec<String>),
}

impl Column {
    /// An empty column of the narrowest type for these cells.
    fn holding<'a>(mut cells: impl Iterator<Item = &'a String> + Clone) -> Self {
        if cells.clone().all(|cell| bit(cell).is_some()) {
            Self::Bits(Vec::new())
        } else if cells.all(|cell| leading_number(cell).is_some()) {
            Self::Numbers(Vec::new())
        } else {
            Self::Texts(Vec::new())
        }
    }

    fn push(&mut self, cell: String) -> Result<(), String> {
        let misfit = |what| {
            format!(
                "{} is not {what}, as its column is in the first {DECIDING} rows",
                quoted(&cell)
            )
        };
        match self {
            Self::Bits(bits) => bits.push(bit(&cell).ok_or_else(|| misfit("a truth value"))?),
            Self::Numbers(numbers) => {
                let (number, rest) = leading_number(&cell).ok_or_else(|| misfit("a number"))?;
                let after_mark = rest.strip_prefix([',', '.', ';', '\'', ' ', '\u{a0}']);
                if after_mark.is_some_and(|it| it.starts_with(|it: char| it.is_ascii_digit())) {
                    return Err(format!("{} would be read as {number}\n{HELP}", quoted(&cell)));
                }
                numbers.push(number);
            }
            Self::Texts(texts) => texts.push(cell),
        }
        Ok(())
    }
}

impl From<Column> for Value {
    fn from(column: Column) -> Self {
        match column {
            Column::Bits(bits) => bits.into(),
            Column::Numbers(numbers) => numbers.into(),
            Column::Texts(texts) => texts.into(),
        }
    }
}

fn bit(cell: &str) -> Option<bool> {
    match cell {
        "1" | "T" | "t" => Some(true),
        "0" | "F" | "f" => Some(false),
        _ => None,
    }
}

/// The number that a cell starts with, and the text after it.
fn leading_number(cell: &str) -> Option<(f64, &str)> {
    cell.parse().ok().map(|number| (number, "")).or_else(|| {
        let is_numeral = |byte: &u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
        let longest = cell.bytes().take(400).take_while(is_numeral).count();
        (1..=longest).rev().find_map(|len| Some((cell[..len].parse().ok()?, &cell[len..])))
    })
}
