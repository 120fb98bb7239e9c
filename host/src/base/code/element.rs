//! The type of a buffer's elements.

pub use gpu_kernels::support::Element;

/// The bits of a value of up to eight bytes.
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

pub(crate) fn cpp_type(element: Element) -> &'static str {
    match element {
        Element::U8 => "std::uint8_t",
        Element::I8 => "std::int8_t",
        Element::U16 => "std::uint16_t",
        Element::I16 => "std::int16_t",
        Element::U32 => "std::uint32_t",
        Element::I32 => "std::int32_t",
        Element::U64 => "std::uint64_t",
        Element::I64 => "std::int64_t",
        Element::F16 => "__half",
        Element::Bf16 => "__nv_bfloat16",
        Element::F32 => "float",
        Element::F64 => "double",
        Element::F8e4m3 => "__nv_fp8_e4m3",
        Element::F8e5m2 => "__nv_fp8_e5m2",
    }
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
