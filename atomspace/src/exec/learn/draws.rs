//! The links that choose at random. In training, each chooses anew in each step, by the training's seed.

use tensor::{Argument, Element, Parameter, Runtime, Seed, Tensor};

use super::layers::{dense, with_columns_of};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::matrix::count_of;
use crate::exec::numeric::{numeric, scalar, to_f64s};
use crate::exec::term::{Term, exactly, wrong_arity, wrong_operand};
use crate::limits::{MAX_GENERATED_LEN, MAX_MATRIX_EXTENT};
use crate::matrix::Axis;
use crate::store::Atom;
use crate::types::*;

pub(super) const RULES: Rules = &[
    (DropoutLink, Pure(dropout)),
    (SampleLink, Pure(sample)),
    (ShuffleLink, Pure(shuffle)),
    (BatchLink, Pure(batch)),
];

/// Up to here an `f32` holds every whole number. Staying in `f32` suits a device without `f64`.
const MAX_EXACT_F32: usize = 1 << f32::MANTISSA_DIGITS;

/// The chance in the steps of one training.
pub(super) struct Draws {
    seed: u64,
    step_number: usize,
    step: Argument,
    /// The links that have drawn in this step. Each has its own numbers, however often it is used.
    links: Vec<Atom>,
    batches: Option<Batches>,
}

/// Passes over some rows, each in a new order. Rows that are left over wait for a later pass.
struct Batches {
    size: usize,
    height: usize,
    /// The atoms of the rows, if any matrix has had some.
    atoms: Option<Axis>,
    pass: usize,
    order: Parameter,
    /// Where the step's batch starts in the order.
    start: Argument,
}

/// One number that depends on all of these.
fn mixed(numbers: [u64; 3]) -> u64 {
    let prime = 0x0000_0100_0000_01b3_u64;
    numbers.iter().fold(0, |mixed, number| {
        (mixed ^ number).wrapping_mul(prime).rotate_left(29)
    })
}

impl Draws {
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            step_number: 0,
            step: Argument::new(Element::F64, 0.0),
            links: Vec::new(),
            batches: None,
        }
    }

    /// The steps of one pass. Without batches, that is one.
    pub fn pass_len(&self) -> usize {
        self.batches
            .as_ref()
            .map_or(1, |batches| batches.height / batches.size)
    }

    /// Whether evaluating the loss has computed something of one step, which another cannot reuse.
    pub fn was_read(&self) -> bool {
        self.step.was_read()
            || self
                .batches
                .as_ref()
                .is_some_and(|own| own.start.was_read())
    }

    /// Call this before the loss is evaluated again.
    pub fn forget_links(&mut self) {
        self.links.clear();
    }

    pub fn go_to(&mut self, step: usize, runtime: &Runtime<'_>) -> Result<()> {
        self.step_number = step;
        self.step.set(step as f64);
        let pass_len = self.pass_len();
        let Some(batches) = &mut self.batches else {
            return Ok(());
        };
        batches.start.set((step % pass_len * batches.size) as f64);
        let pass = step / pass_len;
        if std::mem::replace(&mut batches.pass, pass) != pass {
            let order = order_of_pass(self.seed, pass, batches.height)?;
            batches.order.set(runtime.evaluate(order)?)?;
        }
        Ok(())
    }
}

fn order_of_pass(seed: u64, pass: usize, height: usize) -> Result<Tensor> {
    let number = mixed([seed, u64::MAX, pass as u64]);
    Ok(Seed { number, step: None }.permutation(height)?)
}

/// `optional` has the link's own seed, if it has one.
fn seed_of(context: &mut Context, link: &Atom, optional: &[Atom]) -> Result<Seed> {
    let given = optional.first().map(|member| scalar(context, link, member));
    // Adding zero makes -0 the same seed as 0.
    let given = given.transpose()?.map(|seed| (seed + 0.0).to_bits());
    let Some(draws) = &mut context.learning.draws else {
        let number = given.unwrap_or_else(|| {
            context.memo.note_sample();
            fastrand::u64(..)
        });
        return Ok(Seed { number, step: None });
    };
    let position = draws
        .links
        .iter()
        .position(|known| known.same_content(link));
    let position = position.unwrap_or_else(|| {
        draws.links.push(link.clone());
        draws.links.len() - 1
    });
    Ok(Seed {
        number: mixed([draws.seed, position as u64, given.unwrap_or(0)]),
        step: Some(draws.step.clone()),
    })
}

fn dropout(context: &mut Context, link: &Atom) -> Result<Term> {
    let [array, rate_member, optional @ ..] = link.members() else {
        return Err(wrong_arity(link, "an array and a rate"));
    };
    let array = numeric(context, link, array)?.into_graph().into_floats();
    let rate = scalar(context, link, rate_member)?;
    if !(0.0..1.0).contains(&rate) {
        return Err(wrong_operand(
            link,
            "a rate from 0 to below 1",
            &rate_member.to_value(),
        ));
    }
    if rate == 0.0 {
        return Ok(Term::Numeric(array));
    }
    Ok(Term::Numeric(
        seed_of(context, link, optional)?.dropout(array, rate)?,
    ))
}

fn sample(context: &mut Context, link: &Atom) -> Result<Term> {
    let [shape, bound_member, optional @ ..] = link.members() else {
        return Err(wrong_arity(link, "extents and a bound"));
    };
    let given = numeric(context, link, shape)?;
    let given = to_f64s(context, given)?;
    if given.is_empty()
        || given
            .iter()
            .any(|extent| extent.fract() != 0.0 || *extent < 0.0)
    {
        return Err(wrong_operand(link, "whole extents", &shape.to_value()));
    }
    let len: f64 = given.iter().product();
    if len > MAX_GENERATED_LEN as f64 {
        let what = "elements in a generated vector";
        return Err(Error::Limit {
            what,
            limit: MAX_GENERATED_LEN,
        });
    }
    let bound = count_of(context, link, bound_member)?;
    if !(1..=MAX_MATRIX_EXTENT).contains(&bound) {
        return Err(wrong_operand(
            link,
            "a bound from 1 to below 2^31",
            &bound_member.to_value(),
        ));
    }
    let extents = Vec::from_iter(given.iter().map(|&extent| extent as usize));
    let indices = seed_of(context, link, optional)?.sample(len as usize, bound as u32)?;
    Ok(Term::Numeric(indices.reshape(&extents)?))
}

fn shuffle(context: &mut Context, link: &Atom) -> Result<Term> {
    let [matrix, optional @ ..] = link.members() else {
        return Err(wrong_arity(link, "a matrix"));
    };
    let matrix = dense(context, link, matrix)?.into_graph();
    let order = seed_of(context, link, optional)?.permutation(matrix.extents()[0])?;
    Ok(with_columns_of(matrix.clone().take_rows(order)?, &matrix))
}

/// All batches of a loss have the same rows of their matrices.
fn batch(context: &mut Context, link: &Atom) -> Result<Term> {
    let [size, matrix] = exactly(link)?;
    let matrix = dense(context, link, matrix)?.into_graph();
    let height = matrix.extents()[0];
    let size = count_of(context, link, size)?.min(height);
    let refuse = |expected| Err(wrong_operand(link, expected, &link.to_value()));
    let Some(draws) = &context.learning.draws else {
        return refuse("to be in a loss that is being trained");
    };
    if size == 0 {
        return refuse("one row or more");
    }

    let element = if height < MAX_EXACT_F32 {
        Element::F32
    } else {
        Element::F64
    };
    let mut new = None;
    if draws.batches.is_none() {
        let pass = draws.step_number / (height / size);
        let order = context
            .runtime()
            .evaluate(order_of_pass(draws.seed, pass, height)?)?;
        let start = draws.step_number % (height / size) * size;
        new = Some(Batches {
            size,
            height,
            atoms: None,
            pass,
            order: Parameter::new(order),
            start: Argument::new(element, start as f64),
        });
    }
    let draws = context.learning.draws.as_mut().expect("it was there above");
    let batches = draws
        .batches
        .get_or_insert_with(|| new.expect("it was made above"));
    if [batches.size, batches.height] != [size, height] {
        return refuse("the size, and the number of rows, of the loss's other batches");
    }
    if let Some(own) = matrix.labels().and_then(Axis::from_labels)
        && batches.atoms.get_or_insert_with(|| own.clone())[..] != own[..]
    {
        return refuse("the atoms of the loss's other batches, in the same order");
    }
    let places = Tensor::positions(element, size).plus(batches.start.tensor())?;
    let indices = batches.order.tensor().gather(places.convert(Element::U32));
    Ok(with_columns_of(matrix.clone().take_rows(indices)?, &matrix))
}
