//! `[choices]`: lists of words. A word is written into the file's texts before they are read, so any key may hold one.

use toml::de::DeValue;

use crate::base::params::Labels;
use crate::benchfile::syntax::diagnostic::{Checked, Diagnostic, Fault, Span};
use crate::benchfile::syntax::document::{Entry, Fields, Node};
use crate::benchfile::syntax::expression::is_name;
use crate::benchfile::syntax::holes;
use crate::benchfile::syntax::limits::MAX_WORD_LENGTH;

/// The top-level keys under which `{name}` stands for a word.
const FILLED_KEYS: [&str; 5] = ["include", "defines", "flags", "buffers", "kernel"];

pub(crate) struct Choice {
    pub name: String,
    pub span: Span,
    pub words: Vec<String>,
    pub is_used: bool,
    /// An input or an output names it, so it changes what is computed.
    pub changes_problem: bool,
}

pub(crate) struct Choices(pub Vec<Choice>);

impl Choices {
    pub fn read(fields: &Fields, params: &[String]) -> Checked<Self> {
        let used = holes::names_in(FILLED_KEYS.iter().filter_map(|key| fields.get(key)));
        let buffers = fields.table("buffers")?;
        let buffers = buffers.iter().map(|buffer| &buffer.node);
        let in_problem = holes::names_in(buffers.filter(|buffer| buffer.has("fill") || buffer.has("output")));
        let mut choices = Vec::new();
        for Entry { key, key_span, node } in fields.table("choices")? {
            if !is_name(key) {
                let mistake = Diagnostic::at(&key_span, format!("`{key}` can't be a choice's name"));
                return Err(mistake.help("use letters, digits and `_`, starting with a letter"));
            }
            if params.iter().any(|param| param == key) {
                let mistake = Diagnostic::at(&key_span, format!("`{key}` is both a choice and a param"));
                return Err(mistake.help("rename one of them"));
            }
            let words: Vec<_> = node.items().iter().map(word).collect::<Checked<_>>()?;
            check_words(key, &words).map_err(|Fault { problem, cure }| node.mistake(problem).help(cure))?;
            choices.push(Choice {
                name: key.to_owned(),
                span: key_span,
                words,
                is_used: used.contains(key),
                changes_problem: in_problem.contains(key),
            });
        }
        Ok(Self(choices))
    }

    /// How many combinations there are of the choices that do, or don't, change the problem.
    pub fn combinations(&self, changes_problem: bool) -> usize {
        let choices = self.0.iter().filter(|choice| choice.changes_problem == changes_problem);
        choices.fold(1, |count, choice| count.saturating_mul(choice.words.len()))
    }

    /// The words in one combination of each kind. The last list in the file varies fastest.
    pub fn labels(&self, mut of_problem: usize, mut of_code: usize) -> Labels {
        let mut labels = Labels::new();
        for Choice { name, words, changes_problem, .. } in self.0.iter().rev() {
            let rest = if *changes_problem { &mut of_problem } else { &mut of_code };
            labels.insert(name.clone(), words[*rest % words.len()].clone());
            *rest /= words.len();
        }
        labels.reverse();
        labels
    }

    /// Those of `labels` that are swept, and whose choice is `wanted`.
    pub fn swept(&self, labels: &Labels, wanted: impl Fn(&Choice) -> bool) -> Labels {
        let swept = self.0.iter().filter(|choice| choice.words.len() > 1 && wanted(choice));
        swept.map(|choice| (choice.name.clone(), labels[&choice.name].clone())).collect()
    }

    /// The longest word of each.
    pub fn longest(&self) -> Labels {
        let longest = |choice: &Choice| choice.words.iter().max_by_key(|word| word.len()).cloned();
        self.0.iter().map(|choice| (choice.name.clone(), longest(choice).unwrap_or_default())).collect()
    }
}

impl Choice {
    /// Replaces the words with those from the command line.
    pub fn set(&mut self, words: &[String]) -> Result<(), Fault> {
        check_words(&self.name, words)?;
        self.words = words.to_vec();
        Ok(())
    }
}

fn word(node: &Node) -> Checked<String> {
    let word = node.value.as_str().map(str::to_owned);
    word.ok_or_else(|| node.expected("a word in quotes").help("a list of numbers goes in [params]"))
}

fn check_words(name: &str, words: &[String]) -> Result<(), Fault> {
    if words.is_empty() {
        return Err(Fault { problem: format!("`{name}` has no words"), cure: "list at least one".into() });
    }
    let mut seen = std::collections::HashSet::new();
    for word in words {
        let fault = match () {
            () if word.trim().is_empty() => "an empty word".to_owned(),
            () if word.len() > MAX_WORD_LENGTH => format!("a word of more than {MAX_WORD_LENGTH} bytes"),
            // Braces would be read again, as a param's value.
            () if word.contains(['{', '}']) => format!("a word with braces, `{word}`"),
            () if !seen.insert(word) => format!("the word `{word}` twice"),
            () => continue,
        };
        return Err(Fault {
            problem: format!("`{name}` can't have {fault}"),
            cure: "change it, or leave it out".into(),
        });
    }
    Ok(())
}

/// Writes the words into a whole document.
pub(super) fn write_in(document: &mut DeValue, labels: &Labels) {
    let DeValue::Table(top) = document else { return };
    for (key, value) in top.iter_mut() {
        let key = key.get_ref().to_ascii_lowercase();
        match (key.as_str(), value.get_mut()) {
            ("kernel", DeValue::Array(kernels)) => {
                kernels.iter_mut().for_each(|kernel| write_in_kernel(kernel.get_mut(), labels));
            }
            ("kernel", kernel) => write_in_kernel(kernel, labels),
            (key, value) if FILLED_KEYS.contains(&key) => holes::fill(value, labels),
            _ => {}
        }
    }
}

/// A kernel has one name in every configuration, even if it takes that name from its entry.
fn write_in_kernel(kernel: &mut DeValue, labels: &Labels) {
    let DeValue::Table(table) = kernel else { return };
    let find = |wanted: &str| table.iter().find(|(key, _)| key.get_ref().eq_ignore_ascii_case(wanted));
    if let (None, Some((key, entry))) = (find("name"), find("entry").or_else(|| find("call"))) {
        let name = toml::Spanned::new(key.span(), "name".into());
        let entry = entry.clone();
        table.insert(name, entry);
    }
    for (_, value) in table.iter_mut().filter(|(key, _)| !key.get_ref().eq_ignore_ascii_case("name")) {
        holes::fill(value.get_mut(), labels);
    }
}
