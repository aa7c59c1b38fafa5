//! A datatype as decoded from MPI, and the walk over the values that it names.

use std::ops::ControlFlow;
use std::sync::Arc;

coded! {
    /// All measures are MPI's own, in bytes.
    pub struct Datatype {
        pub size: i64,
        pub lb: i64,
        pub extent: i64,
        pub true_lb: i64,
        pub true_extent: i64,
        pub shape: Shape,
    }

    pub enum Shape {
        Named { name: String },
        /// The stride is in bytes.
        Vector { count: i64, blocklength: i64, stride: i64, of: Arc<Datatype> },
        /// Structs and the indexed kinds. `addressed` ones were given offsets in bytes.
        Blocks { blocks: Vec<Block>, of: Vec<Arc<Datatype>>, addressed: bool },
        Subarray { sizes: Vec<i64>, subsizes: Vec<i64>, starts: Vec<i64>, fortran: bool, of: Arc<Datatype> },
        Resized { of: Arc<Datatype> },
        /// Only its bounds are known.
        Opaque,
    }

    pub struct Block {
        pub offset: i64,
        pub count: i64,
    }

    /// Adjacent values of one kind.
    #[derive(Copy)]
    pub struct Run {
        pub offset: i64,
        pub count: i64,
        pub width: i64,
        pub class: Class,
    }

    #[derive(Copy)]
    pub enum Class {
        Signed,
        Unsigned,
        /// An integer whose sign is the compiler's choice, such as an enum.
        Integer,
        Logical,
        Float,
        /// In a variable; no datatype has one.
        Pointer,
        /// Bytes that may stand for anything.
        Raw,
    }
}

impl Run {
    pub fn end(&self) -> i64 {
        self.offset
            .saturating_add(self.count.saturating_mul(self.width))
    }
}

/// The values in one item of a predefined datatype. A complex number is two floats.
fn parts(name: &str, size: i64) -> (Run, Option<Run>) {
    let name = name.trim_start_matches("MPI_");
    let run = |count: i64, bytes: i64, class| Run {
        offset: 0,
        count,
        width: bytes / count,
        class,
    };
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let class = if has(&["FLOAT", "DOUBLE", "REAL", "COMPLEX"]) {
        Class::Float
    } else if has(&["CHAR", "BYTE", "PACKED"]) {
        Class::Raw
    } else if has(&["BOOL", "LOGICAL"]) {
        Class::Logical
    } else if has(&["UNSIGNED", "UINT"]) {
        Class::Unsigned
    } else if has(&["AINT", "OFFSET", "COUNT"]) {
        Class::Integer
    } else if has(&["INT", "LONG", "SHORT"]) {
        Class::Signed
    } else {
        Class::Raw
    };
    if is_value_and_index(name) {
        let index = Run {
            offset: (size - 4).max(4),
            ..run(1, 4, Class::Signed)
        };
        return (run(1, size - 4, class), Some(index));
    }
    let count = (1 + i64::from(name.starts_with('2'))) * (1 + i64::from(name.contains("COMPLEX")));
    (
        if class == Class::Raw {
            run(size.max(1), size, class)
        } else {
            run(count, size, class)
        },
        None,
    )
}

fn is_value_and_index(name: &str) -> bool {
    matches!(
        name,
        "FLOAT_INT" | "DOUBLE_INT" | "LONG_INT" | "SHORT_INT" | "LONG_DOUBLE_INT"
    )
}

type Visit<'a> = dyn FnMut(Run, &str) -> ControlFlow<()> + 'a;

impl Datatype {
    /// Its items leave no gap, within or between them.
    pub fn is_solid(&self) -> bool {
        self.size == self.true_extent && self.size == self.extent
    }

    pub fn name(&self) -> Option<&str> {
        match &self.shape {
            Shape::Named { name } => Some(name),
            _ => None,
        }
    }

    /// The kind of value in a predefined datatype; for a pair, of its first.
    pub fn class(&self) -> Option<Class> {
        self.name().map(|name| parts(name, self.size).0.class)
    }

    /// Whether this is one of the pairs that MPI_MINLOC and MPI_MAXLOC take.
    pub fn is_pair(&self) -> bool {
        let name = self.name().unwrap_or_default().trim_start_matches("MPI_");
        name.starts_with('2') || is_value_and_index(name)
    }

    /// Whether its offsets could be the distances between separate variables.
    pub fn is_addressed(&self) -> bool {
        match &self.shape {
            Shape::Blocks { addressed, of, .. } => {
                *addressed || of.iter().any(|of| of.is_addressed())
            }
            Shape::Vector { stride, of, .. } => {
                of.is_addressed() || stride.checked_rem(of.extent) != Some(0)
            }
            Shape::Subarray { of, .. } | Shape::Resized { of } => of.is_addressed(),
            Shape::Named { .. } | Shape::Opaque => false,
        }
    }

    /// Visits, in order, the values of `count` items at `offset`, each with the name of its predefined datatype.
    /// Breaks if `visit` does, or at an opaque part.
    pub fn walk(&self, offset: i64, count: i64, visit: &mut Visit) -> ControlFlow<()> {
        if self.size == 0 || count == 0 {
            return ControlFlow::Continue(());
        }
        let step = |from: i64, index: i64, by: i64| from.wrapping_add(index.wrapping_mul(by));
        let mut items = (0..count).map(|item| step(offset, item, self.extent));
        match &self.shape {
            Shape::Named { name } => match parts(name, self.size) {
                (run, None) => visit(
                    Run {
                        offset,
                        count: run.count.saturating_mul(count),
                        ..run
                    },
                    name,
                ),
                (value, Some(index)) => items.try_for_each(|at| {
                    visit(
                        Run {
                            offset: at,
                            ..value
                        },
                        name,
                    )?;
                    visit(
                        Run {
                            offset: at.wrapping_add(index.offset),
                            ..index
                        },
                        name,
                    )
                }),
            },
            Shape::Vector {
                count,
                blocklength,
                stride,
                of,
            } => items.try_for_each(|at| {
                (0..*count)
                    .try_for_each(|block| of.walk(step(at, block, *stride), *blocklength, visit))
            }),
            Shape::Blocks { blocks, of, .. } => items.try_for_each(|at| {
                let mut blocks = blocks.iter().zip(of.iter().cycle());
                blocks.try_for_each(|(block, of)| {
                    of.walk(at.wrapping_add(block.offset), block.count, visit)
                })
            }),
            Shape::Subarray {
                sizes,
                subsizes,
                starts,
                fortran,
                of,
            } => {
                let mut axes: Vec<usize> = (0..sizes.len()).collect();
                if !fortran {
                    axes.reverse();
                }
                let rows: i64 = axes[1..].iter().map(|&axis| subsizes[axis]).product();
                items.try_for_each(|item| {
                    (0..rows).try_for_each(|mut row| {
                        let mut at = step(item, starts[axes[0]], of.extent);
                        let mut stride = sizes[axes[0]] * of.extent;
                        for &axis in &axes[1..] {
                            at = step(at, starts[axis] + row % subsizes[axis], stride);
                            row /= subsizes[axis];
                            stride *= sizes[axis];
                        }
                        of.walk(at, subsizes[axes[0]], visit)
                    })
                })
            }
            Shape::Resized { of } => items.try_for_each(|at| of.walk(at, 1, visit)),
            Shape::Opaque => ControlFlow::Break(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sized(size: i64, extent: i64, shape: Shape) -> Datatype {
        Datatype {
            size,
            lb: 0,
            extent,
            true_lb: 0,
            true_extent: extent,
            shape,
        }
    }

    fn bytes(datatype: &Datatype, count: i64) -> Vec<(i64, i64)> {
        let mut seen = Vec::new();
        let _ = datatype.walk(0, count, &mut |run, _| {
            seen.push((run.offset, run.end()));
            ControlFlow::Continue(())
        });
        seen
    }

    #[test]
    fn pairs_skip_their_padding() {
        let pair = sized(
            6,
            8,
            Shape::Named {
                name: "MPI_SHORT_INT".into(),
            },
        );
        assert_eq!(bytes(&pair, 2), [(0, 2), (4, 8), (8, 10), (12, 16)]);
    }

    #[test]
    fn a_subarray_is_walked_in_its_own_order() {
        let of = Arc::new(sized(
            4,
            4,
            Shape::Named {
                name: "MPI_INT".into(),
            },
        ));
        let corner = |fortran| {
            let (sizes, subsizes, starts) = (vec![3, 4], vec![2, 2], vec![1, 2]);
            sized(
                16,
                48,
                Shape::Subarray {
                    sizes,
                    subsizes,
                    starts,
                    fortran,
                    of: of.clone(),
                },
            )
        };
        assert_eq!(bytes(&corner(false), 1), [(24, 32), (40, 48)]);
        assert_eq!(bytes(&corner(true), 1), [(28, 36), (40, 48)]);
    }
}
