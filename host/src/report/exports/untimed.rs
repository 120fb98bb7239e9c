//! Tells the exports of a run that timed nothing from all other files, which such a run must not replace.

use serde::Deserialize;
use serde::de::IgnoredAny;

/// A page and a Markdown comment end with this, which neither shows.
pub(crate) const MARK: &str = "<!-- warpwatch: untimed -->\n";

/// Results, nvbench's JSON or Bencher's metrics.
#[derive(Deserialize)]
struct Cover {
    format: Option<u64>,
    device: Option<IgnoredAny>,
    devices: Option<Vec<IgnoredAny>>,
}

/// Whether a file is empty, or is surely an export with no times, in any format.
pub(crate) fn is_untimed(file: &[u8]) -> bool {
    if matches!(file.trim_ascii(), b"" | b"{}") || file.trim_ascii_end().ends_with(MARK.trim_end().as_bytes())
    {
        return true;
    }
    match serde_json::from_slice(file) {
        Ok(Cover { format: Some(_), device, .. }) => device.is_none(),
        Ok(Cover { devices, .. }) => devices.is_some_and(|devices| devices.is_empty()),
        Err(_) => is_untimed_table(file),
    }
}

fn is_untimed_table(file: &[u8]) -> bool {
    let mut table = csv::Reader::from_reader(file);
    let column = table.headers().ok().and_then(|header| header.iter().position(|name| name == "net_us"));
    column.is_some_and(|column| table.records().all(|row| row.is_ok_and(|row| row[column].is_empty())))
}
