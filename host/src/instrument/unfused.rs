//! ptxas fuses a product with a sum only where no probe comes between them, so a probed kernel can round differently.

use super::Rewritten;
use crate::base::instruction::Instruction;
use crate::ptx::{self, Edits};

/// The same kernel with nothing left to fuse. None if it had nothing.
pub(crate) fn unfused(kernel: &Rewritten) -> Option<Rewritten> {
    let parsed = ptx::parse(&kernel.ptx).ok()?;
    let mut edits = Edits::default();
    for each in
        parsed.functions.values().flat_map(|function| &function.instructions).filter(|each| may_fuse(each))
    {
        edits.insert(each.span.start + kernel.ptx[each.span.clone()].find("mul.")? + "mul.".len(), "rn.");
    }
    edits.mention("rn.").then(|| Rewritten { ptx: edits.apply(&kernel.ptx), ..kernel.clone() })
}

/// One that names its rounding is kept as it is.
fn may_fuse(instruction: &Instruction) -> bool {
    instruction.stem() == "mul"
        && instruction.modifiers().any(|each| each.trim_start_matches('b').starts_with('f') && each != "ftz")
        && !["rn", "rz", "rm", "rp"].into_iter().any(|rounding| instruction.has(rounding))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(body: &str) -> Rewritten {
        let ptx = format!(
            ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry k()\n{{\n{body}\nret;\n}}\n"
        );
        Rewritten { ptx, ..Rewritten::default() }
    }

    #[test]
    fn only_products_of_floats_that_name_no_rounding_are_given_one() {
        let kept = "mul.lo.s32 %r1, %r1, 3; mul.rz.f32 %f1, %f1, %f2; add.f32 %f1, %f1, %f2;";
        assert!(unfused(&kernel(kept)).is_none());
        let with = |rn: &str| {
            kernel(&format!("{kept} @%p1 mul.{rn}ftz.f32 %f1, %f1, %f2; mul.{rn}f16x2 %r1, %r1, %r1;"))
        };
        assert_eq!(unfused(&with("")).unwrap().ptx, with("rn.").ptx);
    }
}
