//! The `cu*` forwarders against a mock driver. `.ci/package-check` repeats this in shared libraries.

#[path = "dependent/src/forwarders.rs"]
mod forwarders;

use std::env;

use assert_cmd::Command;

const TEST: &str = "a_dependent_sees_the_driver_as_it_is";
const WITH_MOCK: &str = "WARPWATCH_TEST_HAS_MOCK_DRIVER";

#[test]
fn a_dependent_sees_the_driver_as_it_is() {
    if env::var_os(WITH_MOCK).is_some() {
        return forwarders::check();
    }
    // The loader reads its search path when a process starts, so the test runs itself again.
    let folder = tempfile::tempdir().unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/dependent/driver.c");
    Command::new("cc")
        .args(["-shared", "-fPIC", source, "-o"])
        .arg(folder.path().join("libcuda.so.1"))
        .unwrap();
    let mut again = Command::new(env::current_exe().unwrap());
    let output =
        again.args(["--exact", TEST]).env(WITH_MOCK, "1").env("LD_LIBRARY_PATH", folder.path()).unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"));
}
