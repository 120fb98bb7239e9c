//! Floats that threads share.

use core::cell::UnsafeCell;
use core::sync::atomic::Ordering;

use super::operation::{Operation, Scope};
use super::ordered;

macro_rules! fetch {
    ($about:literal $name:ident = $operation:ident($($sign:tt)?), $float:ident $scope:ident $($unsafe:ident)?) => {
        #[doc = concat!($about, ", and returns the old value.")]
        $(#[doc = "# Safety"] #[doc = concat!("It is ", stringify!($unsafe), " while other blocks use the value.")])?
        #[inline(always)]
        pub $($unsafe)? fn $name(&self, val: $float, order: Ordering) -> $float {
            // SAFETY: every access to the cell is atomic.
            unsafe { ordered::modify(self.0.get(), Scope::$scope, order, Operation::$operation, $($sign)? val) }
        }
    };
}

macro_rules! atomic_floats {
    ($($name:ident: $float:ident in $scope:ident $($unsafe:ident)?;)*) => {$(
        #[doc = concat!("An `", stringify!($float), "` that is atomic in the scope `", stringify!($scope), "`.")]
        ///
        /// It is laid out as the float is, and lies in global or shared memory.
        #[derive(Default)]
        #[repr(transparent)]
        pub struct $name(UnsafeCell<$float>);

        // SAFETY: every access through a shared reference is atomic.
        unsafe impl Sync for $name {}

        impl $name {
            /// One that holds `v`.
            #[inline(always)]
            pub const fn new(v: $float) -> Self {
                Self(UnsafeCell::new(v))
            }

            /// The value, once nothing shares it.
            #[inline(always)]
            pub fn into_inner(self) -> $float {
                self.0.into_inner()
            }

            /// Reads the value.
            $(#[doc = "# Safety"] #[doc = concat!("It is ", stringify!($unsafe), " while other blocks use the value.")])?
            #[inline(always)]
            pub $($unsafe)? fn load(&self, order: Ordering) -> $float {
                // SAFETY: every access to the cell is atomic.
                unsafe { ordered::load(self.0.get(), Scope::$scope, order) }
            }

            /// Writes the value.
            $(#[doc = "# Safety"] #[doc = concat!("It is ", stringify!($unsafe), " while other blocks use the value.")])?
            #[inline(always)]
            pub $($unsafe)? fn store(&self, val: $float, order: Ordering) {
                // SAFETY: every access to the cell is atomic.
                unsafe { ordered::store(self.0.get(), Scope::$scope, order, val) }
            }

            fetch!("Adds `val`" fetch_add = Add(), $float $scope $($unsafe)?);
            fetch!("Subtracts `val`" fetch_sub = Add(-), $float $scope $($unsafe)?);
            fetch!("Keeps the bits that `val` has too" fetch_and = And(), $float $scope $($unsafe)?);
            fetch!("Sets the bits of `val`" fetch_or = Or(), $float $scope $($unsafe)?);
            fetch!("Flips the bits of `val`" fetch_xor = Xor(), $float $scope $($unsafe)?);
        }
    )*};
}

atomic_floats! {
    AtomicF32: f32 in Device;
    AtomicF64: f64 in Device;
    BlockAtomicF32: f32 in Block unsafe;
    BlockAtomicF64: f64 in Block unsafe;
    SystemAtomicF32: f32 in System;
    SystemAtomicF64: f64 in System;
}
