//! How much one configuration holds, counted from the text before anything is copied for it.

use toml::de::DeValue;

use super::argument::MAX_ALIGN;
use crate::base::params::Labels;
use crate::benchfile::syntax::diagnostic::{Checked, Diagnostic};
use crate::benchfile::syntax::document::{Fields, Node};
use crate::benchfile::syntax::holes;
use crate::benchfile::syntax::limits::{BYTES_PER_VALUE, MAX_VALUES};

/// The values in each configuration of the file with these top-level `fields`, and at most these `words`.
pub(super) fn values_per_configuration(fields: &Fields, words: &Labels) -> Checked<usize> {
    let params = fields.table("params")?;
    let buffers = fields.table("buffers")?;
    let kernels = fields.get("kernel").map(Node::items).unwrap_or_default();
    let values_at = |key: &str| fields.get(key).map_or(0, |node| values_in(node, words));

    // Each kernel has its own copy of the file's settings. Its verdict or its refusal may quote any name.
    let inherited: usize = ["include", "defines", "flags"].into_iter().map(values_at).sum();
    let keys = params.iter().chain(&buffers).map(|entry| entry.key.len());
    let longest_name = keys.chain(kernels.first().map(name_length)).max().unwrap_or(0);
    let launches = |kernel: &Node| {
        let entries = kernel.entries().unwrap_or_default();
        let list = entries.iter().find(|entry| entry.key.eq_ignore_ascii_case("launches"));
        list.map_or(1, |list| list.node.items().len())
    };
    let repeated = kernels.iter().map(launches).sum::<usize>() * (inherited + longest_name / BYTES_PER_VALUE);

    // A param has one value at a time, however long its list is.
    let in_params: usize = params.iter().map(|entry| 1 + entry.key.len() / BYTES_PER_VALUE).sum();
    let in_choices: usize =
        words.iter().map(|(name, word)| 1 + (name.len() + word.len()) / BYTES_PER_VALUE).sum();
    let values =
        in_params + in_choices + values_at("name") + values_at("buffers") + values_at("kernel") + repeated;
    if values > MAX_VALUES {
        let message = format!("this file comes to {values} values; the limit is {MAX_VALUES}");
        return Err(Diagnostic::at(&fields.span, message)
            .note("the file's `include`, `defines` and `flags`, and its longest name, count for every kernel")
            .help("shorten those, or split the kernels between files"));
    }
    Ok(values)
}

fn values_in(node: &Node, words: &Labels) -> usize {
    match node.value {
        DeValue::Array(_) => 1 + node.items().iter().map(|item| values_in(item, words)).sum::<usize>(),
        DeValue::Table(table) => {
            let entries = table.iter().map(|(key, value)| {
                let value = Node::new(value);
                let bytes = key.get_ref().len() + padding(key.get_ref(), &value);
                values_in(&value, words) + bytes / BYTES_PER_VALUE
            });
            entries.sum()
        }
        DeValue::String(text) => {
            let added: usize = holes::names(text).filter_map(|name| words.get(name)).map(String::len).sum();
            1 + (node.span.len() + added) / BYTES_PER_VALUE
        }
        _ => 1 + node.span.len() / BYTES_PER_VALUE,
    }
}

/// The most zeros that a struct's `align` puts before and after it.
fn padding(key: &str, value: &Node) -> usize {
    if !key.eq_ignore_ascii_case("align") {
        return 0;
    }
    let stated = value.value.as_integer().and_then(|it| u32::from_str_radix(it.as_str(), it.radix()).ok());
    2 * stated.unwrap_or(MAX_ALIGN).min(MAX_ALIGN) as usize
}

fn name_length(kernel: &Node) -> usize {
    let entries = kernel.entries().unwrap_or_default();
    let is_name = |key: &str| key.eq_ignore_ascii_case("name") || key.eq_ignore_ascii_case("entry");
    entries.iter().filter(|entry| is_name(entry.key)).map(|entry| entry.node.span.len()).max().unwrap_or(0)
}
