//! Collects the first atoms of a file as text, which a dry run shows.

use atomspace::{Result, Value};

use super::batch::{Batch, KeyId};
use super::repeats::Identity;
use super::sink::Key;

const MAX_ATOMS: usize = 10;

struct Shown {
    identity: Identity,
    atom: String,
    values: Vec<(KeyId, Value)>,
}

#[derive(Default)]
pub struct Preview {
    shown: Vec<Shown>,
}

impl Preview {
    pub fn add(&mut self, batch: &Batch) -> Result<()> {
        for row in batch.good_rows() {
            if self.shown.len() == MAX_ATOMS {
                break;
            }
            if self.find(batch, row).is_none() {
                self.shown.push(Shown {
                    identity: Identity::of(batch, row),
                    atom: batch.atom_text(row)?,
                    values: batch.values_of(&[row]).remove(0),
                });
            }
        }
        Ok(())
    }

    fn find(&mut self, batch: &Batch, row: usize) -> Option<&mut Shown> {
        self.shown
            .iter_mut()
            .find(|shown| shown.identity.is_that_of(batch, row))
    }

    /// Each atom, with a further line for each of its final values.
    pub fn finish(mut self, merged: &[Batch], keys: &[Key]) -> Vec<String> {
        for batch in merged {
            for row in 0..batch.len() {
                if let Some(shown) = self.find(batch, row) {
                    shown.values = batch.values_of(&[row]).remove(0);
                }
            }
        }
        let mut texts = Vec::new();
        for shown in self.shown {
            let mut text = shown.atom;
            for (key, value) in shown.values {
                text += &format!("\n  {}: {value:.8}", keys[key.index()].name);
            }
            texts.push(text);
        }
        texts
    }
}
