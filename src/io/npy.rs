//! NumPy's `.npy` format.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use ndarray::ArrayView2;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::AtomicFile;
use super::array::{Header, refusal};
use super::element::{Element, Number};
use crate::error::{Error, Result};

pub(super) const SIGNATURE: &[u8] = b"\x93NUMPY";

/// The header, whatever the type of the values.
pub(super) fn read_any_header(reader: &mut dyn Read) -> Result<NpyHeader> {
    NpyHeader::from_reader(reader).map_err(|error| {
        let cause = error.to_string();
        refusal(format!(
            "the .npy header is damaged or cut short ({})",
            cause.lines().next().unwrap_or_default()
        ))
    })
}

pub(super) fn read_header(reader: &mut dyn Read) -> Result<Header> {
    let header = read_any_header(reader)?;
    let dtype = header.dtype();
    let element = element(&dtype)
        .ok_or_else(|| refusal(format!("found dtype {}, expected real numbers", dtype.descr())))?;
    let shape = header
        .shape()
        .iter()
        .map(|&length| usize::try_from(length).unwrap_or(usize::MAX))
        .collect();
    Ok(Header { element, shape, column_major: header.order() == Order::Fortran })
}

fn element(dtype: &DType) -> Option<Element> {
    let DType::Plain(plain) = dtype else { return None };
    let number = match (plain.type_char(), plain.size_field()) {
        (TypeChar::Bool, 1) => Number::Bool,
        (TypeChar::Uint, 1) => Number::U8,
        (TypeChar::Uint, 2) => Number::U16,
        (TypeChar::Uint, 4) => Number::U32,
        (TypeChar::Uint, 8) => Number::U64,
        (TypeChar::Int, 1) => Number::I8,
        (TypeChar::Int, 2) => Number::I16,
        (TypeChar::Int, 4) => Number::I32,
        (TypeChar::Int, 8) => Number::I64,
        (TypeChar::Float, 2) => Number::F16,
        (TypeChar::Float, 4) => Number::F32,
        (TypeChar::Float, 8) => Number::F64,
        _ => return None,
    };
    Some(Element { number, big_endian: plain.endianness() == Endianness::Big })
}

/// The header of a row-major array, in version 1.0 of the format. Writing it here lets the values
/// follow in bulk, where npyz's writer takes them one at a time.
pub(super) fn header(dtype: &str, shape: &[usize]) -> Vec<u8> {
    let lengths: String = shape.iter().map(|length| format!("{length}, ")).collect();
    let text = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({lengths})}}");
    let fixed = SIGNATURE.len() + 4;
    let padded = (fixed + text.len() + 1).next_multiple_of(64) - fixed;
    [
        SIGNATURE,
        &[1, 0],
        &(padded as u16).to_le_bytes(),
        format!("{text:0$}\n", padded - 1).as_bytes(),
    ]
    .concat()
}

/// The name of this machine's `f32`.
pub(super) const FLOAT: &str = if cfg!(target_endian = "big") { ">f4" } else { "<f4" };

/// Writes an array of `f32` as `.npy`, some rows at a time. The file appears once it is complete.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("eye.npy");
/// let mut writer = striate::io::NpyWriter::create(&path, &[3, 3])?;
/// writer.write(ndarray::Array2::eye(3).view())?;
/// writer.finish()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct NpyWriter {
    path: PathBuf,
    file: AtomicFile,
    expected: usize,
    written: usize,
}

impl NpyWriter {
    /// Starts an array of this shape.
    ///
    /// # Errors
    /// As [`AtomicFile::create`].
    pub fn create(path: impl AsRef<Path>, shape: &[usize]) -> Result<Self> {
        let path = path.as_ref();
        let mut file = AtomicFile::create(path)?;
        file.write_all(&header(FLOAT, shape)).map_err(Error::writing(path))?;
        Ok(Self { path: path.into(), file, expected: shape.iter().product(), written: 0 })
    }

    /// Appends values, in row-major order.
    ///
    /// # Errors
    /// If the disk fails or is full.
    pub fn write(&mut self, rows: ArrayView2<f32>) -> Result<()> {
        let rows = rows.as_standard_layout();
        self.written += rows.len();
        let values = rows.as_slice().expect("the layout is standard");
        self.file.write_all(bytemuck::cast_slice(values)).map_err(Error::writing(&self.path))
    }

    /// Gives the file its name.
    ///
    /// # Errors
    /// If the values written do not fill the shape, or the disk fails or is full.
    pub fn finish(self) -> Result<()> {
        if self.written != self.expected {
            return Err(Error::file(
                &self.path,
                format!("was given {} values, expected {}", self.written, self.expected),
            ));
        }
        self.file.commit()
    }
}
