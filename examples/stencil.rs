//! Heat spreads over a plate: a tiled 2-D stencil with local memory, checked against the host.

use atomese::opencl_values::{
    Arg, Array, BuildOptions, Device, ElementType, Program, Range, Result,
};

const SHAPE: [usize; 2] = [100, 150];
const TILE: usize = 16;
const STEPS: usize = 100;
const RATE: f32 = 0.1;

fn main() -> Result<()> {
    let options = BuildOptions::default().define("TILE", TILE);
    let program = Program::from_source_with(
        Device::best()?,
        "stencil.cl",
        include_str!("stencil.cl"),
        &options,
    )?;
    let (mut plate, mut next) = (
        Array::zeros(ElementType::F32, &SHAPE)?,
        Array::zeros(ElementType::F32, &SHAPE)?,
    );
    plate.row(50)?.slice(75..76)?.write(vec![1000.0_f32])?;
    let mut expected = plate.read::<f32>()?.to_vec();

    let [rows, columns] = SHAPE.map(|extent| extent.next_multiple_of(TILE));
    let range = Range::default().items([columns, rows]).group([TILE, TILE]);
    for _ in 0..STEPS {
        let tile = Arg::Local((TILE + 2).pow(2));
        let arguments = [
            (&next).into(),
            (&plate).into(),
            plate.dimensions()?.into(),
            tile,
            RATE.into(),
        ];
        program.kernel("diffuse")?.job(arguments, range)?.run()?;
        (plate, next) = (next, plate);
        expected = diffuse_on_host(&expected);
    }

    let heat = plate.read::<f32>()?;
    assert!(
        heat.iter()
            .zip(expected)
            .all(|(ours, expected)| (ours - expected).abs() < 1e-3)
    );
    println!(
        "After {STEPS} steps the centre has {:.3}.",
        heat[50 * SHAPE[1] + 75]
    );
    Ok(())
}

fn diffuse_on_host(plate: &[f32]) -> Vec<f32> {
    let [rows, columns] = SHAPE;
    let cell = |y: usize, x: usize| plate[y.min(rows - 1) * columns + x.min(columns - 1)];
    let step = |at| {
        let (y, x): (usize, usize) = (at / columns, at % columns);
        let around = cell(y, x.saturating_sub(1))
            + cell(y, x + 1)
            + cell(y.saturating_sub(1), x)
            + cell(y + 1, x);
        cell(y, x) + RATE * (around - 4.0 * cell(y, x))
    };
    (0..plate.len()).map(step).collect()
}

#[test]
fn it_agrees_with_the_host() -> Result<()> {
    main()
}
