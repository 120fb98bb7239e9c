//! `print!`, `println!`, `assert_eq!` and `assert_ne!` on the GPU. On the CPU they are `std`'s own.
//!
//! Text goes through CUDA's `printf`, and shows when the host next waits for the GPU. Other threads' text can come
//! between the pieces of one that is longer than 255 bytes. A failed assertion prints its values, up to that length, and
//! ends the kernel with `CUDA_ERROR_ASSERT`.
//!
//! Formatting takes calls and 7 KiB of stack for each thread, so it doesn't belong in a kernel that is being timed.
#![cfg(target_arch = "nvptx64")]

use core::arch::asm;
use core::ffi::c_char;
use core::fmt::{self, Write};
use core::mem::MaybeUninit;

const ROOM: usize = 255;

/// Formatting a float takes 4.5 KiB of stack.
const FORMATTING_STACK: usize = 6 << 10;

/// The driver sizes a kernel's stack by its direct calls, or else gives it 1 KiB, and `core::fmt` calls through
/// pointers. So that runs in an array, which the driver does count.
#[inline(never)]
fn on_own_stack(act: &mut dyn FnMut()) {
    let mut stack = MaybeUninit::<[u128; FORMATTING_STACK / 16]>::uninit();
    // ptxas puts the frames of direct calls in the kernel's own, so this one has to stay a call through a pointer.
    let act = core::hint::black_box(act);
    let saved: u64;
    // SAFETY: the stack grows down from the array's end, and is set back before the array goes.
    unsafe {
        asm!(
            "{{ .reg .b64 %top; stacksave.u64 {}; cvta.to.local.u64 %top, {}; stackrestore.u64 %top; }}",
            out(reg64) saved,
            in(reg64) stack.as_mut_ptr().add(1),
        );
        act();
        asm!("stackrestore.u64 {};", in(reg64) saved);
    }
}

/// A C string on the thread's stack.
struct Text {
    bytes: [u8; ROOM + 1],
    len: usize,
    /// Otherwise what doesn't fit is dropped.
    prints_when_full: bool,
}

impl Text {
    fn of(arguments: fmt::Arguments, prints_when_full: bool) -> Self {
        let mut text = Self { bytes: [0; ROOM + 1], len: 0, prints_when_full };
        // A value whose own formatting fails only cuts the text short.
        on_own_stack(&mut || text.write_fmt(arguments).unwrap_or_default());
        text
    }

    fn terminated(&mut self) -> *const u8 {
        self.bytes[self.len] = 0;
        self.bytes.as_ptr()
    }

    fn print(&mut self) {
        let arguments = [self.terminated()];
        // SAFETY: the format takes one string, which `vprintf` copies before it returns.
        unsafe { core::arch::nvptx::vprintf(c"%s".as_ptr().cast(), arguments.as_ptr().cast()) };
        self.len = 0;
    }
}

impl Write for Text {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        for byte in piece.bytes().filter(|&byte| byte != 0) {
            if self.len == ROOM {
                if !self.prints_when_full {
                    return Err(fmt::Error);
                }
                self.print();
            }
            self.bytes[self.len] = byte;
            self.len += 1;
        }
        Ok(())
    }
}

#[doc(hidden)]
#[inline(never)]
pub fn __print(arguments: fmt::Arguments) {
    Text::of(arguments, true).print();
}

/// `file` and `module` end in a zero byte.
#[doc(hidden)]
#[cold]
#[inline(never)]
pub fn __fail(message: fmt::Arguments, file: &str, line: u32, module: &str) {
    unsafe extern "C" {
        fn __assertfail(
            message: *const u8,
            file: *const u8,
            line: u32,
            function: *const u8,
            char_size: usize,
        );
    }
    let mut message = Text::of(message, false);
    // SAFETY: all three strings are terminated.
    unsafe { __assertfail(message.terminated(), file.as_ptr(), line, module.as_ptr(), size_of::<c_char>()) }
}

/// Prints through CUDA's `printf`.
#[macro_export]
macro_rules! print {
    ($($format:tt)*) => { $crate::io::__print(::core::format_args!($($format)*)) };
}

/// Prints a line through CUDA's `printf`.
#[macro_export]
macro_rules! println {
    () => { $crate::print!("\n") };
    ($($format:tt)*) => { $crate::print!("{}\n", ::core::format_args!($($format)*)) };
}

/// Ends the kernel with `CUDA_ERROR_ASSERT`, and prints both values, unless they are equal.
#[macro_export]
macro_rules! assert_eq {
    ($($arguments:tt)*) => { $crate::__assert!(== $($arguments)*) };
}

/// Ends the kernel with `CUDA_ERROR_ASSERT`, and prints both values, if they are equal.
#[macro_export]
macro_rules! assert_ne {
    ($($arguments:tt)*) => { $crate::__assert!(!= $($arguments)*) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __assert {
    ($relation:tt $left:expr, $right:expr $(, $($format:literal $($values:tt)*)?)?) => {
        match (&$left, &$right) {
            (left, right) => {
                if !(*left $relation *right) {
                    $crate::io::__fail(
                        ::core::format_args!(
                            "{:?} {} {:?}{}",
                            left,
                            ::core::stringify!($relation),
                            right,
                            $crate::__remark!($($($format $($values)*)?)?),
                        ),
                        ::core::concat!(::core::file!(), "\0"),
                        ::core::line!(),
                        ::core::concat!(::core::module_path!(), "\0"),
                    )
                }
            }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __remark {
    () => { "" };
    ($($format:tt)+) => { ::core::format_args!(": {}", ::core::format_args!($($format)+)) };
}
