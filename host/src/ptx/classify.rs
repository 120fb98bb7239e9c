//! What a PTX instruction does, from its name alone.

use super::declaration::{Space, type_bits, vector_length};
use crate::base::class::Class;
use crate::base::instruction::{Flow, Instruction, integer};

/// The first state space that the opcode names. For a copy, that is the destination's.
pub(crate) fn space(instruction: &Instruction) -> Option<Space> {
    instruction.modifiers().find_map(Space::named)
}

pub(super) fn class(instruction: &Instruction) -> Class {
    match (instruction.stem(), space(instruction)) {
        ("ld" | "ldu", Some(Space::Global)) => Class::GlobalLoad,
        ("st", Some(Space::Global)) => Class::GlobalStore,
        ("ld", Some(Space::Shared)) | ("ldmatrix", _) => Class::SharedLoad,
        ("st", Some(Space::Shared)) | ("stmatrix", _) => Class::SharedStore,
        ("ld" | "st", Some(Space::Local)) => Class::Local,
        ("ld" | "st", Some(_)) => Class::Constant,
        ("ld" | "ldu" | "st", None) => Class::Generic,
        ("atom" | "red" | "multimem", _) => Class::Atomic,
        ("cp", _) => Class::AsyncCopy,
        ("tex" | "tld4" | "txq" | "suld" | "sust" | "sured" | "suq", _) => Class::Texture,
        ("mma" | "wmma" | "wgmma" | "tcgen05" | "movmatrix", _) => Class::Tensor,
        ("bar", _) if instruction.has("warp") => Class::Warp,
        ("bar" | "barrier" | "mbarrier", _) => Class::Barrier,
        ("membar" | "fence", _) => Class::Fence,
        ("shfl" | "vote" | "match" | "redux" | "activemask" | "elect", _) => Class::Warp,
        ("bra" | "brx" | "call" | "ret" | "exit" | "trap", _) => Class::Control,
        ("mov" | "cvta" | "selp" | "slct" | "prmt", _) => Class::Move,
        ("cvt", _) => Class::Convert,
        ("sin" | "cos" | "ex2" | "lg2" | "tanh" | "rsqrt" | "rcp" | "sqrt", _) if !instruction.has("f64") => {
            Class::Special
        }
        (stem, _) if ARITHMETIC.contains(&stem) => match instruction.modifiers().next_back() {
            Some("f64") => Class::Fp64,
            Some("f32" | "f32x2") => Class::Fp32,
            Some("f16" | "f16x2" | "bf16" | "bf16x2") => Class::Fp16,
            _ => Class::Integer,
        },
        _ => Class::Other,
    }
}

const ARITHMETIC: &[&str] = &[
    "add", "sub", "mul", "mad", "fma", "setp", "shl", "shr", "and", "or", "xor", "not", "div", "rem", "abs",
    "neg", "min", "max", "addc", "subc", "madc", "mul24", "mad24", "sad", "popc", "clz", "bfind", "fns",
    "brev", "bfe", "bfi", "bmsk", "szext", "dp4a", "dp2a", "cnot", "lop3", "shf", "set", "testp", "copysign",
    "rsqrt", "rcp", "sqrt", "isspacep",
];

/// Library calls that end the kernel with an error.
pub(crate) const ABORTS: [&str; 2] = ["__assertfail", "__assert_fail"];

pub(super) fn flow(instruction: &Instruction) -> Flow {
    match instruction.stem() {
        "bra" | "brx" => Flow::Jump(Vec::new()),
        "ret" => Flow::Return,
        "exit" => Flow::Exit,
        "trap" => Flow::Trap,
        "call" => match instruction.operands().into_iter().find(|operand| !operand.starts_with('(')) {
            Some(callee) if ABORTS.contains(&callee) => Flow::Trap,
            callee => Flow::Call(callee.filter(|callee| !callee.starts_with('%')).map(Into::into)),
        },
        _ => Flow::Next,
    }
}

/// The bytes that one thread moves in a load, a store or a copy.
pub(crate) fn access_bytes(instruction: &Instruction) -> Option<u32> {
    match instruction.stem() {
        "ldmatrix" | "stmatrix" => Some(16),
        "cp" if instruction.has("bulk") => None,
        "cp" => integer(instruction.operands().get(2)?)?.try_into().ok(),
        _ => {
            let bits = instruction.modifiers().rev().find_map(type_bits)?;
            Some(bits.div_ceil(8) * instruction.modifiers().find_map(vector_length).unwrap_or(1))
        }
    }
}

/// Splits `[base+offset]`.
pub(crate) fn address(operand: &str) -> Option<(&str, u64)> {
    let inside = operand.strip_prefix('[')?.strip_suffix(']')?;
    match inside.find(['+', '-']) {
        Some(at) => Some((inside[..at].trim(), integer(inside[at..].trim_start_matches(['+', ' ']).trim())?)),
        None => Some((inside.trim(), 0)),
    }
}

/// The sides in a modifier such as `m16n8k16`.
pub(crate) fn matrix_shape(instruction: &Instruction) -> Option<[u32; 3]> {
    instruction.modifiers().find_map(|modifier| {
        let sides = modifier.strip_prefix('m')?.split(['n', 'k']).map(|side| side.parse::<u32>().ok());
        <[u32; 3]>::try_from(sides.collect::<Option<Vec<_>>>()?).ok()
    })
}

/// ptxas gives these a subroutine for subnormal and extreme values. Even a dividend of zero takes it.
pub(crate) fn is_exact_division(instruction: &Instruction) -> bool {
    let stems: &[_] = if instruction.has("f32") { &["div", "rcp", "sqrt"] } else { &["div", "rcp"] };
    stems.contains(&instruction.stem()) && instruction.has("rn")
}
