//! What the back ends are asked to do. Values travel as their bits, in a `u64`.

#[derive(Clone, Copy)]
pub enum Scope {
    Block,
    Device,
    System,
}

#[derive(Clone, Copy)]
pub enum Operation {
    And,
    Or,
    Xor,
    Add,
    Min,
    Max,
    Exchange,
    CompareAndSwap { expected: u64 },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
}

/// A number of 32 or 64 bits.
pub trait Number: Copy {
    const KIND: Kind;
    const WIDE: bool = size_of::<Self>() == 8;
    fn bits(self) -> u64;
    fn with_bits(bits: u64) -> Self;
    fn negated(self) -> Self;
}

macro_rules! numbers {
    ($($type:ty as $bits:ty: $kind:ident, $negated:expr;)*) => {$(
        impl Number for $type {
            const KIND: Kind = Kind::$kind;

            #[inline(always)]
            fn bits(self) -> u64 {
                <$bits>::from_ne_bytes(self.to_ne_bytes()).into()
            }

            #[inline(always)]
            fn with_bits(bits: u64) -> Self {
                Self::from_ne_bytes((bits as $bits).to_ne_bytes())
            }

            #[inline(always)]
            fn negated(self) -> Self {
                $negated(self)
            }
        }
    )*};
}

numbers! {
    u32 as u32: Unsigned, u32::wrapping_neg;
    u64 as u64: Unsigned, u64::wrapping_neg;
    i32 as u32: Signed, i32::wrapping_neg;
    i64 as u64: Signed, i64::wrapping_neg;
    f32 as u32: Float, core::ops::Neg::neg;
    f64 as u64: Float, core::ops::Neg::neg;
}
