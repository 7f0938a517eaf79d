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

/// A method that appends the numbers in some bytes to a vector of floats.
macro_rules! decoder {
    ($name:ident, $float:ty) => {
        #[allow(clippy::unnecessary_cast, reason = "one of the types is the float already")]
        pub fn $name(self, bytes: &[u8], values: &mut Vec<$float>) {
            macro_rules! read {
                ($number:ty) => {
                    read!($number, |number| number as $float)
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
                Number::U8 | Number::Bool => read!(u8),
                Number::U16 => read!(u16),
                Number::U32 => read!(u32),
                Number::U64 => read!(u64),
                Number::I8 => read!(i8),
                Number::I16 => read!(i16),
                Number::I32 => read!(i32),
                Number::I64 => read!(i64),
                Number::F16 => read!(half::f16, <$float>::from),
                Number::F32 => read!(f32),
                Number::F64 => read!(f64),
            }
        }
    };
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

    /// Whether it has more digits than `f32`.
    pub fn is_wide(self) -> bool {
        self.size() >= 4 && self.number != Number::F32
    }

    decoder!(decode, f32);
    decoder!(decode_doubles, f64);
}
