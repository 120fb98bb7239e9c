//! Enums of the saved format, which keep the words that a later release adds.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use schemars::{Schema, json_schema};
use serde_json::json;

/// A variant that this release knows.
pub(crate) struct Known<T> {
    pub value: T,
    /// As it is saved.
    pub word: &'static str,
    /// Its doc comment, a line at a time.
    pub doc: &'static [&'static str],
}

impl<T> Known<T> {
    pub(crate) fn description(&self) -> String {
        join(self.doc)
    }
}

fn join(doc: &[&str]) -> String {
    doc.iter().map(|line| line.trim()).collect::<Vec<_>>().join(" ")
}

/// Each different word is kept once, for the life of the process, so that the enums can be `Copy`.
pub(crate) fn intern(word: &str) -> &'static str {
    static WORDS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut words = WORDS.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = words.get(word).copied().unwrap_or_else(|| word.to_owned().leak());
    words.insert(kept);
    kept
}

/// Reports print these words unescaped, so one from a file may hold nothing that a terminal or Markdown acts on.
pub(crate) fn show(word: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.pad(&word.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "?"))
}

/// Any string, with the known words listed for the schema's readers.
pub(crate) fn schema<T>(doc: &[&str], known: &[Known<T>]) -> Schema {
    let option = |each: &Known<T>| match each.description() {
        description if description.is_empty() => json!({ "const": each.word }),
        description => json!({ "const": each.word, "description": description }),
    };
    let later = json!({ "type": "string", "description": "A word from a later release." });
    let options: Vec<_> = known.iter().map(option).chain([later]).collect();
    json_schema!({ "description": join(doc), "type": "string", "anyOf": options })
}

/// Declares a public enum that is saved as a word, and keeps words that it doesn't know.
///
/// A variant is `Name = "saved-word"`, or `Name = "saved-word" => "what it displays as"`. The enum is `Copy`,
/// `Ord` and `Hash`, and unknown words sort last. It may derive `Default`.
macro_rules! open_enum {
    (
        $(#[doc = $doc:literal])* $(#[derive($derive:ident)])?
        pub enum $name:ident {
            $(
                $(#[doc = $line:literal])* $(#[default $($nothing:tt)?])?
                $variant:ident = $word:literal $(=> $shown:literal)?,
            )*
        }
    ) => {
        $(#[doc = $doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, $($derive)?)]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "most words explain themselves")]
        pub enum $name {
            $($(#[doc = $line])* $(#[default $($nothing)?])? $variant,)*
            /// A word from a later release, which displays and saves as it was read.
            Unrecognised(&'static str),
        }

        const _: () = {
            use std::borrow::Cow;
            use std::fmt;

            use $crate::base::open_enum::{Known, intern, schema, show};

            impl $name {
                pub(crate) const KNOWN: &[Known<Self>] =
                    &[$(Known { value: Self::$variant, word: $word, doc: &[$($line),*] }),*];

                /// For what a user types, where an unknown word is a mistake.
                pub(crate) fn known(word: &str) -> Option<Self> {
                    Self::KNOWN.iter().find(|each| each.word == word).map(|each| each.value)
                }

                /// The word that stands for this value in saved results.
                pub fn word(self) -> &'static str {
                    match self {
                        $(Self::$variant => $word,)*
                        Self::Unrecognised(word) => word,
                    }
                }
            }

            impl fmt::Display for $name {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    match self {
                        $($(Self::$variant => f.pad($shown),)?)*
                        _ => show(self.word(), f),
                    }
                }
            }

            impl serde::Serialize for $name {
                fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    serializer.serialize_str(self.word())
                }
            }

            impl<'de> serde::Deserialize<'de> for $name {
                fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    let word = String::deserialize(deserializer)?;
                    Ok(Self::known(&word).unwrap_or_else(|| Self::Unrecognised(intern(&word))))
                }
            }

            impl schemars::JsonSchema for $name {
                fn schema_name() -> Cow<'static, str> {
                    stringify!($name).into()
                }

                fn schema_id() -> Cow<'static, str> {
                    concat!(module_path!(), "::", stringify!($name)).into()
                }

                fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                    schema(&[$($doc),*], Self::KNOWN)
                }
            }
        };
    };
}
pub(crate) use open_enum;

#[cfg(test)]
mod tests {
    use serde_json::{from_value, to_value};

    use super::*;

    open_enum! {
        /// For this test alone.
        pub enum Fruit {
            Apple = "apple",
            BloodOrange = "blood-orange" => "an orange, but red",
        }
    }

    #[test]
    fn unknown_words_stay_apart_and_come_back() {
        let read = |word: &str| from_value::<Fruit>(json!(word));
        assert_eq!(read("blood-orange").unwrap().to_string(), "an orange, but red");
        let odd = read("<b>\u{1b}fig").unwrap();
        assert_eq!((odd.to_string().as_str(), odd.word()), ("?b??fig", "<b>\u{1b}fig"));
        for word in (1..1000).map(|n| format!("fruit-{n}")) {
            let fruit = read(&word).unwrap();
            assert!(fruit > odd && odd > Fruit::BloodOrange);
            assert_eq!((to_value(fruit).unwrap(), read(&word).unwrap()), (json!(word), fruit));
            assert_eq!(Fruit::known(&word), None);
        }
        assert_eq!(read("apple").unwrap(), Fruit::Apple);
    }
}
