//! LLVM drops the ordering of `fetch_add`, `swap` and their kin, so a lock or a counter of finished blocks on `core`'s
//! atomics would be wrong. This reads the orderings from the IR, and puts their fences into the PTX.
//!
//! The two can be matched only by function and operation, so a relaxed one beside an ordered one is ordered too.

use crate::functions;

struct Ordered<'a> {
    function: String,
    /// As PTX has it.
    operation: &'a str,
    ordering: &'a str,
}

pub fn restore(ptx: &str, ir: &str) -> String {
    let ordered = ordered_operations(ir);
    functions::rewrite(ptx, |function| {
        let name = letters_and_digits(function.name);
        let own: Vec<_> = ordered.iter().filter(|ordered| ordered.function == name).collect();
        function.body.lines().map(|line| fenced(line, &own)).collect()
    })
}

fn ordered_operations(ir: &str) -> Vec<Ordered<'_>> {
    let mut function = String::new();
    let mut ordered = Vec::new();
    for line in ir.lines() {
        if let Some((_, signature)) = line.strip_prefix("define ").and_then(|rest| rest.split_once('@')) {
            function = letters_and_digits(signature.split('(').next().unwrap_or_default());
        } else if let Some((_, operands)) = line.split_once(" = atomicrmw ") {
            let mut words = operands.split([' ', ',']).filter(|&word| word != "volatile");
            let operation = match words.next().unwrap_or_default() {
                "sub" => "add",
                "xchg" => "exch",
                "umin" => "min",
                "umax" => "max",
                same => same,
            };
            if let Some(ordering) =
                words.find(|word| ["acquire", "release", "acq_rel", "seq_cst"].contains(word))
            {
                ordered.push(Ordered { function: function.clone(), operation, ordering });
            }
        }
    }
    ordered
}

/// The IR and the PTX spell a name's other characters differently.
fn letters_and_digits(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect()
}

fn fenced(line: &str, ordered: &[&Ordered]) -> String {
    let opcode = line.split_whitespace().next().unwrap_or_default();
    let has = |qualifier: &str| opcode.split('.').any(|own| own == qualifier);
    let lost_its_ordering = has("atom") && !["relaxed", "acquire", "release", "acq_rel"].into_iter().any(has);
    let asks = |orderings: &[&str]| {
        lost_its_ordering
            && ordered.iter().any(|each| has(each.operation) && orderings.contains(&each.ordering))
    };
    let before = if asks(&["seq_cst"]) {
        "\tfence.sc.gpu;\n"
    } else if asks(&["release", "acq_rel"]) {
        "\tfence.acq_rel.gpu;\n"
    } else {
        ""
    };
    let after = if asks(&["acquire", "acq_rel", "seq_cst"]) { "\tfence.acq_rel.gpu;\n" } else { "" };
    format!("{before}{line}\n{after}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_operations_that_were_ordered_get_fences() {
        let ir = "define ptx_kernel void @a(ptr %p) {\n  %0 = atomicrmw sub ptr %p, i32 1 release, align 4\n\
            %1 = atomicrmw xchg ptr %p, i32 1 acquire, align 4\n%2 = atomicrmw or ptr %p, i32 1 monotonic, align 4\n}\n";
        let [add, exchange, or] =
            ["add.u32", "exch.b32", "or.b32"].map(|form| format!("\tatom.global.{form} %r, [%p], 1;\n"));
        let kernel = |name, body: &str| format!(".visible .entry {name}(\n)\n{{\n{body}}}\n");
        let fence = "\tfence.acq_rel.gpu;\n";
        assert_eq!(
            super::restore(&(kernel("a", &format!("{add}{exchange}{or}")) + &kernel("b", &add)), ir),
            kernel("a", &format!("{fence}{add}{exchange}{fence}{or}")) + &kernel("b", &add)
        );
    }
}
