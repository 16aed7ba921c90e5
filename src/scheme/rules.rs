//! The procedures of `(atomese query)` for rules and proofs.

use atomspace::rules::{self, Proof};
use atomspace::{Atom, types};
use sexpr::{Args, Error, Native, Result, Value, Vm};

use super::query::Statement;

pub const NATIVES: &[Native] = &[
    Native::new(
        "%define-rule written evaluated",
        "Adds a rule whose parameters have been evaluated.",
        define,
    ),
    Native::new(
        "%why written evaluated",
        "Proves a fact whose parameters have been evaluated.",
        why,
    ),
    Native::new(
        "rule-texts [relation]",
        "The texts of a relation's rules, or of all rules in the current space.",
        rule_texts,
    ),
    Native::new(
        "remove-rules! relation",
        "Removes the rules of a relation, which is a symbol or a string. Returns how many there were.",
        |vm, args| Ok(rules::remove(vm.context().space(), &relation(args)?)?.into()),
    ),
    Native::new(
        "materialize! relation",
        "Stores the facts that a relation's rules derive, and returns how many there are.",
        |vm, args| Ok(rules::materialize(vm.context(), &relation(args)?)?.into()),
    ),
    Native::new("proof? x", "Whether x is a proof.", |_, args| {
        Ok(as_proof(&args[0]).is_some().into())
    }),
    Native::new(
        "proof->string proof",
        "The proof as an outline, with the rules below it.",
        |_, args| Ok(proof(args)?.to_string().into()),
    ),
    Native::new(
        "proof->dot proof",
        "The proof as a picture, in Graphviz's DOT language.",
        |_, args| Ok(proof(args)?.to_dot().into()),
    ),
    Native::new(
        "proof->list proof",
        "The steps, each after its premises. A step is a list of a statement, its rule or #f, and the positions of its premises.",
        steps,
    ),
    Native::new(
        "saturate! rule ...",
        "Runs Rule, Query and Bind atoms, or lists of them, until they add nothing more. Returns the number of new atoms. \
         #:limit N allows so many.",
        saturate,
    ),
];

fn relation(args: Args<'_>) -> Result<String> {
    args.expect(
        0,
        "a symbol, a string or a Predicate",
        |given| match given {
            Value::Symbol(symbol) => Some(symbol.name().into()),
            Value::String(text) => Some(text.as_str().as_ref().into()),
            Value::Atom(atom) if atom.is_a(types::PredicateNode) => Some(atom.name().into()),
            _ => None,
        },
    )
}

fn as_proof(value: &Value) -> Option<Proof> {
    value.to_atomese()?.downcast_ref::<Proof>().cloned()
}

fn proof(args: Args<'_>) -> Result<Proof> {
    args.expect(0, "a proof", as_proof)
}

fn define(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let rule = Statement::of_form(args)
        .and_then(|own| Ok(rules::define(vm.context(), &own.text, &own.parameters())?));
    Ok(rule.map_err(|error| error.within("define-rule"))?.into())
}

fn why(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let proof = Statement::of_form(args)
        .and_then(|own| Ok(rules::why(vm.context(), &own.text, &own.parameters())?));
    Ok(match proof.map_err(|error| error.within("why"))? {
        Some(proof) => atomspace::Value::foreign(proof).into(),
        None => false.into(),
    })
}

fn rule_texts(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let name = (!args.is_empty()).then(|| relation(args)).transpose()?;
    let links = rules::list(vm.context().space(), name.as_deref());
    Ok(Value::list(
        links.iter().map(|rule| rule.members()[1].name()),
    ))
}

fn steps(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let proof = proof(args)?;
    Ok(Value::list(proof.steps().iter().map(|step| {
        let rule = step.rule.as_deref().map_or(false.into(), Value::from);
        let premises = Value::list(step.premises.iter().copied());
        Value::list([step.statement.as_str().into(), rule, premises])
    })))
}

fn saturate(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let mut links: Vec<Atom> = Vec::new();
    let mut limit = None;
    let mut position = 0;
    while position < args.len() {
        if matches!(&args[position], Value::Keyword(keyword) if keyword.name() == "limit") {
            position += 1;
            limit = Some(args.index(position)?);
        } else {
            let items = args[position]
                .list_items()
                .unwrap_or_else(|| vec![args[position].clone()]);
            for item in items {
                let Value::Atom(link) = &item else {
                    return Err(Error::wrong_type(
                        position,
                        "a Rule, a Query or a Bind",
                        &item,
                    ));
                };
                links.push(link.clone());
            }
        }
        position += 1;
    }
    Ok(rules::saturate(vm.context(), &links, limit)?.into())
}
