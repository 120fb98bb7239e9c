//! Copies between an array in any layout and a flat buffer, so that outputs in different layouts can be compared.

use warpwatch_device::kernel;

use super::{Element, for_own_share};

/// The most axes that a [`Strided`] array has, once those that follow on from each other are joined.
pub const MOST_AXES: usize = 8;

/// An array whose elements lie at even steps along each axis.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Strided {
    /// Its first element.
    pub start: *mut u8,
    /// The length of each axis, the fastest first. Unused axes have 1.
    pub extents: [u64; MOST_AXES],
    /// In elements.
    pub steps: [i64; MOST_AXES],
    /// The type of its elements.
    pub element: Element,
    /// Whether the floats at even and at odd row-major indexes are stored with the opposite sign, as in a negated or
    /// a conjugated view.
    pub negated: [bool; 2],
}

impl Strided {
    #[inline(always)]
    fn is_negated(&self, index: usize) -> bool {
        let [even, odd] = self.negated;
        if index.is_multiple_of(2) { even } else { odd }
    }

    /// The address of the element that has this index in row-major order.
    #[inline(always)]
    pub fn address_of(&self, mut index: u64) -> *mut u8 {
        let mut offset = 0;
        for (&extent, &step) in self.extents.iter().zip(&self.steps) {
            if extent > 1 {
                offset += (index % extent) as i64 * step;
                index /= extent;
            }
        }
        self.start.wrapping_offset(offset as isize * self.element.size() as isize)
    }
}

/// Copies `len` elements in row-major order, and converts them if the types differ.
///
/// # Safety
/// Both arrays have at least `len` elements, and don't overlap.
#[kernel]
pub unsafe fn copy_strided(from: Strided, to: Strided, len: u64) {
    // SAFETY: `i` is below `len`, and so each address is an element's.
    for_own_share(len, |i| unsafe {
        let bits = from.element.read(from.address_of(i as u64), 0);
        let bits =
            if from.element == to.element { bits } else { to.element.encode(from.element.decode(bits)) };
        let sign = u64::from(from.is_negated(i) != to.is_negated(i)) << (8 * to.element.size() - 1);
        to.element.write(to.address_of(i as u64), 0, bits ^ sign);
    });
}
