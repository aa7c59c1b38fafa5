//! Writes a process's files as the probe would, and reads them back.

use std::fs;

use gatherboard_trace_format::elf::ElfFile;
use gatherboard_trace_format::*;
use mpi_model::function::{Function, Role, Side};
use mpi_model::{Buffer, Call, Elements, Rank, ReduceOp, Root, Violation};
use tempfile::TempDir;

fn encoded(records: &[Record]) -> Vec<u8> {
    let mut log = Vec::new();
    for record in records {
        record.encode(&mut log).unwrap();
    }
    log
}

fn read_back(magic: u64, version: u64, log: &[u8]) -> (Vec<Record>, Option<Unreadable>, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("one.status");
    let mut status = Status::default();
    (status[Word::Magic], status[Word::Version]) = (magic, version);
    status[Word::Committed] = log.len() as u64;
    fs::write(&path, status.0.map(u64::to_le_bytes).concat()).unwrap();
    for (number, segment) in log.chunks(SEGMENT_BYTES).enumerate() {
        fs::write(path.with_extension(number.to_string()), segment).unwrap();
    }
    let mut reader = Reader::new(path).deleting(true);
    reader.refresh();
    let records = std::iter::from_fn(|| reader.read()).flatten().collect();
    (records, reader.unreadable, folder)
}

fn samples() -> [Record; 3] {
    let call = Call {
        root: Some(Root::Rank(Rank(2))),
        op: Some(ReduceOp::Max),
        send: Some(Buffer::single(Elements(3), DatatypeId(4))),
        complete: true,
        ..Call::default()
    };
    let fault = Fault::Violation {
        violation: Violation::NullHandle(Role::Datatype(Side::Receive)),
        comm: Some(CommSlot(1)),
    };
    let function = Function::named("MPI_Reduce").unwrap();
    [
        Record::Site {
            function,
            place: PlaceId(300),
        },
        Record::Call {
            id: CallId(5),
            site: SiteId(0),
            stack: StackId(1),
            call: call.into(),
        },
        Record::Fault {
            site: SiteId(0),
            stack: StackId(1),
            fault: fault.into(),
        },
    ]
}

#[test]
fn the_bytes_of_this_version_do_not_change() {
    let version_1: [&[u8]; 3] = [
        b"\x0e\0\0\0\x04\x0aMPI_Reduce\xac\x02",
        &[
            24, 0, 0, 0, 8, 5, 0, 1, 1, 0, 2, 1, 3, 0, 1, 1, 1, 6, 0, 1, 4, 0, 0, 0, 0, 0, 0, 1,
        ],
        &[9, 0, 0, 0, 10, 0, 1, 0, 1, 5, 1, 1, 1],
    ];
    assert_eq!(encoded(&samples()), version_1.concat());
    assert_eq!(read_back(MAGIC, 1, &version_1.concat()).0, samples());
}

#[test]
fn records_cross_segments_and_those_read_are_deleted() {
    let written: Vec<_> = (0..40_000)
        .map(|call| Record::Collective {
            call: CallId(call),
            comm: CommSlot(1),
        })
        .collect();
    let log = encoded(&written);
    let (read, unreadable, folder) = read_back(MAGIC, VERSION, &log);
    assert!(read == written && unreadable.is_none() && log.len() > 2 * SEGMENT_BYTES);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn a_foreign_newer_or_damaged_log_is_not_misread() {
    let mut log = encoded(&samples());
    let outcome = |magic, version, log: &[u8]| {
        let (records, unreadable, _) = read_back(magic, version, log);
        (records.len(), unreadable)
    };
    assert_eq!(outcome(7, VERSION, &log), (0, Some(Unreadable::Foreign)));
    let newer = VERSION + 1;
    assert_eq!(
        outcome(MAGIC, newer, &log),
        (0, Some(Unreadable::Version(newer)))
    );
    let second_tag = encoded(&samples()[..1]).len() + 4;
    log[second_tag] = 100;
    assert_eq!(
        outcome(MAGIC, VERSION, &log),
        (1, Some(Unreadable::Damaged))
    );
}

#[test]
fn a_file_with_another_build_id_is_not_opened() {
    let path = std::env::current_exe().unwrap();
    let mut object = ObjectFile {
        build_id: ElfFile::open(&path).unwrap().build_id().map(Vec::from),
        path: path.to_str().unwrap().into(),
    };
    assert!(ElfFile::open_recorded(&object).is_some());
    object.build_id.as_mut().unwrap()[0] ^= 1;
    assert!(ElfFile::open_recorded(&object).is_none());
}

#[test]
fn a_packed_log_reads_the_same_and_each_changed_byte_is_noticed() {
    let written = Vec::from_iter(samples().into_iter().cycle().take(24_000));
    let log = encoded(&written);
    let (_, _, folder) = read_back(MAGIC, VERSION, &log);
    let path = folder.path().join("one.status");
    for (number, segment) in log.chunks(SEGMENT_BYTES).enumerate() {
        fs::write(path.with_extension(number.to_string()), segment).unwrap();
    }
    let read = || {
        let mut reader = Reader::new(path.clone());
        reader.refresh();
        let records: Vec<_> = std::iter::from_fn(|| reader.read()).flatten().collect();
        (records, reader.unreadable.is_some() || reader.is_behind())
    };
    // As if the process had died while it packed its second segment.
    packed::move_segment(&path, 0, &log[..SEGMENT_BYTES]).unwrap();
    packed::append(&path.with_extension("log"), &[200, 0, 0, 0, 7]).unwrap();
    assert!(read() == (written.clone(), false));
    packed::seal(&path).unwrap();
    assert!(read() == (written.clone(), false));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);

    let sealed = fs::read(path.with_extension("log")).unwrap();
    for at in (0..sealed.len()).step_by(211) {
        let mut damaged = sealed.clone();
        damaged[at] ^= 0x10;
        fs::write(path.with_extension("log"), damaged).unwrap();
        let (records, is_noticed) = read();
        assert!(written.starts_with(&records) && (is_noticed || records == written));
    }
}
