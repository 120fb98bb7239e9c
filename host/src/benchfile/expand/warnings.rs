//! What is allowed in a bench file, but probably not meant.

use std::collections::{BTreeMap, HashSet};

use super::reduced_work::NoLighter;
use crate::benchfile::spec::Spec;
use crate::benchfile::spec::kernel::KernelSpec;
use crate::benchfile::syntax::diagnostic::{BenchText, Diagnostic};
use crate::plan::{Buffer, Comparison, Fill};

/// In file order, and each once, however many configurations give it.
#[derive(Default)]
pub(crate) struct Warnings(BTreeMap<(usize, String), Diagnostic>);

impl Warnings {
    pub fn add(&mut self, warning: Diagnostic) {
        self.0.entry((warning.start(), warning.reason())).or_insert(warning);
    }

    pub(super) fn no_lighter(&mut self, spec: &Spec, kernel: &KernelSpec, why: NoLighter) {
        let Some((param, span)) = &spec.work else { return };
        let work = &spec.params().names[*param];
        let name = &kernel.name;
        let (cause, cure) = match why {
            NoLighter::Unchanged => {
                ("is the same with less", "use it in `grid`, `args`, `symbols` or `defines`")
            }
            NoLighter::NoValue => ("isn't valid with less", "raise it, or round counts with ceil()"),
        };
        let message = format!("the launch of `{name}` {cause} `{work}`, so its scaling can't be checked");
        self.add(Diagnostic::at(span, message).help(cure));
    }

    /// In TOML, a key that follows `[params]` is a param, whatever it was meant to be.
    pub fn about_params(&mut self, spec: &Spec) {
        for (key, param) in spec.unset_keys().filter_map(|key| Some((key, spec.params().find(key)?))) {
            let warning = Diagnostic::at(spec.params().span(param), format!("`{key}` is only a param here"));
            self.add(warning.help("to set it, move it to the top of the file, before any [table]"));
        }
    }

    pub fn about_choices(&mut self, spec: &Spec) {
        for choice in spec.space.choices.0.iter().filter(|choice| !choice.is_used) {
            let name = &choice.name;
            let (problem, cure) = match name.to_ascii_lowercase().as_str() {
                "require" | "against" | "problem" => (
                    "is only a choice here",
                    "to set it, move it to the top of the file, before any [table]".to_owned(),
                ),
                _ => ("is a choice that nothing uses", format!("write {{{name}}} where its word goes")),
            };
            self.add(Diagnostic::at(&choice.span, format!("`{name}` {problem}")).help(cure));
        }
    }

    pub fn about_buffers(&mut self, specs: &[Spec], comparisons: &[Comparison]) {
        let used: HashSet<usize> =
            specs.iter().flat_map(|spec| &spec.kernels).flat_map(KernelSpec::buffers).collect();
        let spec = &specs[0];
        for (index, buffer) in spec.buffers.iter().enumerate() {
            let warning =
                |problem: &str| Diagnostic::at(&buffer.span, format!("buffer `{}` {problem}", buffer.name));
            let mut resolved = comparisons.iter().filter_map(|comparison| comparison.buffers.get(index));
            if !used.contains(&index) {
                self.add(warning("is used by no kernel").help("name it in `args`, or remove it"));
            } else if !buffer.output && resolved.any(is_filled_with_zeros) {
                let cure = "use `fill = \"random\"`, or leave `fill` out if it is scratch space";
                self.add(warning("is an input of all zeros, which can run faster than real data").help(cure));
            }
        }
        if !spec.buffers.iter().any(|buffer| buffer.output) {
            let span = spec.buffers.first().map_or(&spec.kernels[0].name_span, |buffer| &buffer.span);
            let warning =
                Diagnostic::at(span, "no buffer is an output, so the kernels' results can't be checked");
            self.add(warning.help("add `output = true` to those that they write"));
        }
    }

    pub fn shown(&self, file: &BenchText) -> Vec<String> {
        self.0.values().map(|warning| file.warning(warning)).collect()
    }
}

fn is_filled_with_zeros(buffer: &Buffer) -> bool {
    match buffer.fill {
        Some(Fill::Ramp { start, step }) => start == 0.0 && step == 0.0,
        Some(Fill::Random { low, high }) => !buffer.element.is_float() && low == 0.0 && high == 1.0,
        Some(Fill::Normal { .. } | Fill::Data(_) | Fill::Existing) | None => false,
    }
}
