//! Shared memory: the launch's dynamic part, and typed arrays. A static gets there by
//! [`#[address_space(shared)]`](crate::address_space).

use core::marker::PhantomData;

use crate::{Float4, Word, backend};

/// The start of the dynamic shared memory that the launch asked for, which is aligned to 16 bytes.
#[inline(always)]
pub fn dynamic_shared_mem<T>() -> *mut T {
    backend::dynamic_shared_pointer().cast()
}

/// An array in the block's shared memory. It starts out holding anything.
///
/// Unlike a pointer, it is known to be in shared memory even in a function that isn't inlined.
///
/// Every access is unsafe, with one contract: the index is in bounds, and a barrier lies between a write
/// and any other thread's access to that element. The CPU executor checks the bounds.
#[derive(Clone, Copy)]
pub struct Shared<T> {
    region: backend::SharedRegion,
    element: PhantomData<T>,
}

#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(asm_experimental_arch)]
macro_rules! __shared_array {
    ([$symbol:literal] $element:ty; $len:expr) => {{
        mod declaration {
            #[allow(unused_imports)]
            use super::*;
            ::core::arch::global_asm!(concat!(".shared .align 16 .b8 ", $symbol, "[{}];"), const $len * size_of::<$element>());
        }
        let address: u32;
        #[allow(unused_unsafe)]
        unsafe {
            ::core::arch::asm!(concat!("mov.u32 {}, ", $symbol, ";"), out(reg32) address, options(pure, nomem, nostack))
        };
        $crate::Shared::<$element>::__at(address)
    }};
}

#[cfg(not(target_arch = "nvptx64"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __shared_array {
    ([$symbol:literal] $element:ty; $len:expr) => {
        $crate::Shared::<$element>::__at($crate::cpu::__static_shared($symbol, $len * size_of::<$element>()))
    };
}

impl<T: Word> Shared<T> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn __at(region: backend::SharedRegion) -> Self {
        Self { region, element: PhantomData }
    }

    /// The dynamic shared memory that the launch asked for.
    #[inline(always)]
    pub fn dynamic() -> Self {
        Self::__at(backend::dynamic_shared())
    }

    /// A pointer to the first element, as [`atomic`](crate::atomic) takes.
    #[inline(always)]
    pub fn as_mut_ptr(self) -> *mut T {
        backend::shared_pointer(self.region).cast()
    }

    /// The part from element `start` on, as elements of another type.
    ///
    /// # Safety
    /// The address of `start` is aligned for `U`.
    #[inline(always)]
    pub unsafe fn skip<U: Word>(self, start: u32) -> Shared<U> {
        Shared::__at(self.at(start))
    }

    /// The part from element `stride` on, for walking down a tile.
    ///
    /// Each step stays one addition, as nvcc has it. With [`skip`](Self::skip), LLVM turns the walk into multiples
    /// of the stride.
    #[inline(always)]
    pub fn step(self, stride: u32) -> Self {
        Self::__at(backend::step_shared(self.region, stride * size_of::<T>() as u32))
    }

    /// # Safety
    /// See [`Shared`].
    #[inline(always)]
    pub unsafe fn get(self, index: u32) -> T {
        // SAFETY: the back end asks for the same as this function does.
        unsafe { backend::load_shared::<T, false>(self.at(index)) }
    }

    /// # Safety
    /// See [`Shared`].
    #[inline(always)]
    pub unsafe fn set(self, index: u32, value: T) {
        // SAFETY: the back end asks for the same as this function does.
        unsafe { backend::store_shared::<T, false>(self.at(index), value) }
    }

    /// A read that no compiler removes or merges.
    ///
    /// # Safety
    /// See [`Shared`].
    #[inline(always)]
    pub unsafe fn get_volatile(self, index: u32) -> T {
        // SAFETY: the back end asks for the same as this function does.
        unsafe { backend::load_shared::<T, true>(self.at(index)) }
    }

    /// A write that no compiler removes or merges.
    ///
    /// # Safety
    /// See [`Shared`].
    #[inline(always)]
    pub unsafe fn set_volatile(self, index: u32, value: T) {
        // SAFETY: the back end asks for the same as this function does.
        unsafe { backend::store_shared::<T, true>(self.at(index), value) }
    }

    #[inline(always)]
    pub(crate) fn at(self, index: u32) -> backend::SharedRegion {
        backend::offset_shared(self.region, index * size_of::<T>() as u32)
    }
}

impl Shared<Float4> {
    /// Starts a copy from global memory that needs no register. Before sm_80 it is an ordinary copy.
    ///
    /// # Safety
    /// See [`Shared`]. `from` is aligned and readable, and the element is left alone until
    /// [`wait_for_copies`] has covered it.
    #[inline(always)]
    pub unsafe fn copy_async(self, index: u32, from: *const Float4) {
        // SAFETY: the back end asks for the same as this function does.
        unsafe { backend::copy_async(self.at(index), from) }
    }
}

/// Closes a group of this thread's asynchronous copies.
#[inline(always)]
pub fn commit_copies() {
    backend::commit_copies();
}

/// Waits until at most `PENDING` of this thread's latest groups are still in flight.
#[inline(always)]
pub fn wait_for_copies<const PENDING: u32>() {
    backend::wait_for_copies::<PENDING>();
}
