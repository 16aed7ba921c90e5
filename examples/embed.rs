//! Embeds the store, runs a kernel on values that atoms carry, and stores the result on an atom.
//!
//! `cargo run --example embed`

use atomese::atomspace::AtomSpace;
use atomese::atomspace::types::{ConceptNode, InheritanceLink, PredicateNode};
use atomese::opencl_values::{Array, Device, ElementType, Program};

const KERNELS: &str = "
    kernel void add_scaled(global float *sum, global const float *x, float factor) {
        size_t i = get_global_id(0);
        sum[i] += factor * x[i];
    }";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let space = AtomSpace::new();
    let embedding = space.node(PredicateNode, "embedding")?;
    let pet = space.node(ConceptNode, "pet")?;
    for (name, numbers) in [("cat", [1.0_f32, 0.0, 4.0]), ("dog", [3.0, 1.0, 2.0])] {
        let kind = space.node(ConceptNode, name)?;
        space.link(InheritanceLink, &[&kind, &pet])?;
        space.set_value(&kind, &embedding, Array::from(numbers.to_vec()))?;
    }

    // The embedding of "pet" is the mean of those of its kinds.
    let program = Program::from_source(Device::best()?, "mean.cl", KERNELS)?;
    let mean = Array::zeros(ElementType::F32, &[3])?;
    let facts = space.incoming(&pet);
    let weight = 1.0 / facts.len() as f64;
    for fact in facts {
        let value = fact.members()[0]
            .value(&embedding)
            .ok_or("a kind has no embedding")?;
        let vector = value
            .downcast_ref::<Array>()
            .ok_or("an embedding is no device vector")?;
        program
            .kernel("add_scaled")?
            .call([(&mean).into(), vector.into(), weight.into()])?;
    }
    space.set_value(&pet, &embedding, mean)?;

    // Printing is the first thing that waits for the device, and the only download.
    println!(
        "{}",
        pet.value(&embedding).ok_or("the mean was not stored")?
    );
    println!("{:?}", program.device().counters());
    Ok(())
}
