//! The records' binary form. The probe is compiled apart from the workspace, and serde would triple that build.

use std::sync::Arc;

/// A value with one encoding, so that equal bytes mean an equal value.
pub trait Codec: Sized {
    fn put(&self, out: &mut Vec<u8>);
    /// `None` if the input is cut short or damaged.
    fn take(input: &mut &[u8]) -> Option<Self>;
}

impl Codec for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let (mut value, mut shift) = (0, 0);
        while let [byte, rest @ ..] = *input {
            *input = rest;
            value |= u64::from(byte & 0x7f).checked_shl(shift)?;
            if *byte < 0x80 {
                return Some(value);
            }
            shift += 7;
        }
        None
    }
}

impl Codec for i64 {
    fn put(&self, out: &mut Vec<u8>) {
        (((self << 1) ^ (self >> 63)) as u64).put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        u64::take(input).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }
}

impl Codec for u32 {
    fn put(&self, out: &mut Vec<u8>) {
        u64::from(*self).put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        u64::take(input)?.try_into().ok()
    }
}

impl Codec for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(u64::take(input)? != 0)
    }
}

impl Codec for String {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        out.extend_from_slice(self.as_bytes());
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let length = u64::take(input)? as usize;
        String::from_utf8(input.split_off(..length)?.to_vec()).ok()
    }
}

impl<T: Codec> Codec for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        (0..u64::take(input)?).map(|_| T::take(input)).collect()
    }
}

impl<T: Codec> Codec for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        if bool::take(input)? {
            T::take(input).map(Some)
        } else {
            Some(None)
        }
    }
}

impl<T: Codec> Codec for Arc<T> {
    fn put(&self, out: &mut Vec<u8>) {
        T::put(self, out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        T::take(input).map(Arc::new)
    }
}

/// Declares structs and enums together with their encoding.
macro_rules! coded {
    () => {};
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $ty:ty,)* } $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub struct $name { $($(#[$doc])* pub $field: $ty,)* }

        impl $crate::Codec for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::Codec::take(input)?,)* })
            }
        }
        coded! { $($rest)* }
    };
    ($(#[$meta:meta])* pub enum $name:ident {
        $($(#[$doc:meta])* $variant:ident $({ $($field:ident: $ty:ty),* })?,)*
    } $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$doc])* $variant $({ $($field: $ty),* })?,)* }

        const _: () = {
            enum Tag { $($variant,)* }

            impl $crate::Codec for $name {
                fn put(&self, out: &mut Vec<u8>) {
                    match self {
                        $(Self::$variant $({ $($field),* })? => {
                            out.push(Tag::$variant as u8);
                            $($($field.put(out);)*)?
                        })*
                    }
                }

                fn take(input: &mut &[u8]) -> Option<Self> {
                    let tag = *input.split_off_first()?;
                    $(if tag == Tag::$variant as u8 {
                        return Some(Self::$variant $({ $($field: $crate::Codec::take(input)?),* })?);
                    })*
                    None
                }
            }
        };
        coded! { $($rest)* }
    };
}

#[cfg(test)]
mod tests {
    use crate::{Codec, Need, Record, Snapshot};

    #[test]
    fn a_record_reads_back_and_no_part_of_it_does() {
        let needs = [i64::MIN, -1, 0, 128, i64::MAX].map(|tag| Need::Send {
            comm: 7,
            peer: 1,
            tag,
        });
        let snapshot = Snapshot {
            epoch: u64::MAX,
            site: 300,
            needs: needs.to_vec(),
            any: true,
            polling: false,
            other_threads: false,
            bytes: 0,
            offers: vec![Need::Unknown],
        };
        let record = Record::Waiting { snapshot };
        let mut bytes = Vec::new();
        record.put(&mut bytes);
        assert_eq!(Record::take(&mut &bytes[..]), Some(record));
        assert!((0..bytes.len()).all(|cut| Record::take(&mut &bytes[..cut]).is_none()));
    }
}
