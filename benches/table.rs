//! A suite's figures beside its peers', printed as they come and written into the manual.

use std::process::Command;

use opencl_values::Device;

use crate::measure::{self, Result};

const MANUAL: &str = "docs/performance.md";

pub struct Table {
    name: String,
    /// The machine, and the versions of the peers.
    setting: Vec<String>,
    /// Work, peer and seconds.
    peers: Vec<(String, String, f64)>,
    rows: String,
}

/// With three significant digits.
pub fn number(value: f64) -> String {
    format!(
        "{value:.*}",
        (2.0 - value.abs().max(0.01).log10().floor()).max(0.0) as usize
    )
}

pub fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (size, unit) = units
        .into_iter()
        .find(|unit| seconds >= unit.0)
        .unwrap_or((1e-9, "ns"));
    format!("{} {unit}", number(seconds / size))
}

impl Table {
    pub fn new(name: &str) -> Self {
        let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = processors
            .lines()
            .find_map(|line| line.strip_prefix("model name\t: "));
        let machine = format!(
            "{} cores of {}",
            measure::cores(),
            model.unwrap_or("a processor")
        );
        println!("\n{name}");
        Self {
            name: name.into(),
            setting: vec![machine],
            peers: Vec::new(),
            rows: String::new(),
        }
    }

    pub fn uses(&mut self, device: Device) {
        self.setting.push(format!(
            "{} (driver {})",
            device.info().name,
            device.info().driver
        ));
    }

    /// Runs peers, which print lines of `PEER VERSION` and of work, peer and seconds between tabs.
    pub fn ask(&mut self, peers: &mut Command) -> Result {
        for line in measure::output(peers)?.lines() {
            match line.split('\t').collect::<Vec<_>>()[..] {
                [work, peer, seconds] => {
                    self.peers
                        .push((work.into(), peer.into(), seconds.parse()?))
                }
                _ if self.setting.iter().any(|known| known == line) => {}
                _ => self.setting.push(line.into()),
            }
        }
        Ok(())
    }

    pub fn peers_of(&self, work: &str) -> impl Iterator<Item = (&str, f64)> {
        self.peers
            .iter()
            .filter(move |row| row.0 == work)
            .map(|row| (&*row.1, row.2))
    }

    /// Removes one system from the peers, and returns each of its works with its time.
    pub fn take_times_of(&mut self, system: &str) -> Vec<(String, f64)> {
        let own = self.peers.extract_if(.., |(_, peer, _)| peer == system);
        own.map(|(work, _, seconds)| (work, seconds)).collect()
    }

    /// A time beside these, and beside those that the peers have printed for the same work.
    /// The fastest comes first.
    pub fn time(&mut self, work: &str, ours: f64, beside: &[(&str, f64)]) {
        let mut peers = Vec::from_iter(beside.iter().copied().chain(self.peers_of(work)));
        peers.sort_by(|(_, a), (_, b)| a.total_cmp(b));
        let peers = peers
            .into_iter()
            .map(|(peer, time)| format!("{peer} {} ({} ×)", duration(time), number(time / ours)));
        self.row(work, &duration(ours), &Vec::from_iter(peers).join(", "));
    }

    pub fn rate(&mut self, work: &str, unit: &str, ours: f64, beside: &[(&str, f64)]) {
        let peers = beside
            .iter()
            .map(|(peer, rate)| format!("{peer} {} ({} ×)", number(*rate), number(ours / rate)));
        self.row(
            work,
            &format!("{} {unit}", number(ours)),
            &Vec::from_iter(peers).join(", "),
        );
    }

    pub fn row(&mut self, work: &str, ours: &str, beside: &str) {
        let row = format!("| {work} | {ours} | {beside} |\n");
        print!("{row}");
        self.rows += &row;
    }

    /// In the manual, a table stands between `<!-- NAME -->` and `<!-- end -->`.
    pub fn finish(self, write: bool) -> Result {
        let (setting, start) = (self.setting.join("; "), format!("<!-- {} -->\n", self.name));
        println!("{setting}");
        if write {
            let manual = std::fs::read_to_string(MANUAL)?;
            let (before, rest) = manual
                .split_once(&start)
                .ok_or(format!("{MANUAL} lacks {start}"))?;
            let after = &rest[rest.find("<!-- end -->").ok_or("a table has no end")?..];
            let table = format!(
                "| Work | Atomese | Beside |\n|---|--:|---|\n{}\n{setting}.\n",
                self.rows
            );
            std::fs::write(MANUAL, [before, &start, &table, after].concat())?;
        }
        Ok(())
    }
}
