//! The device layer on the machine's best device.

mod algorithms;
mod arguments;
mod arrays;
mod fixture;
mod learn;
mod matrices;
mod memory;
mod node;
mod programs;
mod rules;
mod select;
mod threads;
mod transfers;
