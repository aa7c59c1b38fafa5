//! One value of a binary element, as a number or as text.

use std::borrow::Cow;

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Signed(i64),
    Unsigned(u64),
    Single(f32),
    Double(f64),
    Bool(bool),
    /// A number wider than 64 bits, in decimal.
    Digits(String),
    Text(Cow<'a, str>),
}

impl Value<'_> {
    /// `None` for text.
    #[inline]
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Double(value) => Some(value),
            Self::Single(value) => Some(value.into()),
            Self::Signed(value) => Some(value as f64),
            Self::Unsigned(value) => Some(value as f64),
            Self::Bool(value) => Some(u8::from(value).into()),
            Self::Digits(ref digits) => digits.parse().ok(),
            Self::Text(_) => None,
        }
    }

    /// Appends the value unquoted; a float in the fewest digits that read back to its bits.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        let mut put = |text: &str| out.extend_from_slice(text.as_bytes());
        match self {
            Self::Double(value) => put(zmij::Buffer::new().format(*value)),
            Self::Single(value) => put(zmij::Buffer::new().format(*value)),
            Self::Signed(value) => put(itoa::Buffer::new().format(*value)),
            Self::Unsigned(value) => put(itoa::Buffer::new().format(*value)),
            Self::Bool(value) => put(if *value { "true" } else { "false" }),
            Self::Digits(digits) => put(digits),
            Self::Text(text) => put(text),
        }
    }
}
