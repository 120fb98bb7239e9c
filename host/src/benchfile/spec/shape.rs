//! `grid`, `block` and `shared_bytes`, and the limits on them.

use crate::base::arch::Arch;
use crate::base::units::{Bytes, Dim3};
use crate::benchfile::syntax::diagnostic::{Checked, Diagnostic, Span};
use crate::benchfile::syntax::document::{Fields, Node};
use crate::benchfile::syntax::number::{Number, Scope};
use crate::code::KernelFacts;

/// These are the same on every architecture.
const MAX_GRID: Dim3 = Dim3([i32::MAX as u32, 65_535, 65_535]);
const MAX_BLOCK_DEPTH: u32 = 64;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Shape {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared_bytes: u32,
}

pub(crate) struct ShapeSpec {
    grid: Sides,
    block: Sides,
    shared_bytes: Number,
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
            shared_bytes: shared_bytes.unwrap_or_else(|| Number::constant(0.0, &fields.span)),
        })
    }

    pub fn resolve(&self, scope: &Scope) -> Checked<Shape> {
        Ok(Shape {
            block: self.block.resolve(scope, Dim3([u32::MAX, u32::MAX, MAX_BLOCK_DEPTH]))?,
            grid: self.grid.resolve(scope, MAX_GRID)?,
            shared_bytes: self.shared_bytes.whole(scope, "`shared_bytes`", 0..=u32::MAX.into())? as u32,
        })
    }

    /// The limits that hold whatever the code.
    pub fn check(&self, shape: Shape, arch: Arch) -> Checked<()> {
        let (threads, most) = (shape.block.count(), arch.limits().threads_per_block);
        if threads > most.into() {
            let message =
                format!("a block of {threads} threads is above the limit of {most} threads per block");
            return Err(
                Diagnostic::at(&self.block.span, message).help("use smaller blocks, and more of them")
            );
        }
        self.check_shared(shape, 0, arch)
    }

    /// The limits that the kernel's code sets.
    pub fn check_against(&self, shape: Shape, kernel: &KernelFacts, arch: Arch) -> Checked<()> {
        let (name, block) = (&kernel.name, shape.block);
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
        self.check_shared(shape, kernel.static_shared_bytes.into(), arch)
    }

    fn check_shared(&self, shape: Shape, declared: u64, arch: Arch) -> Checked<()> {
        let (asked, most) = (u64::from(shape.shared_bytes), u64::from(arch.limits().shared_per_block));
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
