//! The macros of warpwatch-device. They have no dependencies, since every first kernel build compiles them.

use std::sync::atomic::{AtomicU32, Ordering};

use proc_macro::{Delimiter, Group, Literal, TokenStream, TokenTree};

/// Makes a function a CUDA kernel whose entry has the function's name.
///
/// Launch bounds are optional: `#[kernel(max_threads = 256)]` or
/// `#[kernel(max_threads = 256, min_blocks = 2)]`.
#[proc_macro_attribute]
pub fn kernel(bounds: TokenStream, function: TokenStream) -> TokenStream {
    delegate("__kernel", bounds, function)
}

/// A static array in shared memory: `let tile = shared_array![f32; 256];`.
///
/// The length is a literal, or a constant of the enclosing module.
#[proc_macro]
pub fn shared_array(shape: TokenStream) -> TokenStream {
    // Line and column wouldn't tell apart the uses that come from one macro.
    static USES: AtomicU32 = AtomicU32::new(0);
    let owner = std::env::var("CARGO_CRATE_NAME").unwrap_or_default();
    let symbol = Literal::string(&format!("shared_{owner}_{}", USES.fetch_add(1, Ordering::Relaxed)));
    delegate("__shared_array", TokenTree::from(symbol).into(), shape)
}

/// This crate's manifest and its one Rust file, as an array of strings.
#[doc(hidden)]
#[proc_macro]
pub fn __source(_: TokenStream) -> TokenStream {
    let files = [include_str!("../Cargo.toml"), include_str!("lib.rs")];
    format!("{files:?}").parse().expect("a string's debug form is a literal")
}

/// Calls `name!{[first] rest}`. Only a declarative macro can lend unstable features to its caller.
fn delegate(name: &str, first: TokenStream, rest: TokenStream) -> TokenStream {
    let mut input = TokenStream::from(TokenTree::from(Group::new(Delimiter::Bracket, first)));
    input.extend(rest);
    let mut call: TokenStream =
        format!("::warpwatch_device::{name}!").parse().expect("the path is valid Rust");
    call.extend([TokenTree::from(Group::new(Delimiter::Brace, input))]);
    call
}
