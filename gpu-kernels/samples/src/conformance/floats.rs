use cuda_std::{GpuFloat, kernel, thread};

macro_rules! functions {
    ($x:ident $y:ident: $($name:ident($($second:ident)?))*) => {
        /// The names of the functions, in the order of their numbers.
        pub const FUNCTIONS: &[&str] = &[$(stringify!($name)),*];

        #[inline(always)]
        fn apply<T: GpuFloat>(function: u32, $x: T, $y: T) -> T {
            #[allow(non_camel_case_types)]
            enum Number { $($name),* }
            $(if function == Number::$name as u32 { return $x.$name($($second)?); })*
            $x
        }
    };
}

functions! {
    x y: floor() ceil() round() trunc() fract() abs() signum() copysign(y) rem_euclid(y) sqrt() cbrt()
    hypot(y) powf(y) exp() exp2() exp_m1() ln() ln_1p() log2() log10() sin() cos() tan() asin() acos() atan() atan2(y)
    sinh() cosh() tanh() asinh() acosh() atanh()
}

macro_rules! kernels {
    ($($name:ident: $float:ty;)*) => {$(
        /// Replaces the first of each pair by one of [`FUNCTIONS`] of it, or of both.
        ///
        /// # Safety
        /// `pairs` holds `len` pairs.
        #[kernel]
        pub unsafe fn $name(pairs: *mut [$float; 2], len: u32, function: u32) {
            let threads = thread::grid_dim_x() * thread::block_dim_x();
            for i in (thread::index_1d()..len).step_by(threads as usize) {
                let [x, y] = unsafe { &mut *pairs.add(i as usize) };
                *x = apply(function, *x, *y);
            }
        }
    )*};
}

kernels! {
    apply_f32: f32;
    apply_f64: f64;
}
