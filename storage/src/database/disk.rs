//! The storage back end that lies under redb. It adds two things to a plain file. Pages are
//! verified as they are read. And until the first change, redb's writes to the header stay in
//! memory, so opening and reading leave the file exactly as it was.

use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use redb::StorageBackend;

use super::checksums::Checksums;
use super::header::{self, Header};
use crate::draft::Lock;
use crate::records::bytes::damaged;

pub type Disk = Arc<dyn StorageBackend>;

impl StorageBackend for Lock {
    fn len(&self) -> io::Result<u64> {
        Ok(self.file().metadata()?.len())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.file().read_exact_at(out, offset)
    }

    fn set_len(&self, length: u64) -> io::Result<()> {
        self.file().set_len(length)
    }

    fn sync_data(&self) -> io::Result<()> {
        self.file().sync_data()
    }

    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        self.file().write_all_at(data, offset)
    }
}

pub fn read_header(disk: &dyn StorageBackend) -> io::Result<Header> {
    let mut bytes = [0; header::LENGTH];
    disk.read(0, &mut bytes)?;
    Ok(Header { bytes })
}

/// A disk as redb sees it. Until it is released, its header is a copy in memory, and the rest is
/// read-only.
#[derive(Clone, Debug)]
pub struct GuardedDisk {
    disk: Disk,
    held_header: Arc<Mutex<Option<Header>>>,
    /// `None` if the last commit may be cut off. redb then verifies all of it by itself.
    checksums: Option<Arc<Mutex<Checksums>>>,
    traffic: Arc<AtomicU64>,
}

impl GuardedDisk {
    pub fn new(disk: Disk, header: Header) -> Self {
        let checksums = header
            .is_acknowledged()
            .then(|| Arc::new(Checksums::new(header).into()));
        Self {
            disk,
            held_header: Arc::new(Some(header).into()),
            checksums,
            traffic: Arc::default(),
        }
    }

    /// The bytes that were read and written.
    pub fn traffic(&self) -> u64 {
        self.traffic.load(Relaxed)
    }

    pub fn is_released(&self) -> bool {
        self.held_header.lock().is_none()
    }

    /// Writes the header that was held in memory, and lets all further writes through.
    pub fn release(&self) -> io::Result<()> {
        let mut held_header = self.held_header.lock();
        if let Some(header) = &*held_header {
            self.disk.write(0, &header.bytes)?;
            self.disk.sync_data()?;
        }
        *held_header = None;
        Ok(())
    }

    /// Keeps redb from writing any more, as it would on closing.
    pub fn hold(&self, header: Header) {
        *self.held_header.lock() = Some(header);
    }
}

impl StorageBackend for GuardedDisk {
    fn len(&self) -> io::Result<u64> {
        self.disk.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        if offset == 0
            && let Some(header) = &*self.held_header.lock()
            && let Some(start) = header.bytes.get(..out.len())
        {
            out.copy_from_slice(start);
            return Ok(());
        }
        self.disk.read(offset, out)?;
        self.traffic.fetch_add(out.len() as u64, Relaxed);
        match &self.checksums {
            Some(checksums) if !checksums.lock().is_sound(offset, out) => {
                Err(io::Error::new(io::ErrorKind::InvalidData, damaged()))
            }
            _ => Ok(()),
        }
    }

    fn set_len(&self, length: u64) -> io::Result<()> {
        if self.is_released() {
            self.disk.set_len(length)
        } else {
            Err(io::ErrorKind::ReadOnlyFilesystem.into())
        }
    }

    fn sync_data(&self) -> io::Result<()> {
        if self.is_released() {
            self.disk.sync_data()
        } else {
            Ok(())
        }
    }

    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        match (&mut *self.held_header.lock(), data.try_into()) {
            (None, _) => {
                if let Some(checksums) = &self.checksums {
                    checksums.lock().note_written(offset, data.len());
                }
                self.traffic.fetch_add(data.len() as u64, Relaxed);
                self.disk.write(offset, data)
            }
            (Some(held_header), Ok(bytes)) if offset == 0 => {
                *held_header = Header { bytes };
                Ok(())
            }
            _ => Err(io::ErrorKind::ReadOnlyFilesystem.into()),
        }
    }
}
