//! Moves and changes parts of an array, and remembers which parts have moved.

use std::ops::Range;
use std::sync::Arc;

use super::residence::{HostCopy, Residence};
use crate::device::{Buffer, Command, Download};
use crate::host::{HostBytes, PageSlice};
use crate::tuning::MAX_FETCHED_PARTS;
use crate::{Device, ElementType, Result};

/// The ranges of bytes that the side without a current copy has, or lacks.
#[derive(Default)]
pub struct PartialCopies {
    /// What the buffer of a connected array still lacks. The host has everything meanwhile.
    pub unsent: Vec<Range<usize>>,
    /// What the host has of contents that are otherwise only on the device. The oldest is first.
    fetched: Vec<FetchedPart>,
}

struct FetchedPart {
    range: Range<usize>,
    state: FetchState,
}

enum FetchState {
    Arrived(HostBytes),
    InFlight {
        download: Download,
        element: ElementType,
    },
}

impl PartialCopies {
    #[inline]
    pub fn forget_fetched(&mut self) {
        self.fetched.clear();
    }

    /// The newest fetched part that covers a range.
    fn position(&self, wanted: &Range<usize>) -> Option<usize> {
        let covers =
            |part: &FetchedPart| part.range.start <= wanted.start && wanted.end <= part.range.end;
        self.fetched.iter().rposition(covers)
    }

    /// The bytes of a range, if they have been downloaded or are on their way.
    pub fn find(&mut self, wanted: &Range<usize>, device: Device) -> Result<Option<HostBytes>> {
        let Some(index) = self.position(wanted) else {
            return Ok(None);
        };
        let part = &mut self.fetched[index];
        let bytes = match &part.state {
            FetchState::Arrived(bytes) => bytes.clone(),
            FetchState::InFlight { download, element } => {
                device.state.dispatcher.wait_for(&download.command.ticket)?;
                if download.command.failure.get().is_some() {
                    self.fetched.remove(index);
                    return Ok(None);
                }
                PageSlice::all(Arc::clone(&download.pages)).into_bytes(*element)
            }
        };
        part.state = FetchState::Arrived(bytes.clone());
        let start = wanted.start - part.range.start;
        Ok(Some(bytes.slice(start..start + wanted.len())))
    }

    /// The bytes of a range, downloaded unless they have been.
    pub fn fetch(
        &mut self,
        buffer: &Buffer,
        element: ElementType,
        range: Range<usize>,
    ) -> Result<HostBytes> {
        if let Some(bytes) = self.find(&range, buffer.device)? {
            return Ok(bytes);
        }
        let bytes = buffer.download_part(element, range.clone())?;

        let has_arrived =
            |index: &usize| matches!(self.fetched[*index].state, FetchState::Arrived(_));
        let mut arrived = (0..self.fetched.len()).filter(has_arrived);
        if let Some(oldest) = arrived.nth_back(MAX_FETCHED_PARTS - 1) {
            self.fetched.remove(oldest);
        }
        self.fetched.push(FetchedPart {
            range,
            state: FetchState::Arrived(bytes.clone()),
        });
        Ok(bytes)
    }
}

impl Residence {
    /// Gives the array a buffer on `device` unless it has one. No bytes are uploaded to it yet.
    pub fn reserve(&mut self, device: Device) -> Result<()> {
        if self.has_usable_buffer(device) {
            return Ok(());
        }
        self.leave_device()?;

        let needs_upload = match &self.host {
            HostCopy::Bytes(bytes) => {
                self.size > 0 && !(device.shares_memory() && bytes.pages().is_some())
            }
            _ => false,
        };
        if needs_upload {
            self.set_buffer(Some(Arc::new(Buffer::new(device, self.size)?)));
            self.parts.unsent.push(0..self.size);
        } else {
            self.on_device(device, false)?;
        }
        Ok(())
    }

    /// Queues uploads for what the buffer lacks of a range.
    pub fn send(&mut self, wanted: Range<usize>) -> Result<Vec<Arc<Command>>> {
        let mut commands = Vec::new();
        let (HostCopy::Bytes(bytes), Some(buffer)) = (&self.host, &self.buffer) else {
            return Ok(commands);
        };
        let unsent = &mut self.parts.unsent;
        let overlap =
            |range: &Range<usize>| range.start.max(wanted.start)..range.end.min(wanted.end);
        while let Some(index) = unsent.iter().position(|range| !overlap(range).is_empty()) {
            let sent = overlap(&unsent[index]);
            commands.extend(buffer.start_upload(sent.start, bytes.clone().slice(sent.clone()))?);

            let range = unsent.swap_remove(index);
            for rest in [range.start..sent.start, sent.end..range.end] {
                if !rest.is_empty() {
                    unsent.push(rest);
                }
            }
        }
        Ok(commands)
    }

    /// Queues a download of a range, unless the host has it. Returns the command that brings it.
    pub fn start_fetch(
        &mut self,
        element: ElementType,
        range: Range<usize>,
    ) -> Result<Option<Arc<Command>>> {
        let (HostCopy::Stale, Some(buffer)) = (&self.host, &self.buffer) else {
            return Ok(None);
        };
        if range.is_empty() {
            return Ok(None);
        }
        if let Some(index) = self.parts.position(&range) {
            return Ok(match &self.parts.fetched[index].state {
                FetchState::Arrived(_) => None,
                FetchState::InFlight { download, .. } => Some(Arc::clone(&download.command)),
            });
        }

        let download = buffer.start_download(range.clone())?;
        let command = Arc::clone(&download.command);
        let state = FetchState::InFlight { download, element };
        self.parts.fetched.push(FetchedPart { range, state });
        Ok(Some(command))
    }

    /// Copies the bytes at `offset` to `to`, and keeps no copy on the host.
    pub fn read_into(&mut self, offset: usize, to: &mut [u8]) -> Result<()> {
        let range = offset..offset + to.len();
        if let (HostCopy::Stale, Some(buffer)) = (&self.host, &self.buffer)
            && self.parts.position(&range).is_none()
        {
            return buffer.download_into(offset, to);
        }
        to.copy_from_slice(&self.part_on_host(self.element, range)?);
        Ok(())
    }

    /// Overwrites the bytes at `offset`: on the array's device if it has one, and else on the host.
    pub fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        let is_whole = bytes.len() == self.size;
        self.revision += 1;
        match self.home() {
            _ if bytes.is_empty() => {}
            Some(device) if is_whole => {
                let buffer = self.buffer_to_overwrite(device)?;
                buffer.upload(0, bytes)?;
                buffer.touch();
                self.set_buffer(Some(buffer));
                self.written_on_device();
            }
            Some(device) => {
                self.on_device(device, true)?.upload(offset, bytes)?;
                self.written_on_device();
            }
            None if is_whole => {
                self.host = HostCopy::Bytes(HostBytes::copy_of(self.element, bytes)?)
            }
            None => self.host_bytes_mut()?[offset..][..bytes.len()].copy_from_slice(bytes),
        }
        Ok(())
    }

    /// The present buffer if nobody else can see it, and else a new one.
    fn buffer_to_overwrite(&self, device: Device) -> Result<Arc<Buffer>> {
        // The writer must be settled: a failure that is not known yet would spoil the new contents.
        if let Some(buffer) = &self.buffer
            && buffer.is_exclusive()
            && device.state.dispatcher.is_settled(&buffer.block.writer)
            && !buffer.block.has_failed()
        {
            return Ok(Arc::clone(buffer));
        }
        Ok(Arc::new(Buffer::new(device, self.size)?))
    }

    /// The host's copy, which is copied first if anybody else can see it.
    fn host_bytes_mut(&mut self) -> Result<&mut [u8]> {
        self.on_host()?;
        let HostCopy::Bytes(bytes) = &mut self.host else {
            unreachable!("it was just made")
        };
        if bytes.get_mut().is_none() {
            *bytes = HostBytes::copy_of(self.element, bytes)?;
        }
        Ok(bytes.get_mut().expect("a new copy has no other readers"))
    }
}
