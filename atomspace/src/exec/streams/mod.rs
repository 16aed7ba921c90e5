//! Streams, which give a new sample each time they are read, and containers that sort or group.
//!
//! Each is a [`ForeignValue`](crate::ForeignValue) that executes atoms, which is why they are here
//! and not with the plain values.

mod flat;
mod formulas;
mod groups;
mod random;
mod sorted;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use tensor::Options;

pub(super) use self::formulas::Formulas;
use self::sorted::ArrangedContainer;
pub(super) use self::sorted::refill;
use super::Context;
use super::plugins::Constructor;
use crate::depth::{CALL_OUT_LEVELS, descend};
use crate::error::Result;
use crate::session::Session;
use crate::store::AtomSpace;
use crate::types::{self, Type};
use crate::value::{Queue, Value};

/// The function that makes values of a type, if it is one of this module's.
pub(super) fn constructor(ty: Type) -> Option<Constructor> {
    match ty {
        types::RandomStream => Some(random::make),
        types::FormulaStream | types::FutureStream => Some(formulas::make),
        types::FlatStream => Some(flat::make),
        types::SortedValue | types::GroupValue => Some(sorted::make),
        _ => None,
    }
}

/// The queue in which a container of any kind keeps its items.
pub(super) fn queue_of(value: &Value) -> Option<&Queue> {
    match value.downcast_ref::<ArrangedContainer>() {
        Some(container) => Some(&container.items),
        None => value.downcast_ref(),
    }
}

/// What a stream remembers of the context that made it. It runs with that when its reader has no
/// context, as a printer has none.
struct Origin {
    session: Session,
    options: Arc<Options>,
}

impl Origin {
    fn of(context: &Context) -> Self {
        Self {
            session: context.session().clone(),
            options: Arc::clone(&context.options),
        }
    }

    /// Does `work` in the reader's context, or else in a new one with an empty space.
    fn run<T>(
        &self,
        reader: Option<&mut Context>,
        work: impl FnOnce(&mut Context) -> Result<T>,
    ) -> Result<T> {
        if let Some(reader) = reader {
            return descend(1, || work(reader));
        }
        let options = Arc::clone(&self.options);
        let mut context = Context::with_options(&self.session, AtomSpace::new(), options);
        descend(CALL_OUT_LEVELS, || work(&mut context))
    }
}

/// A stream's last sample. Comparing streams uses this, so that it does not advance them.
#[derive(Default)]
struct LastSample {
    sample: Mutex<Option<Value>>,
}

impl LastSample {
    /// Remembers a sample, and passes it on.
    fn record(&self, sample: Value) -> Value {
        // The earlier sample is dropped after the lock is released.
        let _earlier = self.sample.lock().replace(sample.clone());
        sample
    }

    fn contents(&self) -> Option<Value> {
        let sample = self.sample.lock().clone()?;
        Some(sample.contents().ok()?.into_owned())
    }
}

/// Prints each line of `shown` on a new line, after `prefix`. The formatter's precision is passed
/// on, since it limits the items of a value.
fn print_lines(f: &mut fmt::Formatter<'_>, prefix: &str, shown: &dyn fmt::Display) -> fmt::Result {
    let text = match f.precision() {
        Some(items) => format!("{shown:.items$}"),
        None => shown.to_string(),
    };
    print_text(f, prefix, &text)
}

fn print_text(f: &mut fmt::Formatter<'_>, prefix: &str, text: &str) -> fmt::Result {
    for line in text.lines() {
        write!(f, "\n{prefix}{line}")?;
    }
    Ok(())
}

/// Prints a sample, or why there is none, as a comment under a heading.
fn print_sample(
    f: &mut fmt::Formatter<'_>,
    prefix: &str,
    heading: &str,
    sample: Result<Value>,
) -> fmt::Result {
    print_text(f, prefix, heading)?;
    match sample {
        Ok(sample) => print_lines(f, prefix, &sample),
        Err(error) => print_text(f, prefix, &error.to_string()),
    }
}
