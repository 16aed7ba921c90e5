//! Cells and tables on the wire, for the parameters of a `select` and for its reply.
//!
//! A table is `(table (columns "name" …) (row cell …) …)`. A parameter may be one too. A cell's form
//! tells its kind:
//!
//! | Cell | Text |
//! |---|---|
//! | Missing | `()` |
//! | Integer, number | `7`; `7.0`, `1e21`, `inf`, `NaN` |
//! | Text, Boolean | `"oak"`; `#t`, `#f` |
//! | Atom | `(ConceptNode "oak")` |
//! | Value | `(value (FloatValue 1 2))` |
//! | List | `(list cell …)` |

use atomspace::internal::text::{Writer, items, unescape};
use atomspace::select::{Cell, Table};
use atomspace::text::{read_atom, read_value};
use atomspace::{Context, Error, Result};

use crate::limits::MAX_CELL_DEPTH;

/// Writes cells, each after a space.
pub fn write_cells(text: &mut Writer, cells: &[Cell]) -> Result<()> {
    write_cells_at(text, cells, 0)
}

fn write_cells_at(text: &mut Writer, cells: &[Cell], depth: usize) -> Result<()> {
    check_depth(depth)?;
    for cell in cells {
        // `quoted` writes its own space.
        if !matches!(cell, Cell::Text(_)) {
            text.push(" ");
        }
        match cell {
            Cell::Missing => _ = text.push("()"),
            Cell::Integer(integer) => _ = text.push(&integer.to_string()),
            Cell::Number(number) => _ = text.push(&format!("{number:?}")),
            Cell::Text(string) => text.quoted(string),
            Cell::Bool(bit) => _ = text.push(if *bit { "#t" } else { "#f" }),
            Cell::Atom(atom) => text.atom(atom)?,
            Cell::List(members) => {
                write_cells_at(text.push("(list"), members, depth + 1)?;
                text.push(")");
            }
            _ => {
                text.push("(value ").value(&cell.to_value())?;
                text.push(")");
            }
        }
        text.check_length()?;
    }
    Ok(())
}

/// Writes a table, unless the session is interrupted meanwhile.
pub fn write_table(text: &mut Writer, table: &Table, session: &atomspace::Session) -> Result<()> {
    let names: Vec<Cell> = table
        .columns()
        .iter()
        .map(|name| name.as_str().into())
        .collect();
    write_cells(text.push("(table (columns"), &names)?;
    text.push(")");
    for row in table.rows() {
        if session.is_interrupted() {
            return Err(atomspace::WaitError::Interrupted.into());
        }
        write_cells(text.push(" (row"), row)?;
        text.push(")");
    }
    text.push(")");
    Ok(())
}

/// Reads a cell. An atom is the copy in the context's space, or else belongs to no space. Only a
/// frame, and the atoms inside a value, are added to the space.
pub fn read_cell(context: &mut Context, text: &str) -> Result<Cell> {
    read_cell_at(context, text, 0)
}

fn read_cell_at(context: &mut Context, text: &str, depth: usize) -> Result<Cell> {
    check_depth(depth)?;
    if !text.starts_with('(') {
        return read_word(text).ok_or_else(|| malformed("a cell", text));
    }
    match items(text).as_deref() {
        Some([]) => Ok(Cell::Missing),
        Some(["list", members @ ..]) => {
            let mut cells = Vec::with_capacity(members.len());
            for member in members {
                cells.push(read_cell_at(context, member, depth + 1)?);
            }
            Ok(Cell::List(cells.into()))
        }
        Some(["value", value]) => {
            Cell::of_value(read_value(context, value).map_err(Error::foreign)?)
        }
        _ => match read_atom(text) {
            Ok(atom) => Ok(context.space().find(&atom).unwrap_or(atom).into()),
            // A frame can only be read into a space.
            Err(_) if text.contains("(AtomSpace") => {
                Cell::of_value(read_value(context, text).map_err(Error::foreign)?)
            }
            Err(error) => Err(Error::foreign(error)),
        },
    }
}

/// A string, a Boolean or a number.
fn read_word(text: &str) -> Option<Cell> {
    if let Some(rest) = text.strip_prefix('"') {
        let string = unescape(rest.strip_suffix('"')?, |_, _| Err(())).ok()?;
        return Some(Cell::Text(string.into()));
    }
    match (text, text.parse()) {
        ("#t", _) => Some(Cell::Bool(true)),
        ("#f", _) => Some(Cell::Bool(false)),
        (_, Ok(integer)) => Some(Cell::Integer(integer)),
        _ => text.parse().ok().map(Cell::Number),
    }
}

/// Reads a table, with its cells as in [`read_cell`].
pub fn read_table(context: &mut Context, text: &str) -> Result<Table> {
    let forms = items(text).unwrap_or_default();
    let ["table", names, row_texts @ ..] = &forms[..] else {
        return Err(malformed("a table", text));
    };
    let mut columns = Vec::new();
    for name in read_cells(context, "columns", names)? {
        let Cell::Text(name) = name else {
            return Err(malformed("the names of columns", names));
        };
        columns.push(name.to_string());
    }
    let mut rows = Vec::with_capacity(row_texts.len());
    for row in row_texts {
        rows.push(read_cells(context, "row", row)?);
    }
    Table::from_rows(columns, rows)
}

/// Reads `(head cell …)`.
fn read_cells(context: &mut Context, head: &'static str, text: &str) -> Result<Vec<Cell>> {
    let forms = items(text).unwrap_or_default();
    let cells = forms
        .strip_prefix(&[head])
        .ok_or_else(|| malformed(head, text))?;
    cells.iter().map(|cell| read_cell(context, cell)).collect()
}

fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_CELL_DEPTH {
        return Err(Error::Limit {
            what: "lists inside each other in a cell",
            limit: MAX_CELL_DEPTH,
        });
    }
    Ok(())
}

fn malformed(expected: &'static str, found: &str) -> Error {
    Error::WrongOperand {
        operation: "the protocol",
        expected,
        got: format!("`{found:.60}`"),
    }
}
