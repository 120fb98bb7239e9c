//! The value of `--shard`: a part and a count, or `slurm` to take both from a job array.

/// The part, from 1, and the number of parts.
pub fn parse(text: &str) -> Result<(u32, u32), String> {
    if text.trim().eq_ignore_ascii_case("slurm") {
        return of_array_task(|name| std::env::var(name).ok());
    }
    let read = || {
        text.split_once('/').and_then(|(part, parts)| part.trim().parse().ok().zip(parts.trim().parse().ok()))
    };
    read()
        .filter(|&(part, parts)| (1..=parts).contains(&part))
        .ok_or("write a part and a count, from 1/N to N/N, or `slurm` in a job array".into())
}

fn of_array_task(variable: impl Fn(&str) -> Option<String>) -> Result<(u32, u32), String> {
    let number = |suffix: &str| -> Result<u32, String> {
        let name = format!("SLURM_ARRAY_TASK_{suffix}");
        let text = variable(&name).ok_or_else(|| {
            format!(
                "{name} isn't set, so this is not a task of a job array; \
                 submit it with `sbatch --array=1-N`, or write I/N"
            )
        })?;
        text.trim().parse().map_err(|_| format!("{name} should be a whole number, and is {text:?}"))
    };
    let id = number("ID")?;
    let first = number("MIN")?;
    let last = number("MAX")?;
    let step = number("STEP")?;
    let count = number("COUNT")?;
    if step == 0 || !(first..=last).contains(&id) {
        return Err(format!("task {id} is not in the job array {first}-{last}:{step}"));
    }
    // Slurm doesn't pass on a list such as 1,2,7, so a task can't tell its place in one.
    let is_range = count.checked_sub(1) == Some((last - first) / step) && (id - first).is_multiple_of(step);
    if !is_range {
        return Err(format!(
            "the job array has gaps ({count} tasks from {first} to {last}), so task {id} can't tell which \
             part is its own; submit a range such as --array=1-{count}, or write I/N"
        ));
    }
    Ok(((id - first) / step + 1, count))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `values` are those of ID, MIN, MAX, STEP and COUNT.
    fn task(values: &str) -> Result<(u32, u32), String> {
        of_array_task(|name| {
            let mut known = ["ID", "MIN", "MAX", "STEP", "COUNT"].into_iter().zip(values.split_whitespace());
            known.find(|(suffix, _)| name.ends_with(suffix)).map(|(_, value)| value.to_owned())
        })
    }

    #[test]
    fn a_task_takes_its_place_in_the_range() {
        assert_eq!(task("0 0 3 1 4"), Ok((1, 4)));
        assert_eq!(task("4 1 4 1 4"), Ok((4, 4)));
        assert_eq!(task("15 10 20 5 3"), Ok((2, 3)));
        assert_eq!(task("8 0 10 4 3"), Ok((3, 3)));
        assert_eq!(task("7 7 7 1 1"), Ok((1, 1)));
    }

    #[test]
    fn anything_but_a_range_is_refused() {
        let refusals = [
            ("", "not a task of a job array"),
            ("1 1 4", "SLURM_ARRAY_TASK_STEP isn't set"),
            ("one 1 4 1 4", "SLURM_ARRAY_TASK_ID should be a whole number"),
            ("2 1 7 1 3", "has gaps"),
            ("1 0 4 2 3", "has gaps"),
            ("0 0 4294967295 1 0", "has gaps"),
            ("5 1 4 1 4", "not in the job array"),
            ("1 1 4 0 4", "not in the job array"),
        ];
        for (values, phrase) in refusals {
            assert!(task(values).unwrap_err().contains(phrase), "{values}");
        }
    }
}
