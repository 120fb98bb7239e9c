//! As much of a PTX instruction as it takes to follow pointers through it.

/// Qualifiers that come before the state space in a load, a store or an atomic.
const BEFORE_SPACE: [&str; 10] =
    ["weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "cta", "cluster", "gpu", "sys"];
const PUNCTUATION: [char; 11] = [' ', '\t', '[', ']', '{', '}', '(', ')', ',', '+', '|'];
const SPACES: [&str; 5] = ["global", "shared", "const", "local", "param"];

#[derive(Clone, PartialEq)]
pub struct Instruction {
    /// The spaces and braces before it.
    pub indent: String,
    /// Such as `@%p1 `, or nothing.
    pub guard: String,
    /// The mnemonic, then its qualifiers.
    pub opcode: Vec<String>,
    pub operands: Vec<String>,
}

impl Instruction {
    /// Of a statement without its semicolon. Directives, labels and comments are none.
    pub fn parse(statement: &str) -> Option<Self> {
        let code = statement.trim_start_matches([' ', '\t', '{', '}']);
        let indent = &statement[..statement.len() - code.len()];
        let guard_len = if code.starts_with('@') { code.find([' ', '\t'])? + 1 } else { 0 };
        let (guard, code) = code.split_at(guard_len);
        let (opcode, operands) = code.trim_start().split_once([' ', '\t'])?;
        if !opcode.starts_with(|first: char| first.is_ascii_lowercase()) || opcode.ends_with(':') {
            return None;
        }
        let mut depth = 0;
        let ends_operand = |letter| {
            depth += i32::from("[{(".contains(letter)) - i32::from("]})".contains(letter));
            letter == ',' && depth == 0
        };
        Some(Self {
            indent: indent.into(),
            guard: guard.into(),
            opcode: opcode.split('.').map(String::from).collect(),
            operands: operands.split(ends_operand).map(|operand| operand.trim().into()).collect(),
        })
    }

    pub fn text(&self) -> String {
        format!("{}{}{} \t{}", self.indent, self.guard, self.opcode.join("."), self.operands.join(", "))
    }

    pub fn mnemonic(&self) -> &str {
        &self.opcode[0]
    }

    pub fn space(&self) -> Option<&str> {
        let mut qualifiers = self.opcode.iter().filter_map(|qualifier| qualifier.split("::").next());
        qualifiers.find(|qualifier| SPACES.contains(qualifier))
    }

    /// `None` makes it generic.
    pub fn set_space(&mut self, space: Option<&str>) {
        let is_dropped = |qualifier: &str| {
            ["global", "nc"].contains(&qualifier) || (qualifier == "volatile" && space == Some("const"))
        };
        self.opcode.retain(|qualifier| !is_dropped(qualifier));
        if let Some(space) = space {
            let before =
                self.opcode[1..].iter().take_while(|qualifier| BEFORE_SPACE.contains(&qualifier.as_str()));
            self.opcode.insert(1 + before.count(), space.into());
        }
    }

    /// Which operand is the address of a load, a store or an atomic.
    pub fn address(&self) -> Option<usize> {
        let accesses = ["ld", "st", "atom", "red"].contains(&self.mnemonic());
        self.operands.iter().position(|operand| accesses && operand.starts_with('['))
    }

    /// How many operands it writes, which come first.
    pub fn results(&self) -> usize {
        usize::from(!self.operands[0].starts_with('['))
    }

    /// `mov`, or a conversion between global and generic addresses, which are the same numbers.
    pub fn is_copy(&self) -> bool {
        let is_whole = self.operands.iter().all(|operand| !operand.starts_with('{'));
        is_whole
            && (self.mnemonic() == "mov" || (self.mnemonic() == "cvta" && self.space() == Some("global")))
    }
}

/// The registers, variables and numbers of an operand.
pub fn words(operand: &str) -> impl Iterator<Item = &str> {
    operand.split(PUNCTUATION).filter(|word| !word.is_empty())
}

pub fn with_word_replaced(operand: &str, old: &str, new: &str) -> String {
    let replaced = |piece: &str| {
        if piece.trim_end_matches(PUNCTUATION) == old { piece.replace(old, new) } else { piece.to_owned() }
    };
    operand.split_inclusive(PUNCTUATION).map(replaced).collect()
}
