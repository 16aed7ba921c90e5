//! RandomStream.

use std::fmt;

use super::{LastSample, print_sample};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::types::{self, Type};
use crate::value::{ForeignValue, Value};

const LONGEST: usize = 1 << 28;

struct Random {
    len: usize,
    last: LastSample,
}

pub fn make(_: &mut Context, ty: Type, arguments: &[Value]) -> Result<Value> {
    let len = match arguments {
        [] => Some(1.0),
        [len] => len
            .as_floats()
            .filter(|len| len.len() == 1)
            .map(|len| len[0]),
        _ => None,
    };
    let len = len.filter(|len| len.fract() == 0.0 && (0.0..=LONGEST as f64).contains(len));
    let len = len
        .ok_or_else(|| Error::malformed(ty, format!("it takes one length, from 0 to {LONGEST}")))?;
    Ok(Value::foreign(Random {
        len: len as usize,
        last: LastSample::default(),
    }))
}

impl ForeignValue for Random {
    fn value_type(&self) -> Type {
        types::RandomStream
    }

    fn contents(&self, _: Option<&mut Context>) -> Result<Value> {
        let mut generator = fastrand::Rng::new();
        Ok(self.last.record(Value::Float(
            (0..self.len).map(|_| generator.f64()).collect(),
        )))
    }

    fn compared_contents(&self) -> Option<Value> {
        self.last.get()
    }

    fn known_len(&self) -> Option<usize> {
        Some(self.len)
    }

    fn recipe(&self) -> Option<Vec<Value>> {
        Some(vec![[self.len as f64].into()])
    }

    fn print(&self, f: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
        Some(
            write!(f, "(RandomStream {})", self.len)
                .and_then(|()| print_sample(f, "; ", "Current sample:", self.contents(None))),
        )
    }
}
