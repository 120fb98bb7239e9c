//! The values in `args` and `symbols`, and their layout in memory.

use toml::de::DeValue;

use super::buffer::{self, BufferSpec};
use super::scalar::Scalar;
use super::texture::TextureSpec;
use crate::base::element::Element;
use crate::benchfile::syntax::diagnostic::{Checked, Span};
use crate::benchfile::syntax::document::Node;
use crate::benchfile::syntax::number::{Number, Scope};
use crate::plan::{Part, Value};

/// The size and alignment of an address, a length and a texture handle.
pub(crate) const WORD: usize = 8;
pub(crate) const MAX_ALIGN: u32 = 4096;

pub(crate) struct ArgumentSpec {
    form: Form,
    span: Span,
}

enum Form {
    Buffer(usize),
    Inside { buffer: usize, elements: Number },
    Null,
    Scalar(Scalar),
    Slice { buffer: usize, len: Option<Number> },
    Texture(Box<TextureSpec>),
    Struct { fields: Vec<ArgumentSpec>, align: Option<Number> },
}

/// An argument in one configuration.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Argument {
    pub kind: Kind,
    pub value: Value,
    pub size: usize,
    align: usize,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// By its place in the file.
    Buffer(usize),
    /// An address further on in one.
    Inside(usize),
    Null,
    Scalar(Element),
    Slice,
    Texture,
    Struct,
}

impl ArgumentSpec {
    pub fn read(node: &Node, params: &[String], buffers: &[BufferSpec]) -> Checked<Self> {
        let form = match node.value {
            DeValue::String(text) => match text.split_once(':') {
                Some((type_name, value)) => {
                    Form::Scalar(Scalar::parse(type_name, value, &node.span, params)?)
                }
                None if text.trim().eq_ignore_ascii_case("null") => Form::Null,
                None if let Some((buffer, offset)) = with_offset(text, buffers) => {
                    Form::Inside { buffer, elements: Number::parse(offset, &node.span, params)? }
                }
                None => Form::Buffer(buffer::find(node, buffers).map_err(|mistake| {
                    match Number::read(node, params) {
                        Ok(_) => mistake.help(format!("a value needs its type, as in \"u32:{text}\"")),
                        Err(_) => mistake,
                    }
                })?),
            },
            DeValue::Array(_) => Form::Struct { fields: Self::fields(node, params, buffers)?, align: None },
            DeValue::Table(_) => Self::table(node, params, buffers)?,
            _ => {
                let cure =
                    "write it in quotes with its type, as in \"u32:256\", \"f32:0.5\" or \"bool:true\"";
                return Err(node.mistake("this value has no type").help(cure));
            }
        };
        Ok(Self { form, span: node.span.clone() })
    }

    fn table(node: &Node, params: &[String], buffers: &[BufferSpec]) -> Checked<Form> {
        let number = |node: &Node| Number::read(node, params);
        if node.has("texture") {
            return Ok(Form::Texture(Box::new(TextureSpec::read(node, params, buffers)?)));
        }
        if node.has("slice") {
            let table = node.fields(&["slice", "len"])?;
            let buffer = buffer::find(table.required("slice", "\"x\"")?, buffers)?;
            return Ok(Form::Slice { buffer, len: table.optional("len", number)? });
        }
        if node.has("buffer") {
            let table = node.fields(&["buffer", "offset"])?;
            let buffer = buffer::find(table.required("buffer", "\"x\"")?, buffers)?;
            return Ok(Form::Inside { buffer, elements: number(table.required("offset", "16")?)? });
        }
        let kinds = "a table here has the key `buffer`, `slice`, `texture` or `struct`";
        let table =
            node.fields(&["slice", "texture", "struct", "align"]).map_err(|mistake| mistake.note(kinds))?;
        let fields = Self::fields(table.get("struct").ok_or_else(|| node.mistake(kinds))?, params, buffers)?;
        Ok(Form::Struct { fields, align: table.optional("align", number)? })
    }

    fn fields(node: &Node, params: &[String], buffers: &[BufferSpec]) -> Checked<Vec<Self>> {
        let items = node.items();
        if items.is_empty() {
            return Err(node.mistake("this struct has no fields").help("an empty C++ struct is [\"u8:0\"]"));
        }
        items.iter().map(|item| Self::read(item, params, buffers)).collect()
    }

    /// The buffers that it names, by their place in the file.
    pub fn buffers(&self) -> Vec<usize> {
        match &self.form {
            Form::Buffer(buffer) | Form::Inside { buffer, .. } | Form::Slice { buffer, .. } => vec![*buffer],
            Form::Texture(texture) => vec![texture.buffer],
            Form::Struct { fields, .. } => fields.iter().flat_map(Self::buffers).collect(),
            Form::Null | Form::Scalar(_) => Vec::new(),
        }
    }

    pub fn resolve(&self, scope: &Scope, buffers: &[BufferSpec]) -> Checked<Argument> {
        let address = |buffer: usize| Part::Address(buffers[buffer].name.clone());
        let (kind, parts, size, align) = match &self.form {
            Form::Buffer(buffer) => (Kind::Buffer(*buffer), vec![address(*buffer)], WORD, WORD),
            Form::Inside { buffer, elements } => {
                let BufferSpec { name, element, .. } = &buffers[*buffer];
                let elements =
                    elements.whole(scope, "the offset", 0..=buffers[*buffer].len(scope)?.into())?;
                let part =
                    Part::Inside { buffer: name.clone(), offset: elements as u64 * element.size() as u64 };
                (Kind::Inside(*buffer), vec![part], WORD, WORD)
            }
            Form::Null => (Kind::Null, vec![Part::Bytes(vec![0; WORD])], WORD, WORD),
            Form::Scalar(scalar) => {
                let size = scalar.element.size();
                (Kind::Scalar(scalar.element), vec![Part::Bytes(scalar.bytes(scope)?)], size, size)
            }
            Form::Slice { buffer, len } => {
                let all = buffers[*buffer].len(scope)?;
                let len = len
                    .as_ref()
                    .map_or(Ok(all.into()), |len| len.whole(scope, "the slice's `len`", 0..=all.into()))?;
                (
                    Kind::Slice,
                    vec![address(*buffer), Part::Bytes((len as u64).to_le_bytes().into())],
                    2 * WORD,
                    WORD,
                )
            }
            Form::Texture(texture) => {
                (Kind::Texture, vec![Part::Texture(texture.resolve(scope, buffers)?)], WORD, WORD)
            }
            Form::Struct { fields, align } => return self.lay_out(fields, align.as_ref(), scope, buffers),
        };
        Ok(Argument { kind, value: Value(parts), size, align, span: self.span.clone() })
    }

    /// C's layout: each field at a multiple of its alignment, and the whole a multiple of the largest.
    fn lay_out(
        &self,
        fields: &[Self],
        align: Option<&Number>,
        scope: &Scope,
        buffers: &[BufferSpec],
    ) -> Checked<Argument> {
        let span = self.span.clone();
        let mut whole = Argument { kind: Kind::Struct, value: Value(Vec::new()), size: 0, align: 1, span };
        if let Some(align) = align {
            whole.align = align.count(scope, "`align`", MAX_ALIGN)? as usize;
            if !whole.align.is_power_of_two() {
                return Err(align.wrong(scope, "`align`", "it must be a power of two"));
            }
        }
        for field in fields {
            let field = field.resolve(scope, buffers)?;
            whole.pad_to(field.align);
            for part in field.value.0 {
                whole.push(part);
            }
        }
        whole.pad_to(whole.align);
        Ok(whole)
    }
}

/// Reads `x + 16`, unless that is a buffer's whole name.
fn with_offset<'a>(text: &'a str, buffers: &[BufferSpec]) -> Option<(usize, &'a str)> {
    let find = |name: &str| buffers.iter().position(|buffer| buffer.name == name.trim());
    let (name, offset) = text.split_once('+').filter(|_| find(text).is_none())?;
    Some((find(name)?, offset))
}

impl Argument {
    /// Adds zeros up to a multiple of `align`.
    pub fn pad_to(&mut self, align: usize) {
        self.align = self.align.max(align);
        let padding = self.size.next_multiple_of(align.max(1)) - self.size;
        if padding > 0 {
            self.push(Part::Bytes(vec![0; padding]));
        }
    }

    fn push(&mut self, part: Part) {
        self.size += if let Part::Bytes(bytes) = &part { bytes.len() } else { WORD };
        match (self.value.0.last_mut(), part) {
            (Some(Part::Bytes(last)), Part::Bytes(bytes)) => last.extend(bytes),
            (_, part) => self.value.0.push(part),
        }
    }

    /// A slice's address and its length, as two arguments.
    pub fn halves(&self) -> impl Iterator<Item = Self> {
        self.value.0.iter().map(|part| Self { value: Value(vec![part.clone()]), size: WORD, ..self.clone() })
    }

    /// What it is, as in "the 4-byte f32".
    pub fn describe(&self) -> String {
        let what = match self.kind {
            Kind::Buffer(_) | Kind::Inside(_) => "address of a buffer",
            Kind::Null => "null pointer",
            Kind::Scalar(element) => element.name(),
            Kind::Slice => "slice",
            Kind::Texture => "texture handle",
            Kind::Struct => "struct",
        };
        format!("the {}-byte {what}", self.size)
    }
}
