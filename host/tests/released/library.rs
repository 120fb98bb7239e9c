//! The root of `warpwatch`.

use std::fmt::Display;
use std::hash::Hash;
use std::process::ExitCode;
use std::time::Duration;

use cust::memory::{DeviceCopy, DeviceSlice};
use cust::stream::Stream;
use serde::Serialize;
use serde::de::DeserializeOwned;
use warpwatch::results::Cache;
use warpwatch::{Bench, Bytes, Dim3, Error, Micros, Result, Results, Scalar};

use crate::{Auto, Saved};

#[test]
fn a_bench_takes_every_setting_and_closures_that_borrow() {
    // Neither `Send` nor `Fn` nor `'static`.
    let mut calls = std::rc::Rc::new(0);
    let outcome: Result<Results> = Bench::new(String::from("twice the same name"))
        .kernel("a", |_: &Stream| {
            calls = 1.into();
            Ok(())
        })
        .kernel(String::from("a"), |_| Err(cust::error::CudaError::InvalidValue))
        .tolerance(1e-5f64, 0f64)
        .bytes(1u64)
        .flops(1u64)
        .cache(Cache::Warm)
        .margin(0.01f64)
        .max_time(Duration::MAX)
        .seed(1u32)
        .run();
    assert!(matches!(outcome, Err(Error::Input(_))));
    assert_eq!(*calls, 0);
    implements!(Bench: Unpin);
}

#[test]
fn a_bench_checks_buffers_of_every_scalar() {
    fn with_buffers<'a, T: Scalar>(bench: Bench<'a>, buffer: &'a DeviceSlice<T>) -> Bench<'a> {
        fn is_device_copy<T: DeviceCopy>() {}
        is_device_copy::<T>();
        bench.output::<T>(buffer).in_place::<T>(buffer)
    }
    macro_rules! scalars {
        ($($type:ident)*) => {$(
            let _ = with_buffers::<$type>;
            assert_eq!(<$type as Scalar>::ELEMENT.name(), stringify!($type));
        )*};
    }
    scalars!(u8 i8 u16 i16 u32 i32 u64 i64 f32 f64);
}

#[test]
fn errors_keep_their_variants() {
    implements!(Error: Auto, Clone, std::error::Error, Serialize, DeserializeOwned);
    let [input, no_gpu, gpu] = [Error::Input, Error::NoGpu, Error::Gpu].map(|make| make(String::from("why")));
    let texts = [input, no_gpu, gpu, Error::Interrupted].map(|error| error.to_string());
    assert_eq!(texts, ["why", "no GPU: why", "why", "interrupted"]);
    let _: fn(Result<u8, String>) -> std::result::Result<u8, String> = |result| result;
    let _: fn(Results) -> warpwatch::results::Results = |results| results;
    let _: fn() -> ExitCode = warpwatch::cli::main;
}

#[test]
fn units_keep_their_arithmetic() {
    implements!(Micros: Saved, Copy, Default, PartialOrd, Display);
    implements!(Bytes: Saved, Copy, Default, Ord, Display);
    implements!(Dim3: Saved, Copy, Eq, Hash, Display);
    let Micros(time) = (Micros::from(Duration::from_secs(1)) + Micros(3.0) - Micros(1.0)) * 2f64;
    assert_eq!(time, 2_000_004f64);
    assert_eq!(Micros(3.0) / Micros(2.0), 1.5f64);
    assert_eq!(Bytes(2048u64).to_string(), "2 KiB");
    const SHAPES: [Dim3; 2] = [Dim3::x(2), Dim3::xy(2, 3)];
    assert_eq!(SHAPES, [Dim3([2u32, 1, 1]), Dim3([2, 3, 1])]);
    assert_eq!(SHAPES[1].count(), 6u64);
}
