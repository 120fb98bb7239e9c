//! A launch's grid, block, shared memory and attributes, and the limits on them.

use crate::base::arch::Arch;
use crate::base::units::{Bytes, Dim3};
use crate::benchfile::syntax::diagnostic::{Checked, Diagnostic, Span};
use crate::benchfile::syntax::document::{Fields, Node};
use crate::benchfile::syntax::number::{Number, Scope};
use crate::code::KernelFacts;

/// These are the same on every architecture.
const MAX_GRID: Dim3 = Dim3([i32::MAX as u32, 65_535, 65_535]);
const MAX_BLOCK_DEPTH: u32 = 64;
/// In blocks. Only the data-centre chips allow more than the portable eight.
const PORTABLE_CLUSTER: u64 = 8;
const LARGEST_CLUSTER: u64 = 16;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Shape {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared_bytes: u32,
    pub cluster: Option<Dim3>,
    pub cooperative: bool,
}

pub(crate) struct ShapeSpec {
    grid: Sides,
    block: Sides,
    shared_bytes: Number,
    states_shared_bytes: bool,
    cluster: Option<Sides>,
    /// None if it is left out.
    cooperative: Option<bool>,
    span: Span,
}

struct Sides {
    key: &'static str,
    sides: Vec<Number>,
    span: Span,
}

impl Sides {
    fn read(key: &'static str, node: &Node, params: &[String]) -> Checked<Self> {
        let items = node.items();
        if !(1..=3).contains(&items.len()) {
            let mistake = node
                .mistake(format!("`{key}` has {} sides, but it takes x, [x, y] or [x, y, z]", items.len()));
            return Err(mistake.help("to sweep over sizes, list them in [params]"));
        }
        let sides = items.iter().map(|item| Number::read(item, params)).collect::<Checked<_>>()?;
        Ok(Self { key, sides, span: node.span.clone() })
    }

    fn resolve(&self, scope: &Scope, most: Dim3) -> Checked<Dim3> {
        let mut shape = Dim3::x(1);
        for (axis, side) in self.sides.iter().enumerate() {
            let along = if self.sides.len() == 1 { "" } else { [" along x", " along y", " along z"][axis] };
            shape.0[axis] = side.count(scope, &format!("`{}`{along}", self.key), most.0[axis])?;
        }
        Ok(shape)
    }
}

impl ShapeSpec {
    pub fn read(fields: &Fields, params: &[String]) -> Checked<Self> {
        let shared_bytes = fields.optional("shared_bytes", |node| Number::read(node, params))?;
        Ok(Self {
            grid: Sides::read("grid", fields.required("grid", "\"ceil(n / 256)\"")?, params)?,
            block: Sides::read("block", fields.required("block", "256")?, params)?,
            states_shared_bytes: shared_bytes.is_some(),
            cluster: fields.optional("cluster", |node| Sides::read("cluster", node, params))?,
            cooperative: fields.optional("cooperative", Node::flag)?,
            span: fields.get("entry").map_or(&fields.span, |entry| &entry.span).clone(),
            shared_bytes: shared_bytes.unwrap_or_else(|| Number::constant(0.0, &fields.span)),
        })
    }

    pub fn resolve(&self, scope: &Scope) -> Checked<Shape> {
        Ok(Shape {
            block: self.block.resolve(scope, Dim3([u32::MAX, u32::MAX, MAX_BLOCK_DEPTH]))?,
            grid: self.grid.resolve(scope, MAX_GRID)?,
            shared_bytes: self.shared_bytes.whole(scope, "`shared_bytes`", 0..=u32::MAX.into())? as u32,
            cluster: self.cluster.as_ref().map(|cluster| cluster.resolve(scope, MAX_GRID)).transpose()?,
            cooperative: self.cooperative == Some(true),
        })
    }

    /// The limits that hold whatever the code.
    pub fn check(&self, shape: Shape, arch: Arch) -> Checked<()> {
        let threads = shape.block.count();
        let most = arch.limits().threads_per_block;
        if threads > most.into() {
            let message =
                format!("a block of {threads} threads is above the limit of {most} threads per block");
            return Err(
                Diagnostic::at(&self.block.span, message).help("use smaller blocks, and more of them")
            );
        }
        shape.cluster.into_iter().try_for_each(|cluster| self.check_cluster(shape.grid, cluster, arch))?;
        self.check_shared(shape, 0, arch)
    }

    fn check_cluster(&self, grid: Dim3, cluster: Dim3, arch: Arch) -> Checked<()> {
        let span = self.cluster.as_ref().map_or(&self.grid.span, |cluster| &cluster.span);
        let most = if matches!(arch.major, 9 | 10) { LARGEST_CLUSTER } else { PORTABLE_CLUSTER };
        let (message, cure) = if arch.major < 9 {
            (format!("clusters need sm_90 or later, and this is {arch}"), "leave `cluster` out")
        } else if cluster.count() > most {
            (
                format!("a cluster of {} blocks is above {arch}'s limit of {most}", cluster.count()),
                "use smaller clusters",
            )
        } else if grid.0.iter().zip(cluster.0).any(|(blocks, side)| !blocks.is_multiple_of(side)) {
            (
                format!("a grid of {grid} blocks doesn't divide into clusters of {cluster}"),
                "round the grid up to a multiple",
            )
        } else {
            return Ok(());
        };
        Err(Diagnostic::at(span, message).help(cure))
    }

    /// A kernel may have a path that needs none of it, so a key that is stated is taken at its word.
    fn check_needs(&self, shape: Shape, kernel: &KernelFacts, arch: Arch) -> Checked<()> {
        let needs = kernel.needs;
        let (problem, cure) = match (needs.compiled_cluster, shape.cluster) {
            (Some(own), Some(stated)) if own != stated => {
                (format!("is compiled for clusters of {own} blocks, not {stated}"), "leave `cluster` out")
            }
            _ if needs.tensor_map => (
                "copies through a tensor map, which only host code can make".into(),
                "make the map in a host function, and name that with `call`, as examples/tensor-map does",
            ),
            (None, None) if needs.cluster => {
                ("needs a cluster".into(), "give its size in blocks, as in `cluster = 2`")
            }
            _ if needs.cooperative && self.cooperative.is_none() => (
                "waits for its whole grid, so it needs a cooperative launch".into(),
                "add `cooperative = true`",
            ),
            _ if needs.dynamic_shared && !self.states_shared_bytes => {
                ("uses dynamic shared memory, and is given none".into(), "give its size in `shared_bytes`")
            }
            (own, _) => return own.into_iter().try_for_each(|own| self.check_cluster(shape.grid, own, arch)),
        };
        Err(Diagnostic::at(&self.span, format!("`{}` {problem}", kernel.name)).help(cure))
    }

    /// The limits that the kernel's code sets.
    pub fn check_against(&self, shape: Shape, kernel: &KernelFacts, arch: Arch) -> Checked<()> {
        let name = &kernel.name;
        let block = shape.block;
        if let Some(required) = kernel.required_block.filter(|&required| required != block) {
            let message =
                format!("`{name}` is compiled for a block of exactly {required} threads, not {block}");
            return Err(
                Diagnostic::at(&self.block.span, message).help(format!("use `block = {:?}`", required.0))
            );
        }
        if let Some(most) = kernel.max_threads.filter(|&most| block.count() > most.into()) {
            let message =
                format!("a block of {} threads is above `{name}`'s launch bounds of {most}", block.count());
            return Err(Diagnostic::at(&self.block.span, message)
                .help("use smaller blocks, or raise the kernel's bounds"));
        }
        self.check_needs(shape, kernel, arch)?;
        self.check_shared(shape, kernel.static_shared_bytes.into(), arch)
    }

    fn check_shared(&self, shape: Shape, declared: u64, arch: Arch) -> Checked<()> {
        let asked = u64::from(shape.shared_bytes);
        let most = u64::from(arch.limits().shared_per_block);
        if asked + declared <= most {
            return Ok(());
        }
        let besides = if declared == 0 {
            String::new()
        } else {
            format!(", {declared} of them declared by the kernel,")
        };
        let message = format!(
            "{} bytes of shared memory{besides} are above {arch}'s limit of {most} ({}) per block",
            asked + declared,
            Bytes(most)
        );
        Err(Diagnostic::at(&self.shared_bytes.span, message).help("use less, as with a smaller tile"))
    }
}
