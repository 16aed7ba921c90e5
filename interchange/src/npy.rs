//! Reads NumPy's `.npy` format, and writes its header. A file is a magic string, a version, a
//! header that is a Python dictionary, and then the raw elements. The header gives their type
//! (`descr`), their `shape`, and whether they are in column-major order (`fortran_order`).

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use atomspace::matrix::Matrix;
use atomspace::{Error, Result, Value};
use bytemuck::Pod;
use opencl_values::{Array, ElementType, Scalar};

use crate::Fault;
use crate::limits::MAX_NPY_HEADER_BYTES;
use crate::tuning::NPY_STREAM_BYTES;

pub(crate) const MAGIC: &[u8; 6] = b"\x93NUMPY";

/// NumPy's code for each element type, without the byte order.
const CODES: &[(&str, ElementType)] = &[
    ("f8", ElementType::F64),
    ("f4", ElementType::F32),
    ("f2", ElementType::F16),
    ("i1", ElementType::I8),
    ("i2", ElementType::I16),
    ("i4", ElementType::I32),
    ("i8", ElementType::I64),
    ("u1", ElementType::U8),
    ("u2", ElementType::U16),
    ("u4", ElementType::U32),
    ("u8", ElementType::U64),
    ("b1", ElementType::Bool),
    ("c8", ElementType::ComplexF32),
    ("c16", ElementType::ComplexF64),
];

/// Why a `.npy` file cannot be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NpyError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a .npy file")]
    OtherFormat,
    #[error("it is a .npz archive; save one array with numpy.save")]
    Archive,
    #[error("its format has the unknown version {0}")]
    Version(u8),
    #[error("its header is longer than {MAX_NPY_HEADER_BYTES} bytes")]
    LongHeader,
    #[error("its header is damaged")]
    DamagedHeader,
    #[error("its elements are {0:?}, where numbers or Booleans are needed")]
    Element(String),
    #[error("it has fewer elements than its header says")]
    TooShort,
    #[error("it has more than its header says, as when several arrays are saved to one file")]
    TooLong,
    #[error("it has the shape {0:?}, which no matrix has; `read_array` reads it")]
    NoMatrix(Vec<usize>),
    #[error("a matrix of doubles would change its element {0}; `read_array` reads it")]
    Inexact(Scalar),
    #[error(transparent)]
    Array(#[from] opencl_values::Error),
}

impl NpyError {
    pub(crate) fn in_file(self, path: &Path) -> Error {
        match self {
            Self::Io(cause) => Fault::Io(cause).in_file(path),
            other => Fault::malformed(other).in_file(path),
        }
    }
}

/// Reads the array in a `.npy` file, with its shape and its element type.
pub fn read_array(path: impl AsRef<Path>) -> Result<Array> {
    let path = path.as_ref();
    let file = File::open(path).map_err(|error| Fault::from(error).in_file(path))?;
    let array = NpyReader::new(Box::new(file)).and_then(NpyReader::into_array);
    array.map_err(|error| error.in_file(path))
}

/// The vector or dense matrix in a `.npy` file of up to two axes. `float16` and `float32` give
/// `f32`; `float64`, integers and Booleans give `f64`. An integer that this would change is an
/// error.
pub fn read_npy(path: impl AsRef<Path>) -> Result<Matrix> {
    let path = path.as_ref();
    let array = read_array(path)?;
    let width = match *array.shape() {
        [] | [_] => 1,
        [_, width] => width,
        _ => return Err(NpyError::NoMatrix(array.shape().into()).in_file(path)),
    };
    if array.element_type().size() >= 8 && array.element_type() != ElementType::F64 {
        for scalar in array.scalars()? {
            if !matches!(scalar, Scalar::Integer(whole) if whole as f64 as i128 == whole) {
                return Err(NpyError::Inexact(scalar).in_file(path));
            }
        }
    }
    Matrix::dense(Value::from(array).contents()?.into_owned(), width)
}

/// Reads a `.npy` file for a script: as a matrix if that keeps its shape and its element type, and
/// otherwise as an array.
pub fn read_npy_value(path: &Path) -> Result<Value> {
    let array = read_array(path)?;
    let width = match (array.element_type(), array.shape()) {
        (ElementType::F32 | ElementType::F64, [_]) => 1,
        (ElementType::F32 | ElementType::F64, &[_, width @ (2..)]) => width,
        _ => return Ok(array.into()),
    };
    let numbers: Value = match array.element_type() {
        ElementType::F32 => array.read::<f32>()?.into(),
        _ => array.read::<f64>()?.into(),
    };
    Ok(Matrix::dense(numbers, width)?.into())
}

/// Gives the elements of a file in row-major order, and in this machine's byte order.
pub(crate) struct NpyReader {
    pub element: ElementType,
    pub shape: Vec<usize>,
    /// Where the elements start, if they need neither byte swapping nor transposing.
    pub native_offset: Option<u64>,
    is_swapped: bool,
    elements: Box<dyn Read>,
}

impl NpyReader {
    pub fn new(mut file: Box<dyn Read>) -> Result<Self, NpyError> {
        let (header, offset) = read_header(&mut file)?;
        let descr = header_entry(&header, "descr")?;
        let descr = descr
            .strip_prefix(['\'', '"'])
            .and_then(|text| text.split(['\'', '"']).next());
        let descr = descr.unwrap_or("records");
        let code = descr.strip_prefix(['<', '>', '|', '=']);
        let Some(&(_, element)) = CODES.iter().find(|(known, _)| Some(*known) == code) else {
            return Err(NpyError::Element(descr.into()));
        };
        let shape = parse_shape(header_entry(&header, "shape")?).ok_or(NpyError::DamagedHeader)?;
        let mut bytes = element.size();
        // No later product of extents can overflow once this one has not.
        for &extent in &shape {
            bytes = bytes.checked_mul(extent.max(1)).ok_or(NpyError::TooShort)?;
        }

        let foreign_order = if cfg!(target_endian = "big") {
            '<'
        } else {
            '>'
        };
        let is_swapped = descr.starts_with(foreign_order);
        let native_offset = (!is_swapped).then_some(offset);
        let mut reader = Self {
            element,
            shape,
            native_offset,
            is_swapped,
            elements: file,
        };
        if header_entry(&header, "fortran_order")?.starts_with("True") {
            let by_column = reader.read::<u8>(reader.shape.iter().product())?;
            reader.expect_end()?;
            reader.elements = Box::new(Cursor::new(reader.transposed(&by_column)));
            reader.is_swapped = false;
            reader.native_offset = None;
        }
        Ok(reader)
    }

    /// The next `count` elements. `T` is their type, or `u8` for their bytes.
    pub fn read<T: Pod>(&mut self, count: usize) -> Result<Vec<T>, NpyError> {
        let len = count * self.element.size() / size_of::<T>();
        let mut items = Vec::new();
        // If that much is refused, the file may well be shorter than it claims.
        let _grows_instead = items.try_reserve_exact(len);
        while items.len() < len {
            let start = items.len();
            items.resize(
                len.min(start + NPY_STREAM_BYTES / size_of::<T>()),
                T::zeroed(),
            );
            let bytes = bytemuck::cast_slice_mut(&mut items[start..]);
            read_exactly(&mut self.elements, bytes, NpyError::TooShort)?;
            if self.is_swapped {
                let parts = if self.element.is_complex() { 2 } else { 1 };
                for number in bytes.chunks_exact_mut(self.element.size() / parts) {
                    number.reverse();
                }
            }
        }
        Ok(items)
    }

    /// The next elements, as an array of this shape.
    pub fn read_shaped(&mut self, shape: &[usize]) -> Result<Array, NpyError> {
        let count = shape.iter().product();
        let flat = match self.element {
            ElementType::F32 => Array::from(self.read::<f32>(count)?),
            ElementType::F64 => Array::from(self.read::<f64>(count)?),
            other => Array::from(self.read::<u8>(count)?).cast(other)?,
        };
        Ok(flat.reshape(shape)?)
    }

    /// Fails if bytes follow the elements. Reading to the end also verifies a gzip checksum.
    pub fn expect_end(&mut self) -> Result<(), NpyError> {
        if self.elements.read(&mut [0])? == 0 {
            Ok(())
        } else {
            Err(NpyError::TooLong)
        }
    }

    fn into_array(mut self) -> Result<Array, NpyError> {
        let array = self.read_shaped(&self.shape.clone())?;
        self.expect_end()?;
        Ok(array)
    }

    /// Converts elements from column-major to row-major order.
    fn transposed(&self, by_column: &[u8]) -> Vec<u8> {
        let size = self.element.size();
        let mut by_row = vec![0; by_column.len()];
        for (position, element) in by_column.chunks_exact(size).enumerate() {
            let mut rest = position;
            let mut target = 0;
            for extent in &self.shape {
                target = target * extent + rest % extent;
                rest /= extent;
            }
            by_row[target * size..][..size].copy_from_slice(element);
        }
        by_row
    }
}

fn read_exactly(
    file: &mut dyn Read,
    bytes: &mut [u8],
    if_cut_off: NpyError,
) -> Result<(), NpyError> {
    file.read_exact(bytes).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => if_cut_off,
        _ => error.into(),
    })
}

/// The text of the dictionary, and the offset of its end.
fn read_header(file: &mut dyn Read) -> Result<(String, u64), NpyError> {
    let mut start = [0; 8];
    read_exactly(file, &mut start, NpyError::OtherFormat)?;
    let len_bytes = match start {
        [b'P', b'K', ..] => return Err(NpyError::Archive),
        _ if !start.starts_with(MAGIC) => return Err(NpyError::OtherFormat),
        [.., 1, _] => 2,
        [.., 2 | 3, _] => 4,
        [.., version, _] => return Err(NpyError::Version(version)),
    };
    let mut len = [0; 4];
    read_exactly(file, &mut len[..len_bytes], NpyError::DamagedHeader)?;
    let len = u32::from_le_bytes(len) as usize;
    if len > MAX_NPY_HEADER_BYTES {
        return Err(NpyError::LongHeader);
    }
    let mut text = vec![0; len];
    read_exactly(file, &mut text, NpyError::DamagedHeader)?;
    Ok((
        String::from_utf8_lossy(&text).into(),
        (start.len() + len_bytes + len) as u64,
    ))
}

/// The text after a key of the header's dictionary.
fn header_entry<'a>(header: &'a str, key: &str) -> Result<&'a str, NpyError> {
    let after_key = header
        .split_once(key)
        .and_then(|(_, rest)| rest.strip_prefix(['\'', '"']));
    let value = after_key.and_then(|rest| rest.trim_start().strip_prefix(':'));
    value.map(str::trim_start).ok_or(NpyError::DamagedHeader)
}

fn parse_shape(text: &str) -> Option<Vec<usize>> {
    let (extents, _) = text.strip_prefix('(')?.split_once(')')?;
    let extents = extents
        .split(',')
        .map(str::trim)
        .filter(|extent| !extent.is_empty());
    // Python 2 wrote long integers with an `L`.
    extents
        .map(|extent| extent.trim_end_matches('L').parse().ok())
        .collect()
}

/// Writes version 1.0, padded so that the elements start at a multiple of 64 bytes. They are to
/// follow in this machine's byte order. A struct has no code, and is written as bytes.
pub(crate) fn write_header(
    out: &mut dyn io::Write,
    element: ElementType,
    shape: &[usize],
) -> io::Result<()> {
    let mut extents: Vec<String> = shape.iter().map(usize::to_string).collect();
    let (code, size) = match CODES.iter().find(|(_, known)| *known == element) {
        Some((code, _)) => (*code, element.size()),
        None => {
            extents.push(element.size().to_string());
            ("u1", 1)
        }
    };
    let order = match size {
        1 => '|',
        _ if cfg!(target_endian = "big") => '>',
        _ => '<',
    };
    let shape = extents.join(", ") + if extents.len() == 1 { "," } else { "" };
    let text =
        format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape}), }}");
    let prefix_len = MAGIC.len() + 4;
    let len = (prefix_len + text.len() + 1).next_multiple_of(64) - prefix_len;
    out.write_all(MAGIC)?;
    out.write_all(&[1, 0])?;
    out.write_all(&u16::try_from(len).map_err(io::Error::other)?.to_le_bytes())?;
    writeln!(out, "{text:0$}", len - 1)
}
