//! A hypergraph value store whose values live on the GPU.
