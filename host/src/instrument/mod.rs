//! Rewrites a kernel's PTX: with probes that count or check what it does, or with one of its costs taken out.

pub(crate) mod counters;
mod forms;
pub(crate) mod hazards;
mod header;
pub(crate) mod laps;
mod loops;
pub(crate) mod sanitize;
mod splice;
#[cfg(test)]
mod tests;
pub(crate) mod timeline;
mod unfused;
pub(crate) mod way_out;
pub(crate) mod what_if;

pub(crate) use header::registers_for;
pub(crate) use loops::Loops;
pub(crate) use unfused::unfused;

use crate::base::element::Element;
use crate::base::instruction::{Code, Dialect, Flow, Function, Instruction};
use crate::base::units::Micros;
use crate::plan::{Buffer, Contents, Launch, MaskTally, Part, Symbol, Value, Work};
use crate::ptx::{Edits, Ptx, declaration};

/// A kernel to rewrite, and the launch that it is rewritten for.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub text: &'a str,
    pub ptx: &'a Ptx,
    /// All that the launch's candidate does.
    pub work: &'a Work,
    pub launch: &'a Launch,
    pub buffers: &'a [Buffer],
    /// What the launch takes as it is, or more.
    pub net: Micros,
    /// What ptxas gave each of its threads, if that is known.
    pub registers: Option<u32>,
}

#[cfg(test)]
impl<'a> Subject<'a> {
    pub fn of_test(text: &'a str, ptx: &'a Ptx, launch: &'a Launch, buffers: &'a [Buffer]) -> Self {
        let work = Box::leak(Box::new(launch.clone().into()));
        Self { text, ptx, work, launch, buffers, net: Micros(10.0), registers: None }
    }
}

/// A module in which one kernel has changed. Its parameters haven't, and it alone is assembled, so the
/// module's other kernels can stay as they are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rewritten {
    pub ptx: String,
    /// Set before the launch, beside the launch's own. They can hold the address of any buffer.
    pub symbols: Vec<Symbol>,
    /// Further buffers, which start as zeros. A probe's first is read back, as 8-byte words.
    pub scratch: Vec<Buffer>,
    /// What to add up once it has run.
    pub tallies: Vec<MaskTally>,
    /// Added to the launch's dynamic shared memory.
    pub more_shared_bytes: u32,
}

impl Rewritten {
    fn add_scratch(&mut self, name: &str, words: u64) {
        self.scratch.push(Buffer::new(name, Element::U64, words));
    }

    fn set(&mut self, name: &str, parts: Vec<Part>) {
        self.symbols.push(Symbol { name: name.into(), contents: Contents::Value(Value(parts)) });
    }
}

impl Subject<'_> {
    /// Whether it calls a function that the module doesn't define, such as `vprintf`.
    fn calls_library(&self, instruction: &Instruction) -> bool {
        matches!(&instruction.flow, Flow::Call(Some(callee)) if !self.ptx.functions.contains_key(&**callee))
    }

    /// Whether it can be loaded apart from the rest of its candidate, and still share with it all that it did.
    pub fn can_be_replaced(&self) -> bool {
        self.work.only_launch().is_some() || self.module_variables().iter().all(|each| each.has_initialiser)
    }

    /// Those that a program may have set. A table of pointers is left out, since it points into its own module.
    pub fn module_variables(&self) -> Vec<&declaration::Declaration> {
        let mut variables = self.ptx.variables_of(&self.reachable());
        variables.retain(|variable| {
            matches!(variable.space, declaration::Space::Global | declaration::Space::Constant)
                && !(variable.has_initialiser && variable.element == "u64")
                && self.launch.symbols.iter().all(|symbol| symbol.name != variable.name)
        });
        variables
    }

    /// The kernel, and then each function that it can call.
    pub fn code(&self) -> Code {
        Code::gather(Dialect::Ptx, &self.ptx.functions[&self.launch.entry], &self.ptx.functions)
    }

    /// The same, where a call through a pointer may reach any function.
    pub fn reachable(&self) -> Code {
        let mut code = self.code();
        if code.instructions().any(|instruction| instruction.flow == Flow::Call(None)) {
            let is_kernel = |symbol: &str| self.ptx.kernels.iter().any(|kernel| kernel.symbol == symbol);
            code.functions.truncate(1);
            code.functions
                .extend(self.ptx.functions.values().filter(|each| !is_kernel(&each.symbol)).cloned());
            code.functions[1..].sort_by_key(|function| function.span.start);
        }
        code
    }

    /// Adds variables or functions to the module, ahead of all its own functions.
    pub fn declare(&self, edits: &mut Edits, declarations: &str) {
        let first = self.ptx.functions.values().map(|function| function.span.start).min();
        edits.insert(first.unwrap_or(self.text.len()), format!("{declarations}\n"));
    }
}

/// Has each thread that ends in this function run `code` first.
fn before_exits(function: &Function, is_kernel: bool, code: &str, edits: &mut Edits) {
    let ends = |flow: &Flow| *flow == Flow::Exit || is_kernel && *flow == Flow::Return;
    for last in function.instructions.iter().filter(|instruction| ends(&instruction.flow)) {
        let skip =
            last.guard().map(|guard| format!("@{} bra $ww_stays;", negated(guard))).unwrap_or_default();
        edits.replace(last.span.clone(), format!("{{ {skip} {code} exit; $ww_stays: }}"));
    }
}

/// The opposite of a guard such as `%p1` or `!%p1`.
fn negated(guard: &str) -> String {
    guard.strip_prefix('!').map_or_else(|| format!("!{guard}"), str::to_owned)
}
