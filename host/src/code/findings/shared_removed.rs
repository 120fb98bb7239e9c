//! Shared memory that the compiler has taken out of the kernel's data path.

use crate::base::instruction::{Flow, Instruction};
use crate::base::text::count;
use crate::base::units::Bytes;
use crate::code::KernelFacts;
use crate::results::Class;

pub(super) fn check(kernel: &KernelFacts, is_dead: bool) -> Option<String> {
    let sass = kernel.sass.as_ref()?;
    let is_access = |each: &&Instruction| matches!(each.class, Class::SharedLoad | Class::SharedStore);
    let in_ptx = kernel.ptx.as_ref().map_or(0, |ptx| ptx.instructions().filter(is_access).count() as u32);
    let stores = sass.instructions().filter(is_access).count() as u32;
    // In a kernel that does nothing, stores without loads need no second explanation.
    if sass.instructions().any(may_read_shared) || stores > 0 && is_dead {
        return None;
    }
    let declared = match (kernel.declared_shared_bytes, in_ptx) {
        (0, 0) => return None,
        (0, _) => "Dynamic shared memory is declared".to_owned(),
        (bytes, _) => format!("{} of shared memory is declared", Bytes(bytes.into())),
    };
    let evidence = match (in_ptx, stores) {
        (0, 0) => "touches it".to_owned(),
        (_, 0) => format!("touches it, though the PTX has {}", count(in_ptx, "access")),
        _ => format!("reads it: all that is left is {}", count(stores, "store")),
    };
    Some(format!(
        "{declared}, and the machine code never {evidence}. The compiler passes a thread's own values in \
         registers, and drops what nothing reads. To time shared memory, read another thread's element after \
         a barrier, or make the accesses volatile."
    ))
}

/// Copies, matrix instructions and barrier objects use shared memory without a load.
fn may_read_shared(instruction: &Instruction) -> bool {
    use Class::{AsyncCopy, Generic, Other, SharedLoad, Tensor};
    matches!(instruction.class, SharedLoad | Generic | AsyncCopy | Tensor | Other)
        || matches!(instruction.stem(), "ATOMS" | "ATOM" | "RED" | "REDAS" | "STAS" | "SYNCS" | "ARRIVES")
        || instruction.flow == Flow::Call(None)
}
