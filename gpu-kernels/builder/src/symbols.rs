//! A mangled name, and that of an anonymous constant, holds a hash that can depend on where the sources lie. Numbering
//! the hashes in order of appearance makes the PTX the same everywhere.

use std::collections::HashMap;

use regex_lite::{Captures, Regex};

pub fn renumber(ptx: &str) -> String {
    let hash =
        Regex::new(r"(17h)([0-9a-f]{16})(E)|(anon_\$_)([0-9a-f]{32})(_)").expect("the pattern is valid");
    let mut numbers = HashMap::new();
    let numbered = |found: &Captures| {
        let (_, [before, digits, after]) = found.extract();
        let next = numbers.len();
        let number = numbers.entry(digits.to_owned()).or_insert(next);
        format!("{before}{number:0width$x}{after}", width = digits.len())
    };
    hash.replace_all(ptx, numbered).into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn equal_hashes_stay_equal_and_others_apart() {
        let names = |hashes: [u64; 3]| hashes.map(|hash| format!("_ZN1f17h{hash:016x}E")).join(" ");
        assert_eq!(super::renumber(&names([0xbeef, 0xf00d, 0xbeef])), names([0, 1, 0]));
        assert_eq!(super::renumber(&format!("anon_$_{:032x}_$_4", 0xbeef)), format!("anon_$_{:032x}_$_4", 0));
    }
}
