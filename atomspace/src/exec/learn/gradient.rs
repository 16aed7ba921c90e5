//! Gradient, and the links that stop a gradient or give one by hand.

use std::sync::Arc;

use tensor::{Gradient, Tensor, Watcher};

use super::parameters::{Bound, Place};
use super::placed;
use crate::error::{LearningError, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate};
use crate::exec::flow::link_value_members;
use crate::exec::matrix::matrix_of;
use crate::exec::numeric::{as_operand, numeric};
use crate::exec::term::{Term, exactly, wrong_arity, wrong_operand};
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;
use crate::value::tensor::TensorValue;

pub(super) const RULES: Rules = &[
    (GradientLink, Pure(gradient)),
    (StopGradientLink, Pure(stop_gradient)),
    (CustomGradientLink, Pure(custom_gradient)),
];

/// A `CustomGradient` that has run.
#[derive(Clone)]
pub(super) struct Custom {
    link: Atom,
    inputs: Vec<Tensor>,
    result: Tensor,
}

/// A loss of one element, and its gradient with respect to each parameter.
pub(super) struct Differentiated {
    pub loss: Tensor,
    pub gradients: Vec<Gradient>,
}

/// `link` is the one that asks. Each parameter must have a part in the loss.
pub(super) fn differentiate(
    context: &mut Context,
    link: &Atom,
    loss: &Atom,
    mut parameters: Vec<Bound>,
) -> Result<Differentiated> {
    let watcher = Watcher::new(context.learning.depth);
    for bound in &mut parameters {
        bound.tensor = watcher.watch(bound.tensor.clone());
    }
    let watched = Vec::from_iter(parameters.iter().map(|bound| bound.tensor.clone()));

    // What was computed before is not watched.
    context.memo.clear();
    let outer_len = context.learning.parameters.len();
    context.learning.parameters.extend_from_slice(&parameters);
    context.learning.depth += 1;
    let outcome = loss_of(context, link, loss).and_then(|loss| {
        let custom = |number, adjoint| call_backward(context, number, adjoint);
        let gradients = watcher.gradients(&loss, &watched, custom)?;
        Ok(Differentiated { loss, gradients })
    });
    context.learning.depth -= 1;
    context.learning.parameters.truncate(outer_len);
    if !context.learning.is_active() {
        context.learning.customs.clear();
    }
    context.memo.clear();

    let outcome = outcome.map_err(|error| placed(error, loss))?;
    if let Some(unused) = outcome.gradients.iter().position(Gradient::is_empty) {
        let parameter = parameters[unused].link.excerpt();
        return Err(LearningError::Unused { parameter }.into());
    }
    Ok(outcome)
}

fn loss_of(context: &mut Context, link: &Atom, loss: &Atom) -> Result<Tensor> {
    let tensor = numeric(context, link, loss)?;
    match tensor.len() {
        1 => Ok(tensor.flatten().into_floats()),
        len => {
            let loss = loss.excerpt();
            Err(LearningError::NotOneNumber { loss, len }.into())
        }
    }
}

/// The numbers of a parameter as they are now, and where they are from.
pub(super) fn read_parameter(
    context: &mut Context,
    link: &Atom,
    parameter: &Atom,
) -> Result<Bound> {
    if !parameter.is_executable() {
        let expected = "a link that reads or computes numbers as each parameter";
        return Err(wrong_operand(link, expected, &parameter.to_value()));
    }
    let place = Place::of(context, parameter)?;
    let tensor = match place {
        Place::Column { .. } => matrix_of(context, link, parameter)?.into_tensor(),
        _ => numeric(context, link, parameter)?
            .into_graph()
            .into_floats(),
    };
    Ok(Bound {
        link: parameter.clone(),
        place,
        tensor,
    })
}

/// Each gradient has the shape and the atoms of its parameter. Several are a `LinkValue`.
fn gradient(context: &mut Context, link: &Atom) -> Result<Term> {
    let [loss, members @ ..] = link.members() else {
        return Err(wrong_arity(link, "a loss and a parameter"));
    };
    if members.is_empty() {
        return Err(wrong_arity(link, "a loss and a parameter"));
    }
    let parameters = members
        .iter()
        .map(|member| read_parameter(context, link, member));
    let parameters: Vec<Bound> = parameters.collect::<Result<_>>()?;
    let Differentiated { gradients, .. } = differentiate(context, link, loss, parameters.clone())?;

    let mut tensors = Vec::new();
    for (gradient, Bound { tensor, .. }) in gradients.into_iter().zip(&parameters) {
        let dense = gradient.into_dense(tensor.len())?;
        tensors.push(dense.expect("the loss depends on it").shaped_like(tensor));
    }
    if let [only] = &tensors[..] {
        return Ok(Term::Numeric(only.clone()));
    }
    if !context.learning.is_active() {
        // They share most of their work.
        let computed = context.runtime().evaluate_many(tensors.iter().cloned())?;
        for (tensor, data) in tensors.iter_mut().zip(computed) {
            *tensor = tensor.with_data(data);
        }
    }
    let wrap = |tensor| TensorValue::wrap(tensor, Arc::clone(&context.options));
    Ok(Vec::<Value>::from_iter(tensors.into_iter().map(wrap)).into())
}

fn stop_gradient(context: &mut Context, link: &Atom) -> Result<Term> {
    let [member] = exactly(link)?;
    Ok(Term::Numeric(
        numeric(context, link, member)?.stop_gradient(),
    ))
}

fn custom_gradient(context: &mut Context, link: &Atom) -> Result<Term> {
    let [forward, _, members @ ..] = link.members() else {
        return Err(wrong_arity(link, "two procedures, and their inputs"));
    };
    let mut inputs = Vec::new();
    for member in members {
        inputs.push(numeric(context, link, member)?.into_graph());
    }
    let result = call(context, forward, &inputs)?;
    let result = numbers_of(context, link, result)?;
    if result.is_watched() {
        let expected = "each parameter that forward uses as an input";
        return Err(wrong_operand(link, expected, &forward.to_value()));
    }
    if !context.learning.is_active() {
        return Ok(Term::Numeric(result));
    }
    let customs = &mut context.learning.customs;
    let tensor = result.clone().with_custom_gradient(customs.len(), &inputs);
    customs.push(Custom {
        link: link.clone(),
        inputs,
        result,
    });
    Ok(Term::Numeric(tensor))
}

/// Calls a custom gradient's second procedure with the inputs, and then the adjoint of the result.
fn call_backward(context: &mut Context, number: usize, adjoint: Tensor) -> Result<Vec<Tensor>> {
    let Custom {
        link,
        mut inputs,
        result,
    } = context.learning.customs[number].clone();
    if context.learning.depth > 1 {
        let operation = "a custom gradient";
        let place = Some(link.excerpt());
        return Err(LearningError::NoGradient { operation, place }.into());
    }
    let backward = &link.members()[1];
    inputs.push(adjoint.shaped_like(&result));
    let given = match call(context, backward, &inputs)? {
        Term::Value(value) => match link_value_members(context, &value)? {
            Some(members) => members.iter().cloned().map(Term::Value).collect(),
            None => vec![value.into()],
        },
        numbers => vec![numbers],
    };
    inputs.pop();

    let gradients = given
        .into_iter()
        .map(|term| numbers_of(context, &link, term));
    let gradients: Vec<Tensor> = gradients.collect::<Result<_>>()?;
    if !gradients
        .iter()
        .map(Tensor::len)
        .eq(inputs.iter().map(Tensor::len))
    {
        let expected = "a backward that gives as many numbers as each input has";
        return Err(wrong_operand(&link, expected, &backward.to_value()));
    }
    Ok(gradients)
}

fn call(context: &mut Context, procedure: &Atom, arguments: &[Tensor]) -> Result<Term> {
    let mut shims = Vec::new();
    for tensor in arguments {
        let options = Arc::clone(&context.options);
        shims.push(Atom::shim(TensorValue::wrap(
            tensor.clone().stop_gradient(),
            options,
        ))?);
    }
    let members = [procedure.clone(), Atom::unchecked_link(ListLink, &shims)?];
    evaluate(
        context,
        &Atom::unchecked_link(ExecutionOutputLink, &members)?,
    )
}

fn numbers_of(context: &mut Context, link: &Atom, result: Term) -> Result<Tensor> {
    match as_operand(context, result)? {
        Term::Numeric(tensor) => Ok(tensor.into_graph()),
        other => Err(other.refused_by(link, "procedures that give numbers")),
    }
}
