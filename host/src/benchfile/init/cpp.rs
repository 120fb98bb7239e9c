//! What the text of a CUDA C++ source shows: its functions, its constants and its launches.
//!
//! This is no compiler. Where the text isn't plain it gives no answer, and the guess comes from the PTX instead.

mod arithmetic;
mod launch;
mod outline;
mod preprocess;
mod scope;
pub(super) mod tokens;
mod variables;

use std::collections::HashMap;
use std::path::Path;

pub(super) use self::arithmetic::Count;
pub(super) use self::launch::WrittenLaunch;
pub(super) use self::outline::{Function, Side};
use self::preprocess::Macro;
use self::tokens::{Token, spell};
use super::declaration::{self, Declared};
use crate::toolchain::BuildOptions;

#[derive(Default)]
pub(super) struct Source {
    /// In the order of their definitions.
    pub functions: Vec<Function>,
    /// The names of the headers that it includes.
    pub headers: Vec<String>,
    /// `None` where a macro has several definitions, so that its value depends on an `#if`.
    macros: HashMap<String, Option<Macro>>,
    /// The statements outside any function.
    globals: Vec<Token>,
}

impl Source {
    /// Reads `text`, and the user's own headers that it includes from `folder` or through `options`.
    pub fn read(text: &str, folder: &Path, options: &BuildOptions) -> Self {
        let mut source = Self::default();
        let code = preprocess::run(&mut source, text, folder, options);
        outline::read(&mut source, &code);
        source
    }

    /// The definition of the kernel with this demangled name and number of parameters.
    pub fn kernel(&self, name: &str, params: usize) -> Option<&Function> {
        self.functions.iter().find(|function| {
            function.side == Side::Kernel && function.is_called(name) && function.params.len() == params
        })
    }

    /// `function`, and those of this source that it calls, directly or not. Launches aren't followed.
    pub fn reached_from<'a>(&'a self, function: &'a Function) -> Vec<&'a Function> {
        let mut reached = vec![function];
        let mut next = 0;
        while let Some(&caller) = reached.get(next) {
            for callee in self.functions.iter().filter(|callee| callee.side != Side::Kernel) {
                if !reached.iter().any(|known| std::ptr::eq(*known, callee)) && caller.calls(callee) {
                    reached.push(callee);
                }
            }
            next += 1;
        }
        reached
    }

    /// A parameter or a variable, with the aliases in its type resolved.
    pub fn declared(&self, written: &[Token]) -> Declared {
        const MAX_ALIAS_DEPTH: usize = 4;
        let mut resolved = written.to_vec();
        for _ in 0..MAX_ALIAS_DEPTH {
            let parts = resolved.iter().map(|word| self.alias(word).unwrap_or(std::slice::from_ref(word)));
            resolved = parts.flatten().take(written.len() + 64).cloned().collect();
        }
        Declared { text: spell(written), ..declaration::cpp(&spell(&resolved)) }
    }

    /// The declaration of the `__constant__` variable `name`.
    pub fn constant(&self, name: &str) -> Option<Declared> {
        let name = bare(name);
        let statement = self.statements().find(|statement| {
            statement.iter().any(|word| word == "__constant__") && statement.iter().any(|word| word == name)
        })?;
        let first = statement.split(|token| token == "," || token == "[").next()?;
        let is_qualifier = |word: &&Token| matches!(word.as_str(), "__constant__" | "__device__" | "static");
        let written: Vec<_> = first.iter().filter(|word| !is_qualifier(word)).cloned().collect();
        Some(Declared { name: Some(name.to_owned()), ..self.declared(&written) })
    }

    fn statements(&self) -> impl Iterator<Item = &[Token]> {
        self.globals.split(|token| token == ";")
    }

    /// What a `#define`, a `typedef` or a `using` makes `word` stand for.
    fn alias(&self, word: &str) -> Option<&[Token]> {
        if let Some(Some(Macro { params: None, body })) = self.macros.get(word) {
            return Some(body);
        }
        self.statements().find_map(|statement| match statement {
            [typedef, meaning @ .., name] if typedef == "typedef" && name == word => Some(meaning),
            [using, name, _, meaning @ ..] if using == "using" && name == word => Some(meaning),
            _ => None,
        })
    }
}

/// A name without its namespace and template arguments.
pub(super) fn bare(name: &str) -> &str {
    name.split('<').next().unwrap_or(name).rsplit("::").next().unwrap_or(name)
}

#[cfg(test)]
mod tests;
