//! Reads NumPy's `.npy` files: a header that is a Python dictionary, and then the raw elements.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use atomspace::matrix::Matrix;
use atomspace::{Error, Result, Value};
use opencl_values::f16;

const MAGIC: &[u8; 6] = b"\x93NUMPY";
const LONGEST_HEADER: usize = 1 << 16;
/// The elements that are read at a time. A file that is shorter than it claims takes no more memory than it has.
const PIECE: usize = 1 << 18;

/// What a file holds.
pub(crate) struct Header {
    /// `f`, `i`, `u` or `b`.
    kind: u8,
    size: usize,
    is_big_endian: bool,
    /// Whether the elements lie column after column.
    pub is_by_column: bool,
    pub height: usize,
    pub width: usize,
}

/// The vector or dense matrix in a `.npy` file of one or two axes. `float16` and `float32` give
/// `f32`; `float64`, integers and Booleans give `f64`.
pub fn read_npy(path: impl AsRef<Path>) -> Result<Matrix> {
    let read = || {
        let mut file = File::open(&path).map_err(|error| error.to_string())?;
        let header = Header::read(&mut file)?;
        Ok((header.read_all(&mut file)?, header.width))
    };
    let refusal =
        |cause: String| Error::foreign(format!("cannot read {}: {cause}", path.as_ref().display()));
    let (numbers, width) = read().map_err(refusal)?;
    Matrix::dense(numbers, width)
}

fn fill(reader: &mut impl Read, bytes: &mut [u8], cut_off: &str) -> Result<(), String> {
    let cause = |error: std::io::Error| {
        if error.kind() == ErrorKind::UnexpectedEof { cut_off.into() } else { error.to_string() }
    };
    reader.read_exact(bytes).map_err(cause)
}

/// The text after a key of the header's dictionary.
fn entry<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let after = text.split_once(key)?.1.strip_prefix(['\'', '"'])?;
    Some(after.trim_start().strip_prefix(':')?.trim_start())
}

impl Header {
    pub fn read(reader: &mut impl Read) -> Result<Self, String> {
        const STRANGER: &str = "it is not a .npy file";
        let (mut start, mut len) = ([0; 8], [0; 4]);
        fill(reader, &mut start, STRANGER)?;
        match start {
            [b'P', b'K', ..] => {
                return Err("it is a .npz archive; save one array with numpy.save".into());
            }
            _ if !start.starts_with(MAGIC) => return Err(STRANGER.into()),
            [.., version @ 1..=3, _] => {
                fill(reader, &mut len[..if version == 1 { 2 } else { 4 }], STRANGER)?
            }
            [.., version, _] => {
                return Err(format!("its format has the unknown version {version}"));
            }
        }
        let mut text = vec![0; (u32::from_le_bytes(len) as usize).min(LONGEST_HEADER)];
        fill(reader, &mut text, "it is cut off in its header")?;
        if text.len() == LONGEST_HEADER {
            return Err(format!("its header is longer than {LONGEST_HEADER} bytes"));
        }
        Self::parse(&String::from_utf8_lossy(&text))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let damaged = || "its header is damaged".to_string();
        let descr = entry(text, "descr").ok_or_else(damaged)?;
        let name = descr
            .strip_prefix(['\'', '"'])
            .and_then(|it| it.split(['\'', '"']).next())
            .unwrap_or("a record");
        let (order, kind, size) = match *name.as_bytes() {
            [order @ (b'<' | b'>' | b'|'), kind @ b'f', size @ (b'2' | b'4' | b'8')]
            | [
                order @ (b'<' | b'>' | b'|'),
                kind @ (b'i' | b'u'),
                size @ (b'1' | b'2' | b'4' | b'8'),
            ]
            | [order @ b'|', kind @ b'b', size @ b'1'] => (order, kind, usize::from(size - b'0')),
            _ => {
                return Err(format!(
                    "its elements are {name:?}, where floats, integers or Booleans are needed"
                ));
            }
        };
        let shape = entry(text, "shape")
            .and_then(|it| it.strip_prefix('(')?.split_once(')'))
            .ok_or_else(damaged)?
            .0;
        let extents =
            shape.split(',').map(|it| it.trim().trim_end_matches('L')).filter(|it| !it.is_empty());
        let (height, width) = match extents
            .map(str::parse)
            .collect::<Result<Vec<usize>, _>>()
            .map_err(|_| damaged())?[..]
        {
            [] => (1, 1),
            [height] => (height, 1),
            [height, width] if height.checked_mul(width).is_some() => (height, width),
            _ => {
                return Err(format!(
                    "it has the shape ({shape}), where a vector or a matrix is needed"
                ));
            }
        };
        let is_by_column = entry(text, "fortran_order").ok_or_else(damaged)?.starts_with("True");
        Ok(Self { kind, size, is_big_endian: order == b'>', is_by_column, height, width })
    }

    /// The size of the elements, if they are floats in this machine's order of bytes.
    #[cfg(all(feature = "interchange", unix))]
    pub fn native_float_size(&self) -> Option<usize> {
        (self.kind == b'f' && self.is_big_endian == cfg!(target_endian = "big"))
            .then_some(self.size)
    }

    /// All elements, row after row.
    pub fn read_all(&self, reader: &mut impl Read) -> Result<Value, String> {
        Ok(match self.read_elements(reader, self.height * self.width)? {
            Value::Float(all) if self.is_by_column => self.by_row(&all).into(),
            Value::Float32(all) if self.is_by_column => self.by_row(&all).into(),
            all => all,
        })
    }

    fn by_row<T: Copy>(&self, all: &[T]) -> Vec<T> {
        (0..all.len()).map(|at| all[at % self.width * self.height + at / self.width]).collect()
    }

    /// The next `count` elements, in the order of the file.
    pub fn read_elements(&self, reader: &mut impl Read, count: usize) -> Result<Value, String> {
        match (self.kind, self.size) {
            (b'f', 2) => {
                self.convert(reader, count, |it| f16::from_le_bytes(it).to_f32()).map(Value::from)
            }
            (b'f', 4) => self.convert(reader, count, f32::from_le_bytes).map(Value::from),
            (b'f', _) => self.convert(reader, count, f64::from_le_bytes).map(Value::from),
            (b'i', 1) => {
                self.convert(reader, count, |it| f64::from(i8::from_le_bytes(it))).map(Value::from)
            }
            (b'i', 2) => {
                self.convert(reader, count, |it| f64::from(i16::from_le_bytes(it))).map(Value::from)
            }
            (b'i', 4) => {
                self.convert(reader, count, |it| f64::from(i32::from_le_bytes(it))).map(Value::from)
            }
            (b'i', _) => {
                self.convert(reader, count, |it| i64::from_le_bytes(it) as f64).map(Value::from)
            }
            (_, 1) => self.convert(reader, count, |[it]| f64::from(it)).map(Value::from),
            (_, 2) => {
                self.convert(reader, count, |it| f64::from(u16::from_le_bytes(it))).map(Value::from)
            }
            (_, 4) => {
                self.convert(reader, count, |it| f64::from(u32::from_le_bytes(it))).map(Value::from)
            }
            _ => self.convert(reader, count, |it| u64::from_le_bytes(it) as f64).map(Value::from),
        }
    }

    fn convert<const N: usize, T>(
        &self,
        reader: &mut impl Read,
        count: usize,
        number: impl Fn([u8; N]) -> T,
    ) -> Result<Vec<T>, String> {
        let (mut numbers, mut piece) = (Vec::new(), vec![[0; N]; count.min(PIECE)]);
        // If that much is refused, the file may well be shorter than it claims.
        let _grows_instead = numbers.try_reserve_exact(count);
        while numbers.len() < count {
            let piece = &mut piece[..PIECE.min(count - numbers.len())];
            fill(reader, piece.as_flattened_mut(), "it has fewer elements than its header says")?;
            if self.is_big_endian {
                piece.iter_mut().for_each(|bytes| bytes.reverse());
            }
            numbers.extend(piece.iter().map(|bytes| number(*bytes)));
        }
        Ok(numbers)
    }
}
