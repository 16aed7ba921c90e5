//! Finds the parts of a Parquet data set, as Spark, Dask, DuckDB and pyarrow lay them out.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use walkdir::{DirEntry, WalkDir};

use crate::{Fault, Format};

/// What Hive writes for a null.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// Table formats that keep their data in Parquet, each with a path that shows it.
const TABLE_FORMATS: [(&str, &str); 3] = [
    ("_delta_log", "a Delta table"),
    (".hoodie", "a Hudi table"),
    ("metadata/version-hint.text", "an Iceberg table"),
];

pub struct Part {
    pub path: PathBuf,
    /// The column and the cell that each folder such as `year=2024` stands for.
    pub partitions: Vec<(String, String)>,
}

#[derive(Default)]
pub struct Folder {
    /// In the order of their names.
    pub parts: Vec<Part>,
    /// How many files are not Parquet.
    pub other_files: u64,
}

impl Folder {
    pub fn list(root: &Path) -> Result<Self, Fault> {
        for (marker, name) in TABLE_FORMATS {
            if root.join(marker).exists() {
                let help = "its folder keeps deleted rows too, so save the table as plain Parquet";
                return Err(Fault::OtherFormat { name, help });
            }
        }
        // Checksums, summaries and unfinished parts have such names.
        let is_data = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0
                || !name.starts_with(['.', '_'])
                || (name.contains('=') && entry.path().is_dir())
        };
        let mut folder = Self::default();
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(is_data) {
            let entry = entry.map_err(std::io::Error::from)?;
            if !entry.file_type().is_file() {
                continue;
            }
            if is_parquet(entry.path())? {
                let partitions = partitions_of(root, entry.path());
                folder.parts.push(Part {
                    path: entry.into_path(),
                    partitions,
                });
            } else {
                folder.other_files += 1;
            }
        }
        if folder.parts.is_empty() {
            let help = "import other files one at a time, or join them in a pipe and import `-`";
            return Err(Fault::mismatch("it is a folder with no Parquet file", help));
        }
        Ok(folder)
    }
}

fn is_parquet(path: &Path) -> std::io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(4).read_to_end(&mut start)?;
    Ok(start == b"PAR1" || Format::of_path(path) == Some(Format::Parquet))
}

/// The Hive partitions that a part's folders stand for.
fn partitions_of(root: &Path, part: &Path) -> Vec<(String, String)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let below_root = part.strip_prefix(root).unwrap_or(part);
    let mut partitions = Vec::new();
    for folder in below_root.parent().unwrap_or(Path::new("")) {
        if let Some((heading, cell)) = folder.to_str().and_then(|name| name.split_once('=')) {
            let cell = if cell == NULL_PARTITION { "" } else { cell };
            partitions.push((decoded(heading), decoded(cell)));
        }
    }
    partitions
}
