//! `{ texture = "buffer", … }`.

use super::buffer::{self, BufferSpec};
use crate::base::element::Element;
use crate::benchfile::syntax::diagnostic::{Checked, Diagnostic, Span};
use crate::benchfile::syntax::document::Node;
use crate::benchfile::syntax::number::{Number, Scope};
use crate::plan::{Edge, Texture};

/// The largest width and height of a 2D texture, on every architecture that CUDA 13 supports.
const MAX_2D: (u32, u32) = (131_072, 65_536);
const MAX_1D: u32 = 1 << 28;

const EDGES: [(&str, Edge); 4] =
    [("clamp", Edge::Clamp), ("wrap", Edge::Wrap), ("mirror", Edge::Mirror), ("border", Edge::Border)];

pub(crate) struct TextureSpec {
    pub buffer: usize,
    width: Option<Number>,
    height: Option<Number>,
    channels: Option<Number>,
    linear: bool,
    normalized: bool,
    edge: Edge,
    span: Span,
}

impl TextureSpec {
    pub fn read(node: &Node, params: &[String], buffers: &[BufferSpec]) -> Checked<Self> {
        let fields =
            node.fields(&["texture", "width", "height", "channels", "linear", "normalized", "edge"])?;
        let number = |key| fields.optional(key, |node| Number::read(node, params));
        let flag = |key| fields.optional(key, Node::flag).map(Option::unwrap_or_default);
        let texture = Self {
            buffer: buffer::find(fields.required("texture", "\"x\"")?, buffers)?,
            width: number("width")?,
            height: number("height")?,
            channels: number("channels")?,
            linear: flag("linear")?,
            normalized: flag("normalized")?,
            edge: fields.optional("edge", |node| node.keyword("edge", &EDGES))?.unwrap_or_default(),
            span: node.span.clone(),
        };
        let BufferSpec { name, element, .. } = &buffers[texture.buffer];
        let holds = format!("`{name}` holds {}", element.name());
        if element.size() == 8 || matches!(element, Element::Bf16 | Element::F8e4m3 | Element::F8e5m2) {
            let mistake = node.mistake(format!("{holds}, which a texture can't"));
            return Err(mistake.help("use f32, f16, or integers of up to 32 bits"));
        }
        if texture.linear && !element.is_float() {
            return Err(node
                .mistake(format!("{holds}, and only floats are interpolated"))
                .help("leave `linear` out"));
        }
        if texture.height.is_none() && (texture.linear || texture.normalized || fields.get("edge").is_some())
        {
            let mistake = node.mistake("a 1D texture has no `linear`, `normalized` or `edge`");
            return Err(mistake.help("give it a `width` and a `height` to make it 2D"));
        }
        if texture.height.is_some() && texture.width.is_none() {
            return Err(fields.missing("width", "1024"));
        }
        if matches!(texture.edge, Edge::Wrap | Edge::Mirror) && !texture.normalized {
            let mistake = node.mistake("CUDA wraps and mirrors only coordinates that run from 0 to 1");
            return Err(mistake.help("add `normalized = true`"));
        }
        Ok(texture)
    }

    pub fn resolve(&self, scope: &Scope, buffers: &[BufferSpec]) -> Checked<Texture> {
        let buffer = &buffers[self.buffer];
        let len = buffer.len(scope)?;
        let channels =
            self.channels.as_ref().map_or(Ok(1), |number| match number.count(scope, "`channels`", 4) {
                Ok(3) | Err(_) => Err(number.wrong(scope, "`channels`", "it must be 1, 2 or 4")),
                allowed => allowed,
            })?;
        let height = self
            .height
            .as_ref()
            .map(|height| height.count(scope, "the texture's height", MAX_2D.1))
            .transpose()?;
        let all = Number::constant(len as f64 / f64::from(channels), &self.span);
        let widest = if height.is_some() { MAX_2D.0 } else { MAX_1D };
        let width = self.width.as_ref().unwrap_or(&all).count(scope, "the texture's width", widest)?;
        let needed = u64::from(width) * u64::from(height.unwrap_or(1)) * u64::from(channels);
        if needed > len {
            let message = format!("this texture takes {needed} elements, but `{}` has {len}", buffer.name);
            return Err(
                Diagnostic::at(&self.span, message).help("width × height × channels must fit the buffer")
            );
        }
        let Self { linear, normalized, edge, .. } = *self;
        Ok(Texture { buffer: buffer.name.clone(), width, height, channels, linear, normalized, edge })
    }
}
