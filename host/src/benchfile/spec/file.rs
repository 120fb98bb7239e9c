//! A whole bench file, read and with every name in it resolved.

use std::path::Path;
use std::sync::Arc;

use toml::Spanned;
use toml::de::DeValue;

use super::buffer::{BufferSpec, tolerance};
use super::choices::write_in;
use super::kernel::KernelSpec;
use super::params::ParamTable;
use super::recipe::Settings;
use super::size;
use super::space::Space;
use crate::base::params::{Labels, describe_with};
use crate::benchfile::syntax::diagnostic::{BenchText, Checked, Diagnostic, Span};
use crate::benchfile::syntax::document::{self, Fields, Node};
use crate::benchfile::syntax::limits::MAX_ITEMS;
use crate::benchfile::syntax::number::{Number, Scope};
use crate::plan::Comparison;

const KEYS: [&str; 16] = [
    "name", "work", "problem", "bytes", "flops", "rtol", "atol", "against", "require", "include", "defines",
    "flags", "params", "choices", "buffers", "kernel",
];

/// Which kernel each of the others is judged against.
#[derive(Clone, Copy)]
enum Against {
    First,
    Previous,
}

const AGAINST: [(&str, Against); 2] = [("first", Against::First), ("previous", Against::Previous)];

/// A bench file that is valid TOML, and has yet to be given its choices' words.
pub(crate) struct Outline<'a>(Spanned<DeValue<'a>>);

impl<'a> Outline<'a> {
    pub fn parse(file: &'a BenchText) -> Checked<Self> {
        document::parse(&file.text).map(Self)
    }

    fn fields(&self) -> Checked<Fields<'_>> {
        Node::new(&self.0).fields(&KEYS)
    }

    pub fn space(&self) -> Checked<Space> {
        Space::read(&self.fields()?)
    }

    pub fn kernels(&self) -> usize {
        self.fields().ok().and_then(|fields| Some(fields.get("kernel")?.items().len())).unwrap_or(0)
    }

    /// The most that a configuration holds.
    pub fn values_per_configuration(&self, space: &Space) -> Checked<usize> {
        size::values_per_configuration(&self.fields()?, &space.choices.longest())
    }

    /// The file with these words. Data files that need converting are written to `scratch`.
    pub fn spec(
        &self,
        space: &Arc<Space>,
        labels: Labels,
        file: &BenchText,
        scratch: &Path,
    ) -> Checked<Spec> {
        if labels.is_empty() {
            return Spec::read(&self.fields()?, space, labels, file, scratch);
        }
        let mut worded = Self(self.0.clone());
        write_in(worded.0.get_mut(), &labels);
        let note = format!("with {}", describe_with(&labels, &Default::default()));
        Spec::read(&worded.fields()?, space, labels, file, scratch).map_err(|mistake| mistake.note(note))
    }
}

/// The file, with one word for each choice.
pub(crate) struct Spec {
    pub name: String,
    pub space: Arc<Space>,
    pub labels: Labels,
    against: Against,
    /// The param that run time should grow with, and where the file says so.
    pub work: Option<(usize, Span)>,
    bytes: Option<Number>,
    flops: Option<Number>,
    /// `rtol` and `atol`.
    tolerance: [Option<Number>; 2],
    pub buffers: Vec<BufferSpec>,
    pub kernels: Vec<KernelSpec>,
}

impl Spec {
    fn read(
        fields: &Fields,
        space: &Arc<Space>,
        labels: Labels,
        file: &BenchText,
        scratch: &Path,
    ) -> Checked<Self> {
        let params = &space.params;
        let names = &params.names;
        let folder = file.folder();
        let number = |key| fields.optional(key, |node| Number::read(node, names));
        let work = fields.optional("work", |node| {
            let name = node.text()?.trim();
            let unknown = || Diagnostic::unknown(&node.span, "param", name, names.iter().map(String::as_str));
            Ok((params.find(name).ok_or_else(unknown)?, node.span.clone()))
        })?;
        let stem = || file.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let buffers = fields.table("buffers")?;
        let buffers: Vec<_> = buffers
            .iter()
            .map(|entry| BufferSpec::read(entry, names, folder, scratch))
            .collect::<Checked<_>>()?;
        Ok(Self {
            name: fields.optional("name", Node::text)?.map_or_else(stem, str::to_owned),
            work,
            bytes: number("bytes")?,
            flops: number("flops")?,
            tolerance: [number("rtol")?, number("atol")?],
            kernels: kernels(fields, names, &buffers, folder)?,
            buffers,
            against: fields
                .optional("against", |node| node.keyword("baseline", &AGAINST))?
                .unwrap_or(Against::First),
            space: space.clone(),
            labels,
        })
    }

    pub fn params(&self) -> &ParamTable {
        &self.space.params
    }

    /// The kernel that this one is judged against.
    pub fn baseline_of(&self, kernel: usize) -> Option<usize> {
        kernel.checked_sub(1).map(|previous| match self.against {
            Against::First => 0,
            Against::Previous => previous,
        })
    }

    /// The top-level keys that take a number or a param, and that the file leaves out.
    pub fn unset_keys(&self) -> impl Iterator<Item = &'static str> {
        let [rtol, atol] = &self.tolerance;
        let numbers = [("bytes", &self.bytes), ("flops", &self.flops), ("rtol", rtol), ("atol", atol)];
        let unset = numbers.into_iter().filter(|(_, number)| number.is_none()).map(|(key, _)| key);
        unset.chain(self.work.is_none().then_some("work"))
    }

    /// The swept params that change what is computed.
    pub fn problem(&self) -> Vec<usize> {
        // Scratch space and partial results may follow the launch's shape. With no inputs, they are the problem.
        let has_inputs = self.buffers.iter().any(BufferSpec::is_filled);
        let inputs = self.buffers.iter().filter(|buffer| buffer.is_filled() || !has_inputs);
        let stated = self.bytes.iter().chain(&self.flops).flat_map(Number::params);
        let work = self.work.iter().map(|work| work.0).chain(self.space.problem.iter().copied());
        self.params()
            .swept_behind(&inputs.flat_map(BufferSpec::params).chain(stated).chain(work).collect::<Vec<_>>())
    }

    /// Fills in what the kernels of one configuration share.
    pub fn set_up(&self, comparison: &mut Comparison, scope: &Scope) -> Checked<()> {
        let amount =
            |number: &Option<Number>, what| number.as_ref().map(|it| it.amount(scope, what)).transpose();
        comparison.bytes = amount(&self.bytes, "`bytes`")?;
        comparison.flops = amount(&self.flops, "`flops`")?;
        comparison.tolerance = tolerance(&self.tolerance, scope)?;
        comparison.buffers =
            self.buffers.iter().map(|buffer| buffer.resolve(scope)).collect::<Checked<_>>()?;
        Ok(())
    }
}

fn kernels(
    fields: &Fields,
    params: &[String],
    buffers: &[BufferSpec],
    folder: &Path,
) -> Checked<Vec<KernelSpec>> {
    let nodes = fields.get("kernel").map(Node::items).unwrap_or_default();
    if nodes.is_empty() {
        let cure = "add one, or let `warpwatch init FILE` write a bench file from your kernels";
        return Err(Diagnostic::at(&fields.span, "this bench file has no [[kernel]]").help(cure));
    }
    if let Some(extra) = nodes.get(MAX_ITEMS) {
        return Err(extra.mistake(format!("this file has {} kernels; the limit is {MAX_ITEMS}", nodes.len())));
    }
    let defaults = Settings::read(fields, params, folder)?;
    let mut kernels: Vec<KernelSpec> = Vec::new();
    for node in &nodes {
        let kernel = KernelSpec::read(node, &defaults, params, buffers, folder)?;
        if kernels.iter().any(|earlier| earlier.name == kernel.name) {
            let mistake = Diagnostic::at(
                &kernel.name_span,
                format!("an earlier kernel is named `{}` too", kernel.name),
            );
            return Err(mistake.help("give each kernel a `name` of its own; they may share an `entry`"));
        }
        kernels.push(kernel);
    }
    Ok(kernels)
}
