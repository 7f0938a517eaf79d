//! The kinds of number that files store.

/// A kind of number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Number {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
    Bool,
}

/// A kind of number and its byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Element {
    pub number: Number,
    pub big_endian: bool,
}

impl Element {
    pub fn native(number: Number) -> Self {
        Self { number, big_endian: cfg!(target_endian = "big") }
    }

    pub fn size(self) -> usize {
        use Number::*;
        match self.number {
            U8 | I8 | Bool => 1,
            U16 | I16 | F16 => 2,
            U32 | I32 | F32 => 4,
            U64 | I64 | F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self.number, Number::F16 | Number::F32 | Number::F64)
    }

    /// The value of white, in the types that pictures are stored in.
    pub fn white(self) -> f32 {
        match self.number {
            Number::U8 => 255.0,
            Number::U16 => 65535.0,
            _ => 1.0,
        }
    }

    /// Appends the numbers in `bytes`, each divided by `white`.
    pub fn decode_scaled(self, bytes: &[u8], white: f32, values: &mut Vec<f32>) {
        if self.number == Number::U8 {
            return values.extend(bytes.iter().map(|&byte| f32::from(byte) / white));
        }
        let start = values.len();
        self.decode(bytes, values);
        if white != 1.0 {
            values[start..].iter_mut().for_each(|value| *value /= white);
        }
    }

    /// Appends the numbers in `bytes`.
    pub fn decode(self, bytes: &[u8], values: &mut Vec<f32>) {
        macro_rules! read {
            ($number:ty) => {
                read!($number, |number| number as f32)
            };
            ($number:ty, $convert:expr) => {{
                let numbers = bytes.as_chunks().0.iter();
                if self.big_endian {
                    values.extend(
                        numbers.map(|&bytes| <$number>::from_be_bytes(bytes)).map($convert),
                    );
                } else {
                    values.extend(
                        numbers.map(|&bytes| <$number>::from_le_bytes(bytes)).map($convert),
                    );
                }
            }};
        }
        match self.number {
            Number::U8 | Number::Bool => values.extend(bytes.iter().map(|&byte| f32::from(byte))),
            Number::U16 => read!(u16),
            Number::U32 => read!(u32),
            Number::U64 => read!(u64),
            Number::I8 => read!(i8),
            Number::I16 => read!(i16),
            Number::I32 => read!(i32),
            Number::I64 => read!(i64),
            Number::F16 => read!(half::f16, f32::from),
            Number::F32 => read!(f32),
            Number::F64 => read!(f64),
        }
    }
}
