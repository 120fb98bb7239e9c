//! TOML values that know their place in the file. Keys and keywords match in any letter case.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::diagnostic::{Checked, Diagnostic, Span};
use super::limits::MAX_ITEMS;

pub(crate) fn parse(text: &str) -> Checked<Spanned<DeValue<'_>>> {
    match DeTable::parse(text) {
        Ok(table) => Ok(Spanned::new(0..0, DeValue::Table(table.into_inner()))),
        Err(cause) => {
            let span = cause.span().unwrap_or(0..0);
            let mistake = Diagnostic::at(&span, format!("this is not valid TOML: {}", cause.message()));
            Err(match look_alike(text, span.start) {
                Some(kind) => mistake.help(format!("this line has {kind}; type a plain one in its place")),
                None => mistake,
            })
        }
    }
}

/// Text pasted from a web page looks right on the line that holds `offset`, so the parser's message misleads.
fn look_alike(text: &str, offset: usize) -> Option<&'static str> {
    let start = text.get(..offset)?.rfind('\n').map_or(0, |newline| newline + 1);
    text[start..].lines().next()?.chars().find_map(|character| match character {
        '‘' | '’' | '“' | '”' => Some("a curly quote"),
        _ if character.is_whitespace() && !character.is_ascii() => Some("a no-break or other special space"),
        _ => None,
    })
}

#[derive(Clone)]
pub(crate) struct Node<'a> {
    pub value: &'a DeValue<'a>,
    pub span: Span,
}

/// One `key = value` of a table.
pub(crate) struct Entry<'a> {
    pub key: &'a str,
    pub key_span: Span,
    pub node: Node<'a>,
}

impl<'a> Node<'a> {
    pub fn new(value: &'a Spanned<DeValue<'a>>) -> Self {
        Self { value: value.get_ref(), span: value.span() }
    }

    pub fn mistake(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(&self.span, message)
    }

    /// This value is of the wrong TOML type.
    pub fn expected(&self, what: &str) -> Diagnostic {
        let found = match self.value {
            DeValue::String(_) => "text",
            DeValue::Integer(_) | DeValue::Float(_) => "a number",
            DeValue::Boolean(_) => "a boolean",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.mistake(format!("expected {what}, found {found}"))
    }

    pub fn text(&self) -> Checked<&'a str> {
        let text = self.value.as_str().ok_or_else(|| self.expected("text in quotes"))?;
        if text.trim().is_empty() {
            return Err(self.mistake("this text is empty").help("fill it in, or leave it out"));
        }
        Ok(text)
    }

    pub fn flag(&self) -> Checked<bool> {
        self.value.as_bool().ok_or_else(|| self.expected("`true` or `false`, without quotes"))
    }

    /// The meaning of the one of `words` that this text is.
    pub fn keyword<T: Copy>(&self, kind: &str, words: &[(&str, T)]) -> Checked<T> {
        let text = self.text()?.trim();
        let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|word| word.1);
        found.ok_or_else(|| Diagnostic::unknown(&self.span, kind, text, words.iter().map(|word| word.0)))
    }

    /// A list's items. Any other value is a list of one.
    pub fn items(&self) -> Vec<Self> {
        match self.value {
            DeValue::Array(items) => items.iter().map(Self::new).collect(),
            _ => vec![self.clone()],
        }
    }

    /// The entries of a table whose keys are the user's names, in file order.
    pub fn entries(&self) -> Checked<Vec<Entry<'a>>> {
        let table = self.value.as_table().ok_or_else(|| self.expected("a table"))?;
        if table.len() > MAX_ITEMS {
            return Err(
                self.mistake(format!("this table has {} entries; the limit is {MAX_ITEMS}", table.len()))
            );
        }
        let mut entries: Vec<Entry> = table
            .iter()
            .map(|(key, value)| Entry { key: key.get_ref(), key_span: key.span(), node: Self::new(value) })
            .collect();
        entries.sort_by_key(|entry| entry.key_span.start);
        Ok(entries)
    }

    /// A table that may have only the `known` keys.
    pub fn fields(&self, known: &[&str]) -> Checked<Fields<'a>> {
        let entries = self.entries()?;
        for (index, Entry { key, key_span, .. }) in entries.iter().enumerate() {
            if !known.iter().any(|known| known.eq_ignore_ascii_case(key)) {
                return Err(Diagnostic::unknown(key_span, "key", key, known.iter().copied()));
            }
            if let Some(twin) = entries[..index].iter().find(|twin| twin.key.eq_ignore_ascii_case(key)) {
                let message = format!("`{key}` and `{}` are one key, in different letter case", twin.key);
                return Err(Diagnostic::at(key_span, message).help("keep to one spelling"));
            }
        }
        Ok(Fields { entries, span: self.span.clone() })
    }

    /// Whether this is a table with that key.
    pub fn has(&self, key: &str) -> bool {
        self.value
            .as_table()
            .is_some_and(|table| table.keys().any(|own| own.get_ref().eq_ignore_ascii_case(key)))
    }
}

/// A table whose keys are all known.
pub(crate) struct Fields<'a> {
    entries: Vec<Entry<'a>>,
    pub span: Span,
}

impl<'a> Fields<'a> {
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.entries.iter().find(|entry| entry.key.eq_ignore_ascii_case(key)).map(|entry| &entry.node)
    }

    pub fn optional<T>(&self, key: &str, read: impl FnOnce(&Node<'a>) -> Checked<T>) -> Checked<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// Every item of a list that may be left out.
    pub fn list<T>(&self, key: &str, read: impl FnMut(&Node<'a>) -> Checked<T>) -> Checked<Vec<T>> {
        self.get(key).map(Node::items).unwrap_or_default().iter().map(read).collect()
    }

    /// Every entry of a table that may be left out.
    pub fn table(&self, key: &str) -> Checked<Vec<Entry<'a>>> {
        Ok(self.optional(key, Node::entries)?.unwrap_or_default())
    }

    pub fn required(&self, key: &str, example: &str) -> Checked<&Node<'a>> {
        self.get(key).ok_or_else(|| self.missing(key, example))
    }

    pub fn missing(&self, key: &str, example: &str) -> Diagnostic {
        Diagnostic::at(&self.span, format!("`{key}` is missing"))
            .help(format!("add it, as in `{key} = {example}`"))
    }
}
