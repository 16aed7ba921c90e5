//! Explicit control over where an array is, and over when its bytes move.

use std::sync::Arc;

use super::Array;
use super::residence::Connection;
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
pub struct Transfer {
    /// `None` if the array was not connected.
    device: Option<Device>,
    commands: Vec<Arc<Command>>,
}

impl Transfer {
    /// Waits until the bytes have arrived.
    pub fn wait(&self) -> Result<()> {
        if let Some(device) = self.device {
            for command in &self.commands {
                command.wait(device)?;
            }
        }
        Ok(())
    }

    /// Whether the transfer is known to have ended. This learns of it within milliseconds.
    pub fn is_finished(&self) -> bool {
        let Some(device) = self.device else {
            return true;
        };
        let dispatcher = &device.state.dispatcher;
        self.commands
            .iter()
            .all(|command| dispatcher.has_ended(&command.ticket))
    }
}

impl std::fmt::Debug for Transfer {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let state = if self.is_finished() {
            "finished"
        } else {
            "under way"
        };
        write!(out, "Transfer({state})")
    }
}

impl Array {
    /// Ties the array and its views to `device`, and gives it a buffer there without uploading.
    /// It is then evicted only when nothing else is left, and jobs on other devices are refused.
    pub fn connect(&self, device: Device, access: Access) -> Result<()> {
        let mut residence = self.lock();
        if let Some(connection) = residence.connection {
            return Err(Error::AlreadyConnected(
                connection.device.info().name.clone(),
            ));
        }
        residence.reserve(device)?;
        residence.connection = Some(Connection { device, access });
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
        let device = residence.connection.ok_or(Error::NotConnected)?.device;
        device.state.dispatcher.make_room()?;
        residence.reserve(device)?;
        Ok(Transfer {
            device: Some(device),
            commands: residence.send(self.byte_range())?,
        })
    }

    /// Starts fetching the elements, after the jobs so far that write them, so that reading them
    /// later moves nothing. A view fetches only its own, and an unconnected array nothing.
    pub fn download(&self) -> Result<Transfer> {
        let mut residence = self.lock();
        let device = residence.connection.map(|connection| connection.device);
        let mut commands = Vec::new();
        if device.is_some() {
            commands.extend(residence.start_fetch(self.element_type(), self.byte_range())?);
        }
        Ok(Transfer { device, commands })
    }

    /// Moves the array to `device`, unless it is there. Jobs do this by themselves.
    pub fn move_to(&self, device: Device) -> Result<()> {
        device.state.dispatcher.make_room()?;
        self.lock().on_device(device, false)?;
        Ok(())
    }

    /// Overwrites the elements with those of a slice, and has done with that when it returns.
    /// If the array is on a device they go straight there, and the host keeps no copy.
    pub fn write_from<T: Element>(&self, elements: &[T]) -> Result<()> {
        self.expect_replacement(T::TYPE, elements.len())?;
        let mut residence = self.lock();
        if let Some(device) = residence.home() {
            device.state.dispatcher.make_room()?;
        }
        residence.write(self.inner.offset, bytemuck::cast_slice(elements))
    }

    /// Copies the elements to a slice: straight from the device, if only that has them.
    pub fn read_into<T: Element>(&self, elements: &mut [T]) -> Result<()> {
        self.expect_elements(T::TYPE, elements.len())?;
        self.lock()
            .read_into(self.inner.offset, bytemuck::cast_slice_mut(elements))
    }
}
