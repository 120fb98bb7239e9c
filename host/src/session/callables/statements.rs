//! What a caller has said about single arrays, and the buffers that each statement is about.

use crate::base::error::{Error, Result};
use crate::plan::{Array, Buffer, Domain, Tolerance};

#[derive(Default)]
pub(crate) struct Statements {
    /// Of arguments for which none is stated.
    pub usual_domain: Domain,
    pub domains: Vec<(Array, Domain)>,
    /// What the baseline leaves in these doesn't count.
    pub scratch: Vec<Array>,
    /// Each by an output's name, or by its place or key in the result.
    pub tolerances: Vec<(String, Tolerance)>,
    /// Each is named as a function's results are.
    pub expected: Vec<(String, Array)>,
    /// The functions judge their own results.
    pub has_predicate: bool,
}

impl Statements {
    pub(super) fn state_tolerances(&self, buffers: &mut [Buffer]) -> Result<()> {
        for (key, tolerance) in &self.tolerances {
            let unknown =
                || Error::Input(format!("a tolerance is for {key}, which is no output; {}", listed(buffers)));
            buffers[named(key, buffers).ok_or_else(unknown)?].tolerance = *tolerance;
        }
        Ok(())
    }

    /// Each expected array, with its buffer. One that has no output's name goes by its place: results, and then arguments.
    pub(super) fn expected_in(&self, buffers: &[Buffer], first_result: usize) -> Result<Vec<(usize, Array)>> {
        let in_order: Vec<_> =
            (first_result..buffers.len()).chain(0..first_result).filter(|&at| buffers[at].output).collect();
        let place = |(nth, (name, array)): (usize, &(String, Array))| {
            let key = name.strip_prefix("result['").and_then(|rest| rest.strip_suffix("']")).unwrap_or(name);
            let Some(at) = named(key, buffers).or(in_order.get(nth).copied()) else {
                return Err(Error::Input(format!(
                    "expected has more arrays than there are outputs; {}",
                    listed(buffers)
                )));
            };
            let Buffer { name, len, .. } = &buffers[at];
            if array.len() != *len {
                let problem = format!("expected has {} elements for {name}, which has {len}", array.len());
                return Err(Error::Input(format!("{problem}; give arrays as the baseline returns them")));
            }
            Ok((at, array.clone()))
        };
        self.expected.iter().enumerate().map(place).collect()
    }
}

fn named(key: &str, buffers: &[Buffer]) -> Option<usize> {
    let only = if key == "0" { "result" } else { key };
    let names = [key, &format!("result[{key}]"), &format!("result['{key}']"), only];
    names.iter().find_map(|name| buffers.iter().position(|buffer| buffer.output && buffer.name == *name))
}

fn listed(buffers: &[Buffer]) -> String {
    let names: Vec<_> = buffers.iter().filter(|buffer| buffer.output).map(|buffer| &*buffer.name).collect();
    format!("the outputs are: {}", if names.is_empty() { "none".into() } else { names.join(", ") })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::element::Element;
    use crate::plan::build::output;

    fn buffers() -> Vec<Buffer> {
        ["out", "result[0]", "result[1]"].map(|name| output(name, Element::F32, 4)).into()
    }

    #[test]
    fn a_tolerance_goes_by_a_name_or_a_place_and_an_unknown_one_lists_the_outputs() {
        let stated = |key: &str| {
            let tolerances = vec![(key.into(), Tolerance { rtol: None, atol: Some(1.0) })];
            let mut buffers = buffers();
            Statements { tolerances, ..Statements::default() }.state_tolerances(&mut buffers)?;
            Ok::<_, Error>(buffers.iter().position(|buffer| buffer.tolerance.is_stated()))
        };
        assert_eq!(["out", "1", "result[0]"].map(stated), [Ok(Some(0)), Ok(Some(2)), Ok(Some(1))]);
        assert!(stated("2").unwrap_err().to_string().ends_with("out, result[0], result[1]"));
    }

    #[test]
    fn expected_arrays_go_by_name_or_else_to_the_results_in_order() {
        let places = |names: &[&str], len| {
            let expected =
                names.iter().map(|&name| (name.into(), Array::flat(64, Element::F64, len))).collect();
            let found = Statements { expected, ..Statements::default() }.expected_in(&buffers(), 1).ok()?;
            Some(Vec::from_iter(found.into_iter().map(|(at, _)| at)))
        };
        assert_eq!(places(&["result['out']"], 4), Some(vec![0]));
        assert_eq!(places(&["a", "b", "c"], 4), Some(vec![1, 2, 0]));
        assert_eq!([places(&["a"], 5), places(&["a"; 4], 4)], [None, None]);
    }
}
