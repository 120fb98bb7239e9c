//! What a kernel's PTX does with its parameters. It follows addresses in program order and into no call, so it
//! is good for a first guess at a bench file, and is no evidence for a finding.

use std::collections::{BTreeMap, HashMap};

use super::facts::KernelFacts;
use crate::base::element::Element;
use crate::base::instruction::{Instruction, words};
use crate::ptx::classify::{access_bytes, address};
use crate::results::Class;

#[derive(Debug, Default)]
pub(crate) struct Usage {
    /// What is loaded from the parameters, by parameter and byte offset.
    pub fields: BTreeMap<(usize, u64), Field>,
    /// Whether the kernel asks for its block's y.
    pub is_2d: bool,
    pub touches_shared: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Field {
    /// The type that it is loaded as.
    pub own_type: Option<Element>,
    pub is_read_through: bool,
    pub is_written_through: bool,
    pub has_atomics: bool,
    /// The number of dimensions, if it is used as a texture.
    pub texture: Option<u32>,
    /// The type that it points to, and how many of them one access moves.
    pub target: Option<(Element, u32)>,
}

impl KernelFacts {
    /// `None` where there is no PTX.
    pub fn usage(&self) -> Option<Usage> {
        let kernel = self.ptx.as_ref()?.functions.first()?;
        let mut usage = Usage {
            fields: BTreeMap::new(),
            is_2d: self.mentions("%ctaid.y"),
            touches_shared: kernel
                .instructions
                .iter()
                .any(|each| matches!(each.class, Class::SharedLoad | Class::SharedStore)),
        };
        let mut origins: HashMap<&str, (usize, u64)> =
            kernel.params.iter().enumerate().map(|(index, name)| (name.as_str(), (index, 0))).collect();
        for instruction in &kernel.instructions {
            let operands = instruction.operands();
            let Some((&first, sources)) = operands.split_first() else { continue };
            if instruction.stem() == "ld" && instruction.has("param") {
                let from = sources.first().and_then(|source| address(source));
                let Some((&(param, _), offset)) =
                    from.and_then(|(base, offset)| Some((origins.get(base)?, offset)))
                else {
                    continue;
                };
                let own_type = element(instruction);
                for (lane, register) in words(first).enumerate() {
                    let place =
                        (param, offset.wrapping_add((lane * own_type.map_or(0, Element::size)) as u64));
                    usage.fields.entry(place).or_default().own_type = own_type;
                    origins.insert(register, place);
                }
            } else if matches!(instruction.stem(), "mov" | "cvta" | "add" | "mad" | "selp") {
                let addends = sources.iter().skip(if instruction.stem() == "mad" { 2 } else { 0 });
                if let Some(&origin) = addends.filter_map(|source| origins.get(source)).next() {
                    origins.insert(first, origin);
                }
            } else {
                let bases = operands
                    .iter()
                    .filter(|operand| operand.starts_with('['))
                    .filter_map(|operand| words(operand).next());
                for origin in bases.filter_map(|base| origins.get(base)) {
                    usage.fields.entry(*origin).or_default().note(instruction);
                }
            }
        }
        Some(usage)
    }

    /// Whether the PTX has this register or symbol among its operands.
    pub fn mentions(&self, name: &str) -> bool {
        let names = |each: &Instruction| {
            each.text.contains(name) && (name.starts_with('%') || words(&each.text).any(|word| word == name))
        };
        self.ptx.as_ref().is_some_and(|code| code.instructions().any(names))
    }
}

impl Field {
    fn note(&mut self, access: &Instruction) {
        match access.class {
            Class::Texture => return self.texture = Some(if access.has("1d") { 1 } else { 2 }),
            // An index into shared memory may come from a parameter too.
            Class::SharedLoad | Class::SharedStore | Class::Local | Class::Constant => return,
            Class::Atomic => self.has_atomics = true,
            _ if access.stem() == "st" || access.has("store") => self.is_written_through = true,
            _ => self.is_read_through = true,
        }
        let target = element(access).zip(access_bytes(access));
        self.target = self.target.or(target.map(|(element, bytes)| (element, bytes / element.size() as u32)));
    }

    pub fn is_address(&self) -> bool {
        self.own_type.is_some_and(|own| own.size() == 8)
            && (self.is_read_through || self.is_written_through || self.has_atomics)
    }
}

/// Untyped bits in memory are most often floats. In a parameter they are most often integers.
fn element(instruction: &Instruction) -> Option<Element> {
    let name = instruction.modifiers().next_back()?;
    let letter = match name.split_at_checked(1)? {
        ("b", "8") => "u",
        ("b", "16" | "32" | "64") if instruction.has("param") => "u",
        ("b", "16" | "32" | "64") => "f",
        ("s", _) => "i",
        (letter, _) => letter,
    };
    Element::named(&format!("{letter}{}", &name[1..]))
}
