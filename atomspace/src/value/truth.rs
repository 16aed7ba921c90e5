//! The truth values of OpenCog's older dialect: a mean, a confidence, and perhaps a count.

use std::fmt;
use std::sync::LazyLock;

use super::{ForeignValue, Value};
use crate::Context;
use crate::error::Result;
use crate::float_text::General;
use crate::store::{Atom, AtomSpace};
use crate::types::{self, Type};

const PRINTED_DIGITS: usize = 6;

static KEY: LazyLock<Atom> = LazyLock::new(|| {
    Atom::node(types::PredicateNode, "*-TruthValueKey-*").expect("there is room for one more atom")
});

/// The count that stands for a confidence of one half.
const HALF_CONFIDENCE_COUNT: f64 = 800.0;
/// A confidence of 1 would stand for an infinite count.
const MAX_CONFIDENCE: f64 = 0.999_999_8;

/// A `SimpleTruthValue`, or with a count, a `CountTruthValue`. Both are kinds of FloatValue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TruthValue {
    mean: f64,
    confidence: f64,
    count: Option<f64>,
}

/// What an atom has until it is given another.
impl Default for TruthValue {
    fn default() -> Self {
        Self::new(1.0, 0.0)
    }
}

impl TruthValue {
    /// A simple one, as `stv` makes.
    pub fn new(mean: f64, confidence: f64) -> Self {
        Self {
            mean,
            confidence,
            count: None,
        }
    }

    /// The same with a count, as `ctv` makes.
    #[must_use]
    pub fn counted(self, count: f64) -> Self {
        Self {
            count: Some(count),
            ..self
        }
    }

    /// The key that atoms keep theirs under. It belongs to no space.
    pub fn key() -> &'static Atom {
        &KEY
    }

    /// The strength.
    pub fn mean(self) -> f64 {
        self.mean
    }

    /// The confidence.
    pub fn confidence(self) -> f64 {
        self.confidence
    }

    /// The count; for a simple one, what its confidence stands for.
    pub fn count(self) -> f64 {
        let confidence = self.confidence.min(MAX_CONFIDENCE);
        self.count
            .unwrap_or(HALF_CONFIDENCE_COUNT * confidence / (1.0 - confidence))
    }

    /// A truth value, or a plain FloatValue of two or three numbers as one.
    pub fn read(value: &Value) -> Option<Self> {
        let Value::Float(floats) = value else {
            return value.downcast_ref().copied();
        };
        match floats[..] {
            [mean, confidence] => Some(Self::new(mean, confidence)),
            [mean, confidence, count] => Some(Self::new(mean, confidence).counted(count)),
            _ => None,
        }
    }

    fn numbers(self) -> impl Iterator<Item = f64> {
        [self.mean, self.confidence].into_iter().chain(self.count)
    }
}

impl fmt::Display for TruthValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.count.is_some() { "(ctv" } else { "(stv" })?;
        for number in self.numbers() {
            write!(f, " {}", General::new(number, PRINTED_DIGITS))?;
        }
        f.write_str(")")
    }
}

impl ForeignValue for TruthValue {
    fn value_type(&self) -> Type {
        if self.count.is_some() {
            types::CountTruthValue
        } else {
            types::SimpleTruthValue
        }
    }

    fn contents(&self, _: Option<&mut Context>) -> Result<Value> {
        Ok(Value::Float(self.numbers().collect()))
    }

    fn print(&self, f: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
        Some(write!(f, "{self}"))
    }
}

impl From<TruthValue> for Value {
    fn from(truth: TruthValue) -> Self {
        Self::foreign(truth)
    }
}

impl Atom {
    /// The atom's truth value. Set it as any value, under [`TruthValue::key`].
    pub fn truth_value(&self) -> TruthValue {
        self.value(&KEY)
            .as_ref()
            .and_then(TruthValue::read)
            .unwrap_or_default()
    }
}

impl AtomSpace {
    /// Adds to the count of the atom's truth value in one atomic step. A simple one counts from
    /// zero.
    pub fn increment_count(&self, atom: &Atom, amount: f64) -> Result<Atom> {
        let (atom, _) = self.update(atom, &KEY, |stored| {
            let truth = stored.and_then(TruthValue::read).unwrap_or_default();
            Ok(truth.counted(truth.count.unwrap_or(0.0) + amount).into())
        })?;
        Ok(atom)
    }
}
