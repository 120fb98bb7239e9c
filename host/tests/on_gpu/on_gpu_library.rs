use cust::prelude::*;
use warpwatch::Bench;
use warpwatch::results::Verdict;

use super::*;

#[test]
#[ignore = "needs a GPU"]
fn closures_are_checked_timed_and_refused_when_they_cannot_be_recorded() {
    let _context = cust::quick_init().unwrap();
    let module = Module::from_ptx(include_str!("../../ptx/timing.ptx"), &[]).unwrap();
    let copy = module.get_function("copy_vectors").unwrap();
    let (x, y) = (
        DeviceBuffer::from_slice(&Vec::from_iter((0..1 << 24).map(|index| index as f32))).unwrap(),
        DeviceBuffer::<f32>::zeroed(1 << 24).unwrap(),
    );
    // SAFETY: the buffers hold a vector for each thread of up to 2¹⁴ blocks.
    let blocks = |count: u32, stream: &Stream| unsafe {
        launch!(copy<<<count, 256, 0, stream>>>(x.as_device_ptr(), y.as_device_ptr()))
    };
    let results = Bench::new("copies")
        .kernel("once", |stream| blocks(1 << 14, stream))
        .kernel("twice", |stream| blocks(1 << 14, stream).and(blocks(1 << 14, stream)))
        .kernel("half", |stream| blocks(1 << 13, stream))
        .output(&y)
        .run()
        .unwrap();
    let copies = &results.comparisons[0];
    assert_eq!(checks(copies), [Check::Ok, Check::Ok, Check::Mismatch]);
    assert_eq!((copies.pairs[0].verdict, copies.pairs[1].verdict), (Verdict::Slower, Verdict::Invalid));

    let refusal = |bench: Bench| bench.run().unwrap_err().to_string();
    assert!(refusal(Bench::new("idle").kernel("nothing", |_| Ok(()))).contains("launched nothing"));
    assert!(
        refusal(Bench::new("waits").kernel("waiting", |stream| stream.synchronize()))
            .contains("neither wait nor allocate")
    );
    assert_eq!(
        checks(
            &Bench::new("after")
                .kernel("once", |stream| blocks(1 << 13, stream))
                .in_place(&y)
                .run()
                .unwrap()
                .comparisons[0]
        ),
        [Check::Unchecked]
    );
}
