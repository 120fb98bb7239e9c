//! Every value of the two 8-bit floats, and every boundary between two of them.

use gpu_kernels::support::Element::{self, F8e4m3, F8e5m2};

/// Each type, with the bits of its largest number.
const TYPES: [(Element, u64); 2] = [(F8e4m3, 0x7e), (F8e5m2, 0x7b)];

fn by_definition(element: Element, bits: u64) -> f64 {
    let (steps, bias) = if element == F8e4m3 { (8, 7) } else { (4, 15) };
    let fraction = (bits % steps) as f64 / steps as f64;
    match (bits / steps) as i32 {
        0 => fraction * 2f64.powi(1 - bias),
        exponent => (1.0 + fraction) * 2f64.powi(exponent - bias),
    }
}

#[test]
fn every_number_decodes_and_encodes_exactly() {
    for (element, largest) in TYPES {
        for bits in 0..=largest {
            let size = by_definition(element, bits);
            for (bits, value) in [(bits, size), (bits | 0x80, -size)] {
                assert_eq!(element.decode(bits).to_bits(), value.to_bits(), "{element:?} {bits:#x}");
                assert_eq!(element.encode(value), bits, "{element:?} {value}");
            }
        }
    }
    assert_eq!([F8e4m3.decode(0x7e), F8e5m2.decode(0x7b)], [448.0, 57344.0]);
}

#[test]
fn values_round_to_the_nearest_and_ties_to_even() {
    for (element, largest) in TYPES {
        for below in 0..largest {
            let tie = element.decode(below).midpoint(element.decode(below + 1));
            let rounded = [tie * (1.0 - 1e-9), tie, tie * (1.0 + 1e-9)].map(|value| element.encode(value));
            assert_eq!(rounded, [below, below.next_multiple_of(2), below + 1], "{element:?} {tie}");
        }
    }
}

#[test]
fn e4m3_saturates_and_e5m2_overflows() {
    for large in [449.0, 480.0, 1e300, f64::INFINITY] {
        assert_eq!([F8e4m3.encode(large), F8e4m3.encode(-large)], [0x7e, 0xfe]);
    }
    assert_eq!([61439.0, 61440.0, f64::NEG_INFINITY].map(|value| F8e5m2.encode(value)), [0x7b, 0x7c, 0xfc]);
    assert_eq!([0x7c, 0xfc].map(|bits| F8e5m2.decode(bits)), [f64::INFINITY, f64::NEG_INFINITY]);
}

#[test]
fn nan_has_only_its_own_bits() {
    for (element, expected) in [(F8e4m3, &[0x7f, 0xff][..]), (F8e5m2, &[0x7d, 0x7e, 0x7f, 0xfd, 0xfe, 0xff])]
    {
        assert_eq!((0..256).filter(|&bits| element.decode(bits).is_nan()).collect::<Vec<_>>(), expected);
        assert!(expected.contains(&element.encode(f64::NAN)));
    }
}
