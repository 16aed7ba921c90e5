//! What atoms see of devices: `OpenclNode`, device vectors and `OpenclJobValue`.

mod construct;
mod description;
mod direct;
mod job;
mod node;
mod numbers;
mod open;
mod ragged;
mod recent;
mod section;
mod url;
mod vector;

use atomspace::{Error, register_object, register_value, types};

pub use direct::Given;
pub use job::JobValue;
pub use node::OpenclNode;

use crate::ElementType;

/// Makes `OpenclNode`, the device vectors and formulas on devices work in every store of this
/// process. Call it before making any of them.
/// It loads no driver, and calling it again does no harm.
pub fn register() {
    tensor::Devices::of_process().register(&crate::backend::OpenclProvider);
    register_object(types::OpenclNode, OpenclNode::make);
    for element in ElementType::ALL {
        register_value(element.value_type(), construct::construct);
    }
    register_value(types::OpenclStringValue, ragged::construct_strings);
    register_value(types::OpenclLinkValue, ragged::construct_rows);
    register_value(types::OpenclJobValue, |_, ty, _| {
        Err(Error::Malformed {
            ty,
            reason: "only a device makes one; use `opencl-job`".into(),
        })
    });
}
