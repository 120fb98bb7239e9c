//! A function's body: its instructions, with branches tied to their labels.

use std::collections::HashMap;

use super::declaration::{Declaration, declarations};
use super::statements::{Statement, Statements};
use super::{Files, Problem, classify};
use crate::code::instruction::{Flow, Instruction, SourceLine, split_list};

/// Braces nest two or three deep in real code.
const MAX_DEPTH: usize = 1000;

/// Labels are private to their braces, since inline assembly repeats them.
#[derive(Default)]
struct Scope {
    labels: HashMap<String, usize>,
    /// Branches whose label is yet to be found.
    wanted: Vec<(usize, String)>,
}

#[derive(Default)]
pub(super) struct Body {
    pub instructions: Vec<Instruction>,
    pub variables: Vec<Declaration>,
}

/// Reads up to the brace that closes the function that began on line `start`.
pub(super) fn read(
    statements: &mut Statements,
    files: &Files,
    symbol: &str,
    start: u32,
) -> Result<Body, Problem> {
    let mut body = Body::default();
    let (mut scope, mut outer) = (Scope::default(), Vec::new());
    let (mut source, mut last_label) = (None, String::new());
    let mut tables: HashMap<String, Vec<String>> = HashMap::new();
    loop {
        let next = statements.next()?;
        let (line, statement) =
            next.ok_or_else(|| Problem::cut_short(start, &format!("the body of {symbol}")))?;
        match statement {
            Statement::Open(_) if outer.len() == MAX_DEPTH => {
                return Err(Problem::at(line, format!("braces nest more than {MAX_DEPTH} deep")));
            }
            Statement::Open(header) if header.contains(".entry") => {
                return Err(Problem::at(start, format!("the body of {symbol} lacks its closing brace")));
            }
            Statement::Open(_) => outer.push(std::mem::take(&mut scope)),
            Statement::Close => {
                let missing = scope.resolve(&mut body.instructions);
                match (outer.pop(), missing.first()) {
                    (Some(parent), _) => scope = parent,
                    (None, None) => return Ok(body),
                    (None, Some((at, label))) => {
                        let line = body.instructions[*at].position;
                        return Err(Problem::at(line, format!("{symbol} has no label {label} to branch to")));
                    }
                }
                scope.wanted.extend(missing);
            }
            Statement::Label(label) => {
                scope.labels.insert(label.clone(), body.instructions.len());
                last_label = label;
            }
            Statement::Text(text) => match text.trim_end().split_once(' ').unwrap_or((text.trim_end(), "")) {
                ("" | ".reg" | ".param" | ".pragma", _) => {}
                (".loc", rest) => source = source_line(rest, files).or(source),
                (".branchtargets", list) => {
                    tables.insert(last_label.clone(), split_list(list).into_iter().map(Into::into).collect());
                }
                _ if text.starts_with('.') => body.variables.extend(declarations(&text)),
                _ => {
                    let mut instruction = Instruction::new(text.trim_end(), line);
                    instruction.source = source.clone();
                    instruction.class = classify::class(&instruction);
                    instruction.flow = classify::flow(&instruction);
                    if let (Flow::Jump(_), Some(&label)) = (&instruction.flow, instruction.operands().last())
                    {
                        let labels = tables.get(label).cloned().unwrap_or_else(|| vec![label.to_owned()]);
                        scope.wanted.extend(labels.into_iter().map(|label| (body.instructions.len(), label)));
                    }
                    body.instructions.push(instruction);
                }
            },
        }
    }
}

impl Scope {
    /// Ties branches to this scope's labels, and returns those that must look further out.
    fn resolve(&mut self, instructions: &mut [Instruction]) -> Vec<(usize, String)> {
        self.wanted.retain(|(at, label)| match (self.labels.get(label), &mut instructions[*at].flow) {
            (Some(&target), Flow::Jump(targets)) => {
                targets.push(target);
                false
            }
            _ => true,
        });
        std::mem::take(&mut self.wanted)
    }
}

fn source_line(loc: &str, files: &Files) -> Option<SourceLine> {
    let mut fields = loc.split([' ', ',']);
    let file = files.get(fields.next()?)?.clone();
    Some(SourceLine { file, line: fields.next()?.parse().ok().filter(|&line| line > 0)? })
}
