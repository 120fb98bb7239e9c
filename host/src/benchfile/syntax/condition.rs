//! Conditions over params and choices. `and`, `or` and `not` aren't reserved: a param may have such a name.

use super::diagnostic::{Fault, choices};
use super::expression::{Expression, Parser, snapped};
use crate::base::params::Labels;

type Relation = fn(&f64, &f64) -> bool;

/// Longer signs come first, so that `<=` isn't taken for `<`.
const RELATIONS: [(&str, Relation); 6] =
    [("<=", f64::le), (">=", f64::ge), ("==", f64::eq), ("!=", f64::ne), ("<", f64::lt), (">", f64::gt)];

#[derive(Debug)]
pub(crate) enum Condition {
    Compare(Relation, [Expression; 2]),
    Chosen { choice: String, word: String },
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

/// A choice's name, and its words.
pub(crate) type Words<'a> = (&'a str, &'a [String]);

impl Condition {
    pub fn parse(text: &str, params: &[String], choices: &[Words]) -> Result<Self, Fault> {
        let mut reader = Reader { parser: Parser::new(text, params)?, choices };
        let condition = reader.any()?;
        if reader.parser.rest.is_empty() { Ok(condition) } else { Err(reader.expected("`and` or `or`")) }
    }

    pub fn holds(&self, params: &[f64], labels: &Labels) -> bool {
        match self {
            Self::Compare(relation, [left, right]) => {
                relation(&snapped(left.value(params)), &snapped(right.value(params)))
            }
            Self::Chosen { choice, word } => labels.get(choice) == Some(word),
            Self::Not(inner) => !inner.holds(params, labels),
            Self::All(parts) => parts.iter().all(|part| part.holds(params, labels)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(params, labels)),
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a>,
    choices: &'a [Words<'a>],
}

type Parsed = Result<Condition, Fault>;

impl Reader<'_> {
    fn any(&mut self) -> Parsed {
        self.joined("or", Self::all).map(Condition::Any)
    }

    fn all(&mut self) -> Parsed {
        self.joined("and", Self::term).map(Condition::All)
    }

    fn joined(&mut self, keyword: &str, part: fn(&mut Self) -> Parsed) -> Result<Vec<Condition>, Fault> {
        let mut parts = vec![part(self)?];
        while self.keyword(keyword) {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    /// A bracket may open arithmetic, and `not` may be a param, so a comparison is tried first.
    fn term(&mut self) -> Parsed {
        let start = self.parser.clone();
        let fault = match self.comparison() {
            Ok(comparison) => return Ok(comparison),
            Err(fault) => fault,
        };
        self.parser = start;
        self.parser.descend()?;
        let term = if self.keyword("not") {
            Condition::Not(Box::new(self.term()?))
        } else if self.sign("(") {
            let inner = self.any()?;
            if !self.sign(")") {
                return Err(self.expected("`)`"));
            }
            inner
        } else {
            return Err(fault);
        };
        self.parser.depth -= 1;
        Ok(term)
    }

    fn comparison(&mut self) -> Parsed {
        let name = self.parser.clone().word();
        if let Some(&(choice, words)) = self.choices.iter().find(|choice| choice.0 == name) {
            self.parser.word();
            return self.chosen(choice, words);
        }
        let left = self.parser.sum()?;
        let Some(&(_, relation)) = RELATIONS.iter().find(|(sign, _)| self.sign(sign)) else {
            return Err(self.expected("one of < <= > >= == !="));
        };
        Ok(Condition::Compare(relation, [left, self.parser.sum()?]))
    }

    fn chosen(&mut self, choice: &str, words: &[String]) -> Parsed {
        let is_equal = self.sign("==");
        if !is_equal && !self.sign("!=") {
            return Err(self.expected("`==` or `!=` after a choice"));
        }
        let rest = self.parser.rest;
        let quoted = ['\'', '"'].into_iter().find_map(|quote| rest.strip_prefix(quote)?.split_once(quote));
        let (word, rest) = quoted.ok_or_else(|| self.expected("a word in quotes"))?;
        if !words.iter().any(|known| known == word) {
            let cure = choices(word, words.iter().map(String::as_str));
            return Err(Fault { problem: format!("`{choice}` has no word `{word}`"), cure });
        }
        self.parser.rest = rest.trim_start();
        let chosen = Condition::Chosen { choice: choice.to_owned(), word: word.to_owned() };
        Ok(if is_equal { chosen } else { Condition::Not(Box::new(chosen)) })
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        let is_next = self.parser.clone().word().eq_ignore_ascii_case(keyword);
        if is_next {
            self.parser.word();
        }
        is_next
    }

    fn sign(&mut self, sign: &str) -> bool {
        self.parser.rest.strip_prefix(sign).map(|rest| self.parser.rest = rest.trim_start()).is_some()
    }

    fn expected(&self, what: &str) -> Fault {
        let cure = "write a condition as in \"n % block == 0 and not (block > 256 or t == 'f64')\"";
        Fault { cure: cure.to_owned(), ..self.parser.expected(what) }
    }
}
