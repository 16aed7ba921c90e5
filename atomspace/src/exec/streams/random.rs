//! `RandomStream`, whose samples are vectors of doubles that are uniform in [0, 1).

use std::fmt;

use super::{LastSample, print_sample};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::limits::MAX_RANDOM_STREAM_LEN;
use crate::types::{self, Type};
use crate::value::{ForeignValue, Value};

struct RandomStream {
    len: usize,
    last: LastSample,
}

pub(super) fn make(_: &mut Context, ty: Type, arguments: &[Value]) -> Result<Value> {
    let Some(len) = read_len(arguments) else {
        let reason = format!("it takes one length, from 0 to {MAX_RANDOM_STREAM_LEN}");
        return Err(Error::malformed(ty, reason));
    };
    Ok(Value::foreign(RandomStream {
        len,
        last: LastSample::default(),
    }))
}

fn read_len(arguments: &[Value]) -> Option<usize> {
    let numbers = match arguments {
        [] => return Some(1),
        [only] => only.as_floats()?,
        _ => return None,
    };
    let allowed = 0.0..=MAX_RANDOM_STREAM_LEN as f64;
    match *numbers {
        [len] if len.fract() == 0.0 && allowed.contains(&len) => Some(len as usize),
        _ => None,
    }
}

impl RandomStream {
    fn print_to(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "(RandomStream {})", self.len)?;
        print_sample(f, "; ", "Current sample:", self.contents(None))
    }
}

impl ForeignValue for RandomStream {
    fn value_type(&self) -> Type {
        types::RandomStream
    }

    fn contents(&self, _: Option<&mut Context>) -> Result<Value> {
        let mut generator = fastrand::Rng::new();
        let sample = Value::Float((0..self.len).map(|_| generator.f64()).collect());
        Ok(self.last.record(sample))
    }

    fn compared_contents(&self) -> Option<Value> {
        self.last.contents()
    }

    fn known_len(&self) -> Option<usize> {
        Some(self.len)
    }

    fn recipe(&self) -> Option<Vec<Value>> {
        Some(vec![[self.len as f64].into()])
    }

    fn print(&self, f: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
        Some(self.print_to(f))
    }
}
