//! IDX, the format of MNIST and its relatives: two zero bytes, a type, the number of axes, and then
//! their lengths and the values, all big-endian.

use std::io::Read;

use super::array::{Header, refusal};
use super::element::{Element, Number};
use crate::error::Result;

fn number(code: u8) -> Option<Number> {
    Some(match code {
        0x08 => Number::U8,
        0x09 => Number::I8,
        0x0b => Number::I16,
        0x0c => Number::I32,
        0x0d => Number::F32,
        0x0e => Number::F64,
        _ => return None,
    })
}

pub(super) fn has_signature(start: &[u8]) -> bool {
    matches!(*start, [0, 0, code, 1..=5, ..] if number(code).is_some())
}

pub(super) fn read_header(reader: &mut dyn Read) -> Result<Header> {
    let mut word = || {
        let mut bytes = [0; 4];
        reader
            .read_exact(&mut bytes)
            .map(|()| bytes)
            .map_err(|error| refusal(format!("the IDX header is damaged or cut short ({error})")))
    };
    let signature = word()?;
    let Some(number) = number(signature[2]).filter(|_| has_signature(&signature)) else {
        return Err(refusal(format!(
            "found the bytes {signature:02x?} at the start, expected an IDX header"
        )));
    };
    let shape = (0..signature[3])
        .map(|_| Ok(u32::from_be_bytes(word()?) as usize))
        .collect::<Result<_>>()?;
    Ok(Header { element: Element { number, big_endian: true }, shape, column_major: false })
}

/// The name that MNIST's convention gives to the labels of a file of images.
pub(super) fn labels_name(images: &str) -> Option<String> {
    (images.contains("images") && images.contains("idx3"))
        .then(|| images.replace("images", "labels").replace("idx3", "idx1"))
}
