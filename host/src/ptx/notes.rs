//! Comments at the end of compiled PTX, for what only the source knew. They travel with the module.

const START: &str = "// warpwatch ";

#[derive(Debug, PartialEq)]
pub(crate) enum Note<'a> {
    /// The name of a C++ kernel, as the user spelt it.
    Instance(&'a str),
    /// Bytes of shared memory that the source declares, and that are gone from the PTX.
    DroppedShared(u32),
}

impl Note<'_> {
    /// The comment that says this of a kernel.
    pub fn line(&self, symbol: &str) -> String {
        match self {
            Self::Instance(name) => format!("{START}instance {symbol} {name}\n"),
            Self::DroppedShared(bytes) => format!("{START}dropped-shared {symbol} {bytes}\n"),
        }
    }
}

/// Each note, with the symbol of its kernel.
pub(crate) fn read(ptx: &str) -> impl Iterator<Item = (&str, Note<'_>)> {
    ptx.lines().rev().map_while(|line| {
        let (kind, rest) = line.strip_prefix(START)?.split_once(' ')?;
        let (symbol, value) = rest.split_once(' ')?;
        let note =
            if kind == "instance" { Note::Instance(value) } else { Note::DroppedShared(value.parse().ok()?) };
        Some((symbol, note))
    })
}
