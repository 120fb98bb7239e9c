//! How a kernel's code is built: `source`, `include`, `defines` and `flags`.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use toml::de::DeValue;

use crate::benchfile::syntax::diagnostic::{Checked, Diagnostic, Span, nearest};
use crate::benchfile::syntax::document::{Entry, Fields, Node};
use crate::benchfile::syntax::expression::is_name;
use crate::benchfile::syntax::number::{Number, Scope, Template, over_params};
use crate::toolchain::HostSignature;

/// Everything that one compilation depends on. Equal recipes are compiled once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    pub source: PathBuf,
    pub includes: Vec<PathBuf>,
    pub defines: Vec<(String, String)>,
    pub flags: Vec<String>,
    /// The C++ template instance that the kernel is.
    pub instance: Option<String>,
    /// The host function that it is built to call.
    pub call: Option<HostSignature>,
}

/// The compiler's settings, as a kernel or the top of the file gives them.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    includes: Option<Vec<PathBuf>>,
    defines: IndexMap<String, Template>,
    flags: Option<Vec<Template>>,
}

impl Settings {
    pub const KEYS: [&str; 3] = ["include", "defines", "flags"];

    pub fn read(fields: &Fields, params: &[String], folder: &Path) -> Checked<Self> {
        let include = |node: &Node| {
            let path = folder.join(node.text()?);
            if path.is_dir() { Ok(path) } else { Err(not_found(node, "folder", &path)) }
        };
        let flag = |node: &Node| Ok(Template::parse(node.text()?, &node.span, params));
        Ok(Self {
            includes: fields.optional("include", |_| fields.list("include", include))?,
            defines: fields
                .table("defines")?
                .iter()
                .map(|entry| define(entry, params))
                .collect::<Checked<_>>()?,
            flags: fields.optional("flags", |_| fields.list("flags", flag))?,
        })
    }

    pub fn or(self, defaults: &Self) -> Self {
        Self {
            includes: self.includes.or_else(|| defaults.includes.clone()),
            defines: defaults.defines.clone().into_iter().chain(self.defines).collect(),
            flags: self.flags.or_else(|| defaults.flags.clone()),
        }
    }
}

fn define(Entry { key, key_span, node }: &Entry, params: &[String]) -> Checked<(String, Template)> {
    if !is_name(key) {
        return Err(Diagnostic::at(key_span, format!("`{key}` can't be a macro's name"))
            .help("use letters, digits and `_`"));
    }
    let value = match node.value {
        DeValue::String(text) => over_params(text, &node.span, params)
            .map_or_else(|| Template::parse(text, &node.span, params), Template::value),
        DeValue::Integer(digits) => Template::literal(digits.to_string()),
        DeValue::Float(digits) => Template::literal(digits.as_str()),
        DeValue::Boolean(truth) => Template::value(Number::constant(u8::from(*truth).into(), &node.span)),
        DeValue::Array(_) => {
            let cure =
                format!("to sweep it, put the list in [params] and name the param here: {key} = \"PARAM\"");
            return Err(node.expected("a number or text").help(cure));
        }
        _ => return Err(node.expected("a number or text")),
    };
    Ok((key.to_string(), value))
}

fn not_found(node: &Node, kind: &str, path: &Path) -> Diagnostic {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let files = folder.read_dir().into_iter().flatten().flatten();
    let names: Vec<String> = files.filter_map(|file| file.file_name().into_string().ok()).collect();
    let near =
        nearest(&path.file_name().unwrap_or_default().to_string_lossy(), names.iter().map(String::as_str));
    let cure = near
        .map_or("a path is relative to the bench file".to_owned(), |near| format!("did you mean `{near}`?"));
    node.mistake(format!("there is no {kind} {}", path.display())).help(cure)
}

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Cuda,
    Rust,
    /// PTX, a cubin or a fatbin.
    Compiled,
}

pub(crate) struct RecipeSpec {
    source: PathBuf,
    pub span: Span,
    language: Language,
    settings: Settings,
}

impl RecipeSpec {
    /// `with_source` is the table that names the source, which a launch may inherit.
    pub fn read(
        with_source: &Fields,
        fields: &Fields,
        defaults: &Settings,
        params: &[String],
        folder: &Path,
    ) -> Checked<Self> {
        let node = with_source.required("source", "\"kernels.cu\"")?;
        // Collecting drops `./`, so that two spellings of a path are one recipe.
        let source: PathBuf = folder.join(node.text()?).components().collect();
        if !source.exists() {
            return Err(not_found(node, "file", &source));
        }
        let language = match source.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            _ if source.is_dir() => Language::Rust,
            Some("rs" | "toml") => Language::Rust,
            Some("cu" | "cuh") => Language::Cuda,
            _ => Language::Compiled,
        };
        let own = Settings::read(fields, params, folder)?;
        let what = "this source is compiled already";
        let (settings, unusable): (_, &[(&str, &str)]) = match language {
            Language::Cuda => (own.or(defaults), &[]),
            // The file's flags are nvcc's.
            Language::Rust => (
                own.or(&Settings { defines: defaults.defines.clone(), ..Settings::default() }),
                &[("include", "Rust has no include paths")],
            ),
            Language::Compiled => (own, &Settings::KEYS.map(|key| (key, what))),
        };
        if let Some((node, (key, why))) =
            unusable.iter().find_map(|unusable| Some((fields.get(unusable.0)?, unusable)))
        {
            return Err(node.mistake(format!("`{key}` can have no effect: {why}")).help("leave it out"));
        }
        Ok(Self { source, span: node.span.clone(), language, settings })
    }

    pub fn is_cuda(&self) -> bool {
        self.language == Language::Cuda
    }

    /// The source, and the folders of its headers.
    pub fn paths(&self) -> (&Path, &[PathBuf]) {
        (&self.source, self.settings.includes.as_deref().unwrap_or_default())
    }

    /// The text of each define's value and each flag that has one in this configuration.
    pub fn settings(&self, scope: &Scope) -> impl Iterator<Item = String> {
        let templates = self.settings.defines.values().chain(self.settings.flags.iter().flatten());
        templates.filter_map(|template| template.fill(scope, "a setting").ok())
    }

    pub fn resolve(&self, entry: &str, scope: &Scope) -> Checked<Recipe> {
        let Settings { includes, defines, flags } = &self.settings;
        let defines = defines.iter().map(|(name, value)| Ok((name.clone(), value.fill(scope, name)?)));
        Ok(Recipe {
            source: self.source.clone(),
            includes: includes.clone().unwrap_or_default(),
            defines: defines.collect::<Checked<_>>()?,
            flags: flags
                .iter()
                .flatten()
                .map(|flag| flag.fill(scope, "this flag's value"))
                .collect::<Checked<_>>()?,
            instance: (self.language == Language::Cuda && entry.contains('<')).then(|| entry.to_owned()),
            call: None,
        })
    }
}
