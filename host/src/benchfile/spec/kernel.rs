//! `[[kernel]]`, and the launch that it asks for in one configuration.

use std::path::Path;

use super::argument::{Argument, ArgumentSpec};
use super::buffer::BufferSpec;
use super::recipe::{Recipe, RecipeSpec, Settings};
use super::shape::{Shape, ShapeSpec};
use crate::benchfile::syntax::diagnostic::{Checked, Span};
use crate::benchfile::syntax::document::Node;
use crate::benchfile::syntax::number::{Scope, Template, over_params};

const KEYS: [&str; 11] = [
    "name",
    "source",
    "entry",
    "grid",
    "block",
    "shared_bytes",
    "args",
    "symbols",
    "include",
    "defines",
    "flags",
];

pub(crate) struct KernelSpec {
    pub name: String,
    pub name_span: Span,
    entry: Template,
    pub entry_span: Span,
    pub recipe: RecipeSpec,
    pub shape: ShapeSpec,
    args: Vec<ArgumentSpec>,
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

/// A launch that has yet to meet its compiled code.
#[derive(Clone, PartialEq)]
pub(crate) struct Draft {
    pub recipe: Recipe,
    pub entry: String,
    pub shape: Shape,
    pub args: Vec<Argument>,
    pub symbols: Vec<Named<Argument>>,
}

impl KernelSpec {
    pub fn read(
        node: &Node,
        defaults: &Settings,
        params: &[String],
        buffers: &[BufferSpec],
        folder: &Path,
    ) -> Checked<Self> {
        let fields = node.fields(&KEYS).map_err(|mistake| {
            match ["work", "bytes", "flops", "rtol", "atol"].into_iter().find(|key| node.has(key)) {
                Some(key) => {
                    mistake.note(format!("`{key}` belongs at the top of the file, before any [table]"))
                }
                None => mistake,
            }
        })?;
        let name = fields
            .get("name")
            .or(fields.get("entry"))
            .ok_or_else(|| fields.missing("entry", "\"my_kernel\""))?;
        let entry = fields.get("entry").unwrap_or(name);
        let argument = |node: &Node| ArgumentSpec::read(node, params, buffers);
        let symbols = fields.table("symbols")?.into_iter().map(|entry| {
            Ok(Named { name: entry.key.to_owned(), value: argument(&entry.node)?, span: entry.key_span })
        });
        Ok(Self {
            name: name.text()?.to_owned(),
            name_span: name.span.clone(),
            entry: Template::parse(&braced(entry.text()?.trim(), &entry.span, params), &entry.span, params),
            entry_span: entry.span.clone(),
            recipe: RecipeSpec::read(&fields, defaults, params, folder)?,
            shape: ShapeSpec::read(&fields, params)?,
            args: fields.list("args", argument)?,
            args_span: fields.get("args").unwrap_or(node).span.clone(),
            symbols: symbols.collect::<Checked<_>>()?,
        })
    }

    /// The buffers that it names, by their place in the file.
    pub fn buffers(&self) -> Vec<usize> {
        self.args
            .iter()
            .chain(self.symbols.iter().map(|symbol| &symbol.value))
            .flat_map(ArgumentSpec::buffers)
            .collect()
    }

    pub fn draft(&self, scope: &Scope, buffers: &[BufferSpec]) -> Checked<Draft> {
        let entry = self.entry.fill(scope, "a value in `entry`")?;
        let symbols = self.symbols.iter().map(|Named { name, span, value }| {
            Ok(Named { name: name.clone(), span: span.clone(), value: value.resolve(scope, buffers)? })
        });
        Ok(Draft {
            shape: self.shape.resolve(scope)?,
            recipe: self.recipe.resolve(&entry, scope)?,
            entry,
            args: self
                .args
                .iter()
                .map(|argument| argument.resolve(scope, buffers))
                .collect::<Checked<_>>()?,
            symbols: symbols.collect::<Checked<_>>()?,
        })
    }
}

/// Puts braces round each template argument that is an expression over params: `tile<{side}, float>`.
fn braced(entry: &str, span: &Span, params: &[String]) -> String {
    let Some((name, arguments)) = entry.split_once('<') else { return entry.to_owned() };
    let mut written = format!("{name}<");
    for piece in arguments.split_inclusive(['<', ',', '>']) {
        let argument = piece.trim_end_matches([',', '>']);
        if over_params(argument, span, params).is_some() {
            let (lead, end) = (argument.len() - argument.trim_start().len(), &piece[argument.len()..]);
            written += &format!("{}{{{}}}{end}", &argument[..lead], argument.trim());
        } else {
            written += piece;
        }
    }
    written
}
