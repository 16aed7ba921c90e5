//! What an import tells the command, a script and a Rust program alike.

use std::fmt;

use crate::BadRecord;
use crate::error::counted;

/// What an import did. `Display` gives the summary that the command prints.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The records that were imported.
    pub records: u64,
    /// Those among them whose atom an earlier record has too.
    pub repeated: u64,
    /// The records that were bad, and left out.
    pub skipped: u64,
    /// The first ten of those.
    pub examples: Vec<BadRecord>,
    /// How the file was understood, in words.
    pub reading: String,
    /// After a dry run, the atoms of the first records as text, each with its values.
    pub first_atoms: Option<Vec<String>>,
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for record in &self.examples {
            writeln!(out, "skipped {record}")?;
        }
        let is_dry_run = self.first_atoms.is_some();
        let imported = if is_dry_run {
            "Would import"
        } else {
            "Imported"
        };
        write!(out, "{imported} {}", counted(self.records, "record"))?;
        if self.skipped > 0 {
            let skipped = if is_dry_run { "skip" } else { "skipped" };
            write!(out, ", and {skipped} {}", counted(self.skipped, "bad one"))?;
        }
        if !self.reading.is_empty() {
            write!(out, ": {}", self.reading)?;
        }
        write!(out, ".")
    }
}
