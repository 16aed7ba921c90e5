//! `OpenclNode` and its values, as a Rust application drives them.

use std::thread;

use atomese_opencl_values::{Arg, Array, Given, JobValue, OpenclNode, Range, register};
use atomspace::types::{AnchorNode, ConnectorSeq, ItemNode, PredicateNode, Section, ValueOfLink};
use atomspace::{Atom, AtomSpace, Context, Result, Session, Value};

use crate::fixture::{Fixture, SOURCE, doubles, long_rounds};

struct App {
    context: Context,
    node: Atom,
}

impl App {
    fn new() -> Self {
        register();
        let mut context = Context::new(&Session::new(), AtomSpace::new());
        let node = OpenclNode::open(&mut context, "opencl://:/tests.cl", Some(SOURCE)).unwrap();
        Self { context, node }
    }

    fn key(&self, name: &str) -> Atom {
        self.context.space().node(PredicateNode, name).unwrap()
    }

    /// Stores a value, and returns the link that finds it.
    fn place(&self, name: &str, value: impl Into<Value>) -> Atom {
        let space = self.context.space();
        let (anchor, key) = (space.node(AnchorNode, "data").unwrap(), self.key(name));
        space.set_value(&anchor, &key, value).unwrap();
        space.link(ValueOfLink, &[anchor, key]).unwrap()
    }

    fn section(&self, kernel: &str, arguments: &[&Atom]) -> Value {
        let space = self.context.space();
        let parts = [
            space.node(ItemNode, kernel),
            space.link(ConnectorSeq, arguments),
        ];
        space
            .link(Section, &parts.map(Result::unwrap))
            .unwrap()
            .into()
    }

    fn send(&mut self, message: &str, value: Value) -> Result<Atom> {
        self.context
            .set_value(&self.node, &self.key(message), value)
    }

    fn read(&mut self) -> Result<Value> {
        self.context
            .value(&self.node, &self.key("*-read-*"))
            .map(Option::unwrap)
    }

    fn job(&self, kernel: &str, arguments: Vec<Given>) -> JobValue {
        JobValue::new(
            OpenclNode::of(&self.node).unwrap(),
            kernel,
            arguments,
            Range::default(),
        )
    }
}

#[test]
fn an_accumulator_moves_its_step_once_and_its_total_only_when_examined() {
    let mut fixture = Fixture::new();
    let mut app = App::new();
    let total = Array::from(vec![0.0; 256]);
    let (sum, step) = (
        app.place("total", total.clone()),
        app.place("step", vec![0.5; 256]),
    );
    let section = app.section("add_doubles", &[&sum, &sum, &step]);
    for _ in 0..100 {
        app.send("*-write-*", section.clone()).unwrap();
        app.read().unwrap();
    }
    assert_eq!(fixture.traffic(), [2, 100, 0]);
    assert_eq!(Value::from(total), Value::from(vec![50.0; 256]));
    assert_eq!(fixture.traffic(), [0, 0, 1]);
}

#[test]
fn a_long_immutable_vector_is_uploaded_once() {
    let mut fixture = Fixture::new();
    let mut app = App::new();
    let long = Value::from(vec![0.25; 50_000]);
    for _ in 0..3 {
        let arguments = vec![
            Arg::Output(50_000).into(),
            long.clone().into(),
            long.clone().into(),
        ];
        app.job("add_doubles", arguments)
            .run(&mut app.context)
            .unwrap();
    }
    assert_eq!(fixture.traffic(), [1, 3, 0]);
}

#[test]
fn a_kept_upload_is_never_the_buffer_that_a_kernel_writes() {
    let fixture = Fixture::new();
    let mut app = App::new();
    for len in [256, 256, 5000, 5000] {
        let ones = app.place("ones", vec![1.0; len]);
        app.send(
            "*-write-*",
            app.section("add_doubles", &[&ones, &ones, &ones]),
        )
        .unwrap();
        let outputs = app
            .read()
            .unwrap()
            .downcast_ref::<JobValue>()
            .unwrap()
            .outputs()
            .unwrap();
        assert_eq!(doubles(&outputs[0]), vec![2.0; len]);
        let inputs = app.section(
            "add_doubles",
            &[&app.place("out", vec![0.0; len]), &ones, &ones],
        );
        app.send("*-write-*", inputs).unwrap();
        let done = app.read().unwrap().contents().unwrap().into_owned();
        let shown = done.as_values().unwrap()[1].as_values().unwrap().to_vec();
        let copy = shown[1].downcast_ref::<Array>().unwrap();
        for step in [copy, shown[2].downcast_ref().unwrap()] {
            fixture
                .kernel("add_doubles")
                .call([copy, copy, step].map(Arg::from))
                .unwrap();
        }
        assert_eq!(doubles(copy), vec![3.0; len]);
    }
}

#[test]
fn a_job_value_binds_on_its_first_run_and_keeps_its_vectors() {
    let mut fixture = Fixture::new();
    let mut app = App::new();
    let location = app.place("total", Value::Void);
    let total = || Given::from(Value::from(&location));
    let job = app.job(
        "add_doubles",
        vec![total(), total(), Value::from([1.125, 2.0]).into()],
    );
    assert_eq!(fixture.traffic(), [0; 3]);
    assert!(
        job.run(&mut app.context)
            .unwrap_err()
            .to_string()
            .contains("got a VoidValue")
    );

    let first = Array::from(vec![10.0, 20.0]);
    app.place("total", first.clone());
    job.run(&mut app.context).unwrap();
    app.place("total", Array::from(vec![0.0, 0.0]));
    job.run(&mut app.context).unwrap();
    assert_eq!(doubles(&first), [12.25, 24.0]);
    assert_eq!(fixture.traffic(), [2, 2, 1]);
}

#[test]
fn a_read_waits_for_another_thread_to_write_or_close() {
    let _alone = Fixture::new();
    let mut app = App::new();
    assert!(
        app.read()
            .unwrap_err()
            .to_string()
            .contains("nothing is pending")
    );

    let mut other = App {
        context: app.context.fork(),
        node: app.node.clone(),
    };
    let pause = || thread::sleep(std::time::Duration::from_millis(200));
    let writer = thread::spawn(move || {
        pause();
        other
            .send("*-write-*", Array::from(vec![7.0]).into())
            .unwrap();
        pause();
        other.send("*-close-*", Value::Void).unwrap();
    });
    assert_eq!(app.read().unwrap(), Value::from([7.0]));
    // The second read is an error only if the close came first.
    match app.read() {
        Ok(item) => assert_eq!(item, Value::Void),
        Err(error) => assert!(error.to_string().contains("is not open"), "{error}"),
    }
    writer.join().unwrap();
}

#[test]
fn an_interrupted_read_loses_no_item() {
    let fixture = Fixture::new();
    let mut app = App::new();
    let arguments = vec![Arg::Output(1).into(), long_rounds(fixture.device).into()];
    app.send("*-write-*", app.job("churn", arguments).into())
        .unwrap();
    app.context.session().interrupt();
    assert_eq!(app.read().unwrap_err().to_string(), "interrupted");
    app.context.session().resume();
    assert!(app.read().unwrap().downcast_ref::<JobValue>().is_some());
}
