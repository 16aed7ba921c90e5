//! The device layer on the machine's best device.

mod arguments;
mod fixture;
mod node;
mod programs;
mod threads;
mod transfers;
