//! Every piece of Rust and C++ in the manual is quoted from a file that is compiled.

use cust::error::CudaResult;
use cust::prelude::*;

use crate::{Page, root};

/// The dry runs of the examples compile the C++, and `commands` compiles the Rust kernel.
const COMPILED: [&str; 5] = [
    "examples/library.rs",
    "examples/gemm-vs-cublas/gemm.cu",
    "examples/tutorial/transpose.cu",
    "host/tests/docs/kernels.rs",
    "host/tests/docs/snippets.rs",
];

#[test]
fn every_line_of_code_is_in_a_file_that_is_compiled() {
    let squeezed = |text: &str| text.replace(char::is_whitespace, "");
    let files = COMPILED.map(|file| squeezed(&std::fs::read_to_string(root().join(file)).unwrap()));
    let blocks = Page::all().iter().flat_map(Page::blocks).collect::<Vec<_>>();
    let code = Vec::from_iter(blocks.iter().filter(|block| ["rust", "cpp"].contains(&&*block.language)));
    assert!(!code.is_empty());
    for block in code {
        let has_it = |file: &String| block.text.lines().all(|line| file.contains(&squeezed(line)));
        assert!(files.iter().any(has_it), "no file holds\n{}", block.text);
    }
}

type Launch = fn(&Stream) -> CudaResult<()>;

#[expect(dead_code, reason = "it needs a GPU, so it is only compiled")]
fn in_the_readme(old: Launch, new: Launch, y: DeviceBuffer<f32>) -> warpwatch::Result<()> {
    let results = warpwatch::Bench::new("scale").kernel("old", old).kernel("new", new).output(&y).run()?;
    print!("{results}");
    Ok(())
}

#[expect(dead_code, reason = "it needs a GPU, so it is only compiled")]
fn with_a_handle(
    context: Context,
    launch_scale: fn(&Stream, u32) -> CudaResult<()>,
) -> warpwatch::Result<()> {
    let mut gpu = warpwatch::Gpu::new(&context)?;
    for block in [64, 128, 256] {
        let bench = warpwatch::Bench::new("scale").kernel("scale", |stream| launch_scale(stream, block));
        print!("{}", bench.run_on(&mut gpu)?);
    }
    Ok(())
}
