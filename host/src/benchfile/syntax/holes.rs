//! `{name}` in a text, where a choice's word goes.

use std::collections::HashSet;

use toml::de::DeValue;

use super::document::Node;
use crate::base::params::Labels;

/// What each pair of braces holds.
pub(crate) fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split('{').skip(1).filter_map(|part| Some(part.split_once('}')?.0))
}

/// The same for every text in these values.
pub(crate) fn names_in<'n, 'a: 'n>(nodes: impl Iterator<Item = &'n Node<'a>>) -> HashSet<&'a str> {
    let mut found = HashSet::new();
    let mut waiting: Vec<_> = nodes.map(|node| node.value).collect();
    while let Some(value) = waiting.pop() {
        match value {
            DeValue::String(text) => found.extend(names(text)),
            DeValue::Array(items) => waiting.extend(items.iter().map(|item| item.get_ref())),
            DeValue::Table(table) => waiting.extend(table.values().map(|value| value.get_ref())),
            _ => {}
        }
    }
    found
}

/// Fills every text in `value`. Braces that name no choice stay as they are.
pub(crate) fn fill(value: &mut DeValue, labels: &Labels) {
    match value {
        DeValue::String(text) => *text = filled(text, labels).into(),
        DeValue::Array(items) => items.iter_mut().for_each(|item| fill(item.get_mut(), labels)),
        DeValue::Table(table) => table.iter_mut().for_each(|(_, value)| fill(value.get_mut(), labels)),
        _ => {}
    }
}

fn filled(text: &str, labels: &Labels) -> String {
    let mut parts = text.split('{');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}').and_then(|(name, rest)| Some((labels.get(name)?, rest))) {
            Some((word, rest)) => filled.extend([word, rest]),
            None => filled.extend(["{", part]),
        }
    }
    filled
}
