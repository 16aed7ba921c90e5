//! Matrices beside their peers in the same run: PyTorch on a GPU, SciPy, NumPy and faiss on the CPU.

use std::hint::black_box;

use atomese::matrix::{Axis, Matrix, Metric, Nearest, PageRank};
use atomese::types::*;
use atomese::{Atom, AtomSpace, Context, Interpreter, Placement, Session};
use fastrand::Rng;
use opencl_values::{Device, Selector};

use crate::measure::{Result, median, medians, python, resident_bytes, seconds};
use crate::table::{Table, duration, number};

const MILLION: usize = 1_000_000;
const WIDTH: usize = 384;

fn floats(len: usize) -> Vec<f32> {
    let mut random = Rng::with_seed(len as u64);
    (0..len).map(|_| random.f32() - 0.5).collect()
}

fn nodes(space: &AtomSpace, count: usize) -> Result<Axis> {
    Ok(space
        .nodes(
            ConceptNode,
            &Vec::from_iter((0..count).map(|at| format!("node-{at}"))),
        )?
        .into())
}

/// Each side is `⌊extent · u^skew⌋`, for a uniform `u`.
fn pairs(count: usize, extent: usize, skews: [i32; 2]) -> Vec<[u32; 2]> {
    let mut random = Rng::with_seed(1);
    (0..count)
        .map(|_| skews.map(|skew| (random.f64().powi(skew) * extent as f64) as u32))
        .collect()
}

pub fn columns(table: &mut Table) -> Result {
    let (space, numbers) = (
        AtomSpace::new(),
        atomspace::Vector::from(floats(MILLION * WIDTH)),
    );
    let (mut atoms, key) = (
        nodes(&space, MILLION)?.to_vec(),
        space.node(PredicateNode, "embedding")?,
    );
    let mut copy = Vec::new();
    let mut memcpy = || {
        copy.clear();
        copy.extend_from_slice(black_box(&numbers));
        Ok(())
    };
    let beside = [
        ("memcpy to fresh memory", seconds(&mut memcpy)?),
        ("to used", median(3, 1, memcpy)?),
    ];

    let mut kept = Vec::new();
    for work in ["First scatter", "Later scatter", "Gather"] {
        Rng::with_seed(work.len() as u64 + kept.len() as u64).shuffle(&mut atoms);
        let (context, rows) = (
            Context::new(&Session::new(), space.clone()),
            Axis::from(atoms.clone()),
        );
        let (mut matrix, before) = (
            Matrix::dense(numbers.clone(), WIDTH)?.with_rows(rows.clone())?,
            resident_bytes()?,
        );
        let time = median(1, 1, || {
            match work {
                "Gather" => matrix = Matrix::gather(&context, &rows, &key, None)?,
                _ => assert_eq!(matrix.scatter(&context, &key)?, MILLION),
            }
            Ok(())
        })?;
        let growth = (resident_bytes()? - before) / size_of_val(&numbers[..]) as f64;
        table.time(&format!("{work} of 1M × 384"), time, &beside);
        table.row(
            "Its new memory",
            &format!("{} ×", number(growth)),
            "of the numbers' bytes",
        );
        kept.push(matrix);
    }
    Ok(())
}

pub fn on_cpu(table: &mut Table) -> Result {
    table.ask(python("matrices").arg("cpu"))?;
    let mut context = Context::new(&Session::new(), AtomSpace::new());
    context.set_placement(Placement::Cpu);
    let sparse = |extent, count, skews| -> Result<Matrix> {
        let atoms = nodes(context.space(), extent)?;
        Ok(Matrix::sparse(
            &context,
            [atoms.clone(), atoms],
            &pairs(count, extent, skews),
            vec![1.0; count],
        )?)
    };
    for (work, extent, count) in [
        ("PageRank, 90k edges", 88_000, 90_000),
        ("PageRank, 10M edges", MILLION, 10 * MILLION),
    ] {
        let graph = sparse(extent, count, [1, 3])?;
        table.time(
            work,
            median(3, 1, || {
                Ok(graph.page_rank(&context, &PageRank::default()).map(drop)?)
            })?,
            &[],
        );
    }
    let words = sparse(50_000, 500_000, [3, 3])?;
    for (work, count) in [("similar to 1 row", 1), ("similar to 1000 rows", 1000)] {
        let queries = words
            .rows()
            .ok_or("no rows")?
            .iter()
            .skip(25)
            .step_by(50)
            .take(count)
            .cloned()
            .collect();
        table.time(
            work,
            median(5, 1, || {
                Ok(words
                    .nearest_to_each(&context, &queries, &Nearest::new(10))
                    .map(drop)?)
            })?,
            &[],
        );
    }
    let matrix = Matrix::dense(floats(MILLION * WIDTH), WIDTH)?
        .with_rows(nodes(context.space(), MILLION)?)?;
    for (work, count) in [("top 10", 1), ("top 10 of 64", 64)] {
        let (queries, search) = (
            Matrix::dense(floats(count * WIDTH), WIDTH)?,
            Nearest::new(10).metric(Metric::Dot),
        );
        table.time(
            work,
            median(5, 1, || {
                Ok(matrix.nearest(&context, &queries, &search).map(drop)?)
            })?,
            &[],
        );
    }
    drop(matrix);
    of_a_changing_relation(table)
}

/// Adds random edges among `atoms` under a predicate.
fn add_edges(space: &AtomSpace, atoms: &Axis, relation: &str, count: usize) -> Result {
    let ends = Vec::from_iter(
        pairs(count, atoms.len(), [1, 3])
            .iter()
            .map(|pair| pair.map(|at| &atoms[at as usize])),
    );
    let lists = space.links::<_, &Atom>(ListLink, &ends)?;
    let predicate = space.node(PredicateNode, relation)?;
    space.links::<_, &Atom>(
        EdgeLink,
        &Vec::from_iter(lists.iter().map(|list| [&predicate, list])),
    )?;
    Ok(())
}

/// The matrix of a relation in the store: at first, and again after each of a few changes.
fn of_a_changing_relation(table: &mut Table) -> Result {
    let (mut scheme, context) = interpreter("cpu")?;
    let space = context.space();
    add_edges(space, &nodes(space, MILLION)?, "cites", 10 * MILLION)?;
    scheme.eval(
        r#"(define (edge from to) (Edge (Predicate "cites") (List from to)))
           (define (node number) (Concept (format #f "node-~a" number)))
           (define (build) (sparse-matrix (edge (Variable "a") (Variable "b"))) #t)"#,
    )?;
    let built = seconds(|| Ok(scheme.eval("(build)").map(drop)?))?;
    table.time("The matrix of 10M edges in the store", built, &[]);

    for (work, change) in [
        (
            "Again after one new edge",
            "(edge (node (+ 500000 i)) (node 1000))",
        ),
        (
            "Again after one removed edge",
            "(cog-extract! (edge (node (+ 500000 i)) (node 1000)))",
        ),
        (
            "Again after one edge to a new node",
            "(edge (node 500000) (node (+ 2000000 i)))",
        ),
    ] {
        let mut round = 0;
        let [again] = medians(9, || {
            round += 1;
            scheme.eval(&format!("(let ((i {round})) {change})"))?;
            Ok([seconds(|| Ok(scheme.eval("(build)").map(drop)?))?])
        })?;
        table.time(work, again, &[("building it", built)]);
    }
    std::mem::forget((scheme, context));
    Ok(())
}

fn interpreter(device: &str) -> Result<(Interpreter, Context)> {
    let mut scheme = atomese::interpreter();
    scheme.eval(&format!(
        "(use-modules (opencog) (atomese matrix)) (cog-set-placement! \"{device}\")"
    ))?;
    let context = scheme.vm().context().fork();
    Ok((scheme, context))
}

/// Hands a matrix to the script under a name.
fn define(scheme: &mut Interpreter, context: &Context, name: &str, matrix: Matrix) -> Result {
    let holder = context.space().node(AnchorNode, name)?;
    context.space().set_value(&holder, &holder, matrix)?;
    Ok(scheme
        .eval(&format!(
            "(define {name} (cog-value (Anchor \"{name}\") (Anchor \"{name}\")))"
        ))
        .map(drop)?)
}

/// The time of an expression in a loop, which at its end waits for the device.
fn scripted(scheme: &mut Interpreter, expression: &str, times: u32) -> Result<f64> {
    scheme.eval(&format!(
        "(define (work) (do ((i 1 (+ i 1)) (last {expression} {expression})) ((= i {times}) last)))"
    ))?;
    median(9, times, || {
        Ok(scheme
            .eval("(let ((last (work))) (if (cog-value? last) (cog-await last)))")
            .map(drop)?)
    })
}

pub fn on_gpu(table: &mut Table) -> Result {
    table.uses(Device::open(&Selector::Gpu)?);
    table.ask(python("matrices").arg("gpu"))?;
    let (mut scheme, context) = interpreter("gpu")?;
    let (scheme, space) = (&mut scheme, context.space());
    let dense = |height, width| Matrix::dense(floats(height * width), width);

    dense(MILLION, WIDTH)?
        .with_rows(nodes(space, MILLION)?)?
        .scatter(&context, &space.node(PredicateNode, "embedding")?)?;
    define(scheme, &context, "query", dense(WIDTH, 1)?)?;
    define(scheme, &context, "queries", dense(64, WIDTH)?)?;
    scheme.eval("(define key (Predicate \"embedding\")) (define held (gather key))")?;
    let limit = scripted(scheme, "(cog-execute! (Accumulate (Gather key)))", 20)?;
    let search = |matrix, query, metric| {
        format!("(matrix->list (nearest {matrix} {query} 10 #:metric '{metric}))")
    };
    let top = scripted(scheme, &search("(gather key)", "query", "dot"), 50)?;
    table.time("top 10", top, &[("summing the numbers", limit)]);
    table.time(
        "top 10, matrix held",
        scripted(scheme, &search("held", "query", "dot"), 50)?,
        &[],
    );
    table.time(
        "top 10, cosine",
        scripted(scheme, &search("held", "query", "cosine"), 50)?,
        &[],
    );
    table.time(
        "top 10 of 64",
        scripted(scheme, &search("held", "queries", "dot"), 10)?,
        &[],
    );

    let (atoms, count) = (nodes(space, 1 << 22)?, 1 << 26);
    define(scheme, &context, "x", dense(atoms.len(), 1)?)?;
    define(scheme, &context, "wide", dense(atoms.len(), 64)?)?;
    for (rows, skew) in [("skewed", 3), ("uniform", 1)] {
        let pairs = pairs(count, atoms.len(), [skew, 1]);
        define(
            scheme,
            &context,
            "sparse",
            Matrix::sparse(
                &context,
                [atoms.clone(), atoms.clone()],
                &pairs,
                floats(count),
            )?,
        )?;
        table.time(
            &format!("{rows} × vector"),
            scripted(scheme, "(matrix-product sparse x)", 20)?,
            &[],
        );
        table.time(
            &format!("{rows} × dense"),
            scripted(scheme, "(matrix-product sparse wide)", 5)?,
            &[],
        );
    }
    define(scheme, &context, "square", dense(4096, 4096)?)?;
    table.time(
        "dense 4096²",
        scripted(scheme, "(matrix-product square square)", 5)?,
        &[],
    );
    from_the_store(table)
}

fn from_the_store(table: &mut Table) -> Result {
    let (scheme, context) = interpreter("gpu")?;
    let (space, atoms) = (context.space(), nodes(context.space(), MILLION)?);
    for (relation, count) in [("warm-up", 9000), ("cites", 10 * MILLION)] {
        add_edges(space, &atoms, relation, count)?;
        let steps = [
            format!(
                "(define graph (sparse-matrix (Edge (Predicate \"{relation}\") (List (Variable \"a\") (Variable \"b\")))))"
            ),
            "(define ranks (cog-await (page-rank graph)))".into(),
            "(scatter! (Predicate \"rank\") ranks) (set! graph #f)".into(),
        ];
        let [matrix, rounds, scatter] = medians(3, || {
            // A session keeps its matrices, so each sample needs its own.
            let mut scheme = atomese::interpreter();
            scheme.vm().context().set_space(space.clone());
            scheme.eval("(use-modules (opencog) (atomese matrix)) (cog-set-placement! \"gpu\")")?;
            let [matrix, rounds, scatter] = steps
                .each_ref()
                .map(|step| seconds(|| Ok(scheme.eval(step).map(drop)?)));
            Ok([matrix?, rounds?, scatter?])
        })?;
        if count > MILLION {
            let parts = [matrix, rounds, scatter].map(duration);
            let parts = format!(
                "the matrix {}, 50 rounds {}, the scatter {}",
                parts[0], parts[1], parts[2]
            );
            table.row(
                "10M edges in the store to ranks on atoms",
                &duration(matrix + rounds + scatter),
                &parts,
            );
        }
    }
    std::mem::forget((scheme, context));
    Ok(())
}
