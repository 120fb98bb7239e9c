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
    delegate("__shared_array", TokenTree::from(Literal::string(&unique("shared"))).into(), shape)
}

/// Puts a static in `shared`, `constant` or `global` memory.
///
/// Each block has its own copy of a shared one, which starts out holding anything, whatever its initial value says:
///
/// ```text
/// #[address_space(shared)]
/// static mut TILE: [MaybeUninit<f32>; 256] = [MaybeUninit::uninit(); 256];
/// ```
///
/// For the host to set a static by its name, add `#[unsafe(no_mangle)]`.
#[proc_macro_attribute]
pub fn address_space(space: TokenStream, item: TokenStream) -> TokenStream {
    let words: Vec<_> = item.clone().into_iter().map(|token| token.to_string()).collect();
    let mut halves = words.splitn(2, |word| word == "static");
    let attributes = halves.next().unwrap_or_default();
    let name = halves.flatten().find(|word| *word != "mut").map_or("", String::as_str);
    let says =
        |key| attributes.iter().find(|attribute| attribute.contains(key) && !attribute.starts_with("[doc"));
    let id = unique(name);
    // The builder finds the variable by its symbol, so one that has no fixed symbol is given one.
    let naming = if let Some(attribute) = says("export_name") {
        format!("{:?}", attribute.split('"').nth(1).unwrap_or_default())
    } else if says("no_mangle").is_some() {
        format!("{name:?}")
    } else {
        format!("{id:?} #[unsafe(export_name = {id:?})]")
    };
    delegate("__address_space", parse(&format!("({space}) __{id} {naming}")), item)
}

/// A name that no other use of these macros has. Line and column wouldn't tell apart those that come from one macro.
fn unique(stem: &str) -> String {
    static USES: AtomicU32 = AtomicU32::new(0);
    let owner = std::env::var("CARGO_CRATE_NAME").unwrap_or_default();
    let name = format!("{stem}_{owner}_{}", USES.fetch_add(1, Ordering::Relaxed));
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}

/// What the crate that is being compiled calls the library. A procedural macro has no `$crate`, but it runs inside
/// rustc, which cargo has told `--extern NAME=FILE`.
fn library() -> String {
    let name = std::env::args_os().find_map(|argument| {
        let (name, file) = argument.to_str()?.split_once('=')?;
        let is_library = file.rsplit('/').next()?.starts_with("libwarpwatch_device-");
        is_library.then(|| name.to_owned())
    });
    name.unwrap_or_else(|| "warpwatch_device".into())
}

fn parse(code: &str) -> TokenStream {
    code.parse().expect("the code is valid Rust")
}

/// This crate's manifest and its one Rust file, as an array of strings.
#[doc(hidden)]
#[proc_macro]
pub fn __source(_: TokenStream) -> TokenStream {
    let files = [include_str!("../Cargo.toml"), include_str!("lib.rs")];
    parse(&format!("{files:?}"))
}

/// Calls `name!{[first] rest}`. Only a declarative macro can lend unstable features to its caller.
fn delegate(name: &str, first: TokenStream, rest: TokenStream) -> TokenStream {
    let mut input = TokenStream::from(TokenTree::from(Group::new(Delimiter::Bracket, first)));
    input.extend(rest);
    let mut call = parse(&format!("::{}::{name}!", library()));
    call.extend([TokenTree::from(Group::new(Delimiter::Brace, input))]);
    call
}
