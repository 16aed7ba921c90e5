//! The cache of compiled programs on disk, which evicts the least recently used.
//!
//! An entry is a checksum, a line of JSON that describes the program, and the driver's binary.
//! Whatever goes wrong here only costs a build, so no error leaves this module.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::DeviceInfo;
use crate::driver::{BuildKind, SavedProgram};
use crate::tuning::DEFAULT_BINARY_CACHE_BYTES;

/// Only files with these extensions are ours to delete.
const ENTRY_EXTENSION: &str = "clbin";
const DRAFT_EXTENSION: &str = "clpart";

#[derive(Clone)]
struct Settings {
    /// `None` turns the cache off.
    folder: Option<PathBuf>,
    max_bytes: u64,
}

/// What [`set_cache_folder`] was last told. It holds for devices that are not open yet, too.
static OVERRIDE: Mutex<Option<Settings>> = Mutex::new(None);

/// Keeps compiled programs in `folder`, up to so many bytes, or with `None` keeps none on disk.
/// This overrides `ATOMESE_CACHE`.
pub fn set_cache_folder(folder: Option<&Path>, max_bytes: u64) {
    let folder = folder.map(PathBuf::from);
    *OVERRIDE.lock() = Some(Settings { folder, max_bytes });
}

fn settings(info: &DeviceInfo) -> Settings {
    if let Some(settings) = &*OVERRIDE.lock() {
        return settings.clone();
    }
    let folder = match path_variable("ATOMESE_CACHE") {
        Some(off) if off == Path::new("off") => None,
        Some(folder) => Some(folder),
        // PoCL has a cache of its own, and compiles every kernel once more to give a binary.
        None if info.is_pocl() => None,
        None => default_folder(),
    };
    Settings {
        folder,
        max_bytes: DEFAULT_BINARY_CACHE_BYTES,
    }
}

fn default_folder() -> Option<PathBuf> {
    let base = match path_variable("XDG_CACHE_HOME").or(path_variable("LOCALAPPDATA")) {
        Some(base) => base,
        None => path_variable("HOME")?.join(".cache"),
    };
    Some(base.join("atomese/kernels"))
}

fn path_variable(name: &str) -> Option<PathBuf> {
    let value = std::env::var_os(name)?;
    (!value.is_empty()).then_some(value.into())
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

/// The place of one program in the cache. Its file may not exist.
pub struct CacheEntry {
    folder: PathBuf,
    key: [u8; 32],
    max_bytes: u64,
}

impl CacheEntry {
    /// `None` if the cache is off.
    pub fn locate(info: &DeviceInfo, source: &str, options: &str, kind: BuildKind) -> Option<Self> {
        let Settings { folder, max_bytes } = settings(info);
        let folder = folder?;
        let format = format!("{} {}", env!("CARGO_PKG_VERSION"), kind as u8);
        let key = digest(&[
            format.as_str(),
            &info.platform,
            &info.name,
            &info.version,
            &info.driver,
            options,
            source,
        ]);
        Some(Self {
            folder,
            key,
            max_bytes,
        })
    }

    fn path(&self) -> PathBuf {
        let name: String = self.key.iter().map(|byte| format!("{byte:02x}")).collect();
        self.folder.join(name).with_extension(ENTRY_EXTENSION)
    }

    fn checksum(&self, body: &[u8]) -> [u8; 32] {
        let hash = Sha256::new_with_prefix(self.key).chain_update(body);
        hash.finalize().into()
    }

    /// A driver may crash on a damaged binary, so it gets none whose checksum is wrong.
    pub fn load(&self) -> Option<SavedProgram> {
        let path = self.path();
        let metadata = fs::metadata(&path).ok()?;
        if !metadata.is_file() || metadata.len() > self.max_bytes {
            return None;
        }
        let bytes = fs::read(&path).ok()?;
        let (checksum, body) = bytes.split_first_chunk()?;
        if *checksum != self.checksum(body) {
            return None;
        }

        // The time of modification stands for that of the last use.
        if let Ok(file) = File::options().append(true).open(&path) {
            let _ = file.set_modified(SystemTime::now());
        }
        let line_end = body.iter().position(|byte| *byte == b'\n')?;
        Some(SavedProgram {
            description: serde_json::from_slice(&body[..line_end]).ok()?,
            binary: body[line_end + 1..].into(),
        })
    }

    pub fn store(&self, saved: &SavedProgram) {
        let _ = self.write(saved);
        let _ = self.evict();
    }

    /// Other processes see the whole entry or none.
    fn write(&self, saved: &SavedProgram) -> io::Result<()> {
        let mut body = serde_json::to_vec(&saved.description)?;
        body.push(b'\n');
        body.extend_from_slice(&saved.binary);

        fs::create_dir_all(&self.folder)?;
        let suffix = format!(".{DRAFT_EXTENSION}");
        let mut draft = tempfile::NamedTempFile::with_suffix_in(suffix, &self.folder)?;
        draft.write_all(&self.checksum(&body))?;
        draft.write_all(&body)?;
        draft.persist(self.path())?;
        Ok(())
    }

    /// Deletes the entries that were used longest ago, until the rest are within the bound.
    fn evict(&self) -> io::Result<()> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let path = entry.path();
            let extension = path.extension().unwrap_or_default();
            if (extension == ENTRY_EXTENSION || extension == DRAFT_EXTENSION)
                && let Ok(metadata) = entry.metadata()
            {
                files.push((metadata.modified()?, metadata.len(), path));
            }
        }
        files.sort();

        let mut total = 0;
        for (_, size, path) in files.into_iter().rev() {
            total += size;
            if total > self.max_bytes {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
