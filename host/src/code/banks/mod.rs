//! Finds the conflict degree of each access to shared memory.

mod degree;

use std::sync::Arc;

pub(crate) use degree::conflict_degree;

use super::summary::{Class, SharedAccess, Unknown};
use super::{KernelFacts, Shape};

impl KernelFacts {
    pub(super) fn shared_accesses(&self, _shape: Option<&Shape>) -> Arc<[SharedAccess]> {
        let Some(code) = self.sass.as_ref().or(self.ptx.as_ref()) else { return Arc::new([]) };
        let shared =
            code.instructions().filter(|each| matches!(each.class, Class::SharedLoad | Class::SharedStore));
        shared
            .map(|each| SharedAccess {
                opcode: each.opcode().to_owned(),
                place: code.place(each),
                count: 1,
                bytes: code.access_bytes(each).unwrap_or(4),
                ways: None,
                unknown: Some(Unknown::Data),
                lanes: None,
            })
            .collect()
    }
}
