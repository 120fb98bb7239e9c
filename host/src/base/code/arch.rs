//! GPU architectures, and what one SM of each can hold.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A compute capability, such as `sm_90`, perhaps with the suffix of a special feature set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Arch {
    pub major: u32,
    pub minor: u32,
    /// `a` for code that runs on this chip alone, `f` for its family.
    suffix: Option<char>,
}

/// What one SM and one block can hold. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits {
    pub threads_per_block: u32,
    pub warps_per_sm: u32,
    pub blocks_per_sm: u32,
    pub registers_per_sm: u32,
    pub shared_per_sm: u32,
    /// The most that a block can opt in to, static and dynamic together.
    pub shared_per_block: u32,
    /// What the system takes from every block.
    pub shared_reserved: u32,
    pub shared_granule: u32,
    /// Named barriers limit residency from sm_90 on.
    pub barriers_per_sm: Option<u32>,
}

const KNOWN: [u32; 13] = [75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 110, 120, 121];

impl Arch {
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor, suffix: None }
    }

    /// Reads any well-formed name, as files hold them, whether or not its limits are known.
    pub fn named(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        let number = text.trim_start_matches("compute").trim_start_matches("sm").trim_start_matches('_');
        let suffix = number.chars().last().filter(|last| matches!(last, 'a' | 'f'));
        let number: u32 = number.trim_end_matches(['a', 'f']).replace('.', "").parse().ok()?;
        Some(Self { major: number / 10, minor: number % 10, suffix })
    }

    /// Whether PTX written for `self` can be compiled for `gpu`.
    pub fn ptx_runs_on(self, gpu: Self) -> bool {
        match self.suffix {
            Some('a') => self.number() == gpu.number(),
            Some(_) => self.major == gpu.major && self.minor <= gpu.minor,
            None => self.number() <= gpu.number(),
        }
    }

    /// Whether machine code built for `self` loads on `gpu`.
    pub fn cubin_runs_on(self, gpu: Self) -> bool {
        self.major == gpu.major && self.ptx_runs_on(gpu)
    }

    /// `self`, with the special features that PTX written for `target` needs.
    pub fn with_features_of(self, target: Self) -> Self {
        Self { suffix: self.suffix.or(target.suffix), ..self }
    }

    /// `self` with the features of this chip alone, if it has any.
    pub fn with_own_features(self) -> Option<Self> {
        (self.major >= 9 && self.suffix.is_none()).then_some(Self { suffix: Some('a'), ..self })
    }

    /// What a compiler that doesn't know `self` may target instead, the newest first. Their PTX runs on `self`.
    pub fn fallbacks(self) -> impl Iterator<Item = Self> {
        let all = KNOWN.into_iter().rev().map(|number| Self::new(number / 10, number % 10));
        all.filter(move |&older| older != self && older.ptx_runs_on(self))
    }

    /// Of its largest chip that has been sold, where that is known.
    pub fn most_sms(self) -> Option<u32> {
        [(75, 72), (80, 124), (86, 84), (87, 16), (89, 142), (90, 132), (100, 152), (103, 160), (120, 188)]
            .into_iter()
            .find_map(|(number, sms)| (number == self.number()).then_some(sms))
    }

    /// A chip newer than this table is given the limits of the newest in it.
    pub fn limits(self) -> Limits {
        let (warps_per_sm, blocks_per_sm, shared_kib, barriers_per_sm) = match self.number() {
            ..80 => (32, 16, 64, None),
            80 => (64, 32, 164, None),
            87 => (48, 16, 164, None),
            81..89 => (48, 16, 100, None),
            89 => (48, 24, 100, None),
            101 | 110 => (48, 24, 228, Some(24)),
            90..120 => (64, 32, 228, Some(64)),
            120.. => (48, 24, 100, Some(24)),
        };
        let (shared_reserved, shared_granule) = if self.major < 8 { (0, 256) } else { (1024, 128) };
        Limits {
            threads_per_block: 1024,
            warps_per_sm,
            blocks_per_sm,
            registers_per_sm: 65536,
            shared_per_sm: shared_kib * 1024,
            shared_per_block: shared_kib * 1024 - shared_reserved,
            shared_reserved,
            shared_granule,
            barriers_per_sm,
        }
    }

    fn number(self) -> u32 {
        self.major * 10 + self.minor
    }
}

impl Default for Arch {
    fn default() -> Self {
        Self::new(9, 0)
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.number(), self.suffix.map(String::from).unwrap_or_default())
    }
}

impl FromStr for Arch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let first_with = |suffix| if suffix == 'a' { 9 } else { 10 };
        let exists = |arch: &Self| {
            KNOWN.contains(&arch.number())
                && arch.suffix.is_none_or(|suffix| arch.major >= first_with(suffix))
        };
        Self::named(text).filter(exists).ok_or_else(|| {
            let known = KNOWN.map(|number| format!("sm_{number}")).join(", ");
            format!("{text:?} is not a known architecture; choose one of {known}")
        })
    }
}

impl TryFrom<String> for Arch {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::named(&text).ok_or_else(|| format!("{text:?} is not an architecture such as sm_90"))
    }
}

impl From<Arch> for String {
    fn from(arch: Arch) -> Self {
        arch.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::Arch;

    #[test]
    fn every_usual_spelling_is_read() {
        for text in ["sm_90", "SM_90", "sm90", "90", "9.0", "compute_90"] {
            assert_eq!(text.parse(), Ok(Arch::new(9, 0)), "{text}");
        }
        assert_eq!("SM_120A".parse::<Arch>().unwrap().to_string(), "sm_120a");
        for text in ["sm_52", "sm_80a", "sm_90f", "hopper", ""] {
            assert!(text.parse::<Arch>().unwrap_err().contains("sm_75"), "{text}");
        }
    }

    #[test]
    fn special_features_tie_code_to_a_chip() {
        let [plain, special, newer] = ["sm_90", "sm_90a", "sm_100"].map(|name| name.parse::<Arch>().unwrap());
        assert!(plain.ptx_runs_on(newer) && special.ptx_runs_on(plain));
        assert!(!special.ptx_runs_on(newer) && !newer.ptx_runs_on(plain) && !plain.cubin_runs_on(newer));
    }
}
