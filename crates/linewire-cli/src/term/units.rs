//! Numbers as people read them.

use std::time::Duration;

/// `1,234,567`.
pub fn count(n: u64) -> String {
    match n {
        ..1000 => n.to_string(),
        _ => format!("{},{:03}", count(n / 1000), n % 1000),
    }
}

/// `1 call`, `1,200 calls`.
pub fn plural(n: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(n), if n == 1 { "" } else { "s" })
}

/// `512 B`, `4.10 KiB`, `256 MiB`.
pub fn bytes(n: u64) -> String {
    scaled(n as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

/// `850 ns`, `12.3 µs`, `1.50 s`.
pub fn duration(time: Duration) -> String {
    scaled(time.as_nanos() as f64, 1000.0, &["ns", "µs", "ms", "s"])
}

/// Three significant digits in the largest unit that fits; the smallest unit has no fraction.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.round() >= step && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let decimals = match value {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_roll_over_after_rounding() {
        assert_eq!([count(999), count(1_002_030)], ["999", "1,002,030"]);
        assert_eq!(bytes(1023), "1023 B");
        assert_eq!(bytes(4200), "4.10 KiB");
        assert_eq!(duration(Duration::from_nanos(12_340)), "12.3 µs");
        assert_eq!(duration(Duration::from_nanos(999_700)), "1.00 ms");
        assert_eq!(duration(Duration::from_secs(4000)), "4000 s");
    }
}
