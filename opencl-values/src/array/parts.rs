//! Moves and changes parts of an array, and remembers which have moved.

use std::ops::Range;
use std::sync::Arc;

use super::residence::{Host, Residence};
use crate::device::{Buffer, Command};
use crate::driver::Pages;
use crate::host::{HostBytes, Loan};
use crate::{Device, ElementType, Result};

/// How many parts that were read stay on the host.
const MOST_FETCHED: usize = 16;

/// Ranges of bytes that only one side has.
#[derive(Default)]
pub struct Parts {
    /// What the buffer of a connected array still lacks. The host has everything meanwhile.
    pub unsent: Vec<Range<usize>>,
    /// What the host has of contents that are otherwise only on the device.
    fetched: Vec<(Range<usize>, Fetched)>,
}

enum Fetched {
    Here(HostBytes),
    Coming(Arc<Command>, Arc<Pages>, ElementType),
}

impl Parts {
    #[inline]
    pub fn forget_fetched(&mut self) {
        self.fetched.clear();
    }

    fn position(&self, wanted: &Range<usize>) -> Option<usize> {
        self.fetched
            .iter()
            .rposition(|(range, _)| range.start <= wanted.start && wanted.end <= range.end)
    }

    /// The bytes of a range, if they have been downloaded or are on their way.
    pub fn find(&mut self, wanted: &Range<usize>, device: Device) -> Result<Option<HostBytes>> {
        let Some(at) = self.position(wanted) else {
            return Ok(None);
        };
        let (range, fetched) = &mut self.fetched[at];
        let bytes = match fetched {
            Fetched::Here(bytes) => bytes.clone(),
            Fetched::Coming(command, pages, element) => {
                device.0.dispatcher.wait_for(&command.ticket)?;
                if command.failure.get().is_some() {
                    self.fetched.remove(at);
                    return Ok(None);
                }
                Loan::all(Arc::clone(pages)).into_bytes(*element)
            }
        };
        *fetched = Fetched::Here(bytes.clone());
        Ok(Some(bytes.slice(
            wanted.start - range.start..wanted.end - range.start,
        )))
    }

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
        let arrived =
            || (0..self.fetched.len()).filter(|at| matches!(self.fetched[*at].1, Fetched::Here(_)));
        if let Some(oldest) = arrived().nth_back(MOST_FETCHED - 1) {
            self.fetched.remove(oldest);
        }
        self.fetched.push((range, Fetched::Here(bytes.clone())));
        Ok(bytes)
    }
}

impl Residence {
    /// Gives the array a buffer on `device` unless it has one. No bytes are uploaded to it yet.
    pub fn reserve(&mut self, device: Device) -> Result<()> {
        if self
            .buffer
            .as_ref()
            .is_some_and(|buffer| self.is_usable(buffer, device))
        {
            return Ok(());
        }
        self.leave_device()?;
        match &self.host {
            Host::Bytes(bytes)
                if self.size > 0 && !(device.shares_memory() && bytes.pages().is_some()) =>
            {
                self.buffer = Some(Arc::new(Buffer::new(device, self.size)?));
                self.parts.unsent.push(0..self.size);
                Ok(())
            }
            _ => self.on_device(device, false).map(drop),
        }
    }

    /// Queues uploads for what the buffer lacks of a range.
    pub fn send(&mut self, wanted: Range<usize>) -> Result<Vec<Arc<Command>>> {
        let mut commands = Vec::new();
        let (Host::Bytes(bytes), Some(buffer)) = (&self.host, &self.buffer) else {
            return Ok(commands);
        };
        let unsent = &mut self.parts.unsent;
        let common =
            |range: &Range<usize>| range.start.max(wanted.start)..range.end.min(wanted.end);
        while let Some(at) = unsent.iter().position(|range| !common(range).is_empty()) {
            let sent = common(&unsent[at]);
            commands.extend(buffer.start_upload(sent.start, bytes.clone().slice(sent.clone()))?);
            let range = unsent.swap_remove(at);
            unsent.extend(
                [range.start..sent.start, sent.end..range.end]
                    .into_iter()
                    .filter(|it| !it.is_empty()),
            );
        }
        Ok(commands)
    }

    /// Queues a download of a range, unless the host has it. Returns the command that brings it.
    pub fn start_fetch(
        &mut self,
        element: ElementType,
        range: Range<usize>,
    ) -> Result<Option<Arc<Command>>> {
        let (Host::Stale, Some(buffer), false) = (&self.host, &self.buffer, range.is_empty())
        else {
            return Ok(None);
        };
        match self
            .parts
            .position(&range)
            .map(|at| &self.parts.fetched[at].1)
        {
            Some(Fetched::Here(_)) => Ok(None),
            Some(Fetched::Coming(command, ..)) => Ok(Some(Arc::clone(command))),
            None => {
                let (command, pages) = buffer.start_download(range.clone())?;
                self.parts
                    .fetched
                    .push((range, Fetched::Coming(Arc::clone(&command), pages, element)));
                Ok(Some(command))
            }
        }
    }

    /// Copies the bytes at `offset` to `to`, and keeps no copy on the host.
    pub fn read_into(&mut self, offset: usize, to: &mut [u8]) -> Result<()> {
        let range = offset..offset + to.len();
        match (&self.host, &self.buffer) {
            (Host::Stale, Some(buffer)) if self.parts.position(&range).is_none() => {
                buffer.download_into(offset, to)
            }
            _ => self
                .part_on_host(self.element, range)
                .map(|bytes| to.copy_from_slice(&bytes)),
        }
    }

    /// The device that the array is connected to, or is on.
    pub fn home(&self) -> Option<Device> {
        self.connection
            .map(|(device, _)| device)
            .or(self.buffer.as_ref().map(|buffer| buffer.device))
    }

    /// Overwrites the bytes at `offset`: on the array's device if it has one, and else on the host.
    pub fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        let is_whole = bytes.len() == self.size;
        self.revision += 1;
        match self.home() {
            _ if bytes.is_empty() => {}
            Some(device) if is_whole => {
                let own = self.buffer.as_ref().filter(|buffer| {
                    Arc::strong_count(buffer) == 1
                        && !buffer.block.memory.is_lent()
                        && buffer.block.failure.get().is_none()
                });
                // A failure that is not known yet would spoil the new contents too.
                let own = own.filter(|buffer| {
                    device.0.dispatcher.is_settled(&buffer.block.writer)
                        && buffer.block.health().is_ok()
                });
                let buffer = own
                    .cloned()
                    .map_or_else(|| Buffer::new(device, self.size).map(Arc::new), Ok)?;
                buffer.upload(0, bytes)?;
                buffer.touch();
                self.adopt(Some(buffer));
                self.written_on_device();
            }
            Some(device) => {
                self.on_device(device, true)?.upload(offset, bytes)?;
                self.written_on_device();
            }
            None if is_whole => self.host = Host::Bytes(HostBytes::copy_of(self.element, bytes)?),
            None => {
                self.on_host()?;
                let Host::Bytes(own) = &mut self.host else {
                    unreachable!("it was just made")
                };
                if own.get_mut().is_none() {
                    *own = HostBytes::copy_of(self.element, own)?;
                }
                own.get_mut().expect("a new copy has no other readers")[offset..][..bytes.len()]
                    .copy_from_slice(bytes);
            }
        }
        Ok(())
    }
}
