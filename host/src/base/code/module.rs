//! Compiled code, as it is loaded.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) const HOST_ENTRY: &str = "warpwatch_call";

/// Names a module by its contents, so that equal code is sent, loaded and analysed once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ModuleId(u64);

impl ModuleId {
    /// One that names nothing else.
    pub fn unique() -> Self {
        Self(rand::random())
    }
}

impl std::fmt::Display for ModuleId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Image {
    /// One PTX module, free of banners and byte-order marks.
    Ptx(String),
    /// A cubin or a fatbin.
    Binary(#[serde(with = "base64_bytes")] Vec<u8>),
    /// A host library that exports [`HOST_ENTRY`].
    Library(#[serde(with = "base64_bytes")] Vec<u8>),
}

impl Image {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Ptx(text) => text.as_bytes(),
            Self::Binary(bytes) | Self::Library(bytes) => bytes,
        }
    }
}

/// Which files may be quoted for a module's source lines. Anyone's PTX can name any path, and results get shared.
#[derive(Clone, Debug, Default)]
pub(crate) enum Quotable {
    #[default]
    Nothing,
    /// These files, and all under these folders. The paths are canonical.
    Within(Vec<PathBuf>),
    /// Any that it names: its author's code already runs in this process, or did in its build.
    Anything,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Module {
    pub id: ModuleId,
    /// Where the code came from, for messages.
    pub origin: String,
    pub image: Image,
    /// What ptxas made of the PTX. It is loaded in its place where the driver takes it, which spares compiling again.
    #[serde(with = "base64_bytes")]
    pub machine_code: Vec<u8>,
    #[serde(skip)]
    pub quotable: Quotable,
}

impl Module {
    /// As a program would ship it. Lines of source make its machine code twice as large, and slower to load.
    pub fn without_lines(&self) -> Self {
        let Image::Ptx(text) = &self.image else { return self.clone() };
        let is_line = |row: &str| matches!(row.split_whitespace().next(), Some(".loc" | ".file"));
        Self::new(&*self.origin, Image::Ptx(text.split_inclusive('\n').filter(|row| !is_line(row)).collect()))
    }

    pub fn new(origin: impl Into<String>, image: Image) -> Self {
        Self {
            id: ModuleId(xxhash_rust::xxh3::xxh3_64(image.bytes())),
            origin: origin.into(),
            image,
            machine_code: Vec::new(),
            quotable: Quotable::Nothing,
        }
    }

    pub fn quoting(self, quotable: Quotable) -> Self {
        Self { quotable, ..self }
    }

    /// The same code under a new name, so that it is loaded again with variables of its own.
    pub fn copy(&self) -> Self {
        Self { id: ModuleId::unique(), ..self.clone() }
    }
}

pub(crate) type Modules = HashMap<ModuleId, Arc<Module>>;

mod base64_bytes {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(from)?).map_err(D::Error::custom)
    }
}
