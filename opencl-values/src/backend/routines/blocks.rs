//! Matrices that are rounded and laid out for the matrix units, as `blocks.cl` describes. Launches `pack.cl`.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use half::{bf16, f16};
use tensor::backend::{Backend, DeviceData};
use tensor::{Data, Element, Monitor, Precision};

use super::gemm::format_macro;
use super::library::{BuiltFile, Library, arguments, uninitialized};
use crate::backend::OpenclBackend;
use crate::device::watch_monitor;
use crate::{Array, Device, ElementType, Result};

/// The work-items that the kernels for matrix units are written for, and the rows of their tile.
pub(super) const UNIT_GROUP_SIZE: usize = 256;
pub(super) const BLOCK_ROWS: usize = 64;
const ROW_WORDS: usize = 32;

/// The numbers in a row of a block.
pub(super) fn block_columns(precision: Precision) -> usize {
    if precision == Precision::Tf32 {
        ROW_WORDS
    } else {
        2 * ROW_WORDS
    }
}

/// What [`Routine::Operand`](tensor::backend::Routine::Operand) gives on a device with matrix units.
pub(super) struct Blocks {
    pub words: Array,
    device: Device,
    height: usize,
    width: usize,
    precision: Precision,
}

impl Blocks {
    pub fn of_data(data: &Data) -> Option<&Self> {
        let Data::Device(data) = data else {
            return None;
        };
        (&**data as &dyn Any).downcast_ref()
    }

    pub fn into_data(self) -> Data {
        Data::Device(Arc::new(self))
    }

    /// The rounded numbers, for a product that cannot run on the units after all. They have 16 bits.
    pub fn unpacked(&self) -> Result<Vec<f32>> {
        let halves = self.words.cast(ElementType::U16)?.read::<u16>()?;
        let columns = block_columns(self.precision);
        let mut numbers = Vec::with_capacity(self.height * self.width);
        for row in 0..self.height {
            for column in 0..self.width {
                let block = row / BLOCK_ROWS * self.width.div_ceil(columns) + column / columns;
                let bits = halves[(block * BLOCK_ROWS + row % BLOCK_ROWS) * columns
                    + ((column % columns) ^ (row % 8 * 8))];
                numbers.push(match self.precision {
                    Precision::Bf16 => bf16::from_bits(bits).to_f32(),
                    _ => f16::from_bits(bits).to_f32(),
                });
            }
        }
        Ok(numbers)
    }

    fn group_count(&self) -> usize {
        self.words.len() / (BLOCK_ROWS * ROW_WORDS)
    }
}

impl DeviceData for Blocks {
    fn device(&self) -> Arc<dyn Backend> {
        OpenclBackend::of(self.device).clone()
    }

    fn element(&self) -> Element {
        Element::F32
    }

    fn element_count(&self) -> usize {
        self.height * self.width
    }

    fn check_exact(&self) -> tensor::Result<()> {
        Ok(())
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn wait(&self, monitor: Monitor<'_>) -> tensor::Result<()> {
        watch_monitor(monitor);
        Ok(self.words.wait()?)
    }

    fn download(&self, monitor: Monitor<'_>) -> tensor::Result<Data> {
        self.download_range(0..self.element_count(), monitor)
    }

    fn download_range(&self, range: Range<usize>, monitor: Monitor<'_>) -> tensor::Result<Data> {
        watch_monitor(monitor);
        Ok(self.unpacked()?[range].to_vec().into())
    }
}

impl Library {
    /// A file for matrix units, if the device has them and its driver takes the PTX.
    pub(super) fn unit_file(
        &self,
        name: &'static str,
        macros: &[Option<&'static str>],
    ) -> Option<BuiltFile> {
        let file = self
            .device
            .info()
            .has_matrix_units
            .then(|| self.file(name, ElementType::F32, macros))?;
        file.ok().filter(|file| file.group_size == UNIT_GROUP_SIZE)
    }

    pub(super) fn pack_file(&self, precision: Precision) -> Option<BuiltFile> {
        self.unit_file("pack.cl", &[Some(format_macro(precision)?)])
    }

    fn empty_blocks(&self, len: usize, width: usize, precision: Precision) -> Result<Blocks> {
        let height = len / width;
        let row_words = width.div_ceil(block_columns(precision)) * ROW_WORDS;
        Ok(Blocks {
            words: uninitialized(
                ElementType::U32,
                height.next_multiple_of(BLOCK_ROWS) * row_words,
            )?,
            device: self.device,
            height,
            width,
            precision,
        })
    }

    /// The blocks of a matrix that is `width` wide, which may be given as its transpose.
    pub(super) fn pack(
        &self,
        file: &BuiltFile,
        numbers: Array,
        width: usize,
        precision: Precision,
        is_transposed: bool,
    ) -> Result<Blocks> {
        let blocks = self.empty_blocks(numbers.len(), width, precision)?;
        let kernel = if is_transposed {
            "pack_transposed"
        } else {
            "pack"
        };
        file.run_groups(
            kernel,
            blocks.group_count(),
            arguments![&blocks.words, numbers, blocks.height, width],
        )?;
        Ok(blocks)
    }

    /// The blocks of [`Self::cross_entropy_gradient`].
    pub(super) fn pack_gradient(
        &self,
        file: &BuiltFile,
        inputs: [Array; 4],
        width: usize,
        precision: Precision,
    ) -> Result<Blocks> {
        let [logits, targets, normalizers, weights] = inputs;
        let blocks = self.empty_blocks(logits.len(), width, precision)?;
        let arguments = arguments![
            &blocks.words,
            logits,
            targets,
            normalizers,
            weights,
            blocks.height,
            width
        ];
        file.run_groups("pack_gradient", blocks.group_count(), arguments)?;
        Ok(blocks)
    }
}
