//! Turns a caller's functions into a plan: adopts each, lays out the buffers, and finds the kernels' code.

use std::collections::HashMap;
use std::sync::Arc;

use super::layout::{self, Layout, Place, Planner, Seen};
use super::{Callables, Entry};
use crate::base::error::{Error, Result};
use crate::base::module::{Image, Module, ModuleId, Quotable};
use crate::check::Given;
use crate::code::Binutils;
use crate::gpu::{Adopted, Buffers, Gpu, Guest, Loan, Observer, Region, Step};
use crate::plan::{Candidate, Code, Comparison, HostCall, Launch, Reference, Value, build};
use crate::session::here::Witness;
use crate::session::supervision::{Doing, Lessons};
use crate::toolchain::Tools;

pub(super) const IDLE: &str = "It launches nothing, so there is no work to time. A view, or a result that was \
    remembered, is no faster way to compute it.";
/// Of one candidate's kernels.
const MOST_WITH_CODE: usize = 64;

pub(super) struct Enrolled {
    /// Candidates that failed are marked as refused, with their reasons.
    pub plan: Comparison,
    pub buffers: Buffers,
    pub modules: Vec<Arc<Module>>,
}

pub(super) struct Enrolment<'a> {
    pub gpu: &'a mut Gpu,
    pub loan: &'a mut Loan,
    pub witness: &'a mut Witness,
    pub tools: &'a Tools,
    pub lessons: &'a Lessons,
}

impl Enrolment<'_> {
    pub fn enrol(mut self, callables: Callables) -> Result<Enrolled> {
        let Callables { problem, entries, .. } = &callables;
        let mut plan = problem.clone();
        for (index, Entry { name, is_checked, .. }) in entries.iter().enumerate() {
            plan.kernels.push(Candidate {
                reference: if *is_checked { Reference::Shared } else { Reference::Nothing },
                against: index.checked_sub(1).map(|previous| if callables.is_ladder { previous } else { 0 }),
                ..build::kernel(name, call(name, ModuleId::default(), Vec::new()))
            });
        }
        let (guests, Layout { buffers, places }) = self.adopt(callables)?;
        plan.buffers = buffers.iter().map(|(buffer, _)| buffer.clone()).collect();
        let mut code = CodeFinder { tools: self.tools, modules: HashMap::new() };
        for ((kernel, guest), place) in plan.kernels.iter_mut().zip(guests).zip(places) {
            match (guest, place) {
                (Ok(mut guest), Some(Ok(Place { results, given }))) => {
                    let used = plan.buffers.iter().zip(&given).filter(|(_, given)| **given != Given::Not);
                    let args = used.map(|(buffer, _)| build::address(&buffer.name)).collect();
                    if !self.lessons.not_rewritten.contains_key(&kernel.name) {
                        guest.code = code.of(&guest);
                    }
                    guest.results = results;
                    guest.given = given;
                    kernel.launch = call(&kernel.name, self.gpu.add_guest(guest), args);
                }
                (Err(why), _) | (_, Some(Err(why))) => kernel.refused = Some(why),
                (Ok(_), None) => unreachable!("a candidate that was adopted has been seen"),
            }
        }
        let buffers = self.loan.buffers(buffers.iter().map(|(buffer, borrowed)| (buffer, *borrowed)))?;
        Ok(Enrolled { plan, buffers, modules: code.modules.into_values().flatten().collect() })
    }

    fn adopt(&mut self, callables: Callables) -> Result<(Vec<Result<Guest, String>>, Layout)> {
        let Callables { entries, lent, takes_any, .. } = callables;
        let doing = |entry: &Entry| Doing { candidate: entry.name.clone(), is_rewritten: false };
        self.witness.candidates = entries.iter().map(doing).collect();
        let parts = layout::parts(&lent);
        let regions: Vec<Region> = parts.iter().map(|part| part.span.clone().into()).collect();
        let mut adoption = self.gpu.adoption(self.loan, &regions, self.witness)?;
        let floats = parts.iter().zip(&regions).filter(|(part, _)| part.element.is_float());
        adoption.floats = Some(floats.map(|(_, region)| *region).collect());

        let mut guests = Vec::new();
        let mut seen = Vec::new();
        for (index, Entry { name, callable, is_checked }) in entries.into_iter().enumerate() {
            self.witness.ensure_going()?;
            let adopted = match self.lessons.left_out.get(&name) {
                Some(why) => Err(why.clone()),
                None => match adoption.adopt(callable, index) {
                    Ok(Adopted { is_idle: true, .. }) => Err(IDLE.to_owned()),
                    Ok(adopted) => Ok(adopted),
                    Err(error) => {
                        self.witness.learn(&error);
                        self.witness.ensure_going()?;
                        self.witness.step(Step::Preparing);
                        // With no baseline there is no comparison, and the caller is best served by its own error.
                        if index == 0 && self.witness.supervisor.is_none() {
                            return Err(Error::Input(format!("{name} failed: {error}")));
                        }
                        Err(error.to_string())
                    }
                },
            };
            let place = seen.push_mut(None);
            guests.push(adopted.map(|Adopted { guest, returned, changes, .. }| {
                *place = Some(Seen { name, is_checked, returned, words: guest.words(), changes });
                guest
            }));
        }
        let depends = |candidate: usize, part: usize| {
            // An integer may be an index.
            let byte = if parts[part].element.is_float() { 0xff } else { 0 };
            let guest = guests[candidate].as_ref().map_err(|why| Error::Gpu(why.clone()))?;
            adoption.depends_on(guest, candidate, regions[part], byte)
        };
        let is_zero = adoption.as_given.iter().map(|sum| sum.is_zero).collect();
        let layout =
            Planner { parts: &parts, is_zero, seen: &seen, takes_any, depends: &depends }.layout()?;
        Ok((guests, layout))
    }
}

pub(super) fn call(name: &str, library: ModuleId, args: Vec<Value>) -> Launch {
    Launch::call(HostCall { library, code: None, function: name.to_owned(), args, is_callers: true })
}

struct CodeFinder<'a> {
    tools: &'a Tools,
    /// By the driver's handle of a function.
    modules: HashMap<u64, Option<Arc<Module>>>,
}

impl CodeFinder<'_> {
    fn of(&mut self, guest: &Guest) -> Vec<Option<ModuleId>> {
        let mut found = 0;
        let module_of = |(symbol, function): (Option<String>, u64)| {
            let module = self.modules.entry(function).or_insert_with(|| {
                let symbol = symbol.filter(|_| found < MOST_WITH_CODE)?;
                let ptx = ptx_in(guest.code_of(&symbol, function)?, &symbol, self.tools)?;
                found += 1;
                let module = Module::new(crate::code::demangle(&symbol), Image::Ptx(ptx));
                Some(Arc::new(module.quoting(Quotable::Anything)))
            });
            module.as_ref().map(|module| module.id)
        };
        guest.kernels().into_iter().map(module_of).collect()
    }
}

fn ptx_in(code: Code, symbol: &str, tools: &Tools) -> Option<String> {
    let images = match code {
        Code::Ptx(text) => vec![Image::Ptx(text)],
        Code::Binary(bytes) => tools.unpack(&bytes).ok()?,
    };
    let defines = |text: &String| crate::ptx::parse(text).is_ok_and(|ptx| ptx.functions.contains_key(symbol));
    let texts =
        images.into_iter().filter_map(|image| if let Image::Ptx(text) = image { Some(text) } else { None });
    texts.map(|text| text.trim_end_matches('\0').to_owned()).rfind(defines)
}
