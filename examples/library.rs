//! Compares two launches from a program that already uses cust: `cargo run --release --example library`.

use cust::prelude::*;

const PTX: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/ptx/launch_order.ptx"));
const SIDE: u32 = 4096;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // What the program has anyway: a context, kernels and buffers.
    let _context = cust::quick_init()?;
    let module = Module::from_ptx(PTX, &[])?;
    let (pixels, strips) = (module.get_function("box_global")?, module.get_function("box_strips")?);
    let image: Vec<f32> = (0..SIDE * SIDE).map(|i| (i % 251) as f32).collect();
    let (image, out) = (DeviceBuffer::from_slice(&image)?, DeviceBuffer::<f32>::zeroed(image.len())?);
    let (from, to) = (image.as_device_ptr(), out.as_device_ptr());

    // SAFETY: both images hold SIDE × SIDE floats, which each grid covers.
    let results = warpwatch::Bench::new("box filter")
        .kernel("pixels", |stream| unsafe {
            launch!(pixels<<<(SIDE / 32, SIDE / 8), (32, 8), 0, stream>>>(from, to, SIDE, SIDE))
        })
        .kernel("strips", |stream| unsafe {
            launch!(strips<<<(SIDE / 512, SIDE / 8), 128, 0, stream>>>(from, to, SIDE, SIDE))
        })
        .ptx(PTX)
        .input(&image)
        .output(&out)
        .bytes(8 * u64::from(SIDE * SIDE))
        .run()?;
    print!("{results}");
    Ok(())
}
