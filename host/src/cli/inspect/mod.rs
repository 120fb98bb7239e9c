//! `warpwatch inspect`: what the compiler made of some kernels, with no GPU.

mod args;
mod diff;
mod reader;
mod view;

pub use args::Args;
use reader::Reader;
use serde::Serialize;

use crate::base::arch::Arch;
use crate::base::error::{Error, Result, Status};
use crate::base::output;
use crate::base::outputs::Outputs;
use crate::base::text::paragraph;
use crate::base::units::Dim3;
use crate::code::{self, Param};
use crate::results::CodeSummary;
use crate::results::Occupancy;
use crate::results::{Finding, FindingCode};

/// More kernels than this get a row each.
const MOST_IN_DETAIL: usize = 32;

/// One kernel, as it is shown and saved.
#[derive(Serialize)]
struct Inspected {
    name: String,
    symbol: String,
    source: String,
    arch: Arch,
    params: Vec<Param>,
    max_threads: Option<u32>,
    /// The block that `occupancy` is for.
    block: Option<Dim3>,
    occupancy: Option<Occupancy>,
    code: CodeSummary,
    findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ptx: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sass: Option<String>,
    /// Each denied finding that can't be ruled out, with what is lacking.
    #[serde(skip)]
    undecided: Vec<(FindingCode, &'static str)>,
}

#[derive(Serialize)]
struct Report<'a> {
    format: u32,
    kernels: &'a [Inspected],
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<&'a [diff::Pair]>,
}

pub fn run(args: &Args) -> Result<Status> {
    let mut outputs = Outputs::default();
    let json = outputs.optional("--json", args.json.as_deref())?;
    let emit = outputs.optional("--emit", args.emit.as_deref())?;
    outputs.spare(args.sources().flat_map(|source| args.compiling.files_read(source)))?;
    let mut reader = Reader::new(args);
    let (kernels, pairs) = match &args.diff[..] {
        [a, b] => diff::compare(&mut reader, a, b).map(|(kernels, pairs)| (kernels, Some(pairs)))?,
        _ => {
            let modules = reader.modules(&args.kernel)?;
            match (&emit, &Vec::from_iter(modules.iter().flatten())[..]) {
                (Some(output), [only]) => output.write(only.image.bytes())?,
                (Some(_), _) => {
                    return Err(Error::Input(
                        "--emit saves one module, and there are several; name one file".into(),
                    ));
                }
                (None, _) => {}
            }
            (reader.kernels(&modules, &args.kernel, [args.ptx, args.sass])?, None)
        }
    };
    if !outputs.take_stdout() {
        output::print(&match &pairs {
            Some(pairs) => diff::view(pairs),
            None if args.ptx || args.sass => view::listings(&kernels),
            None if args.files.is_empty() && args.kernel.is_empty() => view::overview(&kernels, false),
            None if kernels.len() > MOST_IN_DETAIL => view::overview(&kernels, true),
            None => kernels.iter().map(view::details).collect::<Vec<_>>().join("\n"),
        })?;
    }
    if let Some(json) = json {
        json.write_json(&Report { format: 1, kernels: &kernels, diff: pairs.as_deref() })?;
    }
    let lacks_listing =
        kernels.iter().any(|each| args.sass && each.sass.is_none() || args.ptx && each.ptx.is_none());
    Ok(reader.explain_gaps(lacks_listing).max(gate(&kernels, &args.deny)))
}

/// Names the denied findings. One that can't be decided fails too, as bad input.
fn gate(kernels: &[Inspected], denied: &[FindingCode]) -> Status {
    let mut status = Status::Done;
    for code in code::CODE_FINDINGS.into_iter().filter(|code| denied.contains(code)) {
        let has = |kernel: &&Inspected| kernel.findings.iter().any(|finding| finding.code == code);
        let guilty: Vec<_> = kernels.iter().filter(has).map(|kernel| kernel.name.as_str()).collect();
        let open = kernels
            .iter()
            .find_map(|kernel| Some((kernel, kernel.undecided.iter().find(|open| open.0 == code)?.1)));
        if !guilty.is_empty() {
            tell("denied: ", &format!("{code} in {}", guilty.join(", ")));
            status = status.max(Status::Rejected);
        } else if let Some((kernel, lacking)) = open {
            tell("error: ", &format!("--deny {code} can't be decided for {} without {lacking}", kernel.name));
            status = Status::BadInput;
        }
    }
    status
}

fn tell(lead: &str, message: &str) {
    anstream::eprint!("{}", paragraph(lead, message));
}
