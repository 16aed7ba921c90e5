//! The column links, which pack many small things into one vector.
//!
//! Each takes either several members, or one that gives a collection. Where the members all read
//! one key, `FloatColumn` and `TransposeColumn` use a gather and execute none of them.

use tensor::Element;

use super::collections::members_of;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate, evaluate_to_value};
use crate::exec::matrix::{GatheredColumn, gather_column};
use crate::exec::numeric::{as_operand, evaluate_as_terms};
use crate::exec::term::{Term, exactly, wrong_operand};
use crate::store::Atom;
use crate::text::Compact;
use crate::types::*;
use crate::value::{Value, Vector};

pub(super) const RULES: Rules = &[
    (FloatColumn, Pure(float_column)),
    (LinkColumn, Pure(link_column)),
    (SexprColumn, Pure(sexpr_column)),
    (TransposeColumn, Pure(transpose_column)),
];

const ONE_NUMBER_EACH: &str = "a single number for each member";

/// What the members of a column link give.
enum Operands {
    Items(Vec<Value>),
    /// The result of its only member, which is no collection.
    Lone(Value),
}

impl Operands {
    fn of(context: &mut Context, link: &Atom) -> Result<Self> {
        let members: Vector<Value> = match link.members() {
            [lone] => {
                let result = if link.atom_type().is_any(&[FloatColumn, TransposeColumn]) {
                    evaluate_as_terms(context, lone)?
                } else {
                    evaluate(context, lone)?
                };
                let result = result.into_value(context)?;
                match members_of(context, &result)? {
                    Some(members) => members,
                    None => return Ok(Self::Lone(result)),
                }
            }
            several => several.iter().map(Value::from).collect(),
        };

        let mut items = Vec::with_capacity(members.len());
        for member in &members {
            items.push(match member {
                Value::Atom(atom) => evaluate_to_value(context, atom)?,
                value => value.clone(),
            });
        }
        Ok(Self::Items(items))
    }

    fn into_items(self) -> Vec<Value> {
        match self {
            Self::Items(items) => items,
            Self::Lone(lone) => vec![lone],
        }
    }
}

fn link_column(context: &mut Context, link: &Atom) -> Result<Term> {
    Ok(Operands::of(context, link)?.into_items().into())
}

fn float_column(context: &mut Context, link: &Atom) -> Result<Term> {
    let link = &match gather_column(context, link)? {
        GatheredColumn::Rows(rows) if rows.shape()[1] == 1 => {
            let numbers = rows.lazy().into_numbers();
            return Ok(Term::Numeric(numbers.convert(Element::F64)));
        }
        GatheredColumn::Rows(rows) => {
            return Err(wrong_operand(link, ONE_NUMBER_EACH, &rows.into()));
        }
        GatheredColumn::Declined(link) => link,
    };

    let items = match Operands::of(context, link)? {
        Operands::Items(items) => items,
        Operands::Lone(number) if number.is_a(NumberNode) => return Ok(number.to_floats()?.into()),
        Operands::Lone(floats) if floats.value_type().is_any(&[FloatValue, Float32Value]) => {
            return as_operand(context, floats.into());
        }
        Operands::Lone(other) => return Err(wrong_operand(link, "numbers", &other)),
    };
    let mut numbers = Vec::with_capacity(items.len());
    for item in &items {
        let Ok(&[number]) = context.contents(item)?.to_floats().as_deref() else {
            return Err(wrong_operand(link, ONE_NUMBER_EACH, item));
        };
        numbers.push(number);
    }
    Ok(numbers.into())
}

/// Gives a StringValue with the text of each item.
fn sexpr_column(context: &mut Context, link: &Atom) -> Result<Term> {
    let [source] = exactly(link)?;
    let source = evaluate_to_value(context, source)?;
    let items = members_of(context, &source)?.unwrap_or_else(|| [source].into());
    // Printing a stream samples it.
    context.memo.note_sample();
    let texts: Vec<String> = items.iter().map(|item| Compact(item).to_string()).collect();
    Ok(texts.into())
}

/// Takes each item as a row, and gives a LinkValue of the columns.
fn transpose_column(context: &mut Context, link: &Atom) -> Result<Term> {
    let link = &match gather_column(context, link)? {
        GatheredColumn::Rows(rows) => {
            let numbers = rows.transpose(context)?.numbers()?.to_floats()?;
            let columns = numbers.chunks(rows.shape()[0]).map(Value::from);
            return Ok(Vec::from_iter(columns).into());
        }
        GatheredColumn::Declined(link) => link,
    };

    let rows = read_rows(context, link)?;
    let Some(first) = rows.first() else {
        return Ok(Value::Link(Vector::default()).into());
    };
    let kind = std::mem::discriminant(first);
    let is_uniform = rows.iter().all(|row| std::mem::discriminant(row) == kind);
    let float_rows: Option<Vec<&[f64]>> = rows.iter().map(Row::as_floats).collect();

    let mut columns: Vec<Value> = Vec::with_capacity(first.len());
    for position in 0..first.len() {
        if let Some(float_rows) = &float_rows {
            let numbers = float_rows.iter().map(|row| row[position]);
            columns.push(Vec::from_iter(numbers).into());
            continue;
        }
        let mut cells = Vec::with_capacity(rows.len());
        for row in &rows {
            cells.push(context.contents(&row.cell(position))?.into_owned());
        }
        columns.push(if is_uniform {
            pack(link, cells)?
        } else {
            cells.into()
        });
    }
    Ok(columns.into())
}

/// The rows up to the first that is empty. None may be shorter than the first.
fn read_rows(context: &mut Context, link: &Atom) -> Result<Vec<Row>> {
    let mut rows: Vec<Row> = Vec::new();
    for item in Operands::of(context, link)?.into_items() {
        let row = match context.contents(&item)?.into_owned() {
            Value::Atom(link) if link.is_link() => Row::Atoms(link),
            Value::String(texts) => Row::Texts(texts),
            Value::Link(cells) | Value::Section(cells) => Row::Cells(cells),
            Value::Bool(bits) => Row::Cells(bits.iter().map(|&bit| [bit].into()).collect()),
            Value::Void => break,
            other => match other.to_floats() {
                Ok(numbers) => Row::Floats(numbers),
                Err(_) => return Err(wrong_operand(link, "rows that have members", &other)),
            },
        };
        if row.len() == 0 {
            break;
        }
        if rows.first().is_some_and(|first| row.len() < first.len()) {
            return Err(wrong_operand(link, "rows as long as the first", &item));
        }
        rows.push(row);
    }
    Ok(rows)
}

enum Row {
    Floats(Vector<f64>),
    Texts(Vector<String>),
    /// The members of this link.
    Atoms(Atom),
    Cells(Vector<Value>),
}

impl Row {
    fn len(&self) -> usize {
        match self {
            Self::Floats(items) => items.len(),
            Self::Texts(items) => items.len(),
            Self::Atoms(link) => link.members().len(),
            Self::Cells(items) => items.len(),
        }
    }

    fn cell(&self, position: usize) -> Value {
        match self {
            Self::Floats(items) => [items[position]].into(),
            Self::Texts(items) => items[position].as_str().into(),
            Self::Atoms(link) => (&link.members()[position]).into(),
            Self::Cells(items) => items[position].clone(),
        }
    }

    fn as_floats(&self) -> Option<&[f64]> {
        match self {
            Self::Floats(numbers) => Some(numbers),
            _ => None,
        }
    }
}

/// Makes one vector of cells that are single numbers or single strings, and else a LinkValue.
fn pack(link: &Atom, cells: Vec<Value>) -> Result<Value> {
    match &cells[0] {
        Value::Float(first) if first.len() == 1 => {
            only_elements(link, &cells, Value::as_floats).map(Value::from)
        }
        Value::String(first) if first.len() == 1 => {
            only_elements(link, &cells, as_texts).map(Value::from)
        }
        _ => Ok(cells.into()),
    }
}

/// The only element of each cell.
fn only_elements<T: Clone>(
    link: &Atom,
    cells: &[Value],
    elements_of: fn(&Value) -> Option<&[T]>,
) -> Result<Vec<T>> {
    let mut elements = Vec::with_capacity(cells.len());
    for cell in cells {
        let Some([only]) = elements_of(cell) else {
            return Err(wrong_operand(
                link,
                "cells of one kind in each column",
                cell,
            ));
        };
        elements.push(only.clone());
    }
    Ok(elements)
}

fn as_texts(value: &Value) -> Option<&[String]> {
    match value {
        Value::String(texts) => Some(texts),
        _ => None,
    }
}
