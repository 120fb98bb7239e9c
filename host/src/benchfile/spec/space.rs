//! What a file sweeps over: `[params]`, `[choices]`, `problem` and `require`. It is read first, since the rest depends on it.

use super::choices::Choices;
use super::params::ParamTable;
use crate::base::params::Labels;
use crate::benchfile::syntax::condition::Condition;
use crate::benchfile::syntax::diagnostic::{Checked, Diagnostic, Fault, Span, choices};
use crate::benchfile::syntax::document::Fields;

pub(crate) struct Space {
    pub params: ParamTable,
    pub choices: Choices,
    /// The params that `problem` names.
    pub problem: Vec<usize>,
    require: Vec<(Condition, Span)>,
}

impl Space {
    pub fn read(fields: &Fields) -> Checked<Self> {
        let params = ParamTable::read(&fields.table("params")?)?;
        let mut choices = Choices::read(fields, &params.names)?;
        let problem = fields.list("problem", |node| {
            let name = node.text()?.trim();
            if let Some(choice) = choices.0.iter_mut().find(|choice| choice.name == name) {
                choice.changes_problem = true;
                return Ok(None);
            }
            let known =
                params.names.iter().chain(choices.0.iter().map(|choice| &choice.name)).map(String::as_str);
            params.find(name).map(Some).ok_or_else(|| Diagnostic::unknown(&node.span, "param", name, known))
        })?;
        let problem = problem.into_iter().flatten().collect();
        let words: Vec<_> = choices.0.iter().map(|choice| (&*choice.name, &*choice.words)).collect();
        let require = fields.list("require", |node| {
            let condition = Condition::parse(node.text()?, &params.names, &words)
                .map_err(|Fault { problem, cure }| node.mistake(problem).help(cure))?;
            Ok((condition, node.span.clone()))
        })?;
        Ok(Self { params, choices, problem, require })
    }

    /// Replaces a param's values, or a choice's words, with those from the command line.
    pub fn set(&mut self, name: &str, values: &[String]) -> Result<(), Fault> {
        if let Some(choice) = self.choices.0.iter_mut().find(|choice| choice.name == name) {
            return choice.set(values);
        }
        if let Some(param) = self.params.find(name) {
            return self.params.set(param, values);
        }
        let kind = if self.choices.0.is_empty() { "param" } else { "param or choice" };
        let known = self.params.names.iter().chain(self.choices.0.iter().map(|choice| &choice.name));
        Err(Fault {
            problem: format!("there is no {kind} `{name}`"),
            cure: choices(name, known.map(String::as_str)),
        })
    }

    /// How many configurations there are, before `require` leaves any out.
    pub fn size(&self) -> usize {
        let of_words = self.choices.combinations(true).saturating_mul(self.choices.combinations(false));
        of_words.saturating_mul(self.params.configurations())
    }

    /// The place of the last list that is swept.
    pub fn last_list(&self) -> Span {
        let params = self.params.swept().into_iter().map(|param| self.params.span(param));
        let choices = self.choices.0.iter().filter(|choice| choice.words.len() > 1);
        let lists = params.chain(choices.map(|choice| &choice.span));
        lists.max_by_key(|span| span.start).cloned().unwrap_or(0..0)
    }

    pub fn has_conditions(&self) -> bool {
        !self.require.is_empty()
    }

    /// The place of the first condition that these values and words fail.
    pub fn unmet(&self, params: &[f64], labels: &Labels) -> Option<&Span> {
        self.require.iter().find(|(condition, _)| !condition.holds(params, labels)).map(|(_, span)| span)
    }
}
