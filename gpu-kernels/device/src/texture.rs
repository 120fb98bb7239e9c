//! Texture objects.

use crate::{Float4, backend};

/// A texture object, as the host passes it.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Texture(pub(crate) u64);

impl Texture {
    /// Samples a 2D texture of floats, as `tex2D<float>` does. Texel centres lie at halves.
    ///
    /// # Safety
    /// The handle names a live 2D texture of floats.
    #[inline(always)]
    pub unsafe fn sample(self, x: f32, y: f32) -> f32 {
        // SAFETY: the back end asks for the same as this function does.
        unsafe { backend::sample(self.0, x, y) }
    }

    /// Reads a texel of a 1D texture over linear memory, as `tex1Dfetch<float4>` does.
    ///
    /// # Safety
    /// The handle names a live 1D texture with four floats a texel.
    #[inline(always)]
    pub unsafe fn fetch4(self, index: u32) -> Float4 {
        // SAFETY: the back end asks for the same as this function does.
        unsafe { backend::fetch4(self.0, index) }
    }
}
