//! Collects a source's macros and headers, and splices the user's own headers into it.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Source;
use super::tokens::{self, Token};
use crate::toolchain::ptx_text::clean;

#[derive(Clone, PartialEq)]
pub(crate) struct Macro {
    pub params: Option<Vec<Token>>,
    pub body: Vec<Token>,
}

/// The code outside directives. Both sides of an `#if` stay, except those of `#if 0`.
pub(super) fn run(
    source: &mut Source,
    text: &str,
    folder: Option<&Path>,
    includes: &[PathBuf],
) -> Vec<Token> {
    let mut reader = Reader { source, includes, seen: HashSet::new(), code: Vec::new() };
    reader.file(text, folder);
    reader.code
}

struct Reader<'a> {
    source: &'a mut Source,
    includes: &'a [PathBuf],
    seen: HashSet<PathBuf>,
    code: Vec<Token>,
}

impl Reader<'_> {
    fn file(&mut self, text: &str, folder: Option<&Path>) {
        let mut depth_in_if_0 = 0;
        for line in tokens::logical_lines(text) {
            let directive = line.trim_start().strip_prefix('#').map(str::trim_start);
            let parts = directive.map(|text| {
                text.split_at(text.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(text.len()))
            });
            match parts.map(|(name, rest)| (name, rest.trim())) {
                Some(("if" | "ifdef" | "ifndef", _)) if depth_in_if_0 > 0 => depth_in_if_0 += 1,
                Some(("endif", _)) if depth_in_if_0 > 0 => depth_in_if_0 -= 1,
                Some(("else" | "elif", _)) if depth_in_if_0 == 1 => depth_in_if_0 = 0,
                _ if depth_in_if_0 > 0 => {}
                Some(("if", "0")) => depth_in_if_0 = 1,
                Some(("define", definition)) => self.define(definition),
                Some(("include", header)) => self.include(header.trim_matches(['"', '<', '>']), folder),
                Some(_) => {}
                None => self.code.extend(tokens::split(&line)),
            }
        }
    }

    fn define(&mut self, definition: &str) {
        let tokens = tokens::split(definition);
        let Some((name, rest)) = tokens.split_first() else { return };
        let takes_params = definition.strip_prefix(name).is_some_and(|after| after.starts_with('('));
        let defined = match tokens::bracketed(rest).filter(|_| takes_params) {
            Some((list, body)) => Macro { params: Some(tokens::items(list).concat()), body: body.to_vec() },
            None => Macro { params: None, body: rest.to_vec() },
        };
        let known = self.source.macros.entry(name.clone()).or_insert_with(|| Some(defined.clone()));
        known.take_if(|earlier| *earlier != defined);
    }

    fn include(&mut self, header: &str, folder: Option<&Path>) {
        self.source.headers.push(header.to_owned());
        let folders = folder.into_iter().chain(self.includes.iter().map(PathBuf::as_path));
        let found =
            folders.filter_map(|folder| folder.join(header).canonicalize().ok()).find(|it| it.is_file());
        if let Some(path) = found
            && self.seen.insert(path.clone())
            && let Ok(bytes) = fs::read(&path)
        {
            self.file(&clean(&bytes), path.parent());
        }
    }
}
