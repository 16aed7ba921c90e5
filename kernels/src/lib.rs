//! The OpenCL C kernel library of Atomese, embedded so that it needs no files at run time.

#[doc(hidden)]
pub mod builtin;

/// One file of the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Source {
    /// The file's name, such as `vector.cl`.
    pub name: &'static str,
    /// Its OpenCL C 1.2 text.
    pub text: &'static str,
}

macro_rules! library {
    ($($(#[$doc:meta])* $constant:ident = $file:literal;)*) => {
        $(
            $(#[$doc])*
            pub const $constant: Source =
                Source { name: $file, text: include_str!(concat!("../", $file)) };
        )*

        /// Every file of the library.
        pub const ALL: &[Source] = &[$($constant),*];
    };
}

library! {
    /// Rounds of PageRank over a graph in CSR form.
    PAGE_RANK = "page-rank.cl";
    /// Element-wise arithmetic on vectors of doubles.
    VECTOR = "vector.cl";
}

/// The file with this name.
pub fn find(name: &str) -> Option<Source> {
    ALL.iter().copied().find(|source| source.name == name)
}
