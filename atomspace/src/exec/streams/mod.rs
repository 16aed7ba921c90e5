//! Values that are computed anew, or advance, each time they are read; and sorted containers.

mod flat;
mod formulas;
mod groups;
mod random;
mod sorted;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

pub(super) use self::formulas::Formulas;
pub(super) use self::sorted::refill;
use super::Context;
use super::plugins::Constructor;
use crate::depth::descend;
use crate::error::Result;
use crate::session::Session;
use crate::store::AtomSpace;
use crate::types::{self, Type};
use crate::value::{Queue, Value};
use tensor::Options;

pub(super) fn constructor(ty: Type) -> Option<Constructor> {
    match ty {
        types::RandomStream => Some(random::make),
        types::FormulaStream | types::FutureStream => Some(formulas::make),
        types::FlatStream => Some(flat::make),
        types::SortedValue | types::GroupValue => Some(sorted::make),
        _ => None,
    }
}

/// What a container of any kind keeps its items in.
pub(super) fn queue_of(value: &Value) -> Option<&Queue> {
    value
        .downcast_ref()
        .or_else(|| value.downcast_ref().map(sorted::Relational::items))
}

/// What a stream needs to run when it is read by someone without a context, such as a printer.
struct Origin {
    session: Session,
    options: Arc<Options>,
}

impl Origin {
    fn of(context: &Context) -> Self {
        Self {
            session: context.session().clone(),
            options: context.options.clone(),
        }
    }

    fn run<T>(
        &self,
        caller: Option<&mut Context>,
        work: impl FnOnce(&mut Context) -> Result<T>,
    ) -> Result<T> {
        let Some(caller) = caller else {
            let mut context =
                Context::with_options(&self.session, AtomSpace::new(), self.options.clone());
            return descend(100, || work(&mut context));
        };
        descend(1, || work(caller))
    }
}

/// The sample that `equal?` compares.
#[derive(Default)]
struct LastSample(Mutex<Option<Value>>);

impl LastSample {
    fn record(&self, sample: Value) -> Value {
        let _earlier = self.0.lock().replace(sample.clone());
        sample
    }

    fn get(&self) -> Option<Value> {
        let sample = self.0.lock().clone()?;
        Some(sample.contents().ok()?.into_owned())
    }
}

/// Starts a new line with `prefix` for each line of `shown`.
fn print_lines(f: &mut fmt::Formatter<'_>, prefix: &str, shown: &dyn fmt::Display) -> fmt::Result {
    let text = f
        .precision()
        .map_or_else(|| shown.to_string(), |items| format!("{shown:.items$}"));
    text.lines()
        .try_for_each(|line| write!(f, "\n{prefix}{line}"))
}

/// Prints a sample as a comment, under a heading.
fn print_sample(
    f: &mut fmt::Formatter<'_>,
    prefix: &str,
    heading: &str,
    sample: Result<Value>,
) -> fmt::Result {
    write!(f, "\n{prefix}{heading}")?;
    match sample {
        Ok(sample) => print_lines(f, prefix, &sample),
        Err(error) => error
            .to_string()
            .lines()
            .try_for_each(|line| write!(f, "\n{prefix}{line}")),
    }
}
