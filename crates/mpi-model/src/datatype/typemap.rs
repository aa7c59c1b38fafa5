//! A datatype reduced to what it places where, in the order that MPI sends it.

use super::digest::Digest;
use super::{Datatype, Primitive};
use crate::LayoutError;

/// A datatype's type map, kept as a tree no larger than the type's description.
#[derive(Clone, Debug)]
pub struct Typemap {
    pub node: Node,
    pub(super) digest: Digest,
    /// For each part, the digest of those before it.
    pub(super) before: Vec<Digest>,
}

#[derive(Clone, Debug)]
pub enum Node {
    /// This many values side by side, from offset 0.
    Run(Primitive, i128),
    Parts(Vec<Part>),
}

/// Blocks of one inner type. None of them is empty.
#[derive(Clone, Debug)]
pub struct Part {
    /// Each block's offset in bytes, and its number of copies.
    pub blocks: Vec<(i128, i128)>,
    /// Bytes from one copy to the next.
    pub step: i128,
    pub of: Typemap,
}

impl Typemap {
    pub fn new(datatype: &Datatype) -> Result<Self, LayoutError> {
        datatype.measure()?;
        Self::lower(datatype)
    }

    fn lower(datatype: &Datatype) -> Result<Self, LayoutError> {
        let inner = |of: &Datatype| {
            Ok::<_, LayoutError>((Self::lower(of)?, i128::from(of.measure()?.extent)))
        };
        let listed = |of: Self, step, lengths: &[i64], places: &[i64], unit: i128| {
            let blocks = places
                .iter()
                .zip(lengths)
                .map(|(&at, &n)| (i128::from(at) * unit, n.into()));
            Self::join(vec![Part {
                blocks: blocks.collect(),
                step,
                of,
            }])
        };
        Ok(match datatype {
            Datatype::Primitive(primitive) => Self::run(*primitive, 1),
            Datatype::Pair(pair) => {
                let offsets = [0, pair.index_offset() as i128];
                let part = |(primitive, offset)| Self::run(primitive, 1).part(offset, 1, 0);
                Self::join(pair.parts().into_iter().zip(offsets).map(part).collect())
            }
            Datatype::Contiguous { count, of } => {
                let (of, extent) = inner(of)?;
                of.repeated(*count, extent)
            }
            Datatype::Vector {
                count,
                blocklength,
                stride,
                of,
            } => {
                let (of, extent) = inner(of)?;
                of.repeated(*blocklength, extent)
                    .repeated(*count, i128::from(*stride) * extent)
            }
            Datatype::Hvector {
                count,
                blocklength,
                stride_bytes,
                of,
            } => {
                let (of, extent) = inner(of)?;
                of.repeated(*blocklength, extent)
                    .repeated(*count, (*stride_bytes).into())
            }
            Datatype::Indexed {
                blocklengths,
                displs,
                of,
            } => {
                let (of, extent) = inner(of)?;
                listed(of, extent, blocklengths, displs, extent)
            }
            Datatype::Hindexed {
                blocklengths,
                offsets,
                of,
            } => {
                let (of, extent) = inner(of)?;
                listed(of, extent, blocklengths, offsets, 1)
            }
            Datatype::Struct { fields } => {
                let parts = fields.iter().map(|field| {
                    let (of, extent) = inner(&field.of)?;
                    Ok(of.part(field.offset.into(), field.count, extent))
                });
                Self::join(parts.collect::<Result<_, LayoutError>>()?)
            }
            Datatype::Subarray {
                sizes,
                subsizes,
                starts,
                order,
                of,
            } => {
                let (mut all, mut step) = inner(of)?;
                for axis in order.fastest_first(sizes.len()) {
                    all = Self::join(vec![all.part(
                        i128::from(starts[axis]) * step,
                        subsizes[axis],
                        step,
                    )]);
                    step *= i128::from(sizes[axis]);
                }
                all
            }
            Datatype::Resized { of, .. } => Self::lower(of)?,
        })
    }

    fn run(primitive: Primitive, count: i128) -> Self {
        Self {
            node: Node::Run(primitive, count),
            digest: Digest::of(primitive).repeated(count),
            before: Vec::new(),
        }
    }

    fn part(self, offset: i128, count: i64, step: i128) -> Part {
        Part {
            blocks: vec![(offset, count.into())],
            step,
            of: self,
        }
    }

    fn repeated(self, count: i64, step: i128) -> Self {
        match self.node {
            _ if count == 1 => self,
            Node::Run(primitive, n) if count > 0 && step == n * primitive.size() as i128 => {
                Self::run(primitive, n * i128::from(count))
            }
            _ => Self::join(vec![self.part(0, count, step)]),
        }
    }

    fn join(mut parts: Vec<Part>) -> Self {
        parts.retain_mut(|part| {
            part.blocks.retain(|block| block.1 > 0);
            !part.blocks.is_empty() && part.of.values() > 0
        });
        let (mut digest, mut before) = (Digest::EMPTY, Vec::with_capacity(parts.len()));
        for part in &parts {
            before.push(digest);
            digest = digest.then(
                part.of
                    .digest
                    .repeated(part.blocks.iter().map(|block| block.1).sum()),
            );
        }
        Self {
            node: Node::Parts(parts),
            digest,
            before,
        }
    }

    /// How many primitive values one item holds.
    pub fn values(&self) -> i128 {
        self.digest.len
    }

    /// The runs in `count` items, the first item at `offset` and each `extent` bytes after the
    /// last. Unlike the rules, this costs as much as the data.
    pub fn runs(&self, offset: i128, count: i128, extent: i128) -> Runs<'_> {
        let count = if self.values() == 0 { 0 } else { count };
        Runs {
            stack: vec![Level {
                of: self,
                offset,
                count,
                step: extent,
                part: 0,
                block: 0,
            }],
        }
    }
}

/// Adjacent values of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// In bytes.
    pub offset: i128,
    pub primitive: Primitive,
    pub values: i128,
}

/// Runs in the order that MPI sends them.
pub struct Runs<'a> {
    stack: Vec<Level<'a>>,
}

/// The copies of `of` still to visit, and the place reached in the first of them.
struct Level<'a> {
    of: &'a Typemap,
    offset: i128,
    count: i128,
    step: i128,
    part: usize,
    block: usize,
}

impl Iterator for Runs<'_> {
    type Item = Run;

    fn next(&mut self) -> Option<Run> {
        loop {
            let level = self.stack.last_mut()?;
            let offset = level.offset;
            match &level.of.node {
                _ if level.count <= 0 => self.stack.truncate(self.stack.len() - 1),
                &Node::Run(primitive, n) => {
                    let copies = if level.step == n * primitive.size() as i128 {
                        level.count
                    } else {
                        1
                    };
                    (level.offset, level.count) = (offset + level.step, level.count - copies);
                    return Some(Run {
                        offset,
                        primitive,
                        values: n * copies,
                    });
                }
                Node::Parts(parts) => match parts.get(level.part) {
                    None => {
                        (level.offset, level.count, level.part) =
                            (offset + level.step, level.count - 1, 0)
                    }
                    Some(part) if level.block == part.blocks.len() => {
                        (level.part, level.block) = (level.part + 1, 0)
                    }
                    Some(part) => {
                        let (at, count) = part.blocks[level.block];
                        level.block += 1;
                        self.stack.push(Level {
                            of: &part.of,
                            offset: offset + at,
                            count,
                            step: part.step,
                            part: 0,
                            block: 0,
                        });
                    }
                },
            }
        }
    }
}
