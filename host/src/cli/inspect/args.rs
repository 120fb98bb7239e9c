//! The arguments of `warpwatch inspect`.

use std::path::{Path, PathBuf};

use crate::base::arch::Arch;
use crate::base::units::Dim3;
use crate::cli::compiling::Compiling;
use crate::code::CODE_FINDINGS;
use crate::results::FindingCode;

/// Show what the compiler made of some kernels, in PTX and machine code; needs no GPU
#[derive(clap::Args)]
pub struct Args {
    /// PTX, cubin, fatbin, .cu or .rs files, or kernel crates' folders [default: the built-in kernels]
    #[arg(value_name = "FILE")]
    pub(super) files: Vec<PathBuf>,
    /// Only kernels with this name, or with it in their name; `reduce<256>` instantiates a template
    #[arg(short, long, value_name = "NAME")]
    pub(super) kernel: Vec<String>,
    /// The target, such as sm_90 [default: the GPU present, else sm_90]
    #[arg(long)]
    pub(super) arch: Option<Arch>,
    /// The block's shape, such as 256 or 32x8, for occupancy and bank conflicts
    #[arg(long, value_name = "SHAPE", value_parser = block)]
    pub(super) block: Option<Dim3>,
    /// Dynamic shared memory for each block, such as 49152 or 48K
    #[arg(long, value_name = "BYTES", value_parser = bytes, default_value = "0")]
    pub(super) shared: u32,
    /// Print the PTX listing
    #[arg(long)]
    pub(super) ptx: bool,
    /// Print the machine code's listing
    #[arg(long)]
    pub(super) sass: bool,
    /// Compare two kernels or two builds: each is FILE, FILE:KERNEL, or a kernel's name
    #[arg(long, num_args = 2, value_names = ["A", "B"], action = clap::ArgAction::Set)]
    pub(super) diff: Vec<String>,
    /// Exit with 1 if a kernel has one of these findings
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = finding)]
    pub(super) deny: Vec<FindingCode>,
    /// Write the facts as JSON; - is standard output
    #[arg(long, value_name = "PATH")]
    pub(super) json: Option<PathBuf>,
    /// Save the compiled module of one FILE, to load from a program or on a machine with no compiler
    #[arg(long, value_name = "PATH", requires = "files", conflicts_with = "diff")]
    pub(super) emit: Option<PathBuf>,
    #[command(flatten)]
    pub(super) compiling: Compiling,
}

impl Args {
    /// The files given, and whatever in a side of `--diff` may be one.
    pub(super) fn sources(&self) -> impl Iterator<Item = &Path> {
        let sides = self
            .diff
            .iter()
            .flat_map(|side| side.match_indices(':').map(|(at, _)| &side[..at]).chain([&**side]));
        self.files.iter().map(PathBuf::as_path).chain(sides.map(Path::new))
    }

    pub(super) fn arch(&self) -> Arch {
        self.arch.or_else(|| crate::gpu::present_arch(0)).unwrap_or_default()
    }
}

fn block(text: &str) -> Result<Dim3, String> {
    let sides: Option<Vec<u32>> =
        text.split(['x', 'X', '×', ',']).map(|side| side.trim().parse().ok()).collect();
    let block = match sides.as_deref() {
        Some(&[x]) => Dim3::x(x),
        Some(&[x, y]) => Dim3::xy(x, y),
        Some(&[x, y, z]) => Dim3([x, y, z]),
        _ => return Err("write a block as 256, 32x8 or 8x8x4".into()),
    };
    if !(1..=1024).contains(&block.count()) || block.0[2] > 64 {
        return Err("a block holds from 1 to 1024 threads, and at most 64 along z".into());
    }
    Ok(block)
}

fn bytes(text: &str) -> Result<u32, String> {
    let text = text.to_ascii_lowercase();
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let scale = match unit.trim() {
        "" | "b" => Some(1),
        "k" | "kb" | "kib" => Some(1024),
        _ => None,
    };
    let bytes = digits.parse::<u32>().ok().zip(scale).and_then(|(number, scale)| number.checked_mul(scale));
    bytes.ok_or_else(|| "write a size as 49152 or 48K, below 4 GiB".into())
}

fn finding(text: &str) -> Result<FindingCode, String> {
    let known = CODE_FINDINGS.into_iter().find(|code| code.to_string().eq_ignore_ascii_case(text.trim()));
    known.ok_or_else(|| {
        format!("the code alone can show {}", CODE_FINDINGS.map(|code| code.to_string()).join(", "))
    })
}
