//! The column links, which pack many small things into one vector.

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
use tensor::Element;

pub const RULES: Rules = &[
    (FloatColumn, Pure(float_column)),
    (
        LinkColumn,
        Pure(|context, link| {
            Ok(column_members(context, link)?
                .unwrap_or_else(|lone| vec![lone])
                .into())
        }),
    ),
    (SexprColumn, Pure(sexpr_column)),
    (TransposeColumn, Pure(transpose)),
];

/// The executed members of a column; or its lone argument, if that has no members.
fn column_members(context: &mut Context, link: &Atom) -> Result<Result<Vec<Value>, Value>> {
    let members: Vector<Value> = match link.members() {
        [lone] => {
            let is_numeric = link.atom_type().is_any(&[FloatColumn, TransposeColumn]);
            let lone = if is_numeric {
                evaluate_as_terms(context, lone)
            } else {
                evaluate(context, lone)
            };
            let lone = lone?.into_value(context)?;
            let Some(members) = members_of(context, &lone)? else {
                return Ok(Err(lone));
            };
            members
        }
        several => several.iter().map(Value::from).collect(),
    };
    let executed = members.iter().map(|member| {
        member.as_atom().map_or_else(
            || Ok(member.clone()),
            |atom| evaluate_to_value(context, atom),
        )
    });
    executed.collect::<Result<_>>().map(Ok)
}

fn float_column(context: &mut Context, link: &Atom) -> Result<Term> {
    let link = &match gather_column(context, link)? {
        GatheredColumn::Rows(rows) if rows.shape()[1] == 1 => {
            return Ok(Term::Numeric(
                rows.lazy().into_numbers().convert(Element::F64),
            ));
        }
        GatheredColumn::Rows(rows) => {
            return Err(wrong_operand(
                link,
                "a single number for each member",
                &rows.into(),
            ));
        }
        GatheredColumn::Declined(link) => link,
    };
    let members = match column_members(context, link)? {
        Ok(members) => members,
        Err(Value::Atom(number)) if number.is_a(NumberNode) => {
            return Ok(Value::Atom(number).to_floats()?.into());
        }
        Err(floats) if floats.value_type().is_any(&[FloatValue, Float32Value]) => {
            return as_operand(context, floats.into());
        }
        Err(other) => return Err(wrong_operand(link, "numbers", &other)),
    };
    let single = |member: &Value| match context.contents(member)?.to_floats().as_deref() {
        Ok(&[number]) => Ok(number),
        _ => Err(wrong_operand(
            link,
            "a single number for each member",
            member,
        )),
    };
    members
        .iter()
        .map(single)
        .collect::<Result<Vec<f64>>>()
        .map(Term::from)
}

fn sexpr_column(context: &mut Context, link: &Atom) -> Result<Term> {
    let [source] = exactly(link)?;
    let source = evaluate_to_value(context, source)?;
    let members = members_of(context, &source)?.unwrap_or_else(|| [source].into());
    context.memo.note_sample();
    Ok(members
        .iter()
        .map(|member| Compact(member).to_string())
        .collect::<Vec<_>>()
        .into())
}

fn transpose(context: &mut Context, link: &Atom) -> Result<Term> {
    let link = &match gather_column(context, link)? {
        GatheredColumn::Rows(rows) => {
            let numbers = rows.transpose(context)?.numbers()?.to_floats()?;
            return Ok(Vec::from_iter(numbers.chunks(rows.shape()[0]).map(Value::from)).into());
        }
        GatheredColumn::Declined(link) => link,
    };
    let mut rows = Vec::new();
    for value in column_members(context, link)?.unwrap_or_else(|lone| vec![lone]) {
        let row = match context.contents(&value)?.into_owned() {
            Value::Atom(link) if link.is_link() => Row::Atoms(link),
            Value::String(texts) => Row::Texts(texts),
            Value::Link(cells) | Value::Section(cells) => Row::Cells(cells),
            Value::Bool(bits) => Row::Cells(bits.iter().map(|&bit| [bit].into()).collect()),
            Value::Void => break,
            other => Row::Floats(
                other
                    .to_floats()
                    .map_err(|_| wrong_operand(link, "rows that have members", &other))?,
            ),
        };
        if row.len() == 0 {
            break;
        }
        if rows
            .first()
            .is_some_and(|first: &Row| row.len() < first.len())
        {
            return Err(wrong_operand(link, "rows as long as the first", &value));
        }
        rows.push(row);
    }
    let Some(first) = rows.first() else {
        return Ok(Value::Link(Vector::default()).into());
    };
    let is_uniform = rows
        .iter()
        .all(|row| std::mem::discriminant(row) == std::mem::discriminant(first));
    let column = |at: usize| {
        if let (Row::Floats(_), true) = (first, is_uniform) {
            return Ok(rows
                .iter()
                .filter_map(|row| {
                    if let Row::Floats(row) = row {
                        Some(row[at])
                    } else {
                        None
                    }
                })
                .collect::<Vec<_>>()
                .into());
        }
        let cells = rows
            .iter()
            .map(|row| Ok(context.contents(&row.cell(at))?.into_owned()))
            .collect::<Result<Vec<_>>>()?;
        if is_uniform {
            pack(link, cells)
        } else {
            Ok(cells.into())
        }
    };
    (0..first.len())
        .map(column)
        .collect::<Result<Vec<Value>>>()
        .map(Term::from)
}

enum Row {
    Floats(Vector<f64>),
    Texts(Vector<String>),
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

    fn cell(&self, at: usize) -> Value {
        match self {
            Self::Floats(items) => [items[at]].into(),
            Self::Texts(items) => items[at].as_str().into(),
            Self::Atoms(link) => (&link.members()[at]).into(),
            Self::Cells(items) => items[at].clone(),
        }
    }
}

/// One vector for cells that are single numbers or single strings, and else a LinkValue.
fn pack(link: &Atom, cells: Vec<Value>) -> Result<Value> {
    fn singles<T: Clone>(
        link: &Atom,
        cells: &[Value],
        items: fn(&Value) -> Option<&[T]>,
    ) -> Result<Vec<T>> {
        let single = |cell| match items(cell) {
            Some([only]) => Ok(only.clone()),
            _ => Err(wrong_operand(
                link,
                "cells of one kind in each column",
                cell,
            )),
        };
        cells.iter().map(single).collect()
    }
    match &cells[0] {
        Value::Float(first) if first.len() == 1 => {
            singles(link, &cells, Value::as_floats).map(Value::from)
        }
        Value::String(first) if first.len() == 1 => singles(link, &cells, |cell| {
            if let Value::String(texts) = cell {
                Some(&texts[..])
            } else {
                None
            }
        })
        .map(Value::from),
        _ => Ok(cells.into()),
    }
}
