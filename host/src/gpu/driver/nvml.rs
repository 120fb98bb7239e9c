//! What only the management library knows. It may be missing, so every answer is optional.

use indexmap::IndexSet;
use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::Clock;

fn open() -> Option<Nvml> {
    // The unversioned name comes only with the toolkit.
    Nvml::builder().lib_path("libnvidia-ml.so.1".as_ref()).init().ok()
}

/// What it adds to the driver's description of a card.
#[derive(Default)]
pub(crate) struct Card {
    pub driver: Option<String>,
    pub max_sm_clock_mhz: Option<f64>,
}

/// By its place on the bus: looking for a UUID may wake every other GPU on the way.
pub(crate) fn card(pci_address: &str) -> Card {
    let Some(nvml) = open() else { return Card::default() };
    let max_clock = nvml.device_by_pci_bus_id(pci_address).and_then(|card| card.max_clock_info(Clock::SM));
    Card { driver: nvml.sys_driver_version().ok(), max_sm_clock_mhz: max_clock.ok().map(f64::from) }
}

/// The processes that hold a context on the GPU with this UUID, by id and name.
pub(crate) fn users(uuid: &str) -> Option<Vec<String>> {
    let nvml = open()?;
    let device = nvml.device_by_uuid(uuid).ok()?;
    let processes = [
        device.running_compute_processes().ok()?,
        device.running_graphics_processes().unwrap_or_default(),
        device.mps_running_compute_processes().unwrap_or_default(),
    ];
    let named =
        |pid| format!("{pid} {}", nvml.sys_process_name(pid, 256).unwrap_or_default()).trim_end().to_owned();
    let pids: IndexSet<_> = processes.iter().flatten().map(|process| process.pid).collect();
    Some(pids.into_iter().map(named).collect())
}

/// How many clients the GPU's MPS server has besides this process. A container hides their ids, but not their number.
pub(crate) fn other_mps_clients(uuid: &str) -> Option<u32> {
    let clients = open()?.device_by_uuid(uuid).ok()?.mps_running_compute_processes().ok()?;
    (clients.len() as u32).checked_sub(1)
}
