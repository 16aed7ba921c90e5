//! The value in which an index is saved: a `LinkValue` of four vectors.
//!
//! | Member | Contents |
//! |---|---|
//! | A `StringValue` | The metric |
//! | A `FloatValue` | The format's number, the recall, a digest of all this, the vectors at the last tuning, and the beams |
//! | A `FloatValue` | The fingerprint of each node |
//! | A `Float32Value`, or past 2^24 nodes a `FloatValue` | Equally many neighbours for each node, with -1 for none |

use std::hash::BuildHasher;

use tensor::index::SavedIndex;
use tensor::{Metric, NO_INDEX, Vector};

use super::live::{Live, Tuning};
use crate::error::Result;
use crate::store::Atom;
use crate::tuning::TUNED_COUNTS;
use crate::types::PredicateNode;
use crate::value::Value;

const FORMAT: f64 = 1.0;

pub(super) fn key() -> Result<Atom> {
    Atom::node(PredicateNode, "*-vector-index-*")
}

/// What the user has chosen.
#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub metric: Metric,
    pub recall: f64,
}

#[derive(Clone)]
pub(super) struct Saved {
    pub settings: Settings,
    /// It tells a session whether its copy comes from this value.
    pub digest: u64,
    pub tuning: Tuning,
    fingerprints: Vector<f64>,
    neighbours: Value,
}

impl Saved {
    pub fn new(settings: Settings, live: &Live) -> Self {
        let graph = live.index.save();
        let contents = (
            settings.metric,
            settings.recall.to_bits(),
            &graph.fingerprints,
        );
        let numbers = graph.neighbours.iter().map(|&node| {
            if node == NO_INDEX {
                -1.0
            } else {
                f64::from(node)
            }
        });
        Self {
            settings,
            // A double holds 52 bits.
            digest: foldhash::quality::FixedState::default().hash_one(contents) >> 12,
            tuning: live.tuning,
            fingerprints: graph.fingerprints.iter().map(|&bits| bits as f64).collect(),
            neighbours: if graph.fingerprints.len() <= 1 << f32::MANTISSA_DIGITS {
                Value::Float32(numbers.map(|number| number as f32).collect())
            } else {
                Value::Float(numbers.collect())
            },
        }
    }

    pub fn value(&self) -> Value {
        let mut header = vec![
            FORMAT,
            self.settings.recall,
            self.digest as f64,
            self.tuning.node_count as f64,
        ];
        header.extend(self.tuning.beams.map(|beam| beam as f64));
        let members = [
            self.settings.metric.name().into(),
            header.into(),
            Value::Float(self.fingerprints.clone()),
            self.neighbours.clone(),
        ];
        Value::Link(members.into())
    }

    /// `None` if it is no such value. Wrong neighbours can only lower the recall, so they are not checked.
    pub fn read(value: Value) -> Option<Self> {
        let Value::Link(members) = value else {
            return None;
        };
        let [
            Value::String(names),
            Value::Float(header),
            Value::Float(fingerprints),
            neighbours,
        ] = &members[..]
        else {
            return None;
        };
        let &[FORMAT, recall, digest, node_count, ref beams @ ..] = &header[..] else {
            return None;
        };
        let len = match neighbours {
            Value::Float32(numbers) => numbers.len(),
            Value::Float(numbers) => numbers.len(),
            _ => return None,
        };
        let &(_, metric) = Metric::NAMED
            .iter()
            .find(|(name, _)| names.first().is_some_and(|given| **given == **name))?;
        let beams: [f64; TUNED_COUNTS.len()] = beams.try_into().ok()?;
        len.is_multiple_of(fingerprints.len()).then(|| Self {
            settings: Settings { metric, recall },
            digest: digest as u64,
            tuning: Tuning {
                beams: beams.map(|beam| beam as usize),
                node_count: node_count as usize,
                changes: 0,
            },
            fingerprints: fingerprints.clone(),
            neighbours: neighbours.clone(),
        })
    }

    pub fn graph(&self) -> Result<SavedIndex> {
        let node = |&number: &f64| {
            if number >= 0.0 {
                number as u32
            } else {
                NO_INDEX
            }
        };
        Ok(SavedIndex {
            fingerprints: self
                .fingerprints
                .iter()
                .map(|&number| number as u64)
                .collect(),
            neighbours: self.neighbours.to_floats()?.iter().map(node).collect(),
        })
    }
}
