//! Atomics on raw pointers, by type and scope, such as [`atomic_fetch_add_u32_device`].

use core::convert::identity;
use core::sync::atomic::Ordering;

use pastey::paste;

use super::operation::{Number, Operation, Scope};
use super::ordered;

macro_rules! accesses {
    ($scope:ident: $($width:literal)*) => {paste! {$(
        /// Reads atomically.
        ///
        /// # Safety
        /// See [Pointers](super#pointers).
        #[inline(always)]
        pub unsafe fn [<atomic_load_ $width _ $scope:lower>](ptr: *mut [<u $width>], ordering: Ordering) -> [<u $width>] {
            // SAFETY: the contract is the same.
            unsafe { ordered::load(ptr, Scope::$scope, ordering) }
        }

        /// Writes atomically.
        ///
        /// # Safety
        /// See [Pointers](super#pointers).
        #[inline(always)]
        pub unsafe fn [<atomic_store_ $width _ $scope:lower>](ptr: *mut [<u $width>], ordering: Ordering, val: [<u $width>]) {
            // SAFETY: the contract is the same.
            unsafe { ordered::store(ptr, Scope::$scope, ordering, val) }
        }
    )*}};
}

macro_rules! fetches {
    ($scope:ident, $about:literal $name:ident = $operation:ident of $operand:path: $($type:ident)*) => {paste! {$(
        #[doc = concat!($about, ", and returns the old value.")]
        ///
        /// # Safety
        /// See [Pointers](super#pointers).
        #[inline(always)]
        pub unsafe fn [<atomic_fetch_ $name _ $type _ $scope:lower>](ptr: *mut $type, ordering: Ordering, val: $type) -> $type {
            // SAFETY: the contract is the same.
            unsafe { ordered::modify(ptr, Scope::$scope, ordering, Operation::$operation, $operand(val)) }
        }
    )*}};
}

macro_rules! swaps {
    ($scope:ident: $($type:ident)*) => {paste! {$(
        /// Writes `new` if the place holds the bits of `current`, and returns the old value.
        ///
        /// # Safety
        /// See [Pointers](super#pointers).
        #[inline(always)]
        pub unsafe fn [<atomic_compare_and_swap_ $type _ $scope:lower>](
            ptr: *mut $type,
            current: $type,
            new: $type,
            ordering: Ordering,
        ) -> $type {
            let operation = Operation::CompareAndSwap { expected: current.bits() };
            // SAFETY: the contract is the same.
            unsafe { ordered::modify(ptr, Scope::$scope, ordering, operation, new) }
        }
    )*}};
}

macro_rules! scopes {
    ($($scope:ident)*) => {$(
        paste! {
            /// Orders this thread's accesses, as the threads of the scope see them. A relaxed fence does nothing.
            #[inline(always)]
            pub fn [<$scope:lower _thread_fence>](ordering: Ordering) {
                ordered::fence(Scope::$scope, ordering);
            }
        }
        accesses!($scope: 32 64);
        fetches!($scope, "Keeps the bits that `val` has too" and = And of identity: u32 u64 i32 i64 f32 f64);
        fetches!($scope, "Sets the bits of `val`" or = Or of identity: u32 u64 i32 i64 f32 f64);
        fetches!($scope, "Flips the bits of `val`" xor = Xor of identity: u32 u64 i32 i64 f32 f64);
        fetches!($scope, "Adds `val`" add = Add of identity: u32 u64 i32 i64 f32 f64);
        fetches!($scope, "Subtracts `val`" sub = Add of Number::negated: u32 u64 i32 i64 f32 f64);
        fetches!($scope, "Writes `val` if it is less" min = Min of identity: u32 u64 i32 i64);
        fetches!($scope, "Writes `val` if it is greater" max = Max of identity: u32 u64 i32 i64);
        fetches!($scope, "Writes `val`" exch = Exchange of identity: u32 u64 i32 i64 f32 f64);
        swaps!($scope: u32 u64 i32 i64 f32 f64);
    )*};
}

scopes!(Block Device System);
