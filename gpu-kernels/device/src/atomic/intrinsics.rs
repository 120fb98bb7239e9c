//! The functions of [`mid`] with the ordering in their names, such as [`atomic_fetch_add_relaxed_u32_device`].
//! `volatile` is relaxed.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use pastey::paste;

use super::mid;

/// `$name` calls `$target` of [`mid`] with `$arguments`.
macro_rules! forward {
    ($name:ident $params:tt -> $result:ty = $target:ident $arguments:tt) => {
        #[doc = concat!("[`mid::", stringify!($target), "`] with this ordering.")]
        ///
        /// # Safety
        /// As for that function.
        #[inline(always)]
        #[allow(unused_unsafe, clippy::unused_unit, reason = "fences share this form")]
        pub unsafe fn $name $params -> $result {
            // SAFETY: the contract is the same.
            unsafe { mid::$target $arguments }
        }
    };
}

macro_rules! accesses {
    ($scope:ident $width:literal: $($load:ident $store:ident = $loading:ident $storing:ident,)*) => {paste! {$(
        forward!([<atomic_load_ $load _ $width _ $scope>](ptr: *const [<u $width>]) -> [<u $width>]
            = [<atomic_load_ $width _ $scope>](ptr.cast_mut(), $loading));
        forward!([<atomic_store_ $store _ $width _ $scope>](ptr: *mut [<u $width>], val: [<u $width>]) -> ()
            = [<atomic_store_ $width _ $scope>](ptr, $storing, val));
    )*}};
}

macro_rules! fetches {
    ($scope:ident $word:ident $ordering:ident $type:ident: $($name:ident)*) => {paste! {
        $(forward!([<atomic_fetch_ $name _ $word _ $type _ $scope>](ptr: *mut $type, val: $type) -> $type
            = [<atomic_fetch_ $name _ $type _ $scope>](ptr, $ordering, val));)*
        forward!([<atomic_fetch_cas_ $word _ $type _ $scope>](ptr: *mut $type, first_val: $type, second_val: $type) -> $type
            = [<atomic_compare_and_swap_ $type _ $scope>](ptr, first_val, second_val, $ordering));
    }};
}

macro_rules! orderings {
    ($scope:ident: $($word:ident = $ordering:ident),*) => {$(
        fetches!($scope $word $ordering u32: and or xor add sub exch min max);
        fetches!($scope $word $ordering u64: and or xor add sub exch min max);
        fetches!($scope $word $ordering i32: and or xor add sub exch min max);
        fetches!($scope $word $ordering i64: and or xor add sub exch min max);
        fetches!($scope $word $ordering f32: and or xor add sub exch);
        fetches!($scope $word $ordering f64: and or xor add sub exch);
    )*};
}

macro_rules! scopes {
    ($($scope:ident)*) => {$(
        paste! {
            forward!([<membar_ $scope>]() -> () = [<$scope _thread_fence>](SeqCst));
            forward!([<fence_sc_ $scope>]() -> () = [<$scope _thread_fence>](SeqCst));
            forward!([<fence_acqrel_ $scope>]() -> () = [<$scope _thread_fence>](AcqRel));
        }
        accesses!($scope 32: relaxed relaxed = Relaxed Relaxed, volatile volatile = Relaxed Relaxed, acquire release = Acquire Release,);
        accesses!($scope 64: relaxed relaxed = Relaxed Relaxed, volatile volatile = Relaxed Relaxed, acquire release = Acquire Release,);
        orderings!($scope: relaxed = Relaxed, volatile = Relaxed, acquire = Acquire, release = Release, acqrel = AcqRel);
    )*};
}

scopes!(block device system);
