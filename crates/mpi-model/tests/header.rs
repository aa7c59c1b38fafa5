//! Holds the tables of functions and constants against the `mpi.h` of the MPI that `MPICC` names.

use std::collections::{HashMap, HashSet};
use std::process::Command;

use gatherboard_mpi_model::abi::{Abi, Family};
use gatherboard_mpi_model::function::{FUNCTIONS, Function, Kind, Resource, Role, Side};

/// Beside the persistent collectives and the large-count forms, these came with MPI 4.
const NEW_IN_MPI_4: [&str; 11] = [
    "MPI_Isendrecv",
    "MPI_Isendrecv_replace",
    "MPI_Comm_idup_with_info",
    "MPI_Psend_init",
    "MPI_Precv_init",
    "MPI_Session_init",
    "MPI_Session_finalize",
    "MPI_Group_from_session_pset",
    "MPI_Comm_create_from_group",
    "MPI_Intercomm_create_from_groups",
    "MPI_Type_get_contents_c",
];
/// A header need not have these, though its library may.
const OPTIONAL: [&str; 4] = [
    "MPI_Type_hvector",
    "MPI_Type_hindexed",
    "MPI_Type_struct",
    "MPI_Status_c2f",
];

fn compiler() -> Command {
    Command::new(std::env::var("MPICC").unwrap_or("mpicc".into()))
}

fn output(command: &mut Command) -> String {
    let done = command.output().unwrap();
    assert!(done.status.success(), "{done:?}");
    String::from_utf8(done.stdout).unwrap()
}

/// The header after preprocessing, on one line, and the MPI version that it declares.
fn header() -> (String, u32) {
    let text =
        output(compiler().args(["-E", "-P", "-dD", "-include", "mpi.h", "-xc", "/dev/null"]));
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
        (
            c_type.replace(' ', "").replace("MPI_Fint", "int") + array,
            name.to_owned(),
        )
    });
    Some(parameters.collect())
}

/// `None` for a parameter that a trace does not read.
fn c_type(role: Role, large_count: bool) -> Option<&'static str> {
    use Role::*;
    Some(match role {
        Other => return None,
        Count(_) | Blocks | BlockLength if large_count => "MPI_Count",
        Counts(_) | BlockLengths | BlockDispls | BlockOffsets | Sizes | Subsizes | Starts
            if large_count =>
        {
            "const MPI_Count *"
        }
        Displs(_) if large_count => "const MPI_Aint *",
        DispUnit if large_count => "MPI_Aint",
        AddressDispls(_) | BlockOffsets => "const MPI_Aint *",
        Size | TargetDisp => "MPI_Aint",
        Buffer(Side::Send) => "const void *",
        Buffer(_) | Base => "void *",
        Count(_) | Peer(_) | Tag(_) | Root | Length | ErrorCode | Blocks | BlockLength
        | DispUnit | Assert => "int",
        Counts(_) | Displs(_) | BlockLengths | BlockDispls | Sizes | Subsizes | Starts => {
            "const int *"
        }
        Flag | CompletedIndex | CompletedCount | CompletedIndices | FortranStatus => "int *",
        Datatype(_) | OldType | Etype | Filetype => "MPI_Datatype",
        Datatypes(_) | OldTypes => "const MPI_Datatype *",
        CommittedType | InnerTypes | EtypeOut | FiletypeOut => "MPI_Datatype *",
        New(resource) | Freed(resource) => match resource {
            Resource::Comm => "MPI_Comm *",
            Resource::Datatype => "MPI_Datatype *",
            Resource::Group => "MPI_Group *",
            Resource::Op => "MPI_Op *",
            Resource::Window => "MPI_Win *",
            Resource::File => "MPI_File *",
        },
        Op => "MPI_Op",
        Comm => "MPI_Comm",
        Window => "MPI_Win",
        File => "MPI_File",
        Request => "MPI_Request",
        NewRequest | NewPersistentRequest | Requests => "MPI_Request *",
        Session => "MPI_Session *",
        Status | Statuses => "MPI_Status *",
        Message => "MPI_Message *",
        Info => "MPI_Info",
        Infos => "const MPI_Info *",
        Group => "MPI_Group",
        Command | StringTag => "const char *",
        Arguments | Commands => "char **",
        ArgumentLists => "char ***",
    })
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
        "target_rank" => Peer(Target),
        "target_count" => Count(Target),
        "disp_unit" => DispUnit,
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
                    || (function.is_persistent()
                        && !matches!(function.kind, Kind::PointToPoint(_)))
                    || NEW_IN_MPI_4.contains(&&*name);
                assert!(
                    (is_new && version < 4) || OPTIONAL.contains(&&*name),
                    "mpi.h has no {name}"
                );
                continue;
            };
            assert_eq!(function.parameters.len(), declared.len(), "{name}");
            for (parameter, (declared_type, declared)) in function.parameters.iter().zip(&declared)
            {
                let Some(expected) = c_type(parameter.role, large_count) else {
                    continue;
                };
                assert_eq!(
                    expected.replace(' ', ""),
                    *declared_type,
                    "{name}: {declared}"
                );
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
            assert!(
                roles.insert(role) || role == Role::Other,
                "{name}: {role:?}"
            );
        }
    }
}

#[test]
fn each_constant_has_the_value_that_a_program_gets() {
    let (header, _) = header();
    let family = match header.contains("#define MPI_ABI_VERSION") && header.contains("MPI_ABI_Comm")
    {
        true => Family::Standard,
        false if header.contains("#define OPEN_MPI") => Family::OpenMpi,
        false => Family::Mpich,
    };
    // Open MPI's handles are addresses, so the program says which global each of them is.
    let globals = std::cell::RefCell::new(HashMap::new());
    let number_of = |global: &std::ffi::CStr| {
        let number = (1 << 40) + globals.borrow().len();
        globals
            .borrow_mut()
            .insert(number as i64, format!("&{}", global.to_str().unwrap()));
        number
    };
    let mut program = String::from(
        "#include <mpi.h>\n#include <stddef.h>\n#include <stdio.h>\nint main(void) {\n",
    );
    for (name, value) in Abi::new(family, number_of).all() {
        let real = match name {
            "handle_bytes" => "sizeof(MPI_Comm)",
            "status_bytes" => "sizeof(MPI_Status)",
            "source_offset" => "offsetof(MPI_Status, MPI_SOURCE)",
            "tag_offset" => "offsetof(MPI_Status, MPI_TAG)",
            constant => constant,
        };
        let ours = globals
            .borrow()
            .get(&value)
            .cloned()
            .unwrap_or(value.to_string());
        program += &format!("if ((long){real} != (long){ours}) puts(\"{name}\");\n");
    }
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("constants");
    std::fs::write(path.with_extension("c"), program + "}\n").unwrap();
    output(
        compiler()
            .arg(path.with_extension("c"))
            .arg("-o")
            .arg(&path),
    );
    assert_eq!(
        output(&mut Command::new(path)),
        "",
        "these differ in {family:?}"
    );
}
