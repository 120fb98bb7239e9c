//! Variables, parameters and function headers.

use crate::base::instruction::{integer, is_name_char, split_list};
use crate::base::units::Dim3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Global,
    Constant,
    Shared,
    Local,
    Param,
    Register,
}

impl Space {
    /// Reads a space without its dot. Sub-spaces such as `shared::cta` count as their parent.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.split(':').next()? {
            "global" => Self::Global,
            "const" => Self::Constant,
            "shared" => Self::Shared,
            "local" => Self::Local,
            "param" => Self::Param,
            "reg" => Self::Register,
            _ => return None,
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    pub name: String,
    pub space: Space,
    /// Such as `f32`.
    pub element: String,
    pub is_array: bool,
    pub is_pointer: bool,
    pub has_initialiser: bool,
    /// Zero for an array with no stated length.
    pub bytes: u64,
    pub align: u32,
}

/// The bits in a type such as `u32` or `f16x2`, given without its dot.
pub(crate) fn type_bits(name: &str) -> Option<u32> {
    let size = ["bf", "tf", "b", "u", "s", "f"].iter().find_map(|kind| name.strip_prefix(kind))?;
    let (bits, count) = size.split_once('x').unwrap_or((size, "1"));
    Some(u32::from(bits.parse::<u8>().ok()?) * u32::from(count.parse::<u8>().ok()?)).filter(|&bits| bits > 0)
}

/// The lanes in a modifier such as `v4`.
pub(crate) fn vector_length(modifier: &str) -> Option<u32> {
    modifier.strip_prefix('v')?.parse::<u8>().ok().map(u32::from)
}

/// Everything that one statement declares.
pub(super) fn declarations(text: &str) -> Vec<Declaration> {
    let has_initialiser = text.contains('=');
    let text = text.split('=').next().unwrap_or_default().replace(".attribute(.managed)", "");
    let items = split_list(&text);
    let first = items.first().map_or("", |first| first.split('[').next().unwrap_or_default().trim_end());
    let qualifiers = first.trim_end_matches(is_name_char);
    let words: Vec<_> = qualifiers.split([' ', '.']).filter(|word| !word.is_empty()).collect();
    let Some(space) = words.iter().find_map(|word| Space::named(word)) else { return Vec::new() };
    // Texture and surface references are 64-bit handles.
    let (element, bits) =
        words.iter().find_map(|&word| Some((word, type_bits(word)?))).unwrap_or(("b64", 64));
    let size = bits.div_ceil(8) * words.iter().find_map(|word| vector_length(word)).unwrap_or(1);
    let is_pointer = words.contains(&"ptr");
    // After `.ptr`, the alignment is that of what is pointed at.
    let stated =
        words.windows(2).find(|pair| pair[0] == "align" && !is_pointer).and_then(|pair| integer(pair[1]));
    let declare = |(at, item): (usize, &&str)| {
        let mut parts = item[if at == 0 { qualifiers.len() } else { 0 }..].split('[');
        let name = parts.next().unwrap_or_default().trim().to_owned();
        let lengths = parts.map(|length| integer(length.trim_matches([']', ' '])).unwrap_or(0));
        Declaration {
            name,
            space,
            element: element.to_owned(),
            is_array: item.contains('['),
            is_pointer,
            has_initialiser,
            bytes: lengths.fold(size.into(), u64::saturating_mul),
            align: stated.map_or(size, |align| align as u32).max(1),
        }
    };
    items.iter().enumerate().map(declare).collect()
}

#[derive(Debug, Default)]
pub(crate) struct Header {
    pub symbol: String,
    pub is_kernel: bool,
    pub params: Vec<Declaration>,
    pub results: Vec<Declaration>,
    pub max_block: Option<Dim3>,
    pub required_block: Option<Dim3>,
    pub needs_cluster: bool,
    pub required_cluster: Option<Dim3>,
}

/// Reads `.entry name(params) directives` or `.func (results) name(params)`.
pub(super) fn header(text: &str) -> Option<Header> {
    let after = |keyword| text.split_once(keyword).map(|(_, rest)| rest);
    let (results, rest) = parenthesised(after(".entry").or_else(|| after(".func"))?);
    let rest = rest.trim_start();
    let (symbol, rest) = rest.split_at(rest.find(|c| !is_name_char(c)).unwrap_or(rest.len()));
    let (params, directives) = parenthesised(rest);
    (!symbol.is_empty()).then(|| Header {
        symbol: symbol.to_owned(),
        is_kernel: text.contains(".entry"),
        params,
        results,
        max_block: block(directives, ".maxntid"),
        required_block: block(directives, ".reqntid"),
        needs_cluster: directives.contains(".explicitcluster"),
        required_cluster: block(directives, ".reqnctapercluster"),
    })
}

fn parenthesised(text: &str) -> (Vec<Declaration>, &str) {
    match text.trim_start().strip_prefix('(').and_then(|rest| rest.split_once(')')) {
        Some((list, rest)) => (split_list(list).into_iter().flat_map(declarations).collect(), rest),
        None => (Vec::new(), text),
    }
}

fn block(directives: &str, name: &str) -> Option<Dim3> {
    let list = directives.split_once(name)?.1.split('.').next()?;
    let mut sides = list.split(',').map(|side| integer(side.split_whitespace().next()?)?.try_into().ok());
    Some(Dim3([sides.next()??, sides.next().flatten().unwrap_or(1), sides.next().flatten().unwrap_or(1)]))
}
