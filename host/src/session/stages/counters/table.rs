//! Reads what Nsight Compute printed.

use std::collections::HashMap;

use super::metrics::{CONFLICTS, DRAM_READ, DRAM_WRITTEN, OCCUPANCY, STALL};
use crate::base::error::{Error, Result};
use crate::base::units::Bytes;
use crate::results::Counters;

pub(crate) fn parse(log: &str, launches: usize) -> Result<Vec<Counters>> {
    if log.contains("ERR_NVGPUCTRPERM") {
        let kernel_release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        return Err(
            Error::gpu("this user isn't permitted to read them").with_cure(how_to_permit(&kernel_release))
        );
    }
    if let Some(error) = log.lines().find_map(|line| line.strip_prefix("==ERROR==")) {
        return Err(Error::gpu(format!("Nsight Compute says: {}", error.trim().trim_end_matches('.'))));
    }
    let table: String = log.split_inclusive('\n').filter(|line| line.starts_with('"')).collect();
    let mut reader = csv::Reader::from_reader(table.as_bytes());
    // The row under the header holds units, and has no id.
    let rows = reader
        .deserialize::<HashMap<String, String>>()
        .flatten()
        .filter(|row| row.get("ID").is_some_and(|id| !id.is_empty()));
    let all: Vec<_> = rows.map(|row| counters(&row)).collect();
    if all.len() == launches {
        Ok(all)
    } else {
        Err(Error::gpu(format!("Nsight Compute reported {} launches of {launches}", all.len())))
    }
}

/// Under WSL the driver is Windows's, so neither root nor a module's option helps.
fn how_to_permit(kernel_release: &str) -> &'static str {
    if kernel_release.to_ascii_lowercase().contains("microsoft") {
        "in Windows, allow all users to access the GPU's performance counters, in the NVIDIA Control Panel's \
         developer settings"
    } else {
        "run as root (in a container, with --cap-add=SYS_ADMIN), or have the driver loaded with \
         NVreg_RestrictProfilingToAdminUsers=0"
    }
}

/// Commas may only group thousands. Any other is a locale's decimal mark, and no figure is better than a wrong one.
fn number(cell: &str) -> Option<f64> {
    let whole = cell.split('.').next()?;
    let is_grouped =
        whole.split(',').skip(1).all(|group| group.len() == 3) && !cell[whole.len()..].contains(',');
    cell.replace(',', "").parse::<f64>().ok().filter(|number| is_grouped && number.is_finite())
}

fn counters(row: &HashMap<String, String>) -> Counters {
    let number = |name: &str| number(row.get(name)?);
    let stall = |name: &String| {
        Some((name.strip_prefix(STALL[0])?.strip_suffix(STALL[1])?.replace('_', " "), number(name)?))
    };
    // "Selected" is the cycle in which a warp issues, not a wait.
    let mut stalls: Vec<_> = row
        .keys()
        .filter_map(stall)
        .filter(|(reason, cycles)| reason != "selected" && *cycles >= 0.05)
        .collect();
    stalls.sort_by(|a, b| b.1.total_cmp(&a.1));
    let [dram_read_bytes, dram_written_bytes] = [DRAM_READ, DRAM_WRITTEN]
        .map(|names| names.into_iter().find_map(number).map(|bytes| Bytes(bytes as u64)));
    Counters {
        bank_conflicts: CONFLICTS.into_iter().map(number).sum(),
        achieved_occupancy_percent: number(OCCUPANCY),
        dram_read_bytes,
        dram_written_bytes,
        stall_cycles: stalls.into_iter().collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_becomes_counters() {
        let [load, store] = CONFLICTS;
        let [before, after] = STALL;
        let log = format!(
            "==PROF== Connected\n\"ID\",\"{load}\",\"{store}\",\"{before}mio_throttle{after}\",\"{before}selected{after}\"\n\
             \"\",\"\",\"\",\"inst\",\"inst\"\n\"0\",\"65,011,712\",\"8\",\"12.5\",\"1\"\n"
        );
        let [seen] = &parse(&log, 1).unwrap()[..] else { panic!("one launch was profiled") };
        assert_eq!((seen.bank_conflicts, seen.dram_read_bytes), (Some(65_011_720.0), None));
        assert_eq!(Vec::from_iter(seen.stall_cycles.clone()), [("mio throttle".to_owned(), 12.5)]);
        assert!(parse(&log, 2).unwrap_err().to_string().contains("1 launches of 2"));
    }

    #[test]
    fn a_lack_of_permission_is_said_plainly() {
        assert!(
            parse("==ERROR== ERR_NVGPUCTRPERM - no access", 1)
                .unwrap_err()
                .to_string()
                .contains("isn't permitted")
        );
        assert!(how_to_permit("6.6.87.2-microsoft-standard-WSL2").contains("NVIDIA Control Panel"));
        assert!(how_to_permit("6.8.0-45-generic").contains("NVreg_"));
    }

    #[test]
    fn a_decimal_comma_is_not_taken_for_thousands() {
        assert_eq!(["1,024.5", "93.89"].map(number), [Some(1024.5), Some(93.89)]);
        assert_eq!(["93,89", "1.024,5", "n/a"].map(number), [None; 3]);
    }
}
