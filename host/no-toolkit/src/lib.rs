//! Takes the place of the build helper that makes cust link against `libcuda`.

/// Links nothing: warpwatch defines the driver's symbols itself and forwards them at run time.
pub fn include_cuda() {}
