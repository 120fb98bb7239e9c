//! Releases of CUDA, as toolkits and drivers state them.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CudaVersion {
    pub major: u32,
    pub minor: u32,
}

impl CudaVersion {
    /// Reads `13.0` or `13.0.88`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('.').map(|part| part.parse().ok());
        Some(Self { major: parts.next()??, minor: parts.next()?? })
    }

    /// Whether a driver loads this toolkit's machine code and runs its runtime. PTX has no such promise.
    pub fn runs_on(self, driver: Self) -> bool {
        self.major <= driver.major
    }

    /// The versions of PTX that came with this major release, up to this one, the newest first. The first few may
    /// not exist, since PTX skips some releases.
    pub fn ptx_versions(self) -> impl Iterator<Item = String> {
        // CUDA 11 has PTX 7, and they have kept in step since.
        let major = self.major.saturating_sub(4);
        (0..=self.minor).rev().map(move |minor| format!("{major}.{minor}"))
    }
}

impl fmt::Display for CudaVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}
