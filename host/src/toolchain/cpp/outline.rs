//! Finds the functions that a source defines outside any class.

use super::tokens::{self, LITERAL, Token, is_name};
use super::{Source, bare};

pub(crate) struct Function {
    /// With its namespaces.
    pub name: String,
    pub space: ExecutionSpace,
    /// The names of its template's parameters, if it is one.
    pub template: Option<Vec<Token>>,
    pub params: Vec<Vec<Token>>,
    pub body: Vec<Token>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ExecutionSpace {
    Host,
    Kernel,
    Device,
}

impl Function {
    /// Whether `name`, with or without namespaces and template arguments, may be this function's.
    pub fn is_called(&self, name: &str) -> bool {
        let name = name.split('<').next().unwrap_or(name).replace("(anonymous namespace)::", "");
        self.name.strip_suffix(&name).is_some_and(|outer| outer.is_empty() || outer.ends_with("::"))
    }

    pub fn mentions(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.body.iter().any(|token| is_wanted(token))
    }

    pub(super) fn calls(&self, callee: &Self) -> bool {
        let name = bare(&callee.name);
        self.body.windows(2).any(|pair| pair[0] == name && (pair[1] == "(" || pair[1] == "<"))
    }

    /// The arguments of each call to a function whose name passes `is_wanted`.
    pub fn calls_to(&self, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = Vec<&[Token]>> {
        let names = self.body.iter().enumerate().filter(move |(_, name)| is_wanted(name));
        names.filter_map(|(at, _)| Some(tokens::items(tokens::bracketed(&self.body[at + 1..])?.0)))
    }
}

pub(super) fn read(source: &mut Source, mut code: &[Token]) {
    // An `extern "C"` block and an anonymous namespace add nothing to a name.
    let mut namespaces: Vec<String> = Vec::new();
    while let Some(end) = code.iter().position(|token| matches!(token.as_str(), "{" | "}" | ";")) {
        let (lead, rest) = code.split_at(end);
        code = &rest[1..];
        let namespace = lead.iter().position(|word| word == "namespace");
        match rest[0].as_str() {
            "}" => drop(namespaces.pop()),
            ";" => source.globals.extend(lead.iter().chain(&rest[..1]).cloned()),
            _ if lead.last().is_some_and(|last| last == LITERAL) => namespaces.push(String::new()),
            _ if namespace.is_some() => namespaces.extend(namespace.map(|at| lead[at + 1..].concat())),
            _ => {
                let Some((body, after)) = tokens::bracketed(rest) else { return };
                code = after;
                match function(source, &namespaces, lead, body) {
                    Some(function) => source.functions.push(function),
                    // An enum's values are constants. A class's members aren't in scope outside it.
                    None if lead.iter().any(|word| word == "enum") => {
                        source.globals.extend(body.iter().cloned().chain([";".to_owned()]));
                    }
                    None if lead.iter().any(|word| word == "struct" || word == "class") => {}
                    // A member function or an operator.
                    None if lead.iter().any(|token| token == "(")
                        && lead.last().is_some_and(|it| it != "=") => {}
                    None => source.globals.extend(lead.iter().chain(&rest[..body.len() + 2]).cloned()),
                }
            }
        }
    }
}

/// The function whose definition is `lead` and then `body`, if that is what they are.
fn function(source: &Source, namespaces: &[String], lead: &[Token], body: &[Token]) -> Option<Function> {
    let lead = lead.strip_suffix(&["noexcept".to_owned()]).unwrap_or(lead);
    let closes_lead = |&at: &usize| tokens::bracketed(&lead[at..]).is_some_and(|(_, after)| after.is_empty());
    let open = (0..lead.len()).rev().filter(|&at| lead[at] == "(").find(closes_lead)?;
    let (name, qualifiers) = lead[..open].split_last().filter(|(name, _)| is_name(name))?;
    if qualifiers.last().is_none_or(|last| matches!(last.as_str(), "::" | ":" | "," | "=")) {
        return None;
    }
    let has = |qualifier: &str| {
        let stands_for_it = |word| source.alias(word).is_some_and(|it| it.iter().any(|it| it == qualifier));
        qualifiers.iter().any(|word| word == qualifier || stands_for_it(word))
    };
    let space = match (has("__global__"), has("__device__")) {
        (true, _) => ExecutionSpace::Kernel,
        (false, true) => ExecutionSpace::Device,
        (false, false) => ExecutionSpace::Host,
    };
    let template = qualifiers.iter().position(|word| word == "template").map(|at| {
        let list = qualifiers[at + 1..].split(|token| token == ">").next().unwrap_or_default();
        tokens::items(list).into_iter().filter_map(|item| declared_name(item).cloned()).collect()
    });
    let params = tokens::parameters(&lead[open + 1..lead.len() - 1]).into_iter();
    let path = namespaces.iter().filter(|namespace| !namespace.is_empty()).chain([name]);
    Some(Function {
        name: path.cloned().collect::<Vec<_>>().join("::"),
        space,
        template,
        params: params.map(<[Token]>::to_vec).collect(),
        body: body.to_vec(),
    })
}

/// The last word before any default value.
pub(crate) fn declared_name(param: &[Token]) -> Option<&Token> {
    param.split(|token| token == "=" || token == "[").next()?.last()
}
