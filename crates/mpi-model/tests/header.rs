//! Holds the table of functions against the `mpi.h` of the MPI that `MPICC` names.

use std::collections::HashSet;
use std::process::Command;

use gatherboard_mpi_model::function::{FUNCTIONS, Function, Kind, Role, Side};

/// Beside the persistent collectives and the large-count forms, these came with MPI 4.
const NEW_IN_MPI_4: [&str; 3] = [
    "MPI_Isendrecv",
    "MPI_Isendrecv_replace",
    "MPI_Comm_idup_with_info",
];

/// The header after preprocessing, on one line, and the MPI version that it declares.
fn header() -> (String, u32) {
    let compiler = std::env::var("MPICC").unwrap_or("mpicc".into());
    let options = ["-E", "-P", "-dD", "-include", "mpi.h", "-xc", "/dev/null"];
    let done = Command::new(compiler).args(options).output().unwrap();
    assert!(done.status.success(), "{done:?}");
    let text = String::from_utf8(done.stdout).unwrap();
    let (_, version) = text.split_once("#define MPI_VERSION ").unwrap();
    let words: Vec<_> = text.split_whitespace().collect();
    (words.join(" "), version[..1].parse().unwrap())
}

/// Each parameter's type, without spaces and with `*` for `[]`, and its name.
fn prototype(header: &str, name: &str) -> Option<Vec<(String, String)>> {
    let (_, rest) = header.split_once(&format!("int {name}("))?;
    let declared = rest.split_once(')')?.0.split(',');
    let parameters = declared.filter(|text| *text != "void").map(|text| {
        let (text, array) = (text.trim().strip_suffix("[]")).map_or((text, ""), |text| (text, "*"));
        let (c_type, name) = text.split_at(text.rfind([' ', '*']).unwrap() + 1);
        (c_type.replace(' ', "") + array, name.to_owned())
    });
    Some(parameters.collect())
}

fn c_type(role: Role, large_count: bool) -> &'static str {
    use Role::*;
    match role {
        Count(_) if large_count => "MPI_Count",
        Counts(_) if large_count => "const MPI_Count *",
        Displs(_) if large_count => "const MPI_Aint *",
        AddressDispls(_) => "const MPI_Aint *",
        Buffer(Side::Send) => "const void *",
        Buffer(_) => "void *",
        Count(_) | Peer(_) | Tag(_) | Root | Length | ErrorCode | Int => "int",
        Counts(_) | Displs(_) | Ints => "const int *",
        Flag | IntsOut | CompletedCount | CompletedIndices => "int *",
        Datatype(_) | OtherDatatype => "MPI_Datatype",
        Datatypes(_) => "const MPI_Datatype *",
        DatatypePointer => "MPI_Datatype *",
        Op => "MPI_Op",
        Comm | OtherComm => "MPI_Comm",
        CommPointer => "MPI_Comm *",
        Request => "MPI_Request",
        NewRequest | NewPersistentRequest | Requests => "MPI_Request *",
        Status | Statuses => "MPI_Status *",
        Message => "MPI_Message *",
        Info => "MPI_Info",
        Infos => "const MPI_Info *",
        Group => "MPI_Group",
        Command | Text => "const char *",
        Arguments | Commands => "char **",
        ArgumentLists | ProgramArguments => "char ***",
    }
}

/// Where one of the standard's names implies a role. It tells apart parameters of one C type.
fn implied_role(name: &str) -> Option<Role> {
    use {Role::*, Side::*};
    Some(match name {
        "sendcount" => Count(Send),
        "recvcount" => Count(Receive),
        "sendcounts" => Counts(Send),
        "recvcounts" => Counts(Receive),
        "sendtype" => Datatype(Send),
        "recvtype" => Datatype(Receive),
        "sendtypes" => Datatypes(Send),
        "recvtypes" => Datatypes(Receive),
        "sendtag" => Tag(Send),
        "recvtag" => Tag(Receive),
        "dest" => Peer(Send),
        "source" => Peer(Receive),
        "root" => Root,
        "flag" => Flag,
        _ => return None,
    })
}

#[test]
fn each_row_has_the_parameters_of_its_prototype() {
    let (header, version) = header();
    for function in FUNCTIONS {
        let large = function.large_count_name().map(|name| (name, true));
        for (name, large_count) in large.into_iter().chain([(function.name.into(), false)]) {
            let Some(declared) = prototype(&header, &name) else {
                let is_new = large_count
                    || (function.is_persistent() && function.kind != Kind::PointToPoint)
                    || NEW_IN_MPI_4.contains(&&*name);
                assert!(is_new && version < 4, "mpi.h has no {name}");
                continue;
            };
            let types = (function.parameters.iter())
                .map(|parameter| c_type(parameter.role, large_count).replace(' ', ""));
            let expected = declared.iter().map(|(c_type, _)| c_type.clone());
            assert_eq!(Vec::from_iter(types), Vec::from_iter(expected), "{name}");
            for (parameter, (_, declared)) in function.parameters.iter().zip(&declared) {
                if let Some(role) = implied_role(declared) {
                    assert_eq!(
                        (parameter.name, parameter.role),
                        (&**declared, role),
                        "{name}"
                    );
                }
            }
        }
    }
}

#[test]
fn no_name_stands_twice_and_no_role_that_a_trace_reads() {
    let mut names = HashSet::new();
    for Function {
        name, parameters, ..
    } in FUNCTIONS
    {
        assert!(names.insert(name), "{name}");
        let mut roles = HashSet::new();
        for role in parameters.iter().map(|parameter| parameter.role) {
            let is_unread = matches!(role, Role::Int | Role::Ints | Role::IntsOut);
            assert!(roles.insert(role) || is_unread, "{name}: {role:?}");
        }
    }
}
