//! Turns a file's configurations into comparisons: drafts them, compiles what they need, and binds the two.

use std::collections::HashSet;

use super::compile::Compiled;
use super::reduced_work::{FullWork, Lighter, NoLighter};
use super::signature;
use super::warnings::Warnings;
use crate::base::arch::Arch;
use crate::base::module::{ModuleId, Modules};
use crate::base::units::Dim3;
use crate::benchfile::spec::Spec;
use crate::benchfile::spec::kernel::{Draft, KernelSpec};
use crate::benchfile::syntax::diagnostic::{Checked, Diagnostic};
use crate::benchfile::syntax::number::Scope;
use crate::plan::{Candidate, Comparison, Launch, ReducedWork, Reference};
use crate::toolchain::Tools;

pub(crate) struct Sweep<'a> {
    pub spec: &'a Spec,
    pub arch: Arch,
    pub modules: Modules,
    pub warnings: Warnings,
}

/// One configuration, before any compiler has run.
struct Drafted {
    /// Has no kernels yet.
    comparison: Comparison,
    /// The swept params' values, for messages.
    setting: String,
    attempts: Vec<Attempt>,
}

/// One kernel in one configuration.
struct Attempt {
    draft: Checked<Draft>,
    reduced_work: Option<Lighter>,
}

impl Drafted {
    fn placed(&self, mistake: Diagnostic) -> Diagnostic {
        if self.setting.is_empty() {
            mistake
        } else {
            mistake.note(format!("in the configuration {}", self.setting))
        }
    }

    fn can_launch(&self) -> bool {
        self.attempts.iter().any(|attempt| attempt.draft.is_ok())
    }

    fn first_refusal(&self) -> Option<Diagnostic> {
        self.attempts
            .iter()
            .find_map(|attempt| attempt.draft.as_ref().err())
            .map(|why| self.placed(why.clone()))
    }
}

impl Sweep<'_> {
    /// The comparisons of the given configurations, which may be only some of the file's.
    pub fn comparisons(&mut self, chosen: &[usize], tools: &Tools) -> Checked<Vec<Comparison>> {
        let total = self.spec.params.configurations();
        let problem = self.spec.problem();
        let mut drafted: Vec<Drafted> =
            chosen.iter().map(|&index| self.draft(index, &problem)).collect::<Checked<_>>()?;
        let elsewhere =
            || (0..total).any(|index| self.draft(index, &problem).is_ok_and(|drafted| drafted.can_launch()));
        let others_can_launch = chosen.len() < total && elsewhere();
        let go_on = |drafted: &[Drafted]| match drafted.iter().find_map(Drafted::first_refusal) {
            Some(refusal) if total == 1 => Err(refusal),
            Some(refusal) if !others_can_launch && !drafted.iter().any(Drafted::can_launch) => {
                Err(refusal.note(format!("none of the {total} configurations can launch")))
            }
            _ => Ok(()),
        };
        go_on(&drafted)?;

        let attempts = drafted.iter().flat_map(|drafted| &drafted.attempts);
        let drafts = attempts.flat_map(|attempt| {
            attempt.draft.iter().chain(attempt.reduced_work.iter().flatten().map(|it| &it.1))
        });
        let compiled =
            Compiled::build(drafts.map(|draft| &draft.recipe).collect::<HashSet<_>>(), self.arch, tools);
        for kernel in 0..self.spec.kernels.len() {
            self.require_code(kernel, &drafted, &compiled)?;
        }
        for configuration in &mut drafted {
            self.bind(configuration, &compiled).map_err(|mistake| configuration.placed(mistake))?;
        }
        go_on(&drafted)?;
        Ok(drafted.into_iter().map(|drafted| drafted.comparison).collect())
    }

    fn draft(&self, configuration: usize, problem: &[usize]) -> Checked<Drafted> {
        let spec = self.spec;
        let scope = spec.params.scope(configuration, None)?;
        let named = |param: usize| (scope.names[param].clone(), scope.values[param]);
        let mut comparison = Comparison {
            name: spec.name.clone(),
            params: (0..scope.names.len()).map(named).collect(),
            problem: problem.iter().copied().map(named).collect(),
            work: spec.work.as_ref().map(|work| scope.names[work.0].clone()),
            ..Comparison::default()
        };
        let set_up = spec.set_up(&mut comparison, &scope);
        let drafts: Vec<_> = spec
            .kernels
            .iter()
            .map(|kernel| set_up.clone().and_then(|()| self.launchable(kernel, &scope)))
            .collect();
        let lighter = spec.work.as_ref().map(|&(param, _)| {
            let drafts = drafts.iter().map(|draft| draft.as_ref().ok()).collect();
            let work = (param, scope.values[param]);
            FullWork { drafts, configuration, buffers: &comparison.buffers, work }
                .reduced_work(spec, self.arch)
        });
        let mut lighter = lighter.into_iter().flatten();
        let attempts =
            drafts.into_iter().map(|draft| Attempt { draft, reduced_work: lighter.next().flatten() });
        Ok(Drafted { attempts: attempts.collect(), comparison, setting: scope.describe(spec.params.swept()) })
    }

    fn launchable(&self, kernel: &KernelSpec, scope: &Scope) -> Checked<Draft> {
        let draft = kernel.draft(scope, &self.spec.buffers)?;
        kernel.shape.check(draft.shape, self.arch)?;
        Ok(draft)
    }

    /// Code that is missing for some values is a refusal. Code that is missing for all is a mistake.
    fn require_code(&self, kernel: usize, drafted: &[Drafted], compiled: &Compiled) -> Checked<()> {
        let mut first = None;
        for configuration in drafted {
            let Ok(draft) = &configuration.attempts[kernel].draft else { continue };
            let Err(mistake) = compiled.find(&self.spec.kernels[kernel], draft) else { return Ok(()) };
            first.get_or_insert_with(|| configuration.placed(mistake));
        }
        first.map_or(Ok(()), Err)
    }

    /// Gives the comparison its kernels. A draft that its code refuses is replaced by the reason.
    fn bind(&mut self, drafted: &mut Drafted, compiled: &Compiled) -> Checked<()> {
        for (index, (spec, attempt)) in self.spec.kernels.iter().zip(&mut drafted.attempts).enumerate() {
            let mut kernel = Candidate {
                name: spec.name.clone(),
                launch: never_launched(),
                reduced_work: None,
                reference: Reference::Shared,
                against: (index > 0).then_some(0),
                refused: None,
            };
            let launch = match &attempt.draft {
                Ok(draft) => self.launch(spec, draft, &drafted.comparison, compiled)?,
                Err(refusal) => Err(refusal.clone()),
            };
            match launch {
                Ok(launch) => {
                    kernel.reduced_work =
                        self.reduced_work(spec, attempt, &launch, &drafted.comparison, compiled);
                    kernel.launch = launch;
                }
                Err(refusal) => {
                    kernel.refused = Some(refusal.reason());
                    attempt.draft = Err(refusal);
                }
            }
            drafted.comparison.kernels.push(kernel);
        }
        Ok(())
    }

    /// The outer error is a mistake in the file. The inner one refuses this configuration alone.
    fn launch(
        &mut self,
        spec: &KernelSpec,
        draft: &Draft,
        comparison: &Comparison,
        compiled: &Compiled,
    ) -> Checked<Checked<Launch>> {
        let fitted = compiled.find(spec, draft).and_then(|(unit, facts)| {
            spec.shape.check_against(draft.shape, facts, self.arch).map(|()| (unit, facts))
        });
        let (unit, facts) = match fitted {
            Ok(found) => found,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let args = signature::arguments(&draft.args, &spec.args_span, facts, &comparison.buffers)?;
        let variables = draft.symbols.iter().map(|symbol| signature::variable(symbol, &unit.facts));
        let variables: Vec<_> = variables.collect::<Checked<_>>()?;
        let symbols = draft.symbols.iter().zip(variables);
        let symbols = symbols.map(|(symbol, variable)| {
            signature::symbol(symbol, variable, &comparison.buffers, &mut self.warnings)
        });
        Ok(symbols.collect::<Checked<_>>().map(|symbols| {
            self.modules.insert(unit.module.id, unit.module.clone());
            Launch {
                module: unit.module.id,
                entry: facts.symbol.clone(),
                grid: draft.shape.grid,
                block: draft.shape.block,
                shared_bytes: draft.shape.shared_bytes,
                args,
                symbols,
            }
        }))
    }

    fn reduced_work(
        &mut self,
        spec: &KernelSpec,
        attempt: &Attempt,
        heavier: &Launch,
        comparison: &Comparison,
        compiled: &Compiled,
    ) -> Option<ReducedWork> {
        let why = match attempt.reduced_work.as_ref()? {
            Ok((work, draft)) => match self.launch(spec, draft, comparison, compiled) {
                Ok(Ok(launch)) if launch != *heavier => return Some(ReducedWork { work: *work, launch }),
                Ok(Ok(_)) => NoLighter::Unchanged,
                _ => NoLighter::NoValue,
            },
            Err(why) => *why,
        };
        self.warnings.no_lighter(self.spec, spec, why);
        None
    }
}

/// What a refused kernel has for a launch. It names no module.
fn never_launched() -> Launch {
    let (grid, block) = (Dim3::x(1), Dim3::x(1));
    let (args, symbols) = (Vec::new(), Vec::new());
    Launch { module: ModuleId::default(), entry: String::new(), grid, block, shared_bytes: 0, args, symbols }
}
