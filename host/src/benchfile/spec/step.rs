//! One launch of a kernel, or one call of a host function.

use super::argument::{Argument, ArgumentSpec, Kind};
use super::buffer::BufferSpec;
use super::recipe::{Recipe, RecipeSpec};
use super::shape::{Shape, ShapeSpec};
use crate::base::arch::Arch;
use crate::benchfile::syntax::diagnostic::{Checked, Span};
use crate::benchfile::syntax::document::{Fields, Node};
use crate::benchfile::syntax::number::{Scope, Template, over_params};
use crate::toolchain::{HostSignature, HostType};

pub(super) const LAUNCH_KEYS: [&str; 8] =
    ["entry", "grid", "block", "shared_bytes", "cluster", "cooperative", "args", "symbols"];

pub(crate) struct StepSpec {
    /// The kernel, or the function.
    entry: Template,
    pub entry_span: Span,
    pub recipe: RecipeSpec,
    /// None for a call.
    pub shape: Option<ShapeSpec>,
    /// None stands for a call's stream.
    args: Vec<Option<ArgumentSpec>>,
    pub args_span: Span,
    symbols: Vec<Named<ArgumentSpec>>,
}

/// One of `symbols`.
#[derive(Clone, PartialEq)]
pub(crate) struct Named<T> {
    pub name: String,
    pub span: Span,
    pub value: T,
}

/// A step in one configuration.
#[derive(Clone, PartialEq)]
pub(crate) struct Step {
    pub recipe: Recipe,
    pub entry: String,
    pub shape: Option<Shape>,
    pub args: Vec<Argument>,
    pub symbols: Vec<Named<Argument>>,
}

impl StepSpec {
    pub(super) fn launch(
        entry: &Node,
        fields: &Fields,
        recipe: RecipeSpec,
        params: &[String],
        buffers: &[BufferSpec],
    ) -> Checked<Self> {
        let argument = |node: &Node| ArgumentSpec::read(node, params, buffers);
        let symbols = fields.table("symbols")?.into_iter().map(|entry| {
            Ok(Named { name: entry.key.to_owned(), value: argument(&entry.node)?, span: entry.key_span })
        });
        Ok(Self {
            shape: Some(ShapeSpec::read(fields, params)?),
            args: fields.list("args", |node| argument(node).map(Some))?,
            symbols: symbols.collect::<Checked<_>>()?,
            ..Self::named(entry, fields, recipe, params)?
        })
    }

    pub(super) fn call(
        function: &Node,
        fields: &Fields,
        recipe: RecipeSpec,
        params: &[String],
        buffers: &[BufferSpec],
    ) -> Checked<Self> {
        if !recipe.is_cuda() {
            return Err(function
                .mistake("only a .cu source has host functions")
                .help("name its kernels with `entry`"));
        }
        let is_name_part = |c: char| c.is_alphanumeric() || " _:<>,{}*+-/()".contains(c);
        if !function.text()?.chars().all(is_name_part)
            || function.text()?.split('<').next().is_some_and(|name| name.contains('('))
        {
            let cure =
                "write its name alone, as in `reduce` or `lib::reduce<256>`, and its arguments in `args`";
            return Err(function.mistake("this is not the name of a function").help(cure));
        }
        let is_stream = |node: &Node| {
            let word = node.value.as_str().map(str::trim);
            word.is_some_and(|word| {
                word.eq_ignore_ascii_case("stream") && buffers.iter().all(|buffer| buffer.name != word)
            })
        };
        let argument =
            |node: &Node| (!is_stream(node)).then(|| ArgumentSpec::read(node, params, buffers)).transpose();
        Ok(Self { args: fields.list("args", argument)?, ..Self::named(function, fields, recipe, params)? })
    }

    fn named(entry: &Node, fields: &Fields, recipe: RecipeSpec, params: &[String]) -> Checked<Self> {
        Ok(Self {
            entry: Template::parse(&braced(entry.text()?.trim(), &entry.span, params), &entry.span, params),
            entry_span: entry.span.clone(),
            recipe,
            shape: None,
            args: Vec::new(),
            args_span: fields.get("args").map_or(&fields.span, |args| &args.span).clone(),
            symbols: Vec::new(),
        })
    }

    pub(super) fn buffers(&self) -> Vec<usize> {
        let symbols = self.symbols.iter().map(|symbol| &symbol.value);
        self.args.iter().flatten().chain(symbols).flat_map(ArgumentSpec::buffers).collect()
    }

    pub(super) fn resolve(&self, scope: &Scope, buffers: &[BufferSpec], arch: Arch) -> Checked<Step> {
        let entry = self.entry.fill(scope, "a value in `entry`")?;
        let shape = self.shape.as_ref().map(|shape| shape.resolve(scope)).transpose()?;
        let mut recipe = self.recipe.resolve(&entry, scope)?;
        let args = self
            .args
            .iter()
            .map(|argument| argument.as_ref().map(|argument| argument.resolve(scope, buffers)).transpose());
        let args: Vec<_> = args.collect::<Checked<_>>()?;
        let symbols = self.symbols.iter().map(|Named { name, span, value }| {
            Ok(Named { name: name.clone(), span: span.clone(), value: value.resolve(scope, buffers)? })
        });
        let symbols = symbols.collect::<Checked<_>>()?;
        match self.shape.as_ref().zip(shape) {
            Some((spec, shape)) => spec.check(shape, arch)?,
            None => {
                let args = args.iter().map(|argument| host_type(argument.as_ref(), buffers)).collect();
                recipe = Recipe {
                    instance: None,
                    call: Some(HostSignature { function: entry.clone(), args }),
                    ..recipe
                };
            }
        }
        Ok(Step { recipe, entry, shape, args: args.into_iter().flatten().collect(), symbols })
    }
}

fn host_type(argument: Option<&Argument>, buffers: &[BufferSpec]) -> HostType {
    let Some(argument) = argument else { return HostType::Stream };
    match argument.kind {
        Kind::Buffer(buffer) | Kind::Inside(buffer) => HostType::Pointer(buffers[buffer].element),
        Kind::Null => HostType::Null,
        Kind::Scalar(element) => HostType::Scalar(element),
        Kind::Texture => HostType::Texture,
        Kind::Slice | Kind::Struct => HostType::Struct(argument.size),
    }
}

/// Puts braces round each template argument that is an expression over params: `tile<{side}, float>`.
fn braced(entry: &str, span: &Span, params: &[String]) -> String {
    let Some((name, arguments)) = entry.split_once('<') else { return entry.to_owned() };
    let mut written = format!("{name}<");
    for piece in arguments.split_inclusive(['<', ',', '>']) {
        let argument = piece.trim_end_matches([',', '>']);
        if over_params(argument, span, params).is_some() {
            let lead = argument.len() - argument.trim_start().len();
            let end = &piece[argument.len()..];
            written += &format!("{}{{{}}}{end}", &argument[..lead], argument.trim());
        } else {
            written += piece;
        }
    }
    written
}
