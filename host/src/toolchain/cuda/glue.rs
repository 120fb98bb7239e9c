//! The C++ that follows a user's source to call its host functions, and the table that it leaves in the library.

use std::fmt::Write;
use std::ops::Range;

use object::{Object, ObjectSection};

use crate::base::element::{Element, cpp_type, little_endian};
use crate::base::module::HOST_ENTRY;

/// The section that holds the table.
const TABLE: &str = ".warpwatch";
const WORD: usize = size_of::<u32>();
/// In the order of their bits in the table.
const NUMBER_TYPES: [NumberType; 15] = {
    use Element::*;
    use NumberType::{Bool, Of};
    [
        Bool,
        Of(U8),
        Of(I8),
        Of(U16),
        Of(I16),
        Of(U32),
        Of(I32),
        Of(U64),
        Of(I64),
        Of(F32),
        Of(F64),
        Of(F16),
        Of(Bf16),
        Of(F8e4m3),
        Of(F8e5m2),
    ]
};

/// A function as the user spells it, and the types of its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct HostSignature {
    pub function: String,
    pub args: Vec<HostType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum HostType {
    Pointer(Element),
    Null,
    Scalar(Element),
    Texture,
    /// Of this many bytes.
    Struct(usize),
    /// The entry is given no argument for it.
    Stream,
}

/// The type of a parameter that takes a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NumberType {
    Bool,
    Of(Element),
}

impl HostSignature {
    /// Stands for the file in the compiler's complaints about this call.
    pub(super) fn site(&self) -> String {
        format!("the call of '{}'", self.function)
    }

    /// Those that the entry is given.
    fn given(&self) -> impl Iterator<Item = &HostType> {
        self.args.iter().filter(|arg| **arg != HostType::Stream)
    }
}

impl HostType {
    fn in_cpp(self) -> String {
        match self {
            Self::Pointer(element) => format!("{}*", cpp_type(element)),
            Self::Null => "std::nullptr_t".into(),
            Self::Scalar(element) => cpp_type(element).into(),
            Self::Texture => "cudaTextureObject_t".into(),
            Self::Struct(bytes) => format!("warpwatch_glue::struct_of_bytes<{bytes}>"),
            Self::Stream => "cudaStream_t".into(),
        }
    }
}

pub(super) fn text(calls: &[&HostSignature]) -> String {
    let mut definitions = String::new();
    let mut types = String::new();
    let mut cases = String::new();
    for (index, call) in calls.iter().enumerate() {
        let namespace = format!("warpwatch_call_{index}");
        let mut values = String::new();
        let mut checks = String::new();
        let mut given = 0;
        for (at, arg) in call.args.iter().enumerate() {
            let parameter = parameter_types(&namespace, &call.args, at);
            checks += &check(*arg, at, &parameter);
            let _ = match arg {
                HostType::Stream => write!(values, ", cudaStreamPerThread"),
                HostType::Null => write!(values, ", nullptr"),
                _ => write!(values, ", warpwatch_glue::read<{}>(args[{given}])", arg.in_cpp()),
            };
            if *arg != HostType::Stream {
                let _ =
                    write!(types, ", {}", if matches!(arg, HostType::Scalar(_)) { &parameter } else { "0" });
                given += 1;
            }
        }
        let _ = write!(cases, "case {index}: {namespace}::warpwatch_try(0{values}); break; ");
        definitions += &include_str!("glue_call.cuh")
            .replace("$SITE", &call.site())
            .replace("$NAMESPACE", &namespace)
            .replace("$CHECKS", &checks)
            .replace("$FUNCTION", &call.function);
    }
    let headers = [("__half", "cuda_fp16.h"), ("__nv_bfloat16", "cuda_bf16.h"), ("__nv_fp8", "cuda_fp8.h")];
    let needed = headers.iter().filter(|(kind, _)| cases.contains(kind));
    let includes: String = needed.map(|(_, header)| format!("#include <{header}>\n")).collect();
    let glue = include_str!("glue.cuh")
        .replace("$ENTRY", HOST_ENTRY)
        .replace("$TABLE", TABLE)
        .replace("$TYPES", &types)
        .replace("$CASES", &cases)
        .replace("$CALLS", &definitions);
    format!("#line 1 \"warpwatch's glue\"\n{includes}{glue}")
}

/// A constant with a bit for each type of number that the parameter for `args[at]` may have.
fn parameter_types(namespace: &str, args: &[HostType], at: usize) -> String {
    let [before, after] = [&args[..at], &args[at + 1..]]
        .map(|args| args.iter().map(|arg| arg.in_cpp()).collect::<Vec<_>>().join(", "));
    format!(
        "warpwatch_glue::parameter<{namespace}::warpwatch_probe, warpwatch_glue::list<{before}>, \
         warpwatch_glue::list<{after}>>::types"
    )
}

/// Refuses the conversions that C++ allows and that lose any value.
fn check(arg: HostType, at: usize, types: &str) -> String {
    let bits = |wanted: &[NumberType]| -> u32 {
        NUMBER_TYPES.iter().zip(0..).filter(|(it, _)| wanted.contains(it)).map(|(_, bit)| 1 << bit).sum()
    };
    let (condition, problem) = match arg {
        HostType::Pointer(_) | HostType::Stream => (
            format!("{types} != {}", bits(&[NumberType::Bool])),
            "is an address, and its parameter is a bool",
        ),
        HostType::Texture => {
            let wide = bits(&[Element::U64, Element::I64].map(NumberType::Of));
            (format!("!{types} || {types} & {wide}"), "is a texture, and its parameter can't hold one")
        }
        _ => return String::new(),
    };
    format!("static_assert({condition}, \"argument {} {problem}\");\n", at + 1)
}

/// The library that was built for several calls, whose entry makes the one that its table names.
pub(super) struct Library {
    bytes: Vec<u8>,
    table: Range<usize>,
}

impl Library {
    pub fn read(bytes: Vec<u8>, calls: &[&HostSignature]) -> Option<Self> {
        let (start, length) = object::File::parse(&*bytes).ok()?.section_by_name(TABLE)?.file_range()?;
        let words = 1 + calls.iter().flat_map(|call| call.given()).count();
        let table = start as usize..start as usize + words * WORD;
        (table.len() as u64 <= length && table.end <= bytes.len()).then_some(Self { bytes, table })
    }

    /// A copy that makes this call. As a module of its own, it shares no static variable with the others.
    pub fn making(&self, call: usize) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        bytes[self.table.start..][..WORD].copy_from_slice(&(call as u32).to_le_bytes());
        bytes
    }

    /// For each of a call's arguments but the stream, the types of number that it may be converted to.
    pub fn parameters(&self, calls: &[&HostSignature], call: usize) -> Vec<Vec<NumberType>> {
        let earlier = 1 + calls[..call].iter().flat_map(|call| call.given()).count();
        let words =
            self.bytes[self.table.clone()].chunks(WORD).skip(earlier).take(calls[call].given().count());
        let types = |bits: u64| {
            NUMBER_TYPES.iter().zip(0..).filter(|(_, bit)| bits >> bit & 1 == 1).map(|(it, _)| *it).collect()
        };
        words.map(little_endian).map(types).collect()
    }
}
