mod forwarders;

/// Aborts the process if a check fails.
#[unsafe(no_mangle)]
pub extern "C" fn check() {
    forwarders::check();
}
