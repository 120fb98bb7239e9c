//! Enums of the saved format, which keep the words that a later release adds.
//!
//! A variant that held the word would cost the enums their `as` casts, which released programs may use. So each
//! enum has hidden spare variants instead, and a word that it doesn't know is given one for the life of the
//! process. A `match` on such an enum needs a `_` arm, and a new variant goes last, to keep the others' numbers.

use std::fmt;
use std::sync::OnceLock;

use schemars::{Schema, json_schema};
use serde_json::json;

/// How many unknown words one enum can keep.
pub(crate) const SPARES: usize = 128;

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

/// The words that one enum's spare variants stand for.
pub(crate) struct Spares([OnceLock<String>; SPARES]);

impl Spares {
    pub(crate) const fn new() -> Self {
        Self([const { OnceLock::new() }; SPARES])
    }

    /// The spare that stands for `word`, which takes the first free one if it is new.
    pub(crate) fn claim(&self, word: &str) -> Result<usize, String> {
        let spare = self.0.iter().position(|spare| spare.get_or_init(|| word.to_owned()) == word);
        spare.ok_or_else(|| format!("more than {SPARES} different unknown words for one kind of value"))
    }

    pub(crate) fn word(&self, spare: usize) -> &str {
        self.0[spare].get().map_or("unknown", String::as_str)
    }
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
    ($(#[doc = $doc:literal])* $(#[derive($derive:ident)])? pub enum $name:ident { $($variants:tt)* }) => {
        $crate::base::open_enum::open_enum! {
            @with_spares [
                _00 _01 _02 _03 _04 _05 _06 _07 _08 _09 _0A _0B _0C _0D _0E _0F
                _10 _11 _12 _13 _14 _15 _16 _17 _18 _19 _1A _1B _1C _1D _1E _1F
                _20 _21 _22 _23 _24 _25 _26 _27 _28 _29 _2A _2B _2C _2D _2E _2F
                _30 _31 _32 _33 _34 _35 _36 _37 _38 _39 _3A _3B _3C _3D _3E _3F
                _40 _41 _42 _43 _44 _45 _46 _47 _48 _49 _4A _4B _4C _4D _4E _4F
                _50 _51 _52 _53 _54 _55 _56 _57 _58 _59 _5A _5B _5C _5D _5E _5F
                _60 _61 _62 _63 _64 _65 _66 _67 _68 _69 _6A _6B _6C _6D _6E _6F
                _70 _71 _72 _73 _74 _75 _76 _77 _78 _79 _7A _7B _7C _7D _7E _7F
            ]
            [$($doc)*] [$($derive)?] $name $($variants)*
        }
    };
    (
        @with_spares [$($spare:ident)*] [$($doc:literal)*] [$($derive:ident)?] $name:ident
        $(
            $(#[doc = $line:literal])* $(#[default $($nothing:tt)?])?
            $variant:ident = $word:literal $(=> $shown:literal)?,
        )*
    ) => {
        $(#[doc = $doc])*
        ///
        /// Results from a later release may hold other values, which display and save as they were read.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, $($derive)?)]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "most words explain themselves")]
        pub enum $name {
            $($(#[doc = $line])* $(#[default $($nothing)?])? $variant,)*
            $(#[doc(hidden)] $spare,)*
        }

        const _: () = {
            use std::borrow::Cow;
            use std::fmt;

            use $crate::base::open_enum::{Known, SPARES, Spares, schema, show};

            const SPARE_VARIANTS: [$name; SPARES] = [$($name::$spare),*];
            static SPARE_WORDS: Spares = Spares::new();

            impl $name {
                pub(crate) const KNOWN: &[Known<Self>] =
                    &[$(Known { value: Self::$variant, word: $word, doc: &[$($line),*] }),*];

                /// For what a user types, where an unknown word is a mistake.
                pub(crate) fn known(word: &str) -> Option<Self> {
                    Self::KNOWN.iter().find(|each| each.word == word).map(|each| each.value)
                }

                /// The word that stands for this value in saved results.
                pub fn word(self) -> &'static str {
                    match Self::KNOWN.get(self as usize) {
                        Some(known) => known.word,
                        None => SPARE_WORDS.word(self as usize - Self::KNOWN.len()),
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

            impl fmt::Debug for $name {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    match self {
                        $(Self::$variant => f.write_str(stringify!($variant)),)*
                        _ => fmt::Debug::fmt(self.word(), f),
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
                    let spare = || SPARE_WORDS.claim(&word).map(|spare| SPARE_VARIANTS[spare]);
                    Self::known(&word).map_or_else(spare, Ok).map_err(serde::de::Error::custom)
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
        /// For this test alone, which uses up its spares.
        pub enum Fruit {
            Apple = "apple",
            BloodOrange = "blood-orange" => "an orange, but red",
        }
    }

    #[test]
    fn unknown_words_stay_apart_and_come_back_until_the_spares_run_out() {
        let read = |word: &str| from_value::<Fruit>(json!(word));
        assert_eq!(read("blood-orange").unwrap().to_string(), "an orange, but red");
        let odd = read("<b>\u{1b}fig").unwrap();
        assert_eq!((odd.to_string().as_str(), odd.word()), ("?b??fig", "<b>\u{1b}fig"));
        for word in (1..SPARES).map(|n| format!("fruit-{n}")) {
            let fruit = read(&word).unwrap();
            assert!(fruit > odd && odd > Fruit::BloodOrange);
            assert_eq!((to_value(fruit).unwrap(), read(&word).unwrap()), (json!(word), fruit));
            assert_eq!(Fruit::known(&word), None);
        }
        assert!(read("one-more").unwrap_err().to_string().contains("more than 128"));
        assert_eq!(read("apple").unwrap(), Fruit::Apple);
    }
}
