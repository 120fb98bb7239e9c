//! Guesses one kernel's launch, from its declaration and its code.

use super::arguments::Arguments;
use super::declaration::Declared;
use super::guess::{Guess, KernelGuess};
use crate::benchfile::expand::signature::describe;
use crate::code::{KernelFacts, ModuleFacts, Variable};

impl Guess {
    pub fn add_kernel(
        &mut self,
        entry: &str,
        kernel: &KernelFacts,
        module: &ModuleFacts,
        declared: Vec<Declared>,
    ) {
        let usage = kernel.usage();
        let is_2d = usage.as_ref().is_some_and(|usage| usage.is_2d);
        let mut arguments = Arguments::new(self, kernel, usage.as_ref(), &declared);
        let args = kernel.params.iter().zip(&declared).enumerate().map(|(index, (param, declared))| {
            let about = if declared.text.is_empty() { describe(param) } else { declared.text.clone() };
            (arguments.for_param(index, param), about)
        });
        let (args, lanes) = (args.collect(), arguments.lanes);
        let is_users =
            |variable: &&Variable| !variable.symbol.contains('$') && !variable.symbol.starts_with("__");
        self.kernels.push(KernelGuess {
            entry: entry.to_owned(),
            args,
            block: own_block(entry, kernel, is_2d),
            is_2d,
            lanes,
            needs_shared: kernel.static_shared_bytes == 0 && usage.is_some_and(|usage| usage.touches_shared),
            variables: module
                .variables
                .iter()
                .filter(is_users)
                .filter(|each| kernel.mentions(&each.symbol))
                .cloned()
                .collect(),
        });
    }
}

fn own_block(entry: &str, kernel: &KernelFacts, is_2d: bool) -> Option<[u32; 3]> {
    let in_template = entry.split(['<', ',', '>']).filter_map(|argument| argument.trim().parse::<u32>().ok());
    let threads = in_template.filter(|threads| threads.is_power_of_two() && (64..=1024).contains(threads));
    let threads = threads.take(1).chain(kernel.max_threads).min();
    let shaped = threads.map(|threads| threads.clamp(1, 1024)).map(|threads| match is_2d {
        true => [threads >> (threads.ilog2() / 2), 1 << (threads.ilog2() / 2), 1],
        false => [threads, 1, 1],
    });
    kernel.required_block.map(|block| block.0).or(shaped)
}
