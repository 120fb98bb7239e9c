//! `[[kernel]]`: one launch, a list of them, or a call of a host function.

use std::path::Path;

use super::buffer::BufferSpec;
use super::recipe::{RecipeSpec, Settings};
use super::step::{self, Step, StepSpec};
use crate::base::arch::Arch;
use crate::benchfile::syntax::diagnostic::{Checked, Span};
use crate::benchfile::syntax::document::{Fields, Node};
use crate::benchfile::syntax::limits::MAX_ITEMS;
use crate::benchfile::syntax::number::Scope;

const OWN_KEYS: [&str; 4] = ["name", "check", "call", "launches"];
const RECIPE_KEYS: [&str; 4] = ["source", "include", "defines", "flags"];

pub(crate) struct KernelSpec {
    pub name: String,
    pub name_span: Span,
    /// False if it is meant to give other output than the rest.
    pub is_checked: bool,
    /// At least one.
    pub steps: Vec<StepSpec>,
}

/// A candidate that has yet to meet its compiled code: one for each of its spec's steps.
pub(crate) type Draft = Vec<Step>;

impl KernelSpec {
    pub fn read(
        node: &Node,
        defaults: &Settings,
        params: &[String],
        buffers: &[BufferSpec],
        folder: &Path,
    ) -> Checked<Self> {
        let fields =
            node.fields(&[&OWN_KEYS[..], &RECIPE_KEYS, &step::LAUNCH_KEYS].concat()).map_err(|mistake| {
                match ["work", "bytes", "flops", "rtol", "atol", "against", "require"]
                    .into_iter()
                    .find(|key| node.has(key))
                {
                    Some(key) => {
                        mistake.note(format!("`{key}` belongs at the top of the file, before any [table]"))
                    }
                    None => mistake,
                }
            })?;
        let lacking = if fields.get("launches").is_some() { "name" } else { "entry" };
        let name = ["name", "entry", "call"].into_iter().find_map(|key| fields.get(key));
        let name = name.ok_or_else(|| fields.missing(lacking, "\"my_kernel\""))?;
        let recipe = || RecipeSpec::read(&fields, &fields, defaults, params, folder);
        let steps = match (fields.get("call"), fields.get("launches")) {
            (Some(function), _) => {
                let unusable = step::LAUNCH_KEYS.into_iter().filter(|&key| key != "args").chain(["launches"]);
                refuse(&fields, unusable, "the host function makes its own launches", "leave it out")?;
                vec![StepSpec::call(function, &fields, recipe()?, params, buffers)?]
            }
            (None, Some(list)) => {
                refuse(
                    &fields,
                    step::LAUNCH_KEYS,
                    "this kernel has `launches`",
                    "move it into each of them",
                )?;
                let inherited = Settings::read(&fields, params, folder)?.or(defaults);
                let launch = |item: &Node| {
                    let own = item.fields(&[&RECIPE_KEYS[..], &step::LAUNCH_KEYS].concat())?;
                    let recipe = match RECIPE_KEYS.iter().any(|key| own.get(key).is_some()) {
                        true => RecipeSpec::read(
                            if own.get("source").is_some() { &own } else { &fields },
                            &own,
                            &inherited,
                            params,
                            folder,
                        )?,
                        false => recipe()?,
                    };
                    StepSpec::launch(own.required("entry", "\"my_kernel\"")?, &own, recipe, params, buffers)
                };
                let items = list.items();
                if !(1..=MAX_ITEMS).contains(&items.len()) {
                    let message =
                        format!("this list has {} launches, and it takes from 1 to {MAX_ITEMS}", items.len());
                    return Err(list
                        .mistake(message)
                        .help("write each as { entry = …, grid = …, block = …, args = […] }"));
                }
                items.iter().map(launch).collect::<Checked<_>>()?
            }
            (None, None) => vec![StepSpec::launch(
                fields.get("entry").unwrap_or(name),
                &fields,
                recipe()?,
                params,
                buffers,
            )?],
        };
        Ok(Self {
            name: name.text()?.to_owned(),
            name_span: name.span.clone(),
            is_checked: fields.optional("check", Node::flag)?.unwrap_or(true),
            steps,
        })
    }

    /// The buffers that it names, by their place in the file.
    pub fn buffers(&self) -> Vec<usize> {
        self.steps.iter().flat_map(StepSpec::buffers).collect()
    }

    /// Fails past the limits that hold whatever the code.
    pub fn draft(&self, scope: &Scope, buffers: &[BufferSpec], arch: Arch) -> Checked<Draft> {
        self.steps.iter().map(|step| step.resolve(scope, buffers, arch)).collect()
    }
}

fn refuse<'a>(
    fields: &Fields,
    keys: impl IntoIterator<Item = &'a str>,
    why: &str,
    cure: &str,
) -> Checked<()> {
    match keys.into_iter().find_map(|key| Some((key, fields.get(key)?))) {
        Some((key, node)) => Err(node.mistake(format!("`{key}` can have no effect: {why}")).help(cure)),
        None => Ok(()),
    }
}
