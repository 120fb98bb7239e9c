//! A what-if with approximate divisions and square roots, which have no slow path.

use super::{ON, Rewriter, WhatIf};
use crate::base::instruction::Instruction;
use crate::instrument::Subject;
use crate::ptx::Edits;
use crate::ptx::classify::is_exact_division;

/// Those in double precision are left alone unless `with_doubles`.
pub(crate) fn approximate_divisions(subject: Subject, with_doubles: bool) -> Option<WhatIf> {
    let mut rewriter = Rewriter::new(subject);
    let is_wanted = |each: &&Instruction| is_exact_division(each) && (with_doubles || each.has("f32"));
    let divisions = Vec::from_iter(rewriter.code.instructions().filter(is_wanted).cloned());
    let steers = |each: &&Instruction| rewriter.steering.includes(each);
    let is_safe_to_steer = subject.work.survives_fault() && !rewriter.loops.waits.any();
    if is_safe_to_steer && divisions.iter().any(|each| steers(&each)) {
        // The recount needs a switch.
        rewriter.may_change_work = true;
        for division in divisions.iter().filter(|each| each.guard().is_none()) {
            let (function, _) = rewriter.find(division.span.start)?;
            // Under a guard, ptxas would divide anyway and then select.
            let [quick, done] =
                ["quick", "done"].map(|label| format!("warpwatch_{label}_{}", division.span.start));
            let (exact, approximate) = (&division.text, approximate(division)?);
            let code =
                format!("@{ON} bra.uni {quick}; {exact}; bra.uni {done}; {quick}: {approximate} {done}:");
            rewriter.replace(function, division, &code);
        }
        return rewriter.finish();
    }
    // It only takes instructions away, so it has no placebo.
    let mut edits = Edits::default();
    for division in divisions.iter().filter(|each| !steers(each)) {
        edits.replace(division.span.clone(), format!("{{ {} }}", approximate(division)?));
    }
    edits.mention(".approx").then(|| WhatIf::without_switch(subject, &rewriter.loops, edits))
}

fn approximate(division: &Instruction) -> Option<String> {
    const ONE: &str = "0d3FF0000000000000";
    let guard = division.guard().map(|guard| format!("@{guard} ")).unwrap_or_default();
    let operands = division.operands();
    if division.has("f32") {
        let opcode = division.opcode().replacen(".rn", ".approx", 1);
        return Some(format!("{guard}{opcode} {};", operands.join(", ")));
    }
    let (result, dividend, divisor) = match operands[..] {
        [result, divisor] => (result, ONE, divisor),
        [result, dividend, divisor] => (result, dividend, divisor),
        _ => return None,
    };
    // The hardware's reciprocal has 20 bits, and one step of third order makes that a double's.
    Some(format!(
        ".reg .f64 %ww_divisor, %ww_reciprocal, %ww_error; mov.f64 %ww_divisor, {divisor}; \
         rcp.approx.ftz.f64 %ww_reciprocal, %ww_divisor; neg.f64 %ww_divisor, %ww_divisor; \
         fma.rn.f64 %ww_error, %ww_divisor, %ww_reciprocal, {ONE}; \
         fma.rn.f64 %ww_error, %ww_error, %ww_error, %ww_error; \
         fma.rn.f64 %ww_reciprocal, %ww_reciprocal, %ww_error, %ww_reciprocal; \
         {guard}mul.f64 {result}, {dividend}, %ww_reciprocal;"
    ))
}
