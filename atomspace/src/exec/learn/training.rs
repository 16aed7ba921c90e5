//! Train: steps of an optimiser on stored values.
//!
//! The loss is evaluated once, and its schedule is replayed for each step. If evaluating it computes
//! anything of the step itself, or has side effects, it is evaluated anew for each step instead.
//! The steps work on copies, and the atoms get them at the end, so a failure changes nothing.

use tensor::backend::{Inputs, Update};
use tensor::{Data, Optimizer, Parameter, Reduction, Replay, Runtime, Tensor, Unary};

use super::draws::Draws;
use super::gradient::{Differentiated, differentiate};
use super::parameters::{Bound, Place};
use crate::error::{Error, LearningError, Result};
use crate::exec::Context;
use crate::exec::control::arguments_in;
use crate::exec::evaluate::{Rule::Effect, Rules};
use crate::exec::matrix::{choice_of, count_of};
use crate::exec::numeric::{numeric, scalar};
use crate::exec::term::{Term, wrong_arity, wrong_operand};
use crate::matrix::{LazyMatrix, Matrix, Progress};
use crate::store::Atom;
use crate::tuning::{MAX_UNCHECKED_SIZE, STEPS_BETWEEN_LOSS_CHECKS};
use crate::types::*;

pub(super) const RULES: Rules = &[(TrainLink, Effect(train))];

pub(super) const OPTIMIZERS: &[(&str, Optimizer)] = &[
    ("sgd", Optimizer::Sgd),
    ("adagrad", Optimizer::Adagrad),
    ("adam", Optimizer::Adam),
];

/// The part of Adam's state that has one number for each row.
const STEPS: &str = "adam steps";

/// What the keys of an optimiser's state have after their parameter's name, in the order of [`Update`].
fn state_names(optimizer: Optimizer) -> &'static [&'static str] {
    match optimizer {
        Optimizer::Adagrad => &["adagrad squares"],
        Optimizer::Adam => &["adam means", "adam squares", STEPS],
        _ => &[],
    }
}

/// A parameter, as it is trained.
struct Trained {
    /// Its tensor has the numbers that training began with.
    bound: Bound,
    /// Only whether it is dense changes, with the loss.
    update: Update,
    weights: Parameter,
    state: Vec<Data>,
}

/// The schedule of a step. It gives the sum of the losses so far, and then the parts of each gradient.
struct Step {
    replay: Replay,
    /// For each parameter, how many results are its own.
    part_counts: Vec<usize>,
    /// Whether it serves the next step too.
    is_reusable: bool,
}

struct Trainer<'a> {
    link: &'a Atom,
    loss: &'a Atom,
    parameters: Vec<Trained>,
    /// `None` while the context has them.
    draws: Option<Draws>,
    /// `None` before the first step.
    total_loss: Option<Parameter>,
    /// 0 stands for one pass, until the loss has shown how long that is.
    step_count: usize,
}

fn train(context: &mut Context, link: &Atom) -> Result<Term> {
    let [loss, parameters, optimizer, rate, optional @ ..] = link.members() else {
        return Err(wrong_arity(
            link,
            "a loss, parameters, an optimiser and a rate",
        ));
    };
    if context.learning.is_active() {
        return Err(wrong_operand(
            link,
            "to be outside any loss",
            &link.to_value(),
        ));
    }
    context.space().ensure_writable()?;
    let update = Update {
        optimizer: choice_of(context, link, optimizer, OPTIMIZERS, "sgd, adagrad or adam")?,
        rate: setting(context, link, Some(rate))?,
        decay: setting(context, link, optional.first())?,
        width: 0,
        is_dense: true,
    };
    let steps = optional
        .get(1)
        .map(|member| count_of(context, link, member));
    let seed = match optional.get(2) {
        Some(member) => (scalar(context, link, member)? + 0.0).to_bits(),
        None => fastrand::u64(..),
    };

    let mut trainer = Trainer {
        link,
        loss,
        parameters: Vec::new(),
        draws: Some(Draws::new(seed)),
        total_loss: None,
        step_count: steps.unwrap_or(Ok(0))?,
    };
    let mut bounds = Vec::new();
    for parameter in arguments_in(parameters) {
        let Some(place) = Place::of(context, parameter)?.filter(|place| !place.key().is_link())
        else {
            let expected = "a Gather or a FloatValueOf, with a node as its key, as each parameter";
            return Err(wrong_operand(link, expected, &parameter.to_value()));
        };
        bounds.push(Bound::read(context, link, parameter, place, &bounds)?);
    }
    for bound in bounds {
        trainer
            .parameters
            .push(Trained::read(context, link, bound, update)?);
    }
    if trainer.parameters.is_empty() {
        return Err(wrong_operand(link, "a parameter", &parameters.to_value()));
    }
    let mean_loss = trainer.run(context)?;
    for parameter in trainer.parameters {
        parameter.store(context)?;
    }
    Ok(Term::floats(&[mean_loss]))
}

/// A number from 0 up. It is 0 if it is not given.
fn setting(context: &mut Context, link: &Atom, member: Option<&Atom>) -> Result<f64> {
    let Some(member) = member else { return Ok(0.0) };
    match scalar(context, link, member)? {
        number if (0.0..f64::INFINITY).contains(&number) => Ok(number),
        _ => Err(wrong_operand(
            link,
            "a rate and a decay from 0 up",
            &member.to_value(),
        )),
    }
}

impl Trainer<'_> {
    /// Returns the mean loss, unless that or a parameter is not finite.
    fn run(&mut self, context: &mut Context) -> Result<f64> {
        let mut step = self.prepare(context)?;
        let session = context.session().clone();
        let progress = Progress::new(&session, "training", self.step_count);
        for number in 0..self.step_count {
            progress.report(number);
            if number > 0 {
                self.go_to(context, number, &mut step)?;
            }
            self.take_step(&context.runtime().beside_replay(&step.replay), &step)?;
            if (number + 1).is_multiple_of(STEPS_BETWEEN_LOSS_CHECKS) {
                self.finite_total(context, number + 1)?;
            }
        }

        let total = self.finite_total(context, self.step_count)?;
        let runtime = context.runtime().beside_replay(&step.replay);
        let mut are_huge = false;
        for parameter in &self.parameters {
            let sizes = parameter.weights.tensor().unary(Unary::Abs);
            if runtime.to_f64s(sizes.reduce(Reduction::Sum))?[0] <= MAX_UNCHECKED_SIZE {
                continue;
            }
            are_huge = true;
            // Only a finite number times 0 is 0.
            let zeros = parameter.weights.tensor().times(0.0)?;
            if runtime.to_f64s(zeros.reduce(Reduction::Sum))?[0] != 0.0 {
                let what = parameter.bound.link.excerpt();
                return Err(LearningError::Diverged {
                    what,
                    steps: self.step_count,
                }
                .into());
            }
        }
        if are_huge {
            // No loss has been taken of what the last step made.
            self.go_to(context, self.step_count, &mut step)?;
            let mut results = context
                .runtime()
                .beside_replay(&step.replay)
                .replay(&step.replay)?;
            self.total_loss = Some(Parameter::new(results.swap_remove(0)));
            self.finite_total(context, self.step_count)?;
        }
        Ok(total / self.step_count as f64)
    }

    fn go_to(&mut self, context: &mut Context, number: usize, step: &mut Step) -> Result<()> {
        let runtime = context.runtime().beside_replay(&step.replay);
        let draws = self.draws.as_mut().expect("no loss is being evaluated");
        draws.go_to(number, &runtime)?;
        if !step.is_reusable {
            *step = self.prepare(context)?;
        }
        Ok(())
    }

    /// The sum of the losses of so many steps.
    fn finite_total(&self, context: &Context, steps: usize) -> Result<f64> {
        let total = self.total_loss.as_ref().expect("there was a step").get();
        match total.to_f64s(context.monitor())?[0] {
            total if total.is_finite() => Ok(total),
            _ => Err(LearningError::Diverged {
                what: "the loss".into(),
                steps,
            }
            .into()),
        }
    }

    fn prepare(&mut self, context: &mut Context) -> Result<Step> {
        let mut bounds = Vec::new();
        for parameter in &mut self.parameters {
            parameter.weights = Parameter::new(parameter.weights.get());
            let tensor = parameter
                .weights
                .tensor()
                .shaped_like(&parameter.bound.tensor);
            bounds.push(Bound {
                tensor,
                ..parameter.bound.clone()
            });
        }
        let side_effects = context.memo.side_effects();
        context.learning.draws = self.draws.take();
        let outcome = differentiate(context, self.link, self.loss, bounds, &[]);
        let mut draws = context
            .learning
            .draws
            .take()
            .expect("no training is inside another");
        let Differentiated {
            loss, gradients, ..
        } = outcome?;
        let is_reusable = context.memo.side_effects() == side_effects
            && !draws.was_read()
            && !self.parameters.iter().any(|own| own.weights.was_read());
        if self.step_count == 0 {
            self.step_count = draws.pass_len();
        }
        draws.forget_links();
        self.draws = Some(draws);

        let zero = || Parameter::new(Data::from_f64s(loss.element(), &[0.0]));
        let total = self.total_loss.get_or_insert_with(zero).tensor();
        let mut tensors = vec![total.plus(loss)?];
        let mut part_counts = Vec::new();
        for (parameter, gradient) in self.parameters.iter_mut().zip(gradients) {
            let old_len = tensors.len();
            let (dense, rows) =
                gradient.into_parts(parameter.bound.tensor.len(), parameter.update.width)?;
            parameter.update.is_dense = dense.is_some();
            tensors.extend(dense);
            tensors.extend(rows.into_iter().flat_map(|rows| [rows.indices, rows.rows]));
            part_counts.push(tensors.len() - old_len);
        }
        let updates = Vec::from_iter(self.parameters.iter().map(|own| own.update));
        Ok(Step {
            replay: context
                .runtime()
                .prepare(tensors, &updates, self.step_count)?,
            part_counts,
            is_reusable,
        })
    }

    fn take_step(&mut self, runtime: &Runtime<'_>, step: &Step) -> Result<()> {
        let mut results = runtime.replay(&step.replay)?.into_iter();
        if let (Some(total), Some(sum)) = (&self.total_loss, results.next()) {
            total.set(sum)?;
        }
        for (parameter, &count) in self.parameters.iter_mut().zip(&step.part_counts) {
            // A loss with side effects may have left its tensors somewhere, so it keeps its numbers.
            let weights = if step.is_reusable {
                parameter.weights.take()
            } else {
                parameter.weights.get()
            };
            let mut inputs = Inputs::from_iter([weights]);
            inputs.extend(
                parameter
                    .state
                    .drain(..)
                    .chain(results.by_ref().take(count)),
            );
            let mut outputs = runtime.update(parameter.update, inputs)?;
            let weights = outputs.remove(0);
            if step.is_reusable {
                parameter.weights.set(weights)?;
            } else {
                parameter.weights = Parameter::new(weights);
            }
            parameter.state.extend(outputs);
        }
        Ok(())
    }
}

impl Trained {
    /// Reads a parameter, and the optimiser's state beside it. State that an atom lacks is 0.
    fn read(context: &mut Context, link: &Atom, bound: Bound, update: Update) -> Result<Self> {
        let len = bound.tensor.len();
        let height = match (&bound.place, bound.tensor.shape()) {
            (Place::Value { .. }, None) => 1,
            _ => bound.tensor.extents()[0].max(1),
        };
        let mut trained = Self {
            weights: Parameter::new(context.runtime().evaluate(bound.tensor.clone())?),
            update: Update {
                width: len / height,
                ..update
            },
            state: Vec::new(),
            bound,
        };
        for name in state_names(update.optimizer) {
            let width = if *name == STEPS { 1 } else { len / height };
            let key = trained.state_key(name)?;
            let element = trained.bound.tensor.element();
            let stored = trained.read_state(context, link, &key, width)?;
            let state = stored.unwrap_or_else(|| Tensor::zeros(element, height * width));
            if state.len() != height * width {
                let expected = "an optimiser's state that fits its parameter, or none";
                return Err(wrong_operand(link, expected, &key.to_value()));
            }
            trained
                .state
                .push(context.runtime().evaluate(state.convert(element))?);
        }
        Ok(trained)
    }

    fn state_key(&self, name: &str) -> Result<Atom> {
        let key = self.bound.place.key();
        Atom::node(PredicateNode, &format!("{} {name}", key.name()))
    }

    fn read_state(
        &self,
        context: &mut Context,
        link: &Atom,
        key: &Atom,
        width: usize,
    ) -> Result<Option<Tensor>> {
        let Some(key) = context.space().find(key) else {
            return Ok(None);
        };
        if let Place::Value { owner, .. } = &self.bound.place {
            return match numeric(
                context,
                link,
                &Atom::link(FloatValueOfLink, &[owner, &key])?,
            ) {
                Err(Error::MissingValue { .. }) => Ok(None),
                found => found.map(Some),
            };
        }
        let matrix = match Matrix::gather(context, &self.bound.owners(), &key, None) {
            Err(Error::MissingValue { .. }) => {
                Matrix::gather(context, &self.bound.owners(), &key, Some(&vec![0.0; width]))
            }
            found => found,
        };
        Ok(Some(matrix?.lazy().into_numbers()))
    }

    fn store(self, context: &mut Context) -> Result<()> {
        let key = self.bound.place.key();
        self.write(
            context,
            key,
            self.bound.tensor.with_data(self.weights.get()),
        )?;
        for (name, data) in state_names(self.update.optimizer).iter().zip(&self.state) {
            let mut state = Tensor::from(data.clone());
            if let Place::Column { .. } = self.bound.place {
                let rows = self.bound.owners();
                state = state
                    .reshape(&[rows.len(), data.len() / rows.len()])?
                    .with_labels(rows.to_labels());
            }
            self.write(context, &self.state_key(name)?, state)?;
        }
        Ok(())
    }

    fn write(&self, context: &mut Context, key: &Atom, numbers: Tensor) -> Result<()> {
        let key = context.space().add(key)?;
        if let Place::Value { owner, .. } = &self.bound.place {
            let value = Term::Numeric(numbers).into_value(context)?;
            context.set_value(owner, &key, value)?;
            return Ok(());
        }
        let matrix = LazyMatrix::of_tensor(numbers)?.compute(context)?;
        matrix.scatter(context, &key)?;
        key.mark_as_key()
    }
}
