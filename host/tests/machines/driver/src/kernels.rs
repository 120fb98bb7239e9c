//! What work does to memory and to the clock. A kernel is known by its name, and any other only takes a launch's time.

use gpu_kernels::probes::sanitizer::layout::{FIRST_START, Table};
use gpu_kernels::support::{self, Comparand, Element, Strided, Tally};
use gpu_kernels::timing::ClockProbe;
use warpwatch_device::cpu;

use crate::memory::{MOST_COMPUTED, Memory};
use crate::script::{is_due_to_stall, log, setting};
use crate::sm_clock::{MHZ, SmClock};
use crate::state::{Code, Result};
use crate::work::{Copy3d, Launch, Memset};

const LAUNCH_NS: u64 = 1500;
const BYTES_PER_NS: u64 = 180;
/// More than the checks make before timing.
const LAUNCHES_BEFORE_A_FAULT: u32 = 15;

#[derive(Default)]
pub struct Chip {
    pub memory: Memory,
    pub clock: SmClock,
    late_launches: u32,
}

/// Machine code isn't read, so these are known of the kernels that tests compile.
pub fn param_sizes_in_cubin(entry: &str) -> &'static [usize] {
    match entry {
        "spin" => &[4],
        "scale" => &[8, 8, 4, 4, 4, 4],
        _ => &[],
    }
}

/// The support kernels take any grid, and each thread is slow to start. Only those that sum need a whole warp.
fn compute(threads: u32, bytes: u64, kernel: impl Fn()) {
    if bytes <= MOST_COMPUTED {
        cpu::launch([1, 1, 1], [threads, 1, 1], 0, kernel);
    }
}

impl Chip {
    pub fn copy(&mut self, copy: &Copy3d) -> Result {
        let (from, to) = copy.ends(&self.memory).map_err(|_| Code::IllegalAddress)?;
        if copy.len <= MOST_COMPUTED {
            // SAFETY: an end on the device has been checked, and the driver's caller vouches for one on the host.
            unsafe { to.copy_from(from, copy.len as usize) };
        }
        if copy.is_on_device() {
            self.clock.pass(2 * copy.len / BYTES_PER_NS);
        }
        Ok(())
    }

    pub fn memset(&mut self, &Memset { to, value, len, .. }: &Memset) -> Result {
        let start = self.memory.reach(to, len)?;
        if len <= MOST_COMPUTED {
            // SAFETY: the bytes are allocated.
            unsafe { start.write_bytes(value as u8, len as usize) };
        }
        Ok(())
    }

    /// One that `overlaps` the launch before it takes no time to start.
    pub fn launch(&mut self, launch: &Launch, overlaps: bool) -> Result {
        let now_ns = self.clock.now_ns;
        let tick_ns = || setting("GPU_TICK_NS", 32);
        if let Some(table) = launch.function.sanitizer_table {
            // SAFETY: the bytes are allocated.
            let Table { threads, .. } = unsafe { self.place::<Table>(table)?.read_unaligned() };
            // The probes find nothing here, and only leave their sign that they ran.
            self.write(threads + 8 * u64::from(FIRST_START), 1u64)?;
        }
        // SAFETY: each kernel of these names has these parameters, and its memory is checked before it runs.
        unsafe {
            match launch.function.name.to_str().unwrap() {
                // Those that read the clock take no time to start.
                "stamp" => return self.write(launch.arg(0), now_ns - now_ns % tick_ns()),
                "stamp_start" | "stamp_end" => return self.write(launch.arg(0), now_ns),
                "stamp_clocks" => return self.write(launch.arg(0), [now_ns, self.clock.cycles()]),
                "probe_clock" => return self.probe_clock(launch.arg(0), launch.arg(1), tick_ns()),
                "spin" => self.spin(launch.arg(0)),
                "scale" => self.scale(launch)?,
                "copy_vectors" => {
                    self.copy(&Copy3d::on_device(launch.arg(1), launch.arg(0), 16 * launch.threads()))?
                }
                "hot" => self.clock.run_hot(launch.arg::<u32>(0).into()),
                "faults_late" if self.late_launches == LAUNCHES_BEFORE_A_FAULT => {
                    return Err(Code::IllegalAddress);
                }
                "faults_late" => self.late_launches += 1,
                "never_ends" => loop {
                    std::thread::park();
                },
                "fill_shared" if launch.arg::<u32>(0) != 0 && is_due_to_stall() => loop {
                    std::thread::park();
                },
                "fill_elements" => {
                    let element: Element = launch.arg(1);
                    let len: u64 = launch.arg(2);
                    let bytes = len * element.size() as u64;
                    let start = self.memory.reach(launch.arg(0), bytes)?;
                    compute(1, bytes, || support::fill_elements(start, element, len, launch.arg(3)));
                }
                "checksum_words" => {
                    let bytes = launch.arg(1);
                    let start = self.memory.reach(launch.arg(0), bytes)?;
                    let checksum = self.place::<[u64; 2]>(launch.arg(2))?;
                    // A lone thread sums its hash with itself, which leaves as good a hash.
                    compute(1, bytes, || support::checksum_words(start, bytes, checksum.cast()));
                }
                "compare_output" => {
                    let output: Comparand = launch.arg(0);
                    let bytes = output.len * output.element.size() as u64;
                    self.memory.reach(output.got as u64, bytes)?;
                    self.memory.reach(output.expected as u64, bytes)?;
                    self.memory
                        .reach(output.earlier as u64, if output.earlier.is_null() { 0 } else { bytes })?;
                    let tally = self.place::<Tally>(launch.arg(1))?;
                    compute(32, bytes, || support::compare_output(output, tally));
                }
                "copy_strided" => {
                    let ends: [Strided; 2] = [launch.arg(0), launch.arg(1)];
                    let len = launch.arg(2);
                    for end in ends {
                        (0..len).try_for_each(|at| self.place::<u8>(end.address_of(at) as u64).map(drop))?;
                    }
                    compute(1, len, || support::copy_strided(ends[0], ends[1], len));
                }
                _ => {}
            }
        }
        self.clock.pass(if overlaps { 0 } else { LAUNCH_NS });
        Ok(())
    }

    fn place<T>(&self, address: u64) -> Result<*mut T> {
        self.memory.reach(address, size_of::<T>() as u64).map(<*mut u8>::cast)
    }

    fn write<T>(&self, address: u64, value: T) -> Result {
        // SAFETY: the bytes are allocated.
        self.place::<T>(address).map(|place| unsafe { place.write_unaligned(value) })
    }

    fn probe_clock(&mut self, elapsed_ns: u64, seen: u64, tick_ns: u64) -> Result {
        self.clock.pass(elapsed_ns);
        let cycles = elapsed_ns * MHZ / 1000;
        self.write(
            seen,
            ClockProbe { cycles, elapsed_ns, shortest_step_ns: tick_ns, longest_step_ns: tick_ns },
        )
    }

    fn spin(&mut self, cycles: u32) {
        self.clock.pass((u64::from(cycles) * 1000 / MHZ).saturating_sub(setting("GPU_HIDDEN_NS", 0)));
    }

    /// As in kernels.ptx. Its addresses and its function are logged.
    fn scale(&mut self, launch: &Launch) -> Result {
        // SAFETY: these are its parameters.
        let (x, y, len, step, factor, cycles): (u64, u64, u32, u32, f32, u32) = unsafe {
            (launch.arg(0), launch.arg(1), launch.arg(2), launch.arg(3), launch.arg(4), launch.arg(5))
        };
        log(&format!("scale {x} {y} {}", launch.handle));
        let len = launch.threads().min(len.into()) as usize;
        let step = step as usize;
        let floats = if len == 0 { 0 } else { (len - 1) * step + 1 };
        let x = self.memory.reach(x, 4 * floats as u64)?.cast::<f32>();
        let y = self.memory.reach(y, 4 * floats as u64)?.cast::<f32>();
        for at in (0..floats).step_by(step) {
            // SAFETY: both are allocated.
            unsafe { *y.add(at) = *x.add(at) * factor };
        }
        self.spin(cycles);
        Ok(())
    }
}
