//! The tensor graph on the CPU back end: what it computes, and in how many kernels.

use std::sync::Arc;

use atomese_tensor::{
    Aggregate, CancelToken, Csr, Data, Element, Error, Metric, Monitor, NO_INDEX, Options,
    Parameter, Reduction, Runtime, ShapeError, SparseTensor, Tensor, Trace, Unary, Vector,
};
use parking_lot::Mutex;

fn floats(numbers: &[f32]) -> Tensor {
    Tensor::from(numbers.to_vec())
}

fn indices(numbers: &[u32]) -> Tensor {
    Tensor::from(numbers.to_vec())
}

fn matrix(numbers: &[f32], width: usize) -> Tensor {
    let shape = [numbers.len() / width, width];
    floats(numbers).reshape(&shape).unwrap()
}

fn read(data: &Data) -> Vec<f64> {
    data.to_f64s(Monitor::default()).unwrap().to_vec()
}

fn evaluate(tensor: Tensor) -> Vec<f64> {
    read(&Runtime::on_cpu().evaluate(tensor).unwrap())
}

/// Computes tensors together, and also gives the number of different stages that ran.
fn evaluate_counting<const N: usize>(tensors: [Tensor; N], fuses: bool) -> ([Vec<f64>; N], usize) {
    let stages = Arc::new(Mutex::new(0));
    let counter = Arc::clone(&stages);
    let mut options = Options::default();
    options.fuses = fuses;
    options.trace = Some(Arc::new(Trace::new(move |_| *counter.lock() += 1)));
    let results = Runtime::new(&options).evaluate_all(tensors).unwrap();
    let stages = *stages.lock();
    (results.each_ref().map(read), stages)
}

#[test]
fn maps_fuse_into_the_reduction_that_reads_them() {
    let total = || {
        let roots = floats(&[1.0, 4.0, 9.0]).unary(Unary::Sqrt);
        let terms = roots.times(floats(&[1.0, 10.0, 100.0])).unwrap();
        [terms.reduce(Reduction::Sum)]
    };
    assert_eq!(evaluate_counting(total(), true), ([vec![321.0]], 1));
    assert_eq!(evaluate_counting(total(), false), ([vec![321.0]], 3));
}

#[test]
fn one_kernel_gives_a_vector_and_a_sum_over_it() {
    let old = floats(&[1.0, 2.0, 3.0]);
    let new = old.clone().times(old.clone()).unwrap();
    let change = new.clone().minus(old).unwrap().reduce(Reduction::Sum);
    assert_eq!(
        evaluate_counting([new, change], true),
        ([vec![1.0, 4.0, 9.0], vec![8.0]], 1)
    );
}

#[test]
fn a_sort_runs_once_for_its_values_and_its_indices() {
    let sorted = floats(&[3.0, -1.0, 3.0, 0.5]).sort().unwrap();
    assert_eq!(
        evaluate_counting([sorted.values, sorted.indices], true),
        ([vec![-1.0, 0.5, 3.0, 3.0], vec![1.0, 3.0, 0.0, 2.0]], 1)
    );
}

#[test]
fn top_k_leaves_nan_out_and_marks_what_is_missing() {
    let best = floats(&[2.0, f32::NAN, 7.0]).top_k(3).unwrap();
    assert_eq!(evaluate(best.indices), [2.0, 0.0, f64::from(NO_INDEX)]);
}

#[test]
fn a_search_feeds_a_row_lookup_in_one_graph() {
    let rows = matrix(&[1.0, 0.0, 0.0, 2.0, 3.0, 3.0], 2);
    let query = matrix(&[0.0, 1.0], 2);
    let best = rows.clone().nearest(query, None, Metric::Dot, 2).unwrap();
    assert_eq!(
        evaluate(rows.take_rows(best.indices).unwrap()),
        [3.0, 3.0, 0.0, 2.0]
    );
}

#[test]
fn indices_keep_all_of_their_32_bits() {
    let large = [u32::MAX - 1, (1 << 24) + 1];
    let picked = indices(&large).gather(indices(&[1, 0]));
    assert_eq!(picked.element(), Element::U32);
    assert_eq!(evaluate(picked), [large[1], large[0]].map(f64::from));
}

#[test]
fn scatter_add_is_the_adjoint_of_row_lookup() {
    let picks = [2, 0, 2, 9];
    let table = matrix(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 2);
    let weights = matrix(&[1.0, 10.0, 2.0, 20.0, 3.0, 30.0, 4.0, 40.0], 2);
    let dot =
        |left: Tensor, right: Tensor| evaluate(left.times(right).unwrap().reduce(Reduction::Sum));

    let taken = table.clone().take_rows(indices(&picks)).unwrap();
    let scattered = weights.clone().scatter_add(indices(&picks), 3).unwrap();
    assert_eq!(
        evaluate(scattered.clone()),
        [2.0, 20.0, 0.0, 0.0, 4.0, 40.0]
    );
    assert_eq!(dot(taken, weights), dot(table, scattered));
}

#[test]
fn updating_rows_leaves_a_matrix_that_others_hold_alone() {
    let original = matrix(&[1.0, 2.0, 3.0, 4.0], 2);
    let row = matrix(&[8.0, 9.0], 2);
    let updated = original.clone().put_rows(indices(&[1]), row).unwrap();
    assert_eq!(evaluate(updated), [1.0, 2.0, 8.0, 9.0]);
    assert_eq!(evaluate(original), [1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn a_sparse_product_takes_computed_operands() {
    let offsets = Vector::from(vec![0, 2, 2, 3]);
    let csr = Arc::new(Csr::new(offsets, Vector::from(vec![0, 2, 1]), 3));
    let entries = floats(&[1.0, 4.0, 9.0]).unary(Unary::Sqrt);
    let dense = floats(&[1.0, 10.0, 100.0]).plus(1.0).unwrap();
    let sparse = SparseTensor::new(&csr, entries).unwrap();
    assert_eq!(
        evaluate(sparse.matmul(dense, Aggregate::Sum).unwrap()),
        [204.0, 0.0, 33.0]
    );
}

#[test]
fn a_program_reads_its_parameters_anew_at_each_run() {
    // One double is what would be folded as a constant, were it no parameter.
    let state = Parameter::new(Data::from_f64s(Element::F64, &[1.0]));
    let runtime = Runtime::on_cpu();
    let step = runtime
        .compile([state.tensor().times(2.0).unwrap().plus(1.0).unwrap()])
        .unwrap();
    for expected in [3.0, 7.0, 15.0] {
        let [next] = runtime.run(&step).unwrap();
        assert_eq!(read(&next), [expected]);
        state.set(next).unwrap();
    }
}

#[test]
fn a_parameter_keeps_its_type_and_length() {
    let state = Parameter::new(Data::from_f64s(Element::F32, &[1.0, 2.0]));
    assert!(matches!(
        state.set(Data::from_f64s(Element::F64, &[1.0, 2.0])),
        Err(Error::Shape(ShapeError::ElementType { .. }))
    ));
    assert!(matches!(
        state.set(Data::from_f64s(Element::F32, &[1.0])),
        Err(Error::Shape(ShapeError::Operands { .. }))
    ));
    assert_eq!(read(&state.get()), [1.0, 2.0]);
}

#[test]
fn shapes_are_checked_when_the_graph_is_built() {
    let wide = matrix(&[0.0; 6], 3);
    assert!(matches!(
        wide.clone().matmul(wide),
        Err(Error::Shape(ShapeError::Operands { left, .. })) if left == [2, 3]
    ));
    assert!(matches!(
        floats(&[1.0, 2.0]).plus(floats(&[1.0, 2.0, 3.0])),
        Err(Error::Shape(ShapeError::Lengths { left: 2, right: 3 }))
    ));
}

#[test]
fn cancelling_a_token_stops_its_children_and_not_its_parent() {
    let run = |token: &CancelToken| {
        let total = Tensor::positions(Element::F64, 1 << 20).reduce(Reduction::Sum);
        let runtime = Runtime::on_cpu().with_monitor(Monitor::new(token));
        runtime.evaluate(total)
    };
    let session = CancelToken::default();
    let call = session.child();
    let thread = call.child();
    call.cancel();
    assert!(matches!(run(&call), Err(Error::Cancelled)));
    assert!(matches!(run(&thread), Err(Error::Cancelled)));
    assert!(run(&session).is_ok());
}
