//! Devices as scripts and the command line meet them. These tests need an OpenCL device.

mod arrays;
mod bad_input;
mod command;
mod formulas;
mod matrices;
mod mixing;
mod page_rank;
mod procedures;
mod script;
mod shapes;
