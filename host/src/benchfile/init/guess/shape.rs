//! A kernel's grid, block and shared memory: as the source launches it, or else as its code suggests.

use super::{Setting, Shape, Taken};
use crate::benchfile::init::cpp::Count;
use crate::benchfile::init::kernel::Kernel;
use crate::benchfile::init::registers::Step;

const MAX_THREADS: u32 = 1024;
pub(in crate::benchfile::init) const USUAL_THREADS: u32 = 256;
/// Few enough that most GPUs hold them all at once, as a cooperative launch needs.
const RESIDENT_BLOCKS: u32 = 64;
const SMALLEST_CLUSTER: u32 = 2;

pub(in crate::benchfile::init) fn of(kernel: &Kernel, args: &[Setting], taken: &Taken) -> Shape {
    let Kernel { facts, behaviour, .. } = kernel;
    let values: Vec<_> = args.iter().map(scalar_value).collect();
    let expressions = |counts: &Vec<Count>| -> Option<Vec<String>> {
        counts.iter().map(|count| count.expression(&values)).collect()
    };
    let launch =
        kernel.launch.filter(|launch| launch.block.as_ref().is_some_and(|it| is_allowed(kernel, it)));
    let block = launch.and_then(|launch| expressions(launch.block.as_ref()?));
    let launch = launch.filter(|_| block.is_some());
    let block = block.unwrap_or_else(|| guessed_block(kernel));

    let has_one_block = kernel.usage.is_some() && !facts.mentions("%ctaid") && !behaviour.uses_cluster;
    let loops = facts.mentions("%nctaid") || has_one_block && taken.has_size;
    // A fixed grid was chosen for the source's own size, which isn't the bench file's.
    let launch_with_grid = launch.filter(|launch| !launch.sizes().is_empty() || loops || !taken.has_size);
    let written_grid = launch_with_grid.and_then(|launch| expressions(launch.grid.as_ref()?));
    let is_grid_written = written_grid.is_some();
    let grid = match written_grid {
        Some(grid) => grid,
        None if behaviour.syncs_grid => vec![RESIDENT_BLOCKS.to_string()],
        None if has_one_block => vec!["1".to_owned()],
        None => covering_grid(kernel, &block, taken),
    };

    let written_shared = launch.and_then(|launch| launch.shared_bytes.as_ref()?.expression(&values));
    let written_shared = written_shared.filter(|bytes| bytes != "0");
    let touches_shared = kernel.usage.as_ref().is_some_and(|usage| usage.touches_shared);
    let needs_shared = behaviour.has_dynamic_shared || touches_shared && facts.static_shared_bytes == 0;
    Shape {
        is_shared_written: written_shared.is_some(),
        shared_bytes: written_shared.or_else(|| needs_shared.then(|| format!("8 * {}", product(&block)))),
        covers_data: loops && taken.has_size || grid.iter().any(|side| side.parse::<u64>().is_err()),
        is_cooperative: behaviour.syncs_grid,
        cluster: (behaviour.uses_cluster && !behaviour.has_cluster_size).then_some(SMALLEST_CLUSTER),
        is_grid_written,
        grid,
        block,
    }
}

/// The `n` of `"u32:n"`.
fn scalar_value(argument: &Setting) -> Option<String> {
    let (element, value) = argument.value.strip_prefix('"')?.strip_suffix('"')?.split_once(':')?;
    (element != "bool").then(|| value.to_owned())
}

/// Whether the kernel's launch bounds allow a block.
fn is_allowed(kernel: &Kernel, block: &[Count]) -> bool {
    let threads = block.iter().filter_map(Count::number).fold(1, i64::saturating_mul);
    (1..=kernel.facts.max_threads.unwrap_or(MAX_THREADS).into()).contains(&threads)
}

fn guessed_block(kernel: &Kernel) -> Vec<String> {
    if let Some(required) = kernel.facts.required_block {
        let used = required.0.iter().rposition(|&side| side > 1).unwrap_or(0);
        return required.0[..=used].iter().map(u32::to_string).collect();
    }
    let is_block_sized = |threads: &u32| threads.is_power_of_two() && (32..=MAX_THREADS).contains(threads);
    let bound = kernel.facts.max_threads.map(|threads| threads.clamp(1, MAX_THREADS));
    let sides = match (kernel.behaviour.steps, kernel.reads_thread_y) {
        ([Step::Tile(x), Step::Tile(y)], true) if x.saturating_mul(y) <= bound.unwrap_or(MAX_THREADS) => {
            vec![x, y]
        }
        (_, true) => {
            let threads = bound.unwrap_or(USUAL_THREADS);
            let y = 1 << (threads.ilog2() / 2);
            vec![threads / y, y]
        }
        (steps, false) => {
            let tile = match steps {
                [Step::Tile(x), Step::Tile(y)] => Some(x.saturating_mul(y)),
                [Step::Tile(x), _] => Some(x),
                _ => None,
            };
            // The template's numbers are tiles as often as blocks, so the launch bounds come first.
            let numbers = kernel.entry.split(['<', ',', '>']).filter_map(|it| it.trim().parse::<u32>().ok());
            let in_template = numbers.filter(|threads| *threads >= 64);
            let in_template = in_template.filter(|_| !kernel.reads_block_y);
            let tile = tile.filter(|_| !kernel.facts.mentions("%ntid"));
            match bound.or_else(|| in_template.chain(tile).find(is_block_sized)) {
                Some(threads) => vec![threads],
                None => return vec!["block".to_owned()],
            }
        }
    };
    sides.iter().map(u32::to_string).collect()
}

/// Enough blocks for every element.
fn covering_grid(kernel: &Kernel, block: &[String], taken: &Taken) -> Vec<String> {
    let lanes = taken.buffers.iter().map(|buffer| buffer.lanes).max().unwrap_or(1);
    let per_thread = if lanes > 1 { format!(" / {lanes}") } else { String::new() };
    let [x, y] = kernel.behaviour.steps;
    if !kernel.reads_block_y {
        return vec![match x {
            Step::Row if taken.is_square => "side".to_owned(),
            Step::Tile(tile) => format!("ceil(n{per_thread} / {tile})"),
            _ if block.len() > 1 => format!("ceil(n{per_thread} / ({}))", product(block)),
            _ => format!("ceil(n{per_thread} / {})", product(block)),
        }];
    }
    let along = |step, threads: Option<&String>, per_thread: &str| match (step, threads) {
        (Step::Tile(tile), _) => format!("ceil(side{per_thread} / {tile})"),
        (Step::Row, _) | (_, None) => "side".to_owned(),
        (_, Some(threads)) => format!("ceil(side{per_thread} / {})", bracketed(threads)),
    };
    vec![along(x, block.first(), &per_thread), along(y, block.get(1), "")]
}

pub(in crate::benchfile::init) fn product(sides: &[String]) -> String {
    sides.iter().map(|side| bracketed(side)).collect::<Vec<_>>().join(" * ")
}

/// In brackets, unless it is a number, a name or one function's value.
fn bracketed(expression: &str) -> String {
    let mut depth = 0;
    let has_operator = expression.chars().any(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0 && c == ' '
    });
    if has_operator { format!("({expression})") } else { expression.to_owned() }
}
