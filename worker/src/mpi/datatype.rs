//! A datatype's description, rebuilt as a real MPI datatype.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;

use ::mpi::ffi;
use anyhow::{Context, Result, ensure};
use mpi_model::{Datatype, Measure, Order};

/// An MPI datatype, freed when dropped. It must not outlive `MPI_Finalize`.
pub struct MpiType {
    handle: ffi::MPI_Datatype,
    derived: bool,
}

/// Whether the library has MPICH's binary interface, as Intel's and Cray's do, rather than Open MPI's.
pub fn is_mpich() -> bool {
    size_of::<ffi::MPI_Datatype>() == size_of::<c_int>()
}

/// The Fortran handles of the predefined types. The `mpi` crate names only a few of them, because
/// in C they are macros.
fn predefined_handles() -> Vec<c_int> {
    // MPICH's handles hold the type's size in their second byte, and its index in the first.
    const MPICH: [u16; 57] = [
        0x0101, 0x0102, 0x0203, 0x0204, 0x0405, 0x0406, 0x0807, 0x0808, 0x0809, 0x040a, 0x080b,
        0x100c, 0x010d, 0x040e, 0x010f, 0x0816, 0x0118, 0x0819, 0x011a, 0x041b, 0x041c, 0x041d,
        0x081e, 0x081f, 0x0820, 0x0821, 0x1022, 0x1023, 0x0427, 0x0828, 0x0829, 0x102a, 0x102b,
        0x202c, 0x012d, 0x022f, 0x0430, 0x0831, 0x0133, 0x0834, 0x1035, 0x2036, 0x0137, 0x0238,
        0x0439, 0x083a, 0x013b, 0x023c, 0x043d, 0x083e, 0x013f, 0x0840, 0x1041, 0x2042, 0x0843,
        0x0844, 0x0845,
    ];
    if !is_mpich() {
        return (1..128).collect();
    }
    let pairs = (0x8c00_0000u32..=0x8c00_0004).map(u32::cast_signed);
    MPICH
        .iter()
        .map(|&low| 0x4c00_0000 | c_int::from(low))
        .chain(pairs)
        .collect()
}

fn predefined(datatype: &Datatype) -> Result<MpiType> {
    static KNOWN: OnceLock<Vec<(Datatype, c_int)>> = OnceLock::new();
    let identify = |fortran: c_int| {
        let (mut name, mut len, mut size) = ([0u8; ffi::MPI_MAX_OBJECT_NAME as usize + 1], 0, 0);
        // SAFETY: Open MPI answers an unused number with a null handle, which is all zeros or
        // MPI_DATATYPE_NULL. Any other is live, and `name` has room for the longest name.
        unsafe {
            let handle = ffi::RSMPI_Type_f2c(fortran);
            if handle != std::mem::zeroed() && handle != ffi::RSMPI_DATATYPE_NULL {
                ffi::MPI_Type_get_name(handle, name.as_mut_ptr().cast(), &mut len);
                ffi::MPI_Type_size(handle, &mut size);
            }
        }
        let datatype =
            Datatype::named(CStr::from_bytes_until_nul(&name).ok()?.to_str().ok()?).ok()?;
        // Open MPI names the optional types that it lacks, and gives them no size.
        (size > 0).then_some((datatype, fortran))
    };
    let known = KNOWN.get_or_init(|| {
        predefined_handles()
            .into_iter()
            .filter_map(identify)
            .collect()
    });
    let (_, fortran) = known
        .iter()
        .find(|(known, _)| known == datatype)
        .with_context(|| format!("This MPI library has no {datatype}. Use another type."))?;
    // SAFETY: the library has just named this handle.
    let handle = unsafe { ffi::RSMPI_Type_f2c(*fortran) };
    Ok(MpiType {
        handle,
        derived: false,
    })
}

fn int(value: i64) -> Result<c_int> {
    c_int::try_from(value).with_context(|| {
        format!("A datatype's constructor takes ints, and {value} does not fit one")
    })
}

fn ints(values: &[i64]) -> Result<Vec<c_int>> {
    values.iter().copied().map(int).collect()
}

fn address(value: i64) -> ffi::MPI_Aint {
    value as ffi::MPI_Aint
}

impl MpiType {
    /// Builds and commits the type. It fails if the library measures it differently from the
    /// `layout` crate, since MPI would then reach bytes that no rule has looked at.
    pub fn new(datatype: &Datatype) -> Result<Self> {
        let expected = datatype.measure()?;
        let mut built = Self::build(datatype)?;
        let found = built.measure();
        ensure!(
            agree(expected, found),
            "This MPI library measures the {datatype} type as {found}, where {expected} was expected. Describe it with other constructors, or state its extent with `resized`."
        );
        if built.derived {
            // SAFETY: the handle is live, and ours alone.
            let code = unsafe { ffi::MPI_Type_commit(&mut built.handle) };
            ensure!(code == 0, "MPI_Type_commit failed");
        }
        Ok(built)
    }

    pub fn raw(&self) -> ffi::MPI_Datatype {
        self.handle
    }

    fn measure(&self) -> Measure {
        let mut m = Measure::default();
        // SAFETY: the handle is live, and each pointer is to a number that MPI may overwrite.
        unsafe {
            ffi::MPI_Type_size_x(self.handle, std::ptr::from_mut(&mut m.size).cast());
            ffi::MPI_Type_get_extent_x(
                self.handle,
                std::ptr::from_mut(&mut m.lb).cast(),
                std::ptr::from_mut(&mut m.extent).cast(),
            );
            ffi::MPI_Type_get_true_extent_x(
                self.handle,
                std::ptr::from_mut(&mut m.true_lb).cast(),
                std::ptr::from_mut(&mut m.true_extent).cast(),
            );
        }
        m
    }

    /// The description must be one that `measure` accepts.
    fn build(datatype: &Datatype) -> Result<Self> {
        if datatype.is_predefined() {
            return predefined(datatype);
        }
        let children = datatype
            .children()
            .map(Self::build)
            .collect::<Result<Vec<_>>>()?;
        let old: Vec<_> = children.iter().map(Self::raw).collect();
        let mut handle = std::mem::MaybeUninit::uninit();
        let new = handle.as_mut_ptr();
        // SAFETY: `measure` has checked that each constructor's arrays are of one length, which is
        // the count passed; they and the children live until the call returns, and success sets `new`.
        unsafe {
            let code = match datatype {
                Datatype::Contiguous { count, .. } => {
                    ffi::MPI_Type_contiguous(int(*count)?, old[0], new)
                }
                Datatype::Vector {
                    count,
                    blocklength,
                    stride,
                    ..
                } => ffi::MPI_Type_vector(
                    int(*count)?,
                    int(*blocklength)?,
                    int(*stride)?,
                    old[0],
                    new,
                ),
                Datatype::Hvector {
                    count,
                    blocklength,
                    stride_bytes,
                    ..
                } => ffi::MPI_Type_create_hvector(
                    int(*count)?,
                    int(*blocklength)?,
                    address(*stride_bytes),
                    old[0],
                    new,
                ),
                Datatype::Indexed {
                    blocklengths,
                    displs,
                    ..
                } => ffi::MPI_Type_indexed(
                    displs.len() as c_int,
                    ints(blocklengths)?.as_ptr(),
                    ints(displs)?.as_ptr(),
                    old[0],
                    new,
                ),
                Datatype::Hindexed {
                    blocklengths,
                    offsets,
                    ..
                } => {
                    let offsets: Vec<_> = offsets.iter().copied().map(address).collect();
                    ffi::MPI_Type_create_hindexed(
                        offsets.len() as c_int,
                        ints(blocklengths)?.as_ptr(),
                        offsets.as_ptr(),
                        old[0],
                        new,
                    )
                }
                Datatype::Struct { fields } => {
                    let counts = fields
                        .iter()
                        .map(|field| int(field.count))
                        .collect::<Result<Vec<_>>>()?;
                    let offsets: Vec<_> =
                        fields.iter().map(|field| address(field.offset)).collect();
                    ffi::MPI_Type_create_struct(
                        old.len() as c_int,
                        counts.as_ptr(),
                        offsets.as_ptr(),
                        old.as_ptr(),
                        new,
                    )
                }
                Datatype::Subarray {
                    sizes,
                    subsizes,
                    starts,
                    order,
                    ..
                } => {
                    ensure!(
                        !subsizes.contains(&0),
                        "MPI takes no subarray with a subsize of 0. Give that rank a count of 0 instead."
                    );
                    let order = if *order == Order::C {
                        ffi::MPI_ORDER_C
                    } else {
                        ffi::MPI_ORDER_FORTRAN
                    };
                    let [sizes, subsizes, starts] = [ints(sizes)?, ints(subsizes)?, ints(starts)?];
                    ffi::MPI_Type_create_subarray(
                        sizes.len() as c_int,
                        sizes.as_ptr(),
                        subsizes.as_ptr(),
                        starts.as_ptr(),
                        order as c_int,
                        old[0],
                        new,
                    )
                }
                Datatype::Resized { lb, extent, .. } => {
                    ffi::MPI_Type_create_resized(old[0], address(*lb), address(*extent), new)
                }
                Datatype::Primitive(_) | Datatype::Pair(_) => {
                    unreachable!("predefined types are not built")
                }
            };
            ensure!(
                code == 0,
                "MPI refused the {datatype} type with error {code}"
            );
            Ok(Self {
                handle: handle.assume_init(),
                derived: true,
            })
        }
    }
}

/// A type with no data has no true bounds, and libraries leave anything in them.
fn agree(a: Measure, b: Measure) -> bool {
    a == b || a.size == 0 && (b.size, b.lb, b.extent) == (0, a.lb, a.extent)
}

impl Drop for MpiType {
    fn drop(&mut self) {
        if self.derived {
            // SAFETY: the handle is live and ours alone. MPI keeps the type for as long as other types or calls use it.
            unsafe { ffi::MPI_Type_free(&mut self.handle) };
        }
    }
}

#[cfg(test)]
mod tests {
    use mpi_model::{Field, Pair, Primitive};

    use super::*;

    struct Random(u64);

    impl Random {
        fn within(&mut self, range: std::ops::Range<i64>) -> i64 {
            self.0 = self
                .0
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            range.start + (self.0 >> 33) as i64 % (range.end - range.start)
        }

        fn list(&mut self, len: i64, range: std::ops::Range<i64>) -> Vec<i64> {
            (0..len).map(|_| self.within(range.clone())).collect()
        }

        fn datatype(&mut self, leaves: &[Datatype], depth: u32) -> Datatype {
            if depth == 0 || self.within(0..5) == 0 {
                return leaves[self.within(0..leaves.len() as i64) as usize].clone();
            }
            let of = Box::new(self.datatype(leaves, depth - 1));
            let (count, blocklength, len) =
                (self.within(0..6), self.within(0..6), self.within(1..4));
            // Open MPI takes a stride of -1 byte to mean none, so `MpiType::new` refuses such a type.
            let unit = of.measure().unwrap().extent;
            let stride = Some(self.within(-5..9))
                .filter(|stride| stride * unit != -1)
                .unwrap_or(2);
            let stride_bytes = Some(self.within(-40..90))
                .filter(|&bytes| bytes != -1)
                .unwrap_or(2);
            match self.within(0..8) {
                0 => Datatype::Contiguous { count, of },
                1 => Datatype::Vector {
                    count,
                    blocklength,
                    stride,
                    of,
                },
                2 => Datatype::Hvector {
                    count,
                    blocklength,
                    stride_bytes,
                    of,
                },
                3 => Datatype::Indexed {
                    blocklengths: self.list(len, 0..4),
                    displs: self.list(len, -5..12),
                    of,
                },
                4 => Datatype::Hindexed {
                    blocklengths: self.list(len, 0..4),
                    offsets: self.list(len, -40..90),
                    of,
                },
                5 => {
                    let field = |_| Field {
                        name: String::new(),
                        offset: self.within(-40..90),
                        count: self.within(0..4),
                        of: self.datatype(leaves, depth - 1),
                    };
                    Datatype::Struct {
                        fields: (0..len).map(field).collect(),
                    }
                }
                6 => {
                    let order = if count % 2 == 0 {
                        Order::C
                    } else {
                        Order::Fortran
                    };
                    Datatype::Subarray {
                        sizes: self.list(len, 5..8),
                        subsizes: self.list(len, 1..4),
                        starts: self.list(len, 0..3),
                        order,
                        of,
                    }
                }
                _ => Datatype::Resized {
                    lb: self.within(-16..16),
                    extent: self.within(-8..60),
                    of,
                },
            }
        }
    }

    /// Runs itself again in a process of its own, since MPI starts only once in each and is set up by the environment.
    #[test]
    fn size_bounds_and_extent_agree_with_the_library() {
        const INSIDE: &str = "GATHERBOARD_TEST_SINGLETON";
        if std::env::var_os(INSIDE).is_none() {
            let settings = [
                (INSIDE, "1"),
                ("OMPI_MCA_ess_singleton_isolated", "1"),
                ("OMPI_MCA_btl", "self"),
                ("OMPI_MCA_pml", "ob1"),
                ("OMPI_MCA_oob_tcp_if_include", "lo"),
            ];
            let mut again = std::process::Command::new(std::env::current_exe().unwrap());
            let output = again
                .arg("size_bounds_and_extent_agree")
                .envs(settings)
                .output()
                .unwrap();
            let text = String::from_utf8_lossy(&output.stdout);
            return assert!(
                output.status.success() && text.contains("1 passed"),
                "{text}{}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
        let _universe = ::mpi::initialize().unwrap();
        let named = Primitive::ALL
            .iter()
            .map(|&primitive| primitive.into())
            .chain(Pair::ALL.iter().map(|&pair| Datatype::Pair(pair)));
        let (leaves, missing): (Vec<_>, Vec<_>) =
            named.partition(|datatype| predefined(datatype).is_ok());
        let optional = [
            "MPI_INTEGER16",
            "MPI_REAL2",
            "MPI_COMPLEX4",
            "MPI_LOGICAL1",
            "MPI_LOGICAL2",
            "MPI_LOGICAL4",
            "MPI_LOGICAL8",
        ];
        assert!(
            missing
                .iter()
                .all(|datatype| optional.contains(&datatype.name())),
            "{missing:?}"
        );
        let mut random = Random(1);
        for datatype in leaves
            .iter()
            .cloned()
            .chain((0..20_000).map(|_| random.datatype(&leaves, 3)))
        {
            let (ours, theirs) = (
                datatype.measure().unwrap(),
                MpiType::build(&datatype).unwrap().measure(),
            );
            assert!(
                agree(ours, theirs),
                "{datatype:?}: {ours:?}, but the library says {theirs:?}"
            );
        }
    }
}
