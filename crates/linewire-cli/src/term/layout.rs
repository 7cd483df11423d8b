//! Numbers, tables and progress bars, in the one style that all commands use.

use std::time::Duration;

use comfy_table::{CellAlignment, Table, presets};
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use super::escape::escape;
use super::paint::Paint;

/// `1,234,567`.
pub fn count(n: u64) -> String {
    HumanCount(n).to_string()
}

/// `1 call`, `1,200 calls`.
pub fn plural(n: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(n), if n == 1 { "" } else { "s" })
}

/// `512 B`, `4.1 KiB`.
pub fn bytes(n: u64) -> String {
    bytesize::ByteSize(n).to_string()
}

/// A time rounded to three significant digits: `850ns`, `12.3µs`, `1.5s`.
pub fn duration(time: Duration) -> String {
    let nanos = time.as_nanos();
    let step = 10_u128.pow(nanos.max(100).ilog10() - 2);
    let rounded = (nanos + step / 2) / step * step;
    format!("{:?}", Duration::from_nanos(rounded as u64))
}

/// Indented rows under a heading, with every cell escaped. The first `text_columns` are aligned
/// to the left, and the others to the right.
pub fn table(heading: &[&str], text_columns: usize, rows: Vec<Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(heading);
    table.add_rows(rows.iter().map(|row| row.iter().map(escape)));
    for column in table.column_iter_mut() {
        column.set_padding((2, 0));
        if column.index >= text_columns {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    let text = table.trim_fmt();
    let (heading, rows) = text.split_once('\n').unwrap_or((&text, ""));
    format!("{}\n{rows}", heading.dim())
}

/// A bar, or with no `length` a spinner, followed by `figure` (a template of indicatif's) and the
/// bar's message. It is drawn only if stderr is a terminal, and is erased when it is dropped.
pub fn progress_bar(length: Option<u64>, figure: &str) -> ProgressBar {
    let (bar, shape) = match length {
        Some(length) => (ProgressBar::new(length), "{bar:28.cyan/dim}"),
        None => (ProgressBar::new_spinner(), "{spinner:.cyan}"),
    };
    let style = ProgressStyle::with_template(&format!("{shape} {figure} {{wide_msg}}"));
    let style = style.expect("the templates are constants");
    bar.with_style(style.progress_chars("━─"))
        .with_finish(ProgressFinish::AndClear)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_rolls_over_after_rounding() {
        let shown = [0, 850, 12_340, 999_700].map(|nanos| duration(Duration::from_nanos(nanos)));
        assert_eq!(shown, ["0ns", "850ns", "12.3µs", "1ms"]);
    }

    #[test]
    fn a_table_aligns_wide_characters_and_escapes_its_cells() {
        let rows = vec![
            vec!["世界".into(), "1".into()],
            vec!["\n".into(), "200".into()],
        ];
        let shown = anstream::adapter::strip_str(&table(&["a", "b"], 1, rows)).to_string();
        assert_eq!(shown, "  a       b\n  世界    1\n  \\n    200");
    }
}
