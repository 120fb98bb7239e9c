//! What-ifs that give a kernel more registers, or fewer. They compute what the original does.

use super::WhatIf;
use crate::instrument::{Loops, Subject, header};
use crate::ptx::Edits;

/// As many registers as a block of this launch can have. None if nothing bounded them, or if blocks that wait for
/// each other might no longer all be resident.
pub(crate) fn uncapped(subject: Subject) -> Option<WhatIf> {
    if !header::bounds_registers(subject) || Loops::of(subject).waits.in_global {
        return None;
    }
    capped(subject, header::most_registers(subject))
}

pub(crate) fn capped(subject: Subject, registers: u32) -> Option<WhatIf> {
    if header::reallocates_registers(subject) {
        return None;
    }
    let mut edits = Edits::default();
    header::cap_registers(subject, registers, &mut edits);
    Some(WhatIf::without_switch(subject, &Loops::of(subject), edits))
}
