//! What only the management library knows. It may be missing, so every answer is optional.

use nvml_wrapper::Nvml;

fn open() -> Option<Nvml> {
    // The unversioned name comes only with the toolkit.
    Nvml::builder().lib_path("libnvidia-ml.so.1".as_ref()).init().ok()
}

pub(super) fn driver_version() -> Option<String> {
    open()?.sys_driver_version().ok()
}

/// The processes that hold a context on the GPU with this UUID, by id and name.
pub(super) fn users(uuid: &str) -> Option<Vec<String>> {
    let nvml = open()?;
    let device = nvml.device_by_uuid(uuid).ok()?;
    let processes =
        [device.running_compute_processes().ok()?, device.running_graphics_processes().unwrap_or_default()];
    let named =
        |pid| format!("{pid} {}", nvml.sys_process_name(pid, 256).unwrap_or_default()).trim_end().to_owned();
    Some(processes.iter().flatten().map(|process| named(process.pid)).collect())
}
