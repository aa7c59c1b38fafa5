//! The checksum that follows a contribution from its worker to the store.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// CRC-32, as zlib computes it. Those of pieces combine into that of the whole, so it does not
/// depend on where the pieces were cut. In JSON it is eight hexadecimal digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, utoipa::ToSchema)]
#[schema(value_type = String)]
pub struct Checksum(pub u32);

impl Checksum {
    pub fn of(bytes: &[u8]) -> Self {
        Self(crc32fast::hash(bytes))
    }

    /// The checksum of these bytes followed by `len` more, whose checksum is `next`.
    #[must_use]
    pub fn then(self, next: Self, len: u64) -> Self {
        let mut whole = crc32fast::Hasher::new_with_initial(self.0);
        whole.combine(&crc32fast::Hasher::new_with_initial_len(next.0, len));
        Self(whole.finalize())
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

impl Serialize for Checksum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Checksum {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let digits = String::deserialize(deserializer)?;
        let value = u32::from_str_radix(&digits, 16).map_err(serde::de::Error::custom)?;
        Ok(Self(value))
    }
}

#[cfg(test)]
mod tests {
    use super::Checksum;

    #[test]
    fn pieces_combine_into_the_standard_check_value() {
        for cut in 0..=9 {
            let (head, tail) = b"123456789".split_at(cut);
            let whole = Checksum::of(head).then(Checksum::of(tail), tail.len() as u64);
            assert_eq!(whole.to_string(), "cbf43926");
        }
    }
}
