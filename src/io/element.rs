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
                Number::Bool => read!(u8, |byte| <$float>::from(byte != 0)),
                Number::U8 => read!(u8),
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

/// Runs `$body` with `$type` bound to the primitive that holds a [`Number`], or else `$half`.
macro_rules! with_type {
    ($number:expr, $type:ident => $body:expr, $half:expr) => {
        with_type!($number, $type => $body, $half, U8 u8 Bool u8 U16 u16 U32 u32 U64 u64 I8 i8 I16 i16 I32 i32 I64 i64 F32 f32 F64 f64)
    };
    ($number:expr, $type:ident => $body:expr, $half:expr, $($name:ident $primitive:ident)*) => {
        match $number {
            $(Number::$name => {
                type $type = $primitive;
                $body
            })*
            Number::F16 => $half,
        }
    };
}

/// These take bytes in this machine's order.
#[allow(clippy::unnecessary_cast, reason = "one of the types is f64 already")]
impl Number {
    /// The number at `index`.
    pub fn get(self, bytes: &[u8], index: usize) -> f64 {
        with_type!(
            self,
            Type => Type::from_ne_bytes(bytes.as_chunks().0[index]) as f64,
            half::f16::from_ne_bytes(bytes.as_chunks().0[index]).into()
        )
    }

    /// Whether any of the numbers is `value` or, if that is NaN, is NaN too.
    pub fn is_among(self, value: f64, bytes: &[u8]) -> bool {
        #[allow(clippy::eq_op, reason = "only NaN differs from itself")]
        fn any<T: PartialEq + Copy>(own: T, all: impl Iterator<Item = T>) -> bool {
            all.fold(false, |any, other| any | (other == own) | ((own != own) & (other != other)))
        }
        with_type!(
            self,
            Type => any(value as Type, bytes.as_chunks().0.iter().map(|&own| Type::from_ne_bytes(own))),
            any(half::f16::from_f64(value), bytes.as_chunks().0.iter().map(|&own| half::f16::from_ne_bytes(own)))
        )
    }

    /// Sets the number at `index` to the nearest to `value`.
    pub fn set(self, bytes: &mut [u8], index: usize, value: f64) {
        self.encode(&[value], &mut bytes[index * Element::native(self).size()..]);
    }

    /// Writes the nearest number to each value.
    pub fn encode(self, values: &[f64], bytes: &mut [u8]) {
        let is_whole = !Element::native(self).is_float();
        let values = values.iter().map(|&value| if is_whole { value.round() } else { value });
        macro_rules! write {
            ($convert:expr) => {
                for (bytes, number) in bytes.as_chunks_mut().0.iter_mut().zip(values.map($convert))
                {
                    *bytes = number.to_ne_bytes();
                }
            };
        }
        with_type!(self, Type => write!(|value| value as Type), write!(half::f16::from_f64));
    }
}

impl Element {
    pub fn native(number: Number) -> Self {
        Self { number, big_endian: cfg!(target_endian = "big") }
    }

    /// The whole number in up to eight bytes.
    #[inline]
    pub fn unsigned(bytes: &[u8], big_endian: bool) -> u64 {
        let digit = |sum: u64, &byte: &u8| sum << 8 | u64::from(byte);
        if big_endian { bytes.iter().fold(0, digit) } else { bytes.iter().rfold(0, digit) }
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

    /// Turns numbers from this byte order to this machine's, or back.
    pub fn swap(self, bytes: &mut [u8]) {
        fn reverse<const SIZE: usize>(bytes: &mut [u8]) {
            bytes.as_chunks_mut::<SIZE>().0.iter_mut().for_each(|number| number.reverse());
        }
        match self.size() {
            _ if self == Self::native(self.number) => {}
            2 => reverse::<2>(bytes),
            4 => reverse::<4>(bytes),
            8 => reverse::<8>(bytes),
            _ => {}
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
