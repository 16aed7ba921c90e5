//! Calls and names: ExecutionOutput, Evaluation, defined procedures and pipes.

use super::substitute::{assign, substitute};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rounds, Rule::Control, Rules, Running, Step, descend};
use crate::exec::term::{Term, exactly, miscounted, refusal};
use crate::store::Atom;
use crate::store::scope::{Scope, free_variables};
use crate::types::*;
use crate::value::Value;

pub const RULES: Rules = &[
    (
        ExecutionOutputLink,
        Control(|context, link, _| context.execution_output(link)),
    ),
    (
        EvaluationLink,
        Control(|context, link, _| context.evaluation(link)),
    ),
    (DefinedProcedureNode, Control(Context::run_name)),
    (DefinedSchemaNode, Control(Context::run_name)),
    (DefinedPredicateNode, Control(Context::run_name)),
    (
        NameNode,
        Control(|context, name, _| {
            Ok(Step::Tail(
                context.definition(PipeLink, name)?.members()[1].clone(),
            ))
        }),
    ),
];

/// From this many calls on, a computed vector is passed as its value. Passing its expression, as
/// the reference does, would make the arguments of a loop grow with every round.
const CALLS_BY_EXPRESSION: usize = 64;

pub fn spread(arguments: &Atom) -> &[Atom] {
    if arguments.is_a(ListLink) {
        arguments.members()
    } else {
        std::slice::from_ref(arguments)
    }
}

impl Context {
    fn definition(&self, binder: Type, name: &Atom) -> Result<Atom> {
        let in_its_own_space = || {
            name.space()
                .filter(|_| binder == DefineLink)?
                .binding_link(binder, name)
        };
        let found = self
            .space()
            .binding_link(binder, name)
            .or_else(in_its_own_space);
        found
            .filter(|link| link.members().len() == 2)
            .ok_or_else(|| Error::Undefined {
                name: name.excerpt(),
            })
    }

    /// What a name stands for, through any other names.
    pub(in crate::exec) fn resolve(&mut self, callee: &Atom) -> Result<Atom> {
        let (mut callee, mut rounds) = (callee.clone(), Rounds::default());
        while callee.is_a(DefinedProcedureNode) {
            callee = self.definition(DefineLink, &callee)?.members()[1].clone();
            rounds.begin(self, &callee)?;
        }
        Ok(callee)
    }

    fn run_name(&mut self, name: &Atom, running: Option<&Running<'_>>) -> Result<Step> {
        if std::iter::successors(running, |running| running.outer)
            .any(|running| running.name.same_content(name))
        {
            return Ok(Step::Again(name.clone()));
        }
        let definition = self.definition(DefineLink, name)?;
        let home = definition.space().unwrap_or_else(|| self.space().clone());
        let (running, mut rounds) = (
            Running {
                name,
                outer: running,
            },
            Rounds::default(),
        );
        self.within(home, |this| {
            loop {
                match descend(1, || this.follow(&definition.members()[1], Some(&running)))? {
                    Step::Again(again) if again.same_content(name) => rounds.begin(this, name)?,
                    step => return Ok(step),
                }
            }
        })
    }

    fn execution_output(&mut self, link: &Atom) -> Result<Step> {
        let [callee, arguments] = exactly(link)?;
        let callee = self.resolve(callee)?;
        if callee.is_a(GroundedProcedureNode) {
            return self
                .call_for_value(&callee, arguments, |_| true)
                .map(Step::Done);
        }
        let arguments = spread(arguments);
        if callee.is_a(LambdaLink) || callee.atom_type() == RuleLink {
            self.calls += 1;
            let arguments = arguments
                .iter()
                .map(|argument| self.pass(argument))
                .collect::<Result<Vec<_>>>()?;
            let scope = Scope::of(&callee);
            // A Rule's result is its first rewrite.
            let body = scope.bodies.get(usize::from(!callee.is_a(LambdaLink)));
            fill_in(link, &scope.variables(), body, &arguments, true).map(Step::Tail)
        } else if callee.is_a(EvaluatableLink) && !callee.is_closed() {
            self.apply_predicate(&callee, arguments)
        } else if callee.atom_type().is_any(&[FunctionLink, VirtualLink])
            || (arguments.is_empty() && callee.is_link())
        {
            self.calls += 1;
            append(&callee, arguments).map(Step::Tail)
        } else {
            Err(refusal(link, "something to call", &callee.into()))
        }
    }

    /// What stands for an argument in the body of a Lambda.
    fn pass(&mut self, argument: &Atom) -> Result<Atom> {
        if argument.shim_value().is_some() {
            return Ok(argument.clone());
        }
        match self.evaluate(argument)? {
            Term::Value(Value::Link(members)) if matches!(members[..], [Value::Atom(_)]) => {
                self.atom_in(members[0].clone().into())
            }
            term @ (Term::Numeric(_) | Term::Truth(_)) if self.calls > CALLS_BY_EXPRESSION => {
                Atom::from_value(self.settle(term)?).map(Some)
            }
            term => self.atom_in(term),
        }
        .map(|atom| atom.unwrap_or_else(|| argument.clone()))
    }

    /// Like `evaluate`, but a fact that a callback concludes stays one, as older rules expect.
    pub(in crate::exec) fn conclude(&mut self, rewrite: &Atom) -> Result<Term> {
        match rewrite.members() {
            [callee, arguments]
                if rewrite.is_a(ExecutionOutputLink) && callee.is_a(GroundedProcedureNode) =>
            {
                self.call_for_value(callee, arguments, |result| !result.is_a(EvaluatableLink))
            }
            _ => self.evaluate(rewrite),
        }
    }

    /// An atom that the procedure returns is executed if it `runs`.
    fn call_for_value(
        &mut self,
        procedure: &Atom,
        arguments: &Atom,
        runs: fn(&Atom) -> bool,
    ) -> Result<Term> {
        let arguments: Vec<Value> = match self.evaluate_fully(arguments)? {
            Value::Atom(atom) => spread(&atom).iter().map(Atom::to_value).collect(),
            Value::Link(members) => members.to_vec(),
            lone => vec![lone],
        };
        match self.call_grounded(procedure, &arguments)? {
            Value::Atom(result) if runs(&result) => self.evaluate(&result),
            result => Ok(result.into()),
        }
    }

    fn evaluation(&mut self, link: &Atom) -> Result<Step> {
        match link.members() {
            [] => Err(miscounted(link, "a predicate")),
            [predicate, lone] => self.apply_predicate(predicate, spread(lone)),
            [_, list, ..] if list.is_a(ListLink) => {
                Err(miscounted(link, "either one List or loose arguments"))
            }
            [predicate, loose @ ..] => self.apply_predicate(predicate, loose),
        }
    }

    /// Whether a relation holds between values of any kind.
    pub(in crate::exec) fn relates(
        &mut self,
        relation: &Atom,
        values: [&Value; 2],
    ) -> Result<bool> {
        let arguments = [
            Atom::from_value(values[0].clone())?,
            Atom::from_value(values[1].clone())?,
        ];
        let call = Atom::unchecked_link(
            EvaluationLink,
            &[relation, &Atom::unchecked_link(ListLink, &arguments)?],
        )?;
        let mark = self.memo.mark();
        let holds = self.holds(&call);
        self.memo.rewind(mark);
        holds
    }

    fn apply_predicate(&mut self, named: &Atom, arguments: &[Atom]) -> Result<Step> {
        let predicate = self.resolve(named)?;
        if predicate.is_a(GroundedProcedureNode) {
            let answer = self.call_grounded(
                &predicate,
                &arguments.iter().map(Atom::to_value).collect::<Vec<_>>(),
            )?;
            let is_bits = answer
                .value_type()
                .is_any(&[BoolValue, TruthValue])
                .then(|| answer.clone().into());
            let bits = is_bits.ok_or_else(|| {
                Error::wrong_operand(
                    "Evaluation",
                    "true, false or a BoolValue from its predicate",
                    &answer,
                )
            })?;
            return Ok(Step::Done(Term::Truth(self.truth_of(&predicate, bits)?)));
        }
        self.calls += 1;
        let is_computed = |argument: &Atom| {
            argument
                .atom_type()
                .is_any(&[ArithmeticLink, NumericFunctionLink])
        };
        let is_deep = self.calls > CALLS_BY_EXPRESSION;
        let passed = arguments.iter().map(|it| {
            if is_deep && is_computed(it) {
                self.pass(it)
            } else {
                Ok(it.clone())
            }
        });
        let arguments = passed.collect::<Result<Vec<_>>>()?;
        let (variables, body) = if predicate.is_a(LambdaLink) {
            (
                Scope::of(&predicate).variables(),
                Scope::of(&predicate).bodies.first(),
            )
        } else if predicate.is_link() && predicate.is_executable() {
            (free_variables(&[&predicate]), Some(&predicate))
        } else {
            return Err(Error::wrong_operand(
                "Evaluation",
                "a predicate that can be evaluated",
                &predicate.into(),
            ));
        };
        if variables.is_empty() && predicate.is_a(VirtualLink) {
            return append(&predicate, &arguments).map(Step::Test);
        }
        fill_in(named, &variables, body, &arguments, false).map(Step::Test)
    }
}

/// A function link with more members.
pub fn append(function: &Atom, arguments: &[Atom]) -> Result<Atom> {
    Atom::unchecked_link(
        function.atom_type(),
        &function
            .members()
            .iter()
            .chain(arguments)
            .collect::<Vec<_>>(),
    )
}

/// The body with an argument for each variable.
fn fill_in(
    call: &Atom,
    variables: &[Atom],
    body: Option<&Atom>,
    arguments: &[Atom],
    ignores_extra: bool,
) -> Result<Atom> {
    let body =
        body.ok_or_else(|| Error::wrong_operand("a call", "a Lambda with a body", &call.into()))?;
    substitute(
        body,
        &assign(call, &Vec::from_iter(variables), arguments, ignores_extra)?,
    )
}
