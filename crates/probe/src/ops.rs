//! Reduce operations, and the datatypes that each is defined for.

use record::{Class, Datatype, Fault, Rule};

use crate::mpi::{self, Constant, Handle};
use crate::probe::Probe;

#[derive(Clone, Copy)]
enum Family {
    Ordering,
    Arithmetic,
    Logical,
    Bitwise,
    Locating,
    OneSided,
}

static OPS: [(&Constant, &str, Family); 14] = [
    (&mpi::SUM, "MPI_SUM", Family::Arithmetic),
    (&mpi::MAX, "MPI_MAX", Family::Ordering),
    (&mpi::MIN, "MPI_MIN", Family::Ordering),
    (&mpi::PROD, "MPI_PROD", Family::Arithmetic),
    (&mpi::LAND, "MPI_LAND", Family::Logical),
    (&mpi::LOR, "MPI_LOR", Family::Logical),
    (&mpi::LXOR, "MPI_LXOR", Family::Logical),
    (&mpi::BAND, "MPI_BAND", Family::Bitwise),
    (&mpi::BOR, "MPI_BOR", Family::Bitwise),
    (&mpi::BXOR, "MPI_BXOR", Family::Bitwise),
    (&mpi::MAXLOC, "MPI_MAXLOC", Family::Locating),
    (&mpi::MINLOC, "MPI_MINLOC", Family::Locating),
    (&mpi::REPLACE, "MPI_REPLACE", Family::OneSided),
    (&mpi::NO_OP, "MPI_NO_OP", Family::OneSided),
];

/// What the operation needs, if `datatype` is not that. Pairings that MPIs accept beyond the standard, such as
/// the sum of MPI_CHAR, are let through.
fn unmet(family: Family, datatype: &Datatype) -> Option<&'static str> {
    let (class, complex) = (datatype.class()?, datatype.name()?.contains("COMPLEX"));
    let (fits, needs) = match family {
        Family::Ordering => (
            class != Class::Logical && !complex,
            "integers or real numbers",
        ),
        Family::Arithmetic => (class != Class::Logical, "numbers"),
        Family::Logical => (class != Class::Float, "integers or logicals"),
        Family::Bitwise => (class != Class::Float, "integers or bytes"),
        Family::Locating => {
            return (!datatype.is_pair()).then_some("a pair type, such as MPI_DOUBLE_INT");
        }
        Family::OneSided => return None,
    };
    (!fits || datatype.is_pair()).then_some(needs)
}

impl Probe {
    /// The operation's name, or `None` (and a fault) if it cannot reduce `datatype`.
    pub fn op(
        &mut self,
        site: u32,
        handle: Handle,
        datatype: Option<&Datatype>,
    ) -> Option<&'static str> {
        let problem = match OPS.iter().find(|(constant, ..)| constant.get() == handle) {
            None if handle == 0 => {
                "passes a null pointer as the operation. Pass one such as MPI_SUM.".to_owned()
            }
            None if handle == mpi::OP_NULL.get() => {
                "passes MPI_OP_NULL. Pass an operation such as MPI_SUM.".to_owned()
            }
            None => return Some("an operation of its own"),
            Some((_, name, Family::OneSided)) => {
                format!(
                    "reduces with {name}, which is only for one-sided calls. Pass an operation such as MPI_SUM."
                )
            }
            Some(&(_, name, _)) if datatype.is_some_and(|of| of.name().is_none()) => {
                // The standard forbids it, but some MPIs manage.
                let message = format!(
                    "reduces a derived datatype with {name}. Use a predefined datatype, or MPI_Op_create."
                );
                self.fault(site, Fault::Suspect { message });
                return Some(name);
            }
            Some(&(_, name, family)) => {
                match datatype.and_then(|of| Some((of.name()?, unmet(family, of)?))) {
                    Some((of, needs)) => {
                        format!("reduces {of} with {name}, which is defined only for {needs}.")
                    }
                    None => return Some(name),
                }
            }
        };
        self.reject(site, Rule::InvalidArgument, problem)
    }
}
