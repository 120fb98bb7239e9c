//! What each form of PTX instruction asks of memory.

use serde::{Deserialize, Serialize};

use crate::base::class::Class;
use crate::base::instruction::{Flow, Instruction, integer, split_list};
use crate::ptx::classify::{self, access_bytes};
use crate::ptx::declaration::{self, type_bits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Space {
    Global,
    Local,
    Shared,
    Texture,
    Constant,
    /// A barrier's.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Operation {
    Load,
    Store,
    Atomic,
    /// A bulk copy, of which only the bytes are known: `units` holds them as sectors.
    BulkLoad,
    BulkStore,
    Barrier,
}

/// Something that an instruction does, and that a probe can count.
#[derive(Debug, PartialEq)]
pub(super) enum Form<'a> {
    Access(Access<'a>),
    Fetch { handle: &'a str, x: &'a str, y: Option<&'a str>, is_float: bool },
    Bulk { operation: Operation, bytes: &'a str },
    Barrier,
    Uncounted(&'static str),
}

#[derive(Debug, PartialEq)]
pub(super) struct Access<'a> {
    /// None for a generic address.
    pub space: Option<Space>,
    pub operation: Operation,
    /// A register, a variable or a number.
    pub base: &'a str,
    pub offset: u64,
    pub bytes: u32,
    pub lanes: Lanes<'a>,
}

/// Which lanes take part beside the guard, and how they come by their addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Lanes<'a> {
    All,
    /// Each of the first lanes names one row of an 8×8 matrix.
    Rows(u32),
    /// A copy reads nothing if this operand is a size of zero, or a predicate that holds.
    Unless(&'a str),
    /// The warp shares one address, of a matrix whose rows lie `stride` elements apart.
    Matrix {
        rows: u32,
        row_bytes: u32,
        stride: Option<&'a str>,
        element_bits: u32,
    },
}

pub(super) fn forms(instruction: &Instruction) -> Vec<Form<'_>> {
    let uncounted = |what| vec![Form::Uncounted(what)];
    let has = |modifier| instruction.has(modifier);
    let read = match instruction.stem() {
        "st" | "red" if has("async") || has("bulk") => return uncounted("an asynchronous store"),
        "ld" | "ldu" => plain(instruction, Operation::Load),
        "st" => plain(instruction, Operation::Store),
        "atom" | "red" => plain(instruction, Operation::Atomic),
        "ldmatrix" => matrix_rows(instruction, Operation::Load),
        "stmatrix" => matrix_rows(instruction, Operation::Store),
        "wmma" if has("load") => fragment(instruction, Operation::Load),
        "wmma" if has("store") => fragment(instruction, Operation::Store),
        "cp" if has("prefetch") || classify::space(instruction).is_none() || has("mbarrier") => {
            Some(Vec::new())
        }
        "cp" if has("tensor") => return uncounted("the addresses of a tensor copy"),
        "cp" if has("bulk") => bulk(instruction),
        "cp" => copy(instruction),
        "tex" | "tld4" => fetch(instruction),
        "bar" | "barrier" if !has("warp") && !has("arrive") => return vec![Form::Barrier],
        "suld" | "sust" | "sured" => return uncounted("a surface's traffic"),
        "multimem" => return uncounted("a multimem access"),
        "tcgen05" if has("mma") || has("cp") => {
            return uncounted("tcgen05's work and its reads of shared memory");
        }
        _ if instruction.flow == Flow::Call(None) => {
            return uncounted("the machine instructions behind a call through a pointer");
        }
        _ => return Vec::new(),
    };
    read.unwrap_or_else(|| uncounted(UNKNOWN_FORM))
}

/// A tensor copy doesn't state its size, but the barrier that waits for it is told how many bytes to expect.
pub(super) fn expected_bytes(instruction: &Instruction) -> Option<Form<'_>> {
    let bytes = *instruction.operands().last()?;
    (instruction.stem() == "mbarrier" && instruction.has("expect_tx"))
        .then_some(Form::Bulk { operation: Operation::BulkLoad, bytes })
}

/// A load from constant memory whose address may differ between lanes.
pub(super) fn indexed_constant(instruction: &Instruction) -> Option<Form<'_>> {
    if instruction.class != Class::Constant {
        return None;
    }
    let load = access(instruction, Operation::Load, access_bytes(instruction)?)?;
    (load.space == Some(Space::Constant) && load.base.starts_with('%')).then_some(Form::Access(load))
}

/// Whether every thread of the block waits at it. None if it is no barrier to wait at.
pub(super) fn is_whole_barrier(instruction: &Instruction, threads: u64) -> Option<bool> {
    forms(instruction).contains(&Form::Barrier).then(|| {
        let operands = instruction.operands();
        let count = if instruction.has("red") {
            operands.get(2).filter(|_| operands.len() > 3)
        } else {
            operands.get(1)
        };
        count.is_none_or(|count| integer(count).is_some_and(|count| count >= threads))
    })
}

/// The operand that a store or an atomic writes to memory.
pub(super) fn stored_value(instruction: &Instruction) -> Option<&str> {
    let is_store = matches!(instruction.stem(), "st" | "red" | "atom" | "stmatrix")
        && instruction.class != Class::Constant;
    let operands = instruction.operands();
    let address = operands.iter().position(|operand| operand.starts_with('['))?;
    operands.get(address + 1).copied().filter(|_| is_store)
}

pub(super) fn reads_memory(instruction: &Instruction) -> bool {
    matches!(instruction.stem(), "ld" | "ldu" | "ldmatrix" | "atom" | "tex" | "tld4")
        && instruction.class != Class::Constant
}

fn access<'a>(instruction: &'a Instruction, operation: Operation, bytes: u32) -> Option<Access<'a>> {
    let space = match classify::space(instruction) {
        None => None,
        Some(declaration::Space::Global) => Some(Space::Global),
        Some(declaration::Space::Shared) => Some(Space::Shared),
        Some(declaration::Space::Local) => Some(Space::Local),
        Some(declaration::Space::Constant) => Some(Space::Constant),
        Some(_) => return None,
    };
    let (base, offset) = instruction.operands().into_iter().find_map(classify::address)?;
    let is_countable = bytes.is_power_of_two() && bytes <= 32;
    is_countable.then_some(Access { space, operation, base, offset, bytes, lanes: Lanes::All })
}

fn plain(instruction: &Instruction, operation: Operation) -> Option<Vec<Form<'_>>> {
    if matches!(classify::space(instruction), Some(declaration::Space::Param | declaration::Space::Constant))
    {
        return Some(Vec::new());
    }
    Some(vec![Form::Access(access(instruction, operation, access_bytes(instruction)?)?)])
}

fn matrix_rows(instruction: &Instruction, operation: Operation) -> Option<Vec<Form<'_>>> {
    let matrices: u32 =
        instruction.modifiers().find_map(|modifier| modifier.strip_prefix('x')?.parse().ok())?;
    let rows = if instruction.has("m16n16") { 16 } else { 8 };
    let lanes = Lanes::Rows(rows * matrices);
    Some(vec![Form::Access(Access { lanes, ..access(instruction, operation, 16)? })])
}

/// ptxas moves a fragment eight rows at a time, with four lanes on each row.
fn fragment(instruction: &Instruction, operation: Operation) -> Option<Vec<Form<'_>>> {
    let [m, n, k] = classify::matrix_shape(instruction)?;
    let is_accumulator = !instruction.has("a") && !instruction.has("b");
    let [height, width] = match () {
        () if is_accumulator => [m, n],
        () if instruction.has("a") => [m, k],
        () => [k, n],
    };
    let [rows, columns] = if instruction.has("row") { [height, width] } else { [width, height] };
    let element_bits = instruction.modifiers().rev().find_map(type_bits)?;
    let row_bytes = columns * element_bits / 8;
    let has_pairs = element_bits == 64 || is_accumulator && element_bits == 32 && instruction.has("row");
    let bytes = if has_pairs { 8 } else { 4 };
    let stride = instruction.operands().get(2).copied();
    let lanes = Lanes::Matrix { rows, row_bytes, stride, element_bits };
    let whole = Access { lanes, ..access(instruction, operation, bytes)? };
    (row_bytes >= 4 * bytes).then(|| vec![Form::Access(whole)])
}

fn copy(instruction: &Instruction) -> Option<Vec<Form<'_>>> {
    let operands = instruction.operands();
    let to = access(instruction, Operation::Store, access_bytes(instruction)?)?;
    let (base, offset) = classify::address(operands.get(1)?)?;
    let has_policy = instruction.has("L2::cache_hint");
    let limit = operands.get(3).filter(|_| operands.len() > 4 || !has_policy);
    let lanes = match limit {
        Some(limit) if integer(limit).is_none_or(|size| size == 0) => Lanes::Unless(limit),
        _ => Lanes::All,
    };
    let from = Access { space: Some(Space::Global), operation: Operation::Load, base, offset, lanes, ..to };
    Some(vec![Form::Access(from), Form::Access(to)])
}

fn bulk(instruction: &Instruction) -> Option<Vec<Form<'_>>> {
    let operation = match classify::space(instruction)? {
        declaration::Space::Global => Operation::BulkStore,
        _ if instruction.has("global") => Operation::BulkLoad,
        _ => return Some(vec![Form::Uncounted("a copy between blocks' shared memory")]),
    };
    let bytes = *instruction.operands().get(2)?;
    Some(vec![Form::Bulk { operation, bytes }, Form::Uncounted("the distinct bytes of a bulk copy")])
}

fn fetch(instruction: &Instruction) -> Option<Vec<Form<'_>>> {
    if !instruction.has("1d") && !instruction.has("2d") {
        return Some(vec![Form::Uncounted("the sectors of a layered, cubic or 3D texture")]);
    }
    let inside =
        instruction.operands().into_iter().find_map(|each| each.strip_prefix('[')?.strip_suffix(']'))?;
    let [handle, coordinates] = split_list(inside)[..] else { return None };
    let coordinates = split_list(coordinates.trim_matches(['{', '}']));
    let x = *coordinates.first()?;
    let y = coordinates.get(1).copied().filter(|_| instruction.has("2d"));
    let is_float = instruction.modifiers().next_back() == Some("f32");
    let mut forms = vec![Form::Fetch { handle, x, y, is_float }];
    if instruction.stem() == "tld4" {
        forms.push(Form::Uncounted(NEIGHBOURS));
    }
    Some(forms)
}

pub(super) const NEIGHBOURS: &str = "the neighbouring texels that a filter reads";
pub(super) const UNKNOWN_FORM: &str = "an access of an unknown form";
