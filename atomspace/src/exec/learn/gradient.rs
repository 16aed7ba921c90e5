//! Gradient, and the links that stop a gradient or give one by hand.

use std::sync::Arc;

use tensor::{Gradient, Tensor, Watcher};

use super::parameters::{Bound, Intermediate, Place};
use super::placed;
use crate::error::{LearningError, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate};
use crate::exec::flow::link_value_members;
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
    /// Those of the stored parameters are first.
    pub gradients: Vec<Gradient>,
    /// What each is the gradient of.
    pub parameters: Vec<Tensor>,
}

/// `link` is the one that asks. Each parameter must have a part in the loss.
pub(super) fn differentiate(
    context: &mut Context,
    link: &Atom,
    loss: &Atom,
    mut stored: Vec<Bound>,
    intermediates: &[Atom],
) -> Result<Differentiated> {
    let watcher = Arc::new(Watcher::new(context.learning.depth));
    for bound in &mut stored {
        bound.tensor = watcher.watch(bound.tensor.clone());
    }
    let unused = |parameter: &Atom| LearningError::Unused {
        parameter: parameter.excerpt(),
    };

    // What was computed before is not watched.
    context.memo.clear();
    let state = &mut context.learning;
    let outer_lens = [state.parameters.len(), state.intermediates.len()];
    let was_shielded = std::mem::take(&mut state.is_shielded);
    state.parameters.extend_from_slice(&stored);
    state
        .intermediates
        .extend(intermediates.iter().map(|link| Intermediate {
            link: link.clone(),
            watcher: Arc::clone(&watcher),
            tensor: None,
        }));
    state.depth += 1;
    let outcome = loss_of(context, link, loss).and_then(|loss| {
        let mut parameters = Vec::from_iter(stored.iter().map(|bound| bound.tensor.clone()));
        for own in &context.learning.intermediates[outer_lens[1]..] {
            parameters.push(own.tensor.clone().ok_or_else(|| unused(&own.link))?);
        }
        let custom = |number, adjoint| call_backward(context, number, adjoint);
        let gradients = watcher.gradients(&loss, &parameters, custom)?;
        Ok(Differentiated {
            loss,
            gradients,
            parameters,
        })
    });
    let state = &mut context.learning;
    state.depth -= 1;
    state.is_shielded = was_shielded;
    state.parameters.truncate(outer_lens[0]);
    state.intermediates.truncate(outer_lens[1]);
    if !state.is_active() {
        state.customs.clear();
    }
    context.memo.clear();

    let outcome = outcome.map_err(|error| placed(error, loss))?;
    let links = stored.iter().map(|bound| &bound.link).chain(intermediates);
    match links
        .zip(&outcome.gradients)
        .find(|(_, gradient)| gradient.is_empty())
    {
        Some((parameter, _)) => Err(unused(parameter).into()),
        None => Ok(outcome),
    }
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

/// Each gradient has the shape and the atoms of its parameter. Several are a `LinkValue`.
fn gradient(context: &mut Context, link: &Atom) -> Result<Term> {
    let [loss, members @ ..] = link.members() else {
        return Err(wrong_arity(link, "a loss and a parameter"));
    };
    if members.is_empty() {
        return Err(wrong_arity(link, "a loss and a parameter"));
    }
    let mut stored = Vec::new();
    let mut intermediates = Vec::new();
    for member in members {
        if !member.is_executable() {
            let expected = "a link that reads or computes numbers as each parameter";
            return Err(wrong_operand(link, expected, &member.to_value()));
        }
        match Place::of(context, member)? {
            Some(place) => stored.push(Bound::read(context, link, member, place, &stored)?),
            None => intermediates.push(member.clone()),
        }
    }
    let links = Vec::from_iter(
        stored
            .iter()
            .map(|bound| &bound.link)
            .chain(&intermediates)
            .cloned(),
    );
    let Differentiated {
        gradients,
        parameters,
        ..
    } = differentiate(context, link, loss, stored, &intermediates)?;

    let mut in_order = Vec::new();
    for ((own, gradient), tensor) in links.iter().zip(gradients).zip(&parameters) {
        let dense = gradient
            .into_dense(tensor.len())?
            .expect("the loss depends on it");
        in_order.push((
            members.iter().position(|member| member == own),
            dense.shaped_like(tensor),
        ));
    }
    in_order.sort_by_key(|(position, _)| *position);
    let mut tensors = Vec::from_iter(in_order.into_iter().map(|(_, tensor)| tensor));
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
    let tensor = shielded(context, |context| numeric(context, link, member))?;
    Ok(Term::Numeric(tensor.stop_gradient()))
}

fn shielded<T>(context: &mut Context, run: impl FnOnce(&mut Context) -> T) -> T {
    let before = std::mem::replace(&mut context.learning.is_shielded, true);
    let result = run(context);
    context.learning.is_shielded = before;
    result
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
    let call = Atom::unchecked_link(ExecutionOutputLink, &members)?;
    shielded(context, |context| evaluate(context, &call))
}

fn numbers_of(context: &mut Context, link: &Atom, result: Term) -> Result<Tensor> {
    match as_operand(context, result)? {
        Term::Numeric(tensor) => Ok(tensor.into_graph()),
        other => Err(other.refused_by(
            link,
            "procedures that give numbers, or for several inputs a LinkValue",
        )),
    }
}
