//! Symbols as their authors spelt them.

use cpp_demangle::{DemangleOptions, Symbol};

use crate::base::instruction::split_list;

/// The name without its parameter list, such as `ns::reduce<256>`.
pub(crate) fn demangle(symbol: &str) -> String {
    if let Ok(rust) = rustc_demangle::try_demangle(symbol)
        && (symbol.starts_with("_R") || symbol.contains("17h"))
    {
        return format!("{rust:#}");
    }
    cpp(symbol, DemangleOptions::new().no_params()).unwrap_or_else(|| symbol.to_owned())
}

/// The C++ parameter types that a symbol spells out.
pub(crate) fn param_types(symbol: &str) -> Option<Vec<String>> {
    let whole = cpp(symbol, DemangleOptions::new())?;
    let list = whole.strip_prefix(&demangle(symbol))?.strip_prefix('(')?.strip_suffix(')')?;
    Some(split_list(list).into_iter().map(Into::into).collect())
}

fn cpp(symbol: &str, options: DemangleOptions) -> Option<String> {
    // Without the prefix, a kernel called `f` would be read as the type `float`.
    let symbol = Symbol::new(symbol.starts_with("_Z").then_some(symbol)?).ok()?;
    let tagged = symbol.demangle_with_options(&options.no_return_type()).ok()?;
    // Numba's ABI tags are longer than a line.
    let mut parts = tagged.split("[abi:");
    let start = parts.next();
    Some(start.into_iter().chain(parts.filter_map(|part| Some(part.split_once(']')?.1))).collect())
}

/// One spelling for comparing names: `k<(unsigned int)4>`, `k<4u>` and `k< 4 >` all give `k<4>`.
pub(super) fn canonical(name: &str) -> String {
    let mut plain = String::new();
    // `const` can stand on either side of its type, and overloads seldom differ by it alone.
    let name = name.replace("(anonymous namespace)::", "");
    let pieces = name.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
    for piece in pieces {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
        if word.starts_with(|c: char| c.is_ascii_digit()) {
            if let Some(cast) = plain.strip_suffix(')').and_then(|before| before.rfind('(')) {
                plain.truncate(cast);
            }
            plain.push_str(word.trim_end_matches(['u', 'U', 'l', 'L']));
        } else if word != "const" {
            plain.push_str(word);
        }
        plain.push_str(piece[word.len()..].trim());
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpp_rust_and_plain_symbols_are_read() {
        assert_eq!(demangle("_Z3redILi256EEvPKfPf"), "red<256>");
        assert_eq!(param_types("_Z3redILi256EEvPKfPf").unwrap(), ["float const*", "float*"]);
        assert_eq!(demangle("_ZN7kernels3add17h0123456789abcdefE"), "kernels::add");
        assert_eq!(demangle("_ZN2ns3tblE"), "ns::tbl");
        assert_eq!(demangle("f"), "f");
    }

    #[test]
    fn spellings_of_one_name_agree() {
        assert_eq!(canonical(&demangle("_ZN2ns1kIfLj4EEEvPT_")), canonical("ns::k< float,4 >"));
        assert_eq!(canonical("k(const float *, int)"), canonical("k(float const*, int)"));
        assert_ne!(canonical("k<4>"), canonical("k<40>"));
    }
}
