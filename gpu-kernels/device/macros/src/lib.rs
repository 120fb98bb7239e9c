//! The `#[kernel]` attribute. It has no dependencies, since every user's first kernel build compiles it.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

/// Makes a function a CUDA kernel whose entry has the function's name.
///
/// Launch bounds are optional: `#[kernel(max_threads = 256)]` or
/// `#[kernel(max_threads = 256, min_blocks = 2)]`.
#[proc_macro_attribute]
pub fn kernel(bounds: TokenStream, function: TokenStream) -> TokenStream {
    // A declarative macro does the work, as only it can lend unstable features to its caller.
    let mut input = TokenStream::from(TokenTree::from(Group::new(Delimiter::Bracket, bounds)));
    input.extend(function);
    let mut call: TokenStream = "::warpwatch_device::__kernel!".parse().expect("the path is valid Rust");
    call.extend([TokenTree::from(Group::new(Delimiter::Brace, input))]);
    call
}
