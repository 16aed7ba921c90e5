//! Explicit control over where an array is, and over when its bytes move.

use std::sync::Arc;

use super::Array;
use crate::device::Command;
use crate::{Device, Element, Error, Result};

/// What kernels may do with a connected array. The host may always read and write it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Anything.
    #[default]
    ReadWrite,
    /// It can be passed only for a `const` or `constant` pointer.
    ReadOnly,
    /// It can be passed only for a pointer that is neither.
    WriteOnly,
}

/// An upload or a download that may still be under way. Dropping it does not end it.
pub struct Transfer(Option<(Device, Vec<Arc<Command>>)>);

impl Transfer {
    /// Waits until the bytes have arrived.
    pub fn wait(&self) -> Result<()> {
        self.commands().try_for_each(|(device, command)| {
            device.0.dispatcher.wait_for(&command.ticket)?;
            command
                .failure
                .get()
                .map_or(Ok(()), |failure| Err(Error::clone(failure)))
        })
    }

    /// Whether the transfer is known to have ended. This learns of it within milliseconds.
    pub fn is_finished(&self) -> bool {
        self.commands()
            .all(|(device, command)| device.0.dispatcher.has_ended(&command.ticket))
    }

    fn commands(&self) -> impl Iterator<Item = (Device, &Arc<Command>)> {
        self.0
            .iter()
            .flat_map(|(device, commands)| commands.iter().map(|it| (*device, it)))
    }
}

impl std::fmt::Debug for Transfer {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            out,
            "Transfer({})",
            if self.is_finished() {
                "finished"
            } else {
                "under way"
            }
        )
    }
}

impl Array {
    /// Ties the array and its views to `device`, and gives it a buffer there without uploading.
    /// It is then evicted only when nothing else is left, and jobs on other devices are refused.
    pub fn connect(&self, device: Device, access: Access) -> Result<()> {
        let mut residence = self.lock();
        if let Some((other, _)) = residence.connection {
            return Err(Error::AlreadyConnected(other.info().name.clone()));
        }
        residence.reserve(device)?;
        residence.connection = Some((device, access));
        Ok(())
    }

    /// Brings the contents to the host, and frees the buffer. An unconnected array is left as it is.
    pub fn disconnect(&self) -> Result<()> {
        let mut residence = self.lock();
        if residence.connection.is_some() {
            residence.leave_device()?;
            residence.connection = None;
        }
        Ok(())
    }

    /// Whether [`Self::connect`] is in force. Being used by a job does not connect an array.
    pub fn is_connected(&self) -> bool {
        self.lock().connection.is_some()
    }

    /// Starts sending the elements that the connected device lacks. A view sends only its own.
    pub fn upload(&self) -> Result<Transfer> {
        let mut residence = self.lock();
        let (device, _) = residence.connection.ok_or(Error::NotConnected)?;
        device.0.dispatcher.make_room()?;
        residence.reserve(device)?;
        Ok(Transfer(Some((device, residence.send(self.byte_range())?))))
    }

    /// Starts fetching the elements, after the jobs so far that write them, so that reading them
    /// later moves nothing. A view fetches only its own, and an unconnected array nothing.
    pub fn download(&self) -> Result<Transfer> {
        let mut residence = self.lock();
        let Some((device, _)) = residence.connection else {
            return Ok(Transfer(None));
        };
        let command = residence.start_fetch(self.element_type(), self.byte_range())?;
        Ok(Transfer(Some((device, command.into_iter().collect()))))
    }

    /// Moves the array to `device`, unless it is there. Jobs do this by themselves.
    pub fn move_to(&self, device: Device) -> Result<()> {
        device.0.dispatcher.make_room()?;
        self.lock().on_device(device, false).map(drop)
    }

    /// Overwrites the elements with those of a slice, and has done with that when it returns.
    /// If the array is on a device they go straight there, and the host keeps no copy.
    pub fn write_from<T: Element>(&self, elements: &[T]) -> Result<()> {
        self.expect_replacement(T::TYPE, elements.len())?;
        let mut residence = self.lock();
        residence
            .home()
            .map(|device| device.0.dispatcher.make_room())
            .transpose()?;
        residence.write(self.0.offset, bytemuck::cast_slice(elements))
    }

    /// Copies the elements to a slice: straight from the device, if only that has them.
    pub fn read_into<T: Element>(&self, elements: &mut [T]) -> Result<()> {
        self.expect_elements(T::TYPE, elements.len())?;
        self.lock()
            .read_into(self.0.offset, bytemuck::cast_slice_mut(elements))
    }
}
