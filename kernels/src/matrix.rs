//! The kernels behind matrices. They change with the crate that launches them.

macro_rules! files {
    ($($name:literal)*) => {
        &[$((concat!($name, ".cl"), include_str!(concat!("../matrix/", $name, ".cl")))),*]
    };
}

const FILES: &[(&str, &str)] = files!("dense" "graph" "order" "overlap" "path" "real" "rows" "score" "select" "sort" "sparse" "tile");

/// The text of the file with this name, with the files that it includes put in.
///
/// # Panics
/// If there is no such file.
pub fn source(name: &str) -> String {
    let (_, text) = FILES
        .iter()
        .find(|file| file.0 == name)
        .expect("the library has this file");
    let expanded = |line: &str| match line.strip_prefix("#include") {
        Some(quoted) => source(quoted.trim().trim_matches('"')),
        None => line.into(),
    };
    text.split_inclusive('\n').map(expanded).collect()
}
