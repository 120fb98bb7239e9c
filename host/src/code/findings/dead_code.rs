//! Whether anything that a kernel does can be seen from outside it.

use std::cell::LazyCell;
use std::collections::HashSet;

use super::pointers;
use crate::base::instruction::{Code, Dialect, Flow, Instruction};
use crate::base::text::count;
use crate::code::KernelFacts;
use crate::code::graph::Graph;
use crate::ptx::classify::{ABORTS, address, space};
use crate::ptx::declaration::Space;
use crate::results::Class;

/// Each dialect's test is safe on its own, so either may convict.
pub(super) fn check(kernel: &KernelFacts) -> Option<String> {
    let only_aborts =
        !kernel.externs.is_empty() && kernel.externs.iter().all(|name| ABORTS.contains(&name.as_str()));
    let mut both = kernel.ptx.iter().chain(&kernel.sass);
    if both.clone().all(|code| is_observable(code, only_aborts)) {
        return None;
    }
    let writes =
        |each: &Instruction| matches!(each.class, Class::SharedStore | Class::Local | Class::Generic);
    let evidence = match both.clone().any(|code| code.instructions().any(writes)) {
        true => "its writes reach only shared or local memory",
        false => "it has no store to global memory, atomic or printf",
    };
    let size =
        |code: &Code| count(code.instructions().count() as u32, &format!("{} instruction", code.dialect));
    let sizes: Vec<_> = both.by_ref().map(size).collect();
    Some(format!(
        "Nothing that the kernel computes can be observed: {evidence}. The compiler was free to drop the work, \
         and left {}. Store the result, if only under a condition that the compiler can't decide.",
        sizes.join(" and ")
    ))
}

fn is_observable(code: &Code, only_aborts: bool) -> bool {
    let defined = code.index();
    code.functions.iter().enumerate().any(|(at, function)| {
        let graph = Graph::new(function);
        let private = LazyCell::new(|| pointers::private(function));
        graph.order.iter().map(|&block| &graph.blocks[block]).any(|block| {
            // A callee may well be called from a loop.
            let repeats = block.depth > 0 || at > 0;
            function.instructions[block.instructions.clone()].iter().any(|each| {
                match (&each.flow, code.dialect) {
                    (Flow::Call(Some(symbol)), _) => {
                        !defined.contains_key(&**symbol) && !ABORTS.contains(&&**symbol)
                    }
                    (Flow::Call(None), dialect) => !(dialect == Dialect::Sass && only_aborts),
                    // An indirect branch whose targets aren't listed hides what follows it.
                    (Flow::Jump(targets), _) => targets.is_empty(),
                    _ if reads_clock(each) => repeats,
                    (_, Dialect::Ptx) => ptx_effect(each, || &*private),
                    (_, Dialect::Sass) => sass_effect(each),
                }
            })
        })
    })
}

/// A loop on the clock exists to take time.
fn reads_clock(instruction: &Instruction) -> bool {
    instruction.class == Class::Move
        && ["%clock", "%globaltimer", "SR_CLOCK", "SR_GLOBALTIMER"]
            .iter()
            .any(|name| instruction.text.contains(name))
}

/// An instruction that isn't known may do anything. A volatile load is a wait, or traffic made on purpose.
fn ptx_effect<'a>(instruction: &Instruction, private: impl FnOnce() -> &'a HashSet<&'a str>) -> bool {
    let is_ordered = ["volatile", "acquire", "relaxed", "mmio"].iter().any(|order| instruction.has(order));
    let leaves_the_block = || match space(instruction) {
        Some(space) => space == Space::Global,
        None => instruction
            .operands()
            .into_iter()
            .find_map(address)
            .is_none_or(|(base, _)| !private().contains(base)),
    };
    match instruction.class {
        Class::GlobalStore | Class::Other => true,
        Class::GlobalLoad => is_ordered,
        Class::Generic => (instruction.stem() == "st" || is_ordered) && leaves_the_block(),
        Class::Atomic => leaves_the_block(),
        Class::AsyncCopy => space(instruction) == Some(Space::Global),
        Class::Texture => matches!(instruction.stem(), "sust" | "sured"),
        Class::Tensor => instruction.has("store") && leaves_the_block(),
        _ => false,
    }
}

fn sass_effect(instruction: &Instruction) -> bool {
    match instruction.class {
        Class::GlobalStore | Class::Other => true,
        Class::GlobalLoad | Class::Generic => {
            instruction.stem() == "ST" || instruction.has("STRONG") || instruction.has("MMIO")
        }
        Class::Atomic => instruction.stem() != "ATOMS",
        Class::AsyncCopy => !matches!(instruction.stem(), "LDGSTS" | "LDGDEPBAR" | "UTMALDG"),
        Class::Texture => matches!(instruction.stem(), "SUST" | "SURED" | "SUATOM"),
        _ => false,
    }
}
