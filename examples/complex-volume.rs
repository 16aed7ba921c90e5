//! A complex 3-D array, scaled by a kernel that reads its extents from the dimension buffer.

use atomese::opencl_values::{Access, Array, Complex, Device, Program, Range, Result};

fn main() -> Result<()> {
    let device = Device::best()?;
    let program = Program::from_source(
        device,
        "complex-volume.cl",
        include_str!("complex-volume.cl"),
    )?;
    let volume = Array::from(vec![Complex::new(1.0_f32, 1.0); 24]).reshape(&[2, 3, 4])?;

    // The dimensions and the data go up separately. A job would do both by itself.
    let dimensions = volume.dimensions()?;
    dimensions.connect(device, Access::ReadOnly)?;
    dimensions.upload()?.wait()?;
    volume.connect(device, Access::ReadWrite)?;
    volume.upload()?;

    let arguments = [
        (&volume).into(),
        dimensions.into(),
        Complex::new(0.0, 1.0).into(),
    ];
    program
        .kernel("scale")?
        .job(arguments, Range::default().items([4, 4, 4]))?
        .run()?;

    let row = volume.row(1)?.row(2)?.read::<Complex<f32>>()?;
    assert_eq!(
        *row,
        [21.0, 22.0, 23.0, 24.0].map(|size| Complex::new(-size, size))
    );
    println!("The last row is {row:?}.");
    Ok(())
}

#[test]
fn it_scales_the_volume() -> Result<()> {
    main()
}
