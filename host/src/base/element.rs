//! The type of a buffer's elements.

pub(crate) use gpu_kernels::support::Element;

/// The bits of a value of up to eight bytes.
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// gpu-kernels has no serde, so an element type travels by its name.
pub(crate) mod by_name {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Element;

    pub fn serialize<S: Serializer>(element: &Element, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(element.name())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Element, D::Error> {
        let name = String::deserialize(from)?;
        Element::named(&name).ok_or_else(|| D::Error::custom(format!("unknown element type `{name}`")))
    }
}
