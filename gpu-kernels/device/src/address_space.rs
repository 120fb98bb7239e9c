//! What `#[address_space]` expands to.

#[doc(hidden)]
#[macro_export]
macro_rules! __address_space {
    ([(global) $($naming:tt)*] $($item:tt)*) => { $($item)* };
    ([(shared) $($naming:tt)*] $($item:tt)*) => { $crate::__place!(["shared" shared $($naming)*] $($item)*); };
    ([(constant) $($naming:tt)*] $($item:tt)*) => { $crate::__place!(["const" constant $($naming)*] $($item)*); };
    ([(local) $($naming:tt)*] $($item:tt)*) => {
        compile_error!("PTX has no statics in local memory; use `let`");
    };
    ($($other:tt)*) => {
        compile_error!("write #[address_space(shared)], #[address_space(constant)] or #[address_space(global)]");
    };
}

/// rustc puts every static in global memory. warpwatch-builder moves those that such a comment names.
#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(asm_experimental_arch)]
macro_rules! __place {
    ([$space:literal $word:ident $module:ident $symbol:literal $($attribute:tt)*] $($item:tt)*) => {
        $($attribute)*
        $($item)*

        #[allow(non_snake_case)]
        mod $module {
            ::core::arch::global_asm!(concat!("// address space: ", $space, " ", $symbol));
        }
    };
}

#[cfg(not(target_arch = "nvptx64"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __place {
    ([$space:literal shared $($naming:tt)*] $(#[$meta:meta])* $vis:vis static mut $name:ident: $type:ty = $value:expr;) => {
        $(#[$meta])* $vis static mut $name: $type = $value;
        $crate::cpu::statics::submit! {
            $crate::cpu::statics::SharedStatic { start: || (&raw mut $name).cast(), len: size_of::<$type>() }
        }
    };
    // One that isn't `mut` may be read-only, so it takes the lock and keeps its contents.
    ([$space:literal shared $($naming:tt)*] $($item:tt)*) => {
        $($item)*
        $crate::cpu::statics::submit! { $crate::cpu::statics::SharedStatic { start: ::core::ptr::dangling_mut, len: 0 } }
    };
    ($naming:tt $($item:tt)*) => { $($item)* };
}
