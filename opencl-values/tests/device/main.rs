//! The device layer on the machine's best device.

mod arguments;
mod fixture;
mod programs;
mod threads;
mod transfers;
