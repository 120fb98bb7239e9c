//! Guesses one kernel's arguments, and adds the buffers and params that they need.

use super::declaration::{Declared, Form};
use super::guess::{Guess, Role};
use crate::base::element::Element;
use crate::benchfile::spec::argument::WORD;
use crate::code::{Field, KernelFacts, Param, ParamKind, Usage};

/// Names of an integer that counts all the elements, and of one that is a side of a matrix or an image.
const LENGTHS: [&str; 10] =
    ["n", "len", "length", "size", "count", "num", "numel", "total", "n_elements", "num_elements"];
const SIDES: [&str; 16] = [
    "m", "k", "w", "h", "width", "height", "rows", "cols", "columns", "side", "nx", "ny", "pitch", "lda",
    "ldb", "ldc",
];
/// The params that every file has, and the one name that a buffer can't have.
const RESERVED: [&str; 4] = ["n", "side", "block", "null"];

fn is_among(name: &Option<String>, names: &[&str]) -> bool {
    name.as_ref().is_some_and(|name| names.iter().any(|known| known.eq_ignore_ascii_case(name)))
}

/// A name that is a bare key in TOML, and clashes with none of ours.
fn usable(name: Option<&String>) -> Option<&str> {
    name.map(String::as_str).filter(|name| {
        name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !RESERVED.iter().any(|ours| ours.eq_ignore_ascii_case(name))
    })
}

pub(super) struct Arguments<'a> {
    guess: &'a mut Guess,
    kernel: &'a KernelFacts,
    usage: Option<&'a Usage>,
    declared: &'a [Declared],
    has_sides: bool,
    /// The buffers that earlier arguments took.
    taken: Vec<(Role, Element)>,
    has_length: bool,
    /// The most elements that a thread takes at once from any buffer.
    pub lanes: u32,
}

impl<'a> Arguments<'a> {
    pub fn new(
        guess: &'a mut Guess,
        kernel: &'a KernelFacts,
        usage: Option<&'a Usage>,
        declared: &'a [Declared],
    ) -> Self {
        let names_a_side =
            declared.iter().any(|each| each.form == Form::Value && is_among(&each.name, &SIDES));
        let has_sides = names_a_side || usage.is_some_and(|usage| usage.is_2d);
        guess.is_square |= has_sides;
        Self { guess, kernel, usage, declared, has_sides, taken: Vec::new(), has_length: false, lanes: 1 }
    }

    fn field(&self, param: usize, offset: u64) -> Option<Field> {
        self.usage?.fields.get(&(param, offset)).copied()
    }

    /// The argument, as TOML. Parameters must come in order.
    pub fn for_param(&mut self, index: usize, param: &Param) -> String {
        let (declared, field) = (&self.declared[index], self.field(index, 0).unwrap_or_default());
        let size = param.bytes as usize;
        if declared.form == Form::Slice && size == 2 * WORD {
            return format!("{{ slice = {} }}", self.buffer(index, declared, field));
        }
        if size == WORD
            && param.kind != ParamKind::Pointer
            && (declared.form == Form::Texture || field.texture.is_some())
        {
            let is_2d = field.texture.map_or(self.has_sides, |dimensions| dimensions == 2);
            self.guess.is_square |= is_2d;
            let sides = if is_2d { ", width = \"side\", height = \"side\"" } else { "" };
            return format!(
                "{{ texture = {}{sides} }}",
                self.take(Role::Input, Element::F32, declared.name.as_ref())
            );
        }
        if self.is_triton_scratch(index) {
            return "\"null\"".to_owned();
        }
        if self.is_pointer(index) {
            return self.buffer(index, declared, field);
        }
        let own_type = declared.element.filter(|_| declared.lanes == 1).into_iter().chain(field.own_type);
        let suits = |element: &Element| {
            element.size() == size
                && match param.kind {
                    ParamKind::Float => element.is_float(),
                    ParamKind::Integer => !element.is_float() || size == 2,
                    _ => true,
                }
        };
        let plain =
            [Element::U8, Element::U16, Element::U32, Element::U64, Element::F16, Element::F32, Element::F64];
        let plain = plain.into_iter().filter(|_| param.kind != ParamKind::Aggregate);
        match own_type.chain(plain).find(suits) {
            Some(_) if declared.text.split([' ', ':']).any(|word| word == "bool") && size == 1 => {
                "\"bool:false\"".to_owned()
            }
            Some(element) => self.scalar(element, declared.name.as_ref()),
            None => self.fields(index, param),
        }
    }

    fn is_pointer(&self, index: usize) -> bool {
        let (param, declared) = (&self.kernel.params[index], &self.declared[index]);
        let is_undeclared = param.kind == ParamKind::Unknown && declared.element.is_none();
        let by_code = is_undeclared && self.field(index, 0).is_none_or(|field| field.is_address());
        param.bytes as usize == WORD
            && param.kind != ParamKind::Float
            && (param.kind == ParamKind::Pointer || declared.form == Form::Pointer || by_code)
    }

    /// Triton fixes the block's size, and ends the parameters with up to two pointers that are seldom used.
    fn is_triton_scratch(&self, index: usize) -> bool {
        let is_spare = |index| {
            self.is_pointer(index) && self.declared[index].text.is_empty() && self.field(index, 0).is_none()
        };
        let mut rest = index..self.kernel.params.len();
        self.kernel.required_block.is_some()
            && self.usage.is_some()
            && index > 0
            && rest.len() <= 2
            && rest.all(is_spare)
    }

    fn buffer(&mut self, index: usize, declared: &Declared, field: Field) -> String {
        let is_written = |field: &Field| field.is_written_through || field.has_atomics;
        let writes_are_seen = self.usage.iter().flat_map(|usage| usage.fields.values()).any(is_written);
        let is_last = !(index + 1..self.declared.len())
            .any(|later| self.is_pointer(later) && !self.is_triton_scratch(later));
        let marks_inputs = self.declared.iter().any(|each| each.is_const && each.form != Form::Value);
        let role = match field {
            Field { has_atomics: true, .. } => Role::Accumulator,
            Field { is_written_through: true, is_read_through: true, .. } => Role::InPlace,
            Field { is_written_through: true, .. } => Role::Output,
            _ if writes_are_seen || field.is_read_through || declared.is_const => Role::Input,
            _ if marks_inputs || is_last => Role::Output,
            _ => Role::Input,
        };
        let declared_type = declared.element.map(|element| (element, declared.lanes));
        let (element, lanes) = declared_type.or(field.target).unwrap_or((Element::F32, 1));
        self.lanes = self.lanes.max(lanes);
        self.take(role, element, declared.name.as_ref())
    }

    /// The name, in quotes, of this kernel's next buffer with that role and type.
    fn take(&mut self, role: Role, element: Element, name: Option<&String>) -> String {
        let key = (role, element, self.taken.iter().filter(|&&earlier| earlier == (role, element)).count());
        self.taken.push((role, element));
        let stem = usable(name).unwrap_or(if role == Role::Input { "input" } else { "output" });
        let (mut name, mut suffix) = (stem.to_owned(), 1);
        while self.guess.buffers.values().any(|earlier| *earlier == name) {
            suffix += 1;
            name = format!("{stem}{suffix}");
        }
        format!("\"{}\"", self.guess.buffers.entry(key).or_insert(name))
    }

    fn scalar(&mut self, element: Element, name: Option<&String>) -> String {
        let (name, may_be_size) = (name.cloned(), !element.is_float() && element.size() >= 4);
        let is_length = is_among(&name, &LENGTHS) || name.is_none() && (self.has_sides || !self.has_length);
        let value = if may_be_size
            && self.has_sides
            && (is_among(&name, &SIDES) || is_among(&name, &["n"]) || name.is_none())
        {
            "side".to_owned()
        } else if may_be_size && is_length {
            self.has_length = true;
            "n".to_owned()
        } else {
            // Small enough to be a safe index, and large enough to run a loop.
            let value = if element.is_float() { 1 } else { 16 };
            match usable(name.as_ref()) {
                Some(name) => {
                    self.guess.params.entry(name.to_owned()).or_insert(value);
                    name.to_owned()
                }
                None => value.to_string(),
            }
        };
        format!("\"{}:{value}\"", element.name())
    }

    /// A struct: the fields that the code loads, with zeros between them.
    fn fields(&mut self, index: usize, param: &Param) -> String {
        let (mut fields, mut offset, size) = (Vec::new(), 0, u64::from(param.bytes));
        while offset < size {
            let fits = |element: &Element| {
                let bytes = element.size() as u64;
                offset.is_multiple_of(bytes) && size.is_multiple_of(bytes) && bytes <= size - offset
            };
            let field = self.field(index, offset).unwrap_or_default();
            let is_clear = |element: &Element| {
                (1..element.size() as u64).all(|inside| self.field(index, offset + inside).is_none())
            };
            let filler = [Element::U64, Element::U32, Element::U16]
                .into_iter()
                .filter(fits)
                .find(is_clear)
                .unwrap_or(Element::U8);
            let (text, element) = match field.own_type.filter(fits) {
                Some(element) if field.is_address() => {
                    (self.buffer(index, &Declared::default(), field), element)
                }
                Some(element) => (self.scalar(element, None), element),
                None => (format!("\"{}:0\"", filler.name()), filler),
            };
            fields.push(text);
            offset += element.size() as u64;
        }
        format!("[{}]", fields.join(", "))
    }
}
