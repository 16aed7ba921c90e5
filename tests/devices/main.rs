//! Devices as scripts and the command line meet them. These tests need an OpenCL device.

mod arrays;
mod bad_input;
mod budget;
mod builds;
mod command;
mod formulas;
mod launches;
mod matrices;
mod mixing;
mod narrow;
mod page_rank;
mod procedures;
mod script;
mod shapes;
mod structs;
