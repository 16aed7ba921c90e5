//! Learning on both back ends: gradients against finite differences, products, and training.

mod gradients;
mod products;
mod training;

use atomspace::{AtomSpace, Context, Formula, Placement, Session};

use crate::select::context_on;

fn context(placement: &Placement) -> Context {
    context_on(placement.clone(), &Session::new(), &AtomSpace::new())
}

fn numbers(context: &mut Context, formula: &Formula) -> Vec<f64> {
    let value = formula.compute(context).unwrap();
    context
        .contents(&value)
        .unwrap()
        .to_floats()
        .unwrap()
        .to_vec()
}
