//! Checks `args` and `symbols` against what the compiled kernel declares.

use super::warnings::Warnings;
use crate::base::element::{Element, cpp_type, little_endian};
use crate::base::text::count;
use crate::benchfile::spec::argument::{Argument, Kind, MAX_ALIGN, WORD};
use crate::benchfile::spec::scalar::{converts_exactly, decode, integer_range};
use crate::benchfile::spec::step::Named;
use crate::benchfile::syntax::diagnostic::{Checked, Diagnostic, Span};
use crate::code::{KernelFacts, ModuleFacts, Param, ParamKind, Variable};
use crate::plan::{Buffer, Contents, Part, Symbol, Value};
use crate::toolchain::NumberType;

/// One value for each of the kernel's parameters. `span` is the whole list's.
pub(super) fn arguments(
    args: &[Argument],
    span: &Span,
    kernel: &KernelFacts,
    buffers: &[Buffer],
) -> Checked<Vec<Value>> {
    let shown = |mistake: Diagnostic| mistake.note(format!("the signature is {}", signature(kernel)));
    let mut given: Vec<Argument> = Vec::new();
    for argument in args {
        // rustc passes a slice as one parameter, and Rust-CUDA as an address and a length.
        match kernel.params.get(given.len()) {
            Some(param) if argument.kind == Kind::Slice && param.bytes as usize == WORD => {
                given.extend(argument.halves())
            }
            _ => given.push(argument.clone()),
        }
    }
    let slice_hint = || {
        given.iter().zip(&kernel.params).find_map(|(argument, param)| slice_cure(argument, param, buffers))
    };
    if given.len() != kernel.params.len() {
        let wanted = count(kernel.params.len() as u32, "parameter");
        let name = &kernel.name;
        let message = format!("`{name}` takes {wanted}, but `args` gives {}", given.len());
        let cure = slice_hint().unwrap_or_else(|| count_cure(kernel, given.len()).to_owned());
        return Err(shown(Diagnostic::at(span, message)).help(cure));
    }
    let fitted = given.into_iter().zip(&kernel.params).enumerate().map(|(index, (mut argument, param))| {
        if argument.kind == Kind::Struct {
            argument.pad_to(param.align.min(MAX_ALIGN) as usize);
        }
        if fits(&argument, param) {
            return Ok(argument.value);
        }
        let name = &kernel.name;
        let wanted = describe(param);
        let found = argument.describe();
        let message = format!("parameter {} of `{name}` is `{wanted}`, but this is {found}", index + 1);
        let cure = slice_cure(&argument, param, buffers).unwrap_or_else(|| cure(param));
        Err(shown(Diagnostic::at(&argument.span, message)).help(cure))
    });
    fitted.collect()
}

/// Refuses a number that would reach `function` as another value. Its parameter has one of these types.
pub(super) fn check_conversion(argument: &Argument, types: &[NumberType], function: &str) -> Checked<()> {
    let (Kind::Scalar(from), [Part::Bytes(bytes)]) = (argument.kind, &argument.value.0[..]) else {
        return Ok(());
    };
    let bits = little_endian(bytes);
    let (real, whole) = decode(from, bits);
    let changes_it = |to: &&NumberType| match **to {
        NumberType::Bool => !matches!(whole, Some(0 | 1)),
        NumberType::Of(to) => !converts_exactly(from, bits, to),
    };
    // An overload for its own type is the one that is chosen.
    let Some(to) = types.iter().find(changes_it).filter(|_| !types.contains(&NumberType::Of(from))) else {
        return Ok(());
    };
    let (name, cure) = match *to {
        NumberType::Bool => ("bool", "write \"bool:true\" or \"bool:false\"".to_owned()),
        NumberType::Of(to) if to.is_float() => {
            (to.name(), format!("to have it rounded, write \"{}:VALUE\"", to.name()))
        }
        NumberType::Of(to) => {
            let (low, high) = integer_range(to).into_inner();
            (to.name(), format!("give a whole number from {low} to {high}, or change the parameter's type"))
        }
    };
    let value = whole.filter(|_| !from.is_float()).map_or(real.to_string(), |whole| whole.to_string());
    let message = format!("`{function}` takes this argument as {name}, which can't hold {value}");
    Err(Diagnostic::at(&argument.span, message).help(cure))
}

/// A kernel is given an integer's bytes, so one of the right size may still be read as another value.
pub(super) fn check_signs(args: &[Argument], kernel: &KernelFacts) -> Checked<()> {
    for (argument, param) in args.iter().zip(&kernel.params) {
        let is_integer = matches!(argument.kind, Kind::Scalar(element) if !element.is_float());
        let integer = |letter| Element::named(&format!("{letter}{}", 8 * argument.size)).map(NumberType::Of);
        let declared =
            match param.cpp_type.as_deref().filter(|_| is_integer && param.kind == ParamKind::Integer) {
                // Whether a plain `char` has a sign depends on the host.
                None | Some("char") => None,
                Some("bool") => Some(NumberType::Bool),
                Some(written) if written.contains("unsigned") => integer('u'),
                Some(_) => integer('i'),
            };
        check_conversion(argument, declared.as_slice(), &kernel.name)?;
    }
    Ok(())
}

/// Warns of a buffer of one float type that the kernel takes as another. Integers and vectors may stand for any.
pub(super) fn compare_float_types(
    args: &[Argument],
    kernel: &KernelFacts,
    buffers: &[Buffer],
    warnings: &mut Warnings,
) {
    for (argument, param) in args.iter().zip(&kernel.params) {
        let (Kind::Buffer(buffer) | Kind::Inside(buffer)) = argument.kind else { continue };
        let Buffer { name, element, .. } = &buffers[buffer];
        let written = param.cpp_type.as_deref().unwrap_or_default();
        let pointee = written.split([' ', '*']).find(|word| *word != "const").unwrap_or_default();
        let is_other = |other: &Element| other.is_float() && other != element && cpp_type(*other) == pointee;
        if let Some(wanted) = Element::ALL.into_iter().find(is_other).filter(|_| element.is_float()) {
            let problem =
                format!("`{}` takes `{written}`, but `{name}` holds {}", kernel.name, element.name());
            let cure = format!("give the buffer `type = \"{}\"`, or change the kernel", wanted.name());
            warnings.add(Diagnostic::at(&argument.span, problem).help(cure));
        }
    }
}

fn fits(argument: &Argument, param: &Param) -> bool {
    let is_float = matches!(argument.kind, Kind::Scalar(element) if element.is_float());
    let suits = match param.kind {
        _ if argument.kind == Kind::Struct => true,
        ParamKind::Float => is_float,
        // Compilers carry floats of 8 and 16 bits as integers.
        ParamKind::Integer => !is_float || argument.size <= 2,
        ParamKind::Pointer => !matches!(argument.kind, Kind::Scalar(_) | Kind::Texture),
        ParamKind::Aggregate | ParamKind::Unknown => true,
    };
    suits && argument.size == param.bytes as usize
}

fn slice_cure(argument: &Argument, param: &Param, buffers: &[Buffer]) -> Option<String> {
    let Kind::Buffer(buffer) = argument.kind else { return None };
    let name = &buffers[buffer].name;
    (param.bytes as usize == 2 * WORD).then(|| {
        format!(
            "for a Rust slice write {{ slice = {name:?} }}, and for a struct list its fields: [{name:?}, …]"
        )
    })
}

fn count_cure(kernel: &KernelFacts, given: usize) -> &'static str {
    let missing = kernel.params.get(given..).unwrap_or_default();
    if matches!(missing.len(), 1 | 2) && missing.iter().all(|param| param.bytes as usize == WORD) {
        "give one value for each; Triton adds scratch pointers to the end of a kernel's own, and each takes \"null\""
    } else {
        "give one value for each, in order"
    }
}

fn cure(param: &Param) -> String {
    let bits = 8 * u64::from(param.bytes);
    match param.kind {
        ParamKind::Float => format!("write \"f{bits}:VALUE\""),
        ParamKind::Pointer => "name a buffer, or write \"null\"".to_owned(),
        ParamKind::Integer => format!("write \"u{bits}:VALUE\" or \"i{bits}:VALUE\""),
        ParamKind::Aggregate => {
            format!("list all its fields, which take {} bytes, as in [\"x\", \"u32:n\"]", param.bytes)
        }
        ParamKind::Unknown if bits == 64 => "name a buffer, or write a value of a 64-bit type".to_owned(),
        ParamKind::Unknown => format!("write a value of a {bits}-bit type"),
    }
}

pub(crate) fn describe(param: &Param) -> String {
    if let Some(written) = &param.cpp_type {
        return written.clone();
    }
    let bits = 8 * u64::from(param.bytes);
    match param.kind {
        ParamKind::Float => format!("f{bits}"),
        ParamKind::Pointer => "pointer".to_owned(),
        ParamKind::Integer => format!("int{bits}"),
        ParamKind::Aggregate | ParamKind::Unknown => format!("{} bytes", param.bytes),
    }
}

fn signature(kernel: &KernelFacts) -> String {
    format!("{}({})", kernel.name, kernel.params.iter().map(describe).collect::<Vec<_>>().join(", "))
}

pub(super) fn variable<'a>(symbol: &Named<Argument>, module: &'a ModuleFacts) -> Checked<&'a Variable> {
    let found = module
        .variables
        .iter()
        .find(|variable| variable.symbol == symbol.name || variable.name == symbol.name);
    let known = module.variables.iter().map(|variable| &*variable.name);
    found.ok_or_else(|| Diagnostic::unknown(&symbol.span, "constant or global variable", &symbol.name, known))
}

pub(super) fn symbol(
    symbol: &Named<Argument>,
    variable: &Variable,
    buffers: &[Buffer],
    warnings: &mut Warnings,
) -> Checked<Symbol> {
    let Named { name, value: argument, .. } = symbol;
    let (contents, size) = match argument.kind {
        Kind::Buffer(buffer) => (Contents::Buffer(buffers[buffer].name.clone()), buffers[buffer].size().0),
        _ => (Contents::Value(argument.value.clone()), argument.size as u64),
    };
    let room = variable.bytes;
    let may_be_short = matches!(argument.kind, Kind::Buffer(_) | Kind::Struct);
    if size > room || size < room && !may_be_short {
        let mistake =
            Diagnostic::at(&argument.span, format!("`{name}` holds {room} bytes, but this has {size}"));
        return Err(
            mistake.help("a buffer's name stands for its contents; for its address, put the name in a list")
        );
    }
    if size < room {
        warnings.add(Diagnostic::at(
            &argument.span,
            format!("this sets only the first {size} of the {room} bytes of `{name}`"),
        ));
    }
    Ok(Symbol { name: variable.symbol.clone(), contents })
}
