//! Kinds of instruction, in PTX and SASS alike.

use crate::base::open_enum::open_enum;

open_enum! {
    /// A kind of instruction.
    pub enum Class {
        Fp16 = "fp16",
        Fp32 = "fp32",
        Fp64 = "fp64",
        /// Integer arithmetic and logic.
        Integer = "integer",
        /// Reciprocals, roots and transcendentals.
        Special = "special",
        Tensor = "tensor",
        Convert = "convert",
        Move = "move",
        GlobalLoad = "global-load",
        GlobalStore = "global-store",
        SharedLoad = "shared-load",
        SharedStore = "shared-store",
        /// A load or a store whose memory space is decided at run time.
        Generic = "generic",
        Local = "local",
        /// Parameters and constant memory.
        Constant = "constant",
        Texture = "texture",
        Atomic = "atomic",
        AsyncCopy = "async-copy",
        Barrier = "barrier",
        Fence = "fence",
        /// Shuffles and votes.
        Warp = "warp",
        Control = "control",
        /// Anything else, including instructions newer than this program.
        Other = "other",
    }
}
