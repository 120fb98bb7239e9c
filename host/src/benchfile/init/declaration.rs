//! Parameters' names and types, as far as a kernel's C++ or Rust declaration shows them.
//!
//! What this misses is guessed from the code instead.

use crate::base::element::Element;
use crate::code::KernelFacts;
use crate::toolchain::cpp::tokens::{self, Token, is_name, spell};
use crate::toolchain::cpp::{Source, bare};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Declared {
    pub name: Option<String>,
    /// As it was written, for comments.
    pub text: String,
    pub element: Option<Element>,
    /// 4 for a `float4`.
    pub lanes: u32,
    pub form: Form,
    pub is_const: bool,
    /// Whether a launch in the source works out its grid from this argument.
    pub sizes_grid: bool,
    /// The integer that a launch in the source passes.
    pub constant: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Form {
    #[default]
    Value,
    Pointer,
    Slice,
    Texture,
    Stream,
}

/// One for each of the kernel's parameters, from those of its definition or else from `text`, which may be empty.
pub(super) fn of(kernel: &KernelFacts, defined: Option<Vec<Declared>>, text: &str) -> Vec<Declared> {
    let count = kernel.params.len();
    let written =
        defined.or_else(|| declarations(text, &kernel.name).into_iter().find(|params| params.len() == count));
    let written = written.unwrap_or_else(|| vec![Declared::default(); count]);
    let merged = kernel.params.iter().zip(written).map(|(param, written)| {
        let name = written.name.clone().or_else(|| param.name.clone().filter(|name| is_name(name)));
        // A mangled name has its macros, aliases and template arguments resolved.
        match param.cpp_type.as_deref().map(cpp) {
            Some(mangled) if written.form != Form::Texture => {
                let text = if written.text.is_empty() { mangled.text.clone() } else { written.text };
                Declared { name, text, ..mangled }
            }
            _ => Declared { name, ..written },
        }
    });
    merged.collect()
}

/// A C++ parameter or variable, with the aliases in its type resolved.
pub(super) fn in_source(source: &Source, written: &[Token]) -> Declared {
    Declared { text: spell(written), ..cpp(&spell(&source.resolved(written))) }
}

/// The parameters of each declaration of the kernel `name`: in Rust, or in C++ whose braces an `#if` unbalances.
fn declarations(text: &str, name: &str) -> Vec<Vec<Declared>> {
    let code: Vec<_> = tokens::logical_lines(text).iter().flat_map(|line| tokens::split(line)).collect();
    let places = (0..code.len()).filter(|&at| code[at] == bare(name));
    let found = places.filter_map(|at| {
        let lead = code[..at].rsplit(|token| matches!(token.as_str(), ";" | "{" | "}")).next()?;
        let is_rust = lead.last()? == "fn";
        let is_kernel = is_rust || lead.iter().any(|word| word == "__global__");
        let (list, _) = tokens::bracketed(&code[at + 1..]).filter(|_| is_kernel && code[at + 1] == "(")?;
        let read = if is_rust { rust } else { cpp };
        Some(tokens::parameters(list).into_iter().map(|parameter| read(&spell(parameter))).collect())
    });
    found.collect()
}

fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| is_name(word)).collect()
}

fn rust(parameter: &str) -> Declared {
    let (pattern, written) = parameter.split_once(':').unwrap_or(("", parameter));
    let written = written.trim();
    let parts = words(written);
    let form = match written.chars().next() {
        Some('&') if written.contains('[') && !written.contains(';') => Form::Slice,
        Some('&' | '*') => Form::Pointer,
        _ if parts.last() == Some(&"Texture") => Form::Texture,
        _ => Form::Value,
    };
    let (scalar, lanes) = parts.last().map_or(("", "1"), |last| last.split_once('x').unwrap_or((last, "1")));
    let element = match scalar {
        "usize" => Some(Element::U64),
        "isize" => Some(Element::I64),
        _ => Element::named(scalar),
    };
    Declared {
        name: words(pattern).last().map(|name| name.to_string()),
        text: parameter.replace("& ", "&").replace("* ", "*").replacen(':', ": ", 1),
        element,
        lanes: lanes.parse().unwrap_or(1),
        form,
        is_const: !parts.contains(&"mut"),
        ..Declared::default()
    }
}

fn cpp(parameter: &str) -> Declared {
    let parameter = parameter.split('=').next().unwrap_or(parameter);
    let mut parts = words(parameter.split('[').next().unwrap_or(parameter));
    parts.retain(|word| !matches!(*word, "const" | "volatile" | "std") && !word.starts_with("__restrict"));
    let name = (parts.len() > 1).then(|| parts[parts.len() - 1]).filter(|&last| cpp_type(&[last]).is_none());
    parts.truncate(parts.len() - usize::from(name.is_some()));
    let form = match parts[..] {
        _ if parameter.contains(['*', '[']) => Form::Pointer,
        ["cudaTextureObject_t"] => Form::Texture,
        ["cudaStream_t" | "CUstream"] => Form::Stream,
        _ => Form::Value,
    };
    let known = cpp_type(&parts).filter(|_| !parameter.contains('<'));
    Declared {
        name: name.map(str::to_owned),
        text: parameter.trim().to_owned(),
        element: known.map(|known| known.0),
        lanes: known.map_or(1, |known| known.1),
        form,
        is_const: words(parameter.split('*').next().unwrap_or(parameter)).contains(&"const"),
        ..Declared::default()
    }
}

/// The element and the lanes of a built-in type.
fn cpp_type(words: &[&str]) -> Option<(Element, u32)> {
    use Element::*;
    let word = words.iter().find(|word| !matches!(**word, "unsigned" | "signed")).or(words.first())?;
    if let Some(sized) = word.strip_suffix("_t") {
        let short =
            sized.replace("uint", "u").replace("int", "i").replace("size", "u64").replace("ptrdiff", "i64");
        return Some((Element::named(&short)?, 1));
    }
    let word = word.trim_start_matches('_').trim_start_matches("nv_");
    if let Some(format) = word.strip_prefix("fp8_") {
        return Some((Element::named(&format!("f8{format}"))?, 1));
    }
    let (scalar, lanes) = match word.strip_suffix(['1', '2', '3', '4']) {
        Some(scalar) => (scalar, word[scalar.len()..].parse().ok()?),
        None => (word, 1),
    };
    let (signed, unsigned) = match scalar.strip_prefix('u').unwrap_or(scalar) {
        "half" => (F16, F16),
        "bfloat16" => (Bf16, Bf16),
        "float" => (F32, F32),
        "double" => (F64, F64),
        "bool" => (U8, U8),
        "char" => (I8, U8),
        "short" => (I16, U16),
        "long" | "longlong" => (I64, U64),
        _ if matches!(scalar, "int" | "uint" | "signed" | "unsigned") => (I32, U32),
        _ => return None,
    };
    Some((if scalar.starts_with('u') || words.contains(&"unsigned") { unsigned } else { signed }, lanes))
}

#[cfg(test)]
mod tests {
    use super::Form::{Pointer, Slice, Value};
    use super::{Element, Form, declarations};

    fn read(source: &str) -> Vec<(String, Option<Element>, u32, Form, bool)> {
        let [params] = &declarations(source, "ns::add<4>")[..] else { panic!("not one declaration") };
        params
            .iter()
            .map(|it| (it.name.clone().unwrap_or_default(), it.element, it.lanes, it.form, it.is_const))
            .collect()
    }

    #[test]
    fn a_rust_declaration_is_read() {
        let source = "/// Not add(a, b).\n#[kernel]\npub unsafe fn add(x: &[f32], y: *mut f32x4, mut n: usize,) { add(1) }";
        let expected = [
            ("x".to_owned(), Some(Element::F32), 1, Slice, true),
            ("y".to_owned(), Some(Element::F32), 4, Pointer, false),
            ("n".to_owned(), Some(Element::U64), 1, Value, true),
        ];
        assert_eq!(read(source), expected);
    }

    #[test]
    fn a_cpp_declaration_is_read() {
        let source = "void add(int);\n__global__ void add(uchar4 const* x, std::int16_t y[], unsigned long long, Pair<int, int> p);";
        let expected = [
            ("x".to_owned(), Some(Element::U8), 4, Pointer, true),
            ("y".to_owned(), Some(Element::I16), 1, Pointer, false),
            (String::new(), Some(Element::U64), 1, Value, false),
            ("p".to_owned(), None, 1, Value, false),
        ];
        assert_eq!(read(source), expected);
    }
}
