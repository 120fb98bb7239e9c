use super::layout::{self, Layout, Lent, Observation, Planner, Role};
use crate::base::element::Element;
use crate::check::Given;
use crate::plan::Array;

fn floats(address: u64) -> Array {
    Array::flat(address, Element::F32, 25)
}

fn lent(name: &str, address: u64, role: Role) -> Lent {
    Lent { name: name.into(), array: floats(address), role, reached_by: None }
}

fn observed(words: &[u64], returned: &[Array]) -> Observation {
    Observation {
        name: "first".into(),
        is_checked: true,
        returned: returned.iter().map(|array| ("result".into(), array.clone())).collect(),
        words: Some(words.into()),
        changes: vec![false; 4],
    }
}

/// `readers` are the candidates whose outputs follow what any part held.
fn plan(lent: &[Lent], observed: &[Observation], is_zero: bool, readers: &[usize]) -> Layout {
    let mut parts = layout::parts(lent);
    let observed = Vec::from_iter(observed.iter().cloned().map(Some));
    layout::assign_roles(&mut parts, &observed, &Default::default());
    let planner = Planner {
        is_zero: vec![is_zero; parts.len()],
        parts: &parts,
        observed: &observed,
        has_predicate: false,
        depends: &|candidate, _| Ok(readers.contains(&candidate)),
    };
    planner.layout().unwrap()
}

fn names(layout: &Layout) -> Vec<&str> {
    layout.buffers.iter().map(|(buffer, _)| &*buffer.name).collect()
}

#[test]
fn views_of_one_array_are_one_buffer_under_the_name_that_was_given() {
    let all = [lent("w", 0, Role::Reached), lent("k", 160, Role::Argument), lent("q", 80, Role::Argument)];
    let [part] = &layout::parts(&all)[..] else { panic!("they overlap") };
    assert!(part.span == (0..260) && part.name != "w");
}

#[test]
fn an_output_is_poisoned_unless_it_is_meant_to_be_read() {
    let is_poisoned = |is_zero, readers: &[usize]| {
        let layout = plan(
            &[lent("out", 0, Role::Output)],
            &[observed(&[0], &[]), observed(&[0], &[])],
            is_zero,
            readers,
        );
        layout.buffers[0].0.fill.is_none()
    };
    assert!(is_poisoned(false, &[]) && is_poisoned(true, &[]));
    assert!(!is_poisoned(false, &[0]) && !is_poisoned(true, &[1]));
    // It may hold the right answer, which the rival leaves as it is.
    assert!(is_poisoned(false, &[1]));
}

#[test]
fn a_remembered_result_is_no_input_and_its_arguments_still_vary() {
    let lent =
        [lent("x", 0, Role::Argument), lent("memo", 500, Role::Reached), lent("unused", 700, Role::Reached)];
    let layout =
        plan(&lent, &[observed(&[0, 900], &[floats(900)]), observed(&[2000], &[floats(500)])], false, &[1]);
    assert_eq!(names(&layout), ["x", "result"]);
    assert_eq!(layout.bindings[1].as_ref().unwrap().as_ref().unwrap().given, [Given::Itself; 2]);
}

#[test]
fn results_are_matched_in_order_or_the_candidate_is_told_why_not() {
    let doubles = Array::flat(900, Element::F64, 25);
    let short = Array::flat(900, Element::F32, 24);
    let all = [
        observed(&[], &[doubles]),
        observed(&[], &[floats(2000)]),
        observed(&[], &[]),
        observed(&[], &[short]),
    ];
    let layout = plan(&[], &all, false, &[]);
    assert_eq!(layout.buffers[0].0.element, Element::F32);
    let bindings: Vec<_> = layout.bindings.into_iter().flatten().collect();
    assert_eq!(bindings[1].as_ref().unwrap().results, [Some("result".into())]);
    assert!(
        bindings[2].as_ref().unwrap_err().to_string().starts_with("it returns 0 arrays, and first returns 1")
    );
    assert!(
        bindings[3]
            .as_ref()
            .unwrap_err()
            .to_string()
            .starts_with("its result has shape [24], and first's has [25]")
    );
}

#[test]
fn results_of_as_many_elements_agree_only_in_the_same_shape() {
    let shaped =
        |len, shape: &[u64]| observed(&[], &[Array::flat(900, Element::F32, len).with_shape(shape.into())]);
    let complex = shaped(12, &[2, 3]);
    let all = [shaped(6, &[2, 3]), shaped(6, &[3, 2]), shaped(6, &[6]), shaped(6, &[2, 3, 1]), complex];
    let bindings = plan(&[], &all, false, &[]).bindings.into_iter().flatten();
    assert_eq!(Vec::from_iter(bindings.map(|place| place.is_ok())), [true, false, false, false, false]);
}

#[test]
fn returning_a_named_output_is_the_same_as_not_returning_it() {
    for returns in [[true, false], [false, true]] {
        let all = returns.map(|returns| observed(&[0], &[floats(0)][..usize::from(returns)]));
        let layout = plan(&[lent("out", 0, Role::Output)], &all, false, &[]);
        assert_eq!(names(&layout), ["out"]);
        assert!(layout.bindings.iter().flatten().all(Result::is_ok));
    }
}

#[test]
fn what_the_baseline_writes_is_an_output_unless_it_is_returned_or_its_own() {
    let own = Lent { reached_by: Some(0), ..lent("own", 400, Role::Reached) };
    let lent = [lent("out", 0, Role::Argument), lent("returned", 200, Role::Argument), own];
    let writes_all = Observation { changes: vec![true; 3], ..observed(&[0, 200, 400], &[floats(200)]) };
    let layout = plan(&lent, &[writes_all, observed(&[200], &[floats(900)])], false, &[]);
    let outputs = layout.buffers.iter().filter(|(buffer, _)| buffer.output);
    assert_eq!(Vec::from_iter(outputs.map(|(buffer, _)| &buffer.name)), ["out", "result"]);
}

#[test]
fn an_argument_that_a_rival_ignores_is_varied_unless_that_rival_has_arrays_of_its_own() {
    let packed = Lent { reached_by: Some(1), ..lent("packed", 400, Role::Reached) };
    let lent = [lent("w", 0, Role::Argument), lent("x", 200, Role::Argument), packed];
    let has_no_copy = |words: &[u64]| {
        plan(&lent, &[observed(&[0, 200], &[]), observed(words, &[])], false, &[]).buffers[0].0.has_no_copy
    };
    assert!(has_no_copy(&[200]) && !has_no_copy(&[200, 400]));
}
