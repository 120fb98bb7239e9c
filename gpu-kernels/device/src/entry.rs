//! What `#[kernel]` expands to.

#[doc(hidden)]
#[macro_export]
macro_rules! __kernel {
    ($bounds:tt $(#[$meta:meta])* $vis:vis unsafe fn $name:ident $params:tt $body:block) => {
        $crate::__entry!($bounds $(#[$meta])* $vis [unsafe] $name $params $body);
    };
    ($bounds:tt $(#[$meta:meta])* $vis:vis fn $name:ident $params:tt $body:block) => {
        $crate::__entry!($bounds $(#[$meta])* $vis [] $name $params $body);
    };
    ($($other:tt)*) => {
        compile_error!("a kernel is a function with no generic parameters and no return type");
    };
}

#[cfg(not(target_arch = "nvptx64"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __entry {
    ([$($bounds:tt)*] $(#[$meta:meta])* $vis:vis [$($unsafety:tt)?] $name:ident $params:tt $body:block) => {
        $(#[$meta])* $vis $($unsafety)? fn $name $params {
            $crate::__bounds!($($bounds)*);
            $body
        }
    };
}

#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(abi_ptx)]
macro_rules! __entry {
    ([$($bounds:tt)*] $(#[$meta:meta])* $vis:vis [$($unsafety:tt)?] $name:ident $params:tt $body:block) => {
        $(#[$meta])*
        #[unsafe(no_mangle)]
        #[allow(improper_ctypes_definitions, improper_gpu_kernel_arg)]
        $vis $($unsafety)? extern "ptx-kernel" fn $name $params {
            $crate::__bounds!($($bounds)*);
            $body
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __bounds {
    () => {};
    (max_threads = $threads:expr $(,)?) => {
        $crate::thread::__launch_bounds::<{ $threads }, 0>()
    };
    (max_threads = $threads:expr, min_blocks = $blocks:expr $(,)?) => {
        $crate::thread::__launch_bounds::<{ $threads }, { $blocks }>()
    };
    ($($other:tt)*) => {
        compile_error!("write #[kernel(max_threads = N)] or #[kernel(max_threads = N, min_blocks = M)]")
    };
}
