//! The cache of compiled programs on disk.
//!
//! An entry is a checksum, a line of JSON that describes the program, and the driver's binary.
//! Whatever goes wrong here only costs a build, so no error leaves this module.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::DeviceInfo;
use crate::driver::{Describing, Description};

const DEFAULT_BYTES: u64 = 256 << 20;
/// Only files with these endings are ours to delete.
const ENTRY: &str = "clbin";
const UNFINISHED: &str = "clpart";

/// What [`set_cache_folder`] was last told.
static CHOSEN: Mutex<Option<(Option<PathBuf>, u64)>> = Mutex::new(None);

/// Keeps compiled programs in `folder`, up to so many bytes, or with `None` keeps none on disk.
/// This overrides `ATOMESE_CACHE`.
pub fn set_cache_folder(folder: Option<&Path>, most_bytes: u64) {
    *CHOSEN.lock() = Some((folder.map(Into::into), most_bytes));
}

fn setting(info: &DeviceInfo) -> Option<(PathBuf, u64)> {
    if let Some((folder, most_bytes)) = &*CHOSEN.lock() {
        return Some((folder.clone()?, *most_bytes));
    }
    let variable = |name| {
        std::env::var_os(name)
            .filter(|it| !it.is_empty())
            .map(PathBuf::from)
    };
    let folder = match variable("ATOMESE_CACHE") {
        Some(off) if off == Path::new("off") => return None,
        Some(folder) => folder,
        // PoCL has a cache of its own, and compiles every kernel once more to give a binary.
        None if info.is_pocl() => return None,
        None => variable("XDG_CACHE_HOME")
            .or_else(|| variable("LOCALAPPDATA"))
            .or_else(|| Some(variable("HOME")?.join(".cache")))?
            .join("atomese/kernels"),
    };
    Some((folder, DEFAULT_BYTES))
}

/// A hash that tells any two lists of texts apart.
pub fn digest(parts: &[impl AsRef<[u8]>]) -> [u8; 32] {
    let mut hash = Sha256::new();
    for part in parts.iter().map(AsRef::as_ref) {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    hash.finalize().into()
}

/// The place of one program in the cache.
pub struct Slot {
    path: PathBuf,
    key: [u8; 32],
    most_bytes: u64,
}

impl Slot {
    pub fn of(
        info: &DeviceInfo,
        source: &str,
        options: &str,
        describing: Describing,
    ) -> Option<Self> {
        let (folder, most_bytes) = setting(info)?;
        let form = format!("{} {}", env!("CARGO_PKG_VERSION"), describing as u8);
        let key = digest(&[
            form.as_str(),
            &info.platform,
            &info.name,
            &info.version,
            &info.driver,
            options,
            source,
        ]);
        let name: String = key.iter().map(|byte| format!("{byte:02x}")).collect();
        Some(Self {
            path: folder.join(name).with_extension(ENTRY),
            key,
            most_bytes,
        })
    }

    fn checksum(&self, body: &[u8]) -> [u8; 32] {
        Sha256::new_with_prefix(self.key)
            .chain_update(body)
            .finalize()
            .into()
    }

    /// A driver may crash on a damaged binary, so it gets none whose checksum is wrong.
    pub fn load(&self) -> Option<(Vec<u8>, Description)> {
        fs::metadata(&self.path)
            .ok()
            .filter(|it| it.is_file() && it.len() <= self.most_bytes)?;
        let bytes = fs::read(&self.path).ok()?;
        let (_, body) = bytes
            .split_first_chunk()
            .filter(|(sum, body)| **sum == self.checksum(body))?;
        let (description, binary) = body.split_at(body.iter().position(|byte| *byte == b'\n')? + 1);
        let _ = File::options()
            .append(true)
            .open(&self.path)
            .and_then(|file| file.set_modified(SystemTime::now()));
        Some((binary.into(), serde_json::from_slice(description).ok()?))
    }

    /// Other processes see the whole entry or none.
    pub fn store(&self, binary: &[u8], description: &Description) {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let Some(folder) = self.path.parent() else {
            return;
        };
        let Ok(description) = serde_json::to_vec(description) else {
            return;
        };
        let body = [&description, &b"\n"[..], binary].concat();
        let draft = self.path.with_extension(format!(
            "{}-{}.{UNFINISHED}",
            std::process::id(),
            COUNT.fetch_add(1, Relaxed)
        ));
        let written = fs::create_dir_all(folder)
            .and_then(|()| fs::write(&draft, [&self.checksum(&body)[..], &body].concat()))
            .and_then(|()| fs::rename(&draft, &self.path));
        if written.is_err() {
            let _ = fs::remove_file(draft);
        }
        self.trim(folder);
    }

    /// Deletes the entries that were used longest ago, until the rest are within the bound.
    fn trim(&self, folder: &Path) {
        let describe = |entry: fs::DirEntry| {
            let (path, metadata) = (entry.path(), entry.metadata().ok()?);
            path.extension()
                .filter(|it| *it == ENTRY || *it == UNFINISHED)?;
            Some((metadata.modified().ok()?, metadata.len(), path))
        };
        let mut entries: Vec<_> = fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(describe)
            .collect();
        entries.sort();
        let mut total = 0;
        for (_, size, path) in entries.into_iter().rev() {
            total += size;
            if total > self.most_bytes {
                let _ = fs::remove_file(path);
            }
        }
    }
}
