//! MATLAB's `.mat` files, of versions 5 to 7.

use std::io::BufRead;

use matfile::{MatFile, NumericData};

use super::array::{Header, RawArray, choose_variable, refusal};
use super::element::{Element, Number};
use crate::error::Result;

pub(super) fn read(mut reader: impl BufRead, variable: Option<&str>) -> Result<RawArray> {
    if reader.fill_buf().is_ok_and(|start| start.starts_with(b"MATLAB 7.3")) {
        return Err(refusal(
            "found a version 7.3 file, expected an earlier one; in MATLAB, save it with '-v7'",
        ));
    }
    let file = MatFile::parse(reader)
        .map_err(|_| refusal("the file is damaged, or is not a MATLAB file of version 5 to 7"))?;
    let shapes: Vec<(&str, &[usize])> =
        file.arrays().iter().map(|array| (array.name(), &array.size()[..])).collect();
    let chosen = choose_variable(&shapes, variable).map_err(|problem| {
        refusal(format!("{problem} (structs, cells and sparse matrices are not read)"))
    })?;
    let array = &file.arrays()[chosen];
    macro_rules! real_part {
        ($($theirs:ident $ours:ident),*) => {
            match array.data() {
                $(NumericData::$theirs { real, imag: None } => (Number::$ours, bytemuck::cast_slice::<_, u8>(real)),)*
                _ => return Err(refusal(format!("found complex numbers in {}, expected real ones", array.name()))),
            }
        };
    }
    let (number, bytes) = real_part!(Int8 I8, UInt8 U8, Int16 I16, UInt16 U16, Int32 I32, UInt32 U32, Int64 I64, UInt64 U64, Single F32, Double F64);
    Header { element: Element::native(number), shape: array.size().clone(), column_major: true }
        .read(bytes)
}
