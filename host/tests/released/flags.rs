//! The command line. `help` holds what each command printed for `-h`, and never changes.

use std::collections::BTreeSet;

use assert_cmd::cargo::cargo_bin_cmd;

const RELEASED: [(&[&str], &str); 8] = [
    (&[], include_str!("help/warpwatch.txt")),
    (&["run"], include_str!("help/run.txt")),
    (&["inspect"], include_str!("help/inspect.txt")),
    (&["compare"], include_str!("help/compare.txt")),
    (&["init"], include_str!("help/init.txt")),
    (&["report"], include_str!("help/report.txt")),
    (&["doctor"], include_str!("help/doctor.txt")),
    (&["manual"], include_str!("help/manual.txt")),
];

/// Each command, argument and flag on a line of its own, with two spaces before its description.
fn entries(help: &str) -> Vec<String> {
    let mut entries = Vec::<String>::new();
    let below_usage = help.split_once("Usage:").unwrap().1.split_once("\n\n").unwrap().1;
    for line in below_usage.lines().filter(|line| line.starts_with(' ')) {
        if line.starts_with(&" ".repeat(7)) {
            *entries.last_mut().unwrap() += &format!("  {}", line.trim());
        } else {
            entries.push(line.trim().into());
        }
    }
    entries
}

/// What a script may rely on, which leaves out descriptions, order, and the names of values.
fn promises(help: &str) -> BTreeSet<String> {
    let usage = help.lines().find(|line| line.starts_with("Usage:")).unwrap();
    let mut promises = BTreeSet::from([format!("{} arguments are required", usage.matches('<').count())]);
    for entry in entries(help) {
        let (head, description) = entry.split_once("  ").unwrap_or((&entry, ""));
        let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        let (values, names): (Vec<_>, Vec<_>) =
            head.split(' ').partition(|word| word.starts_with(['<', '[']));
        let name = names.last().unwrap_or(&"the argument");
        let stated = |label: &str| Some(description.split_once(label)?.1.split_once(']')?.0);
        promises.insert(format!("{name} takes {} values", values.len()));
        promises.extend(names.iter().map(|spelling| format!("{name} is spelled {spelling}")));
        promises.extend(head.ends_with("...").then(|| format!("{name} takes several")));
        promises.extend(stated("[default: ").map(|default| format!("{name} defaults to {default}")));
        let choices = stated("[possible values: ").into_iter().flat_map(|list| list.split(", "));
        promises.extend(choices.map(|choice| format!("{name} may be {choice}")));
    }
    promises
}

fn broken(before: &str, after: &str) -> Vec<String> {
    promises(before).difference(&promises(after)).cloned().collect()
}

#[test]
fn every_released_flag_is_still_there() {
    for (command, released) in RELEASED {
        let output = cargo_bin_cmd!("warpwatch").args(command).arg("-h").unwrap();
        let broken = broken(released, &String::from_utf8(output.stdout).unwrap());
        assert!(broken.is_empty(), "for warpwatch {}, these no longer hold: {broken:#?}", command.join(" "));
    }
}

#[test]
fn an_addition_passes_and_a_removal_or_a_change_does_not() {
    let all = |from: &str, to: &str| -> BTreeSet<_> {
        assert!(RELEASED.iter().any(|(_, help)| help.contains(from)), "{from}");
        RELEASED.iter().flat_map(|(_, help)| broken(help, &help.replace(from, to))).collect()
    };
    assert!(all("Options:\n", "Options:\n  -x, --extra <N>  New [default: 1]\n").is_empty());
    assert!(all("cold, warm]", "cold, tepid, warm]").is_empty());
    assert!(all("Print help", "Say more").is_empty());
    let changes = [
        ("--dry-run", "--dry", "--dry-run takes 0 values"),
        ("--force", "--force <HOW>", "--force takes 0 values"),
        ("-o, --output", "    --output", "--output is spelled -o,"),
        ("[default: 30]", "[default: 31]", "--timeout defaults to 30"),
        ("cold, warm]", "cold]", "--cache may be warm"),
        ("<RESULTS.json>...", "<RESULTS.json>", "the argument takes several"),
        ("  doctor ", "  nurse ", "doctor takes 0 values"),
        ("doctor [OPTIONS]", "doctor [OPTIONS] <GPU>", "0 arguments are required"),
    ];
    for (from, to, promise) in changes {
        assert!(all(from, to).contains(promise), "{promise}");
    }
}
