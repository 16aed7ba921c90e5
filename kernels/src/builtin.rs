//! The sources behind tensors and joins. They change with the crate that launches them.
//!
//! `matrix/` has the hand-written routines. `fused/` has the templates into which the steps of a
//! fused kernel are put. `relation/` has the steps of a join, the sort behind tries and groups, and
//! the bit matrices of rules. `graph/` has the graph algorithms and the vector index.

macro_rules! files {
    ($($folder:literal: $($name:literal)*;)*) => {
        &[$($((concat!($name, ".cl"), include_str!(concat!("../", $folder, "/", $name, ".cl"))),)*)*]
    };
}

const FILES: &[(&str, &str)] = files! {
    "matrix": "blocks" "dense" "entropy" "graph" "matrix_units" "metric" "mma" "mma_groups" "mma_warps" "narrow"
        "order" "pack" "pairs" "path" "real" "rows"
        "score" "segments" "select" "sift" "sort" "sparse" "spgemm" "stored" "tile" "update" "widen";
    "fused": "candidates" "chunk_sum" "convert" "extreme" "group_sum" "power" "random" "reduce_axis" "scan"
        "store" "sum" "sum_single_pass";
    "relation": "bits" "join" "prefix_sum" "radix" "sorting" "table" "trie";
    "graph": "betweenness" "cores" "distances" "index" "leiden" "pieces" "product" "strong" "triangles" "walks";
};

/// The text of the file with this name, with the files that it includes put in.
///
/// # Panics
/// If there is no such file.
pub fn source(name: &str) -> String {
    let (_, text) = FILES
        .iter()
        .find(|&&(known, _)| known == name)
        .expect("there is such a file");
    let mut expanded = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        match line.strip_prefix("#include") {
            Some(quoted) => expanded += &source(quoted.trim().trim_matches('"')),
            None => expanded += line,
        }
    }
    expanded
}
