//! What kernels and programs are called.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::run::{Command, Trace};
use crate::base::text::shortened;
use crate::code::{demangle, param_types};
use crate::results::short_name;

/// A verdict has two names in one line.
const LONGEST: usize = 48;

/// Demangled. One that is too long to read keeps the part that tells it apart.
pub(super) fn of_kernel(symbol: &str) -> String {
    let name = demangle(symbol).replace("(anonymous namespace)::", "");
    match name.split_once('<') {
        Some(_) if name.len() > LONGEST => short_name(&name).to_owned(),
        _ => name,
    }
}

/// A program's kernels that only their parameters tell apart.
pub(super) struct Overloads<'a>(HashMap<&'a str, String>);

impl<'a> Overloads<'a> {
    pub fn of(trace: &'a Trace) -> Self {
        let symbols: HashSet<_> = trace.kernels.iter().map(|kernel| &*kernel.identity.symbol).collect();
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for symbol in symbols {
            by_name.entry(demangle(symbol)).or_default().push(symbol);
        }
        let with_list = |symbol| Some((symbol, format!("({})", param_types(symbol)?.join(", "))));
        let namesakes = by_name.into_values().filter(|all| all.len() > 1);
        let lists = namesakes.map(|all| Vec::from_iter(all.into_iter().filter_map(with_list)));
        Self(lists.filter(|all| all.iter().any(|(_, list)| *list != all[0].1)).flatten().collect())
    }

    /// Such as `(__half*, int)`. Empty for a kernel whose name is its own.
    pub fn params(&self, symbol: &str) -> &str {
        self.0.get(symbol).map_or("", String::as_str)
    }

    pub fn name(&self, symbol: &str) -> String {
        of_kernel(symbol) + self.params(symbol)
    }
}

/// The shortest names that tell commands apart: their files, the words in which they differ, or their numbers.
pub(super) fn of_commands(commands: &[Command]) -> Vec<String> {
    let all: Vec<_> = commands.iter().map(Command::words).collect();
    let file = |word: &String| {
        Path::new(word).file_name().map_or(word.clone(), |name| name.to_string_lossy().into())
    };
    let own_words = |words: &Vec<String>| {
        let own = words
            .iter()
            .enumerate()
            .filter(|&(at, word)| all.iter().any(|other| other.get(at) != Some(word)));
        let own = Vec::from_iter(own.map(|(_, word)| word.trim_start_matches("./"))).join(" ");
        shortened(&if own.is_empty() { file(&words[0]) } else { own }, LONGEST)
    };
    let files: Vec<_> = all.iter().map(|words| file(&words[0])).collect();
    let numbered = files.iter().zip(1..).map(|(file, number)| format!("{file} #{number}")).collect();
    let are_distinct = |names: &Vec<String>| HashSet::<_>::from_iter(names).len() == names.len();
    [files, all.iter().map(own_words).collect()].into_iter().find(are_distinct).unwrap_or(numbered)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_named_by_what_differs() {
        let names = |lines: [&str; 2]| of_commands(&lines.map(|line| Command::split(line).unwrap()));
        assert_eq!(names(["./old 4096", "build/new 4096"]), ["old", "new"]);
        assert_eq!(names(["python a.py -n 4", "python b.py -n 4"]), ["a.py", "b.py"]);
        assert_eq!(names(["./app", "./app --fast"]), ["app", "--fast"]);
        assert_eq!(names(["./app", "./app"]), ["app #1", "app #2"]);
    }
}
