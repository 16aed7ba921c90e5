//! The Python package beside DuckDB and Ladybug. One script times all three.

use crate::measure::{Result, python};
use crate::table::Table;

pub fn measure(table: &mut Table) -> Result {
    table.ask(&mut python("package"))?;
    for (work, ours) in table.take_times_of("Atomese") {
        table.time(&work, ours, &[]);
    }
    Ok(())
}
