//! What people paste is read as they meant it, or refused.

use gatherboard_rules::{Counts, LayoutForm, parse_array};
use mpi_model::Datatype;
use serde_json::json;

use crate::layout;

#[test]
fn arrays_as_pasted() {
    let spellings = [
        "1 -2 3000",
        "1,-2,3000,",
        "{1,-2,3000}",
        "[1, -2, 3000]",
        "(/1,-2,3000/)",
        "(1, -2, 3000)",
        "[   1   -2 3000]",
        "array([1, -2, 3000])",
        "np.array([1, -2, 3_000], dtype=np.int32)",
        "array([ 1.e+00, -2.e+00,  3.e+03])",
        "array('i', [1, -2, 3000])",
        "[np.int64(1), np.int64(-2), np.int64(3000)]",
        "vec![1, -2, 3000]",
        "int displs[3] = {1, /* next */ -2, 3000L}; // done",
        "integer, dimension(3) :: d = [1_8, -2_int64, &\n 3000] ! done",
        "$1 = {1, -2, 3000}",
        "counts: 1 −2 3000",
        "1\r\n-2\r\n3000\r\n",
        "1\t-2\t3000",
        "[integer :: 1, -2, 3000]",
        "array([1, -2, 3000], shape=(3,), dtype=int32)",
        "\u{feff}1; -2; 3000",
        "      DATA COUNTS /1,-2,3000/",
        "data (c(i), i = 1, 3) / 1, -2, &\n 3000 /",
        "np.array([1,-2,3000], np.int32)",
        "numpy.array([1, -2, 3000], 'i')",
        "std::vector<int> c{1,-2,3000};",
        "std::vector<int> c({1, -2, 3000});",
        "const std::vector<int> c = {1, -2, 3000};",
        "auto c = std::vector<std::int64_t>{1, -2, 3000};",
        "int c[]{1, -2, 3000};",
        "int c[NRANKS] = {1, -2, 3000};",
        "counts: {1, -2, 3000}",
    ];
    for text in spellings {
        assert_eq!(
            parse_array(text),
            Ok(Counts::Flat(vec![1, -2, 3000])),
            "{text}"
        );
    }
    assert_eq!(
        parse_array("{7, 0 <repeats 3 times>}"),
        Ok(Counts::Flat(vec![7, 0, 0, 0]))
    );
    for text in [
        "{{1,2},{3,4}}",
        "[[1 2]\n [3 4]]",
        "array([[1, 2], [3, 4]])",
        "[array([1, 2]), array([3, 4])]",
        "[1,2] [3,4]",
    ] {
        assert_eq!(
            parse_array(text),
            Ok(Counts::PerRank(vec![vec![1, 2], vec![3, 4]])),
            "{text}"
        );
    }
}

#[test]
fn an_array_has_the_entries_that_its_language_gives_it() {
    let cases = [
        ("int counts[4] = {5, 5};", json!([5, 5, 0, 0])),
        ("int displs[4] = {0};", json!([0, 0, 0, 0])),
        ("static int displs[2] = {};", json!([0, 0])),
        ("int *c = new int[3]{7};", json!([7, 0, 0])),
        ("std::array<int, 3> c{5, 5};", json!([5, 5, 0])),
        ("std::vector<int> c(3, 5);", json!([5, 5, 5])),
        ("std::vector<int> d(2);", json!([0, 0])),
        ("int c[2][2] = { {1}, {2, 3} };", json!([[1, 0], [2, 3]])),
        ("int c[2][2] = {{1}};", json!([[1, 0], [0, 0]])),
        ("int c[][2] = {1, 2, 3};", json!([[1, 2], [3, 0]])),
        ("integer :: counts(0:2) = 5", json!([5, 5, 5])),
        ("INTEGER(8), DIMENSION(2) :: C = 5", json!([5, 5])),
        ("counts(1:2) = 5", json!([5, 5])),
        ("DATA COUNTS /1, 3*2/", json!([1, 2, 2, 2])),
        (
            "reshape((/1,2,3,4,5,6/), (/3,2/))",
            json!([[1, 2, 3], [4, 5, 6]]),
        ),
        ("[4]*4", json!([4, 4, 4, 4])),
        ("counts = 2 * [4]", json!([4, 4])),
        ("np.array([0] + [4] * 2, dtype='i')", json!([0, 4, 4])),
        ("[[1]*2]*2", json!([[1, 1], [1, 1]])),
        ("let counts = vec![5; 3];", json!([5, 5, 5])),
    ];
    for (text, entries) in cases {
        assert_eq!(
            parse_array(text).map(|read| json!(read)),
            Ok(entries),
            "{text}"
        );
    }
}

#[test]
fn doubtful_arrays_are_refused() {
    let cases = [
        ("1,000,000", "thousands"),
        ("1.000", "thousands"),
        ("[0 1 ... 8 9]", "left out"),
        ("1.5", "whole"),
        ("[1, 2", "brackets"),
        ("[1, 2)", "brackets"),
        ("range(4)", "`range`"),
        ("np.zeros(4)", "zeros"),
        ("[5]*n", "`n`"),
        ("[1, 2]*4", "Fortran"),
        ("[1, 2] + [3, 4]", "Fortran"),
        ("np.array([5])*4", "`*4`"),
        ("[0]*99999999999", "may hold"),
        ("int c[99999999999] = {0};", "may hold"),
        ("int c[2] = {1, 2, 3};", "declared with 2"),
        ("integer :: c(4) = [1, 2]", "declared with 4"),
        ("int displs[size] = {0};", "size in digits"),
        ("int c[2*2] = {5};", "`2*2`"),
        ("counts(:) = 5", "size in digits"),
        ("int c[2] = {1, 2};\nint d[2] = {0, 1};", "`int d[2]`"),
        ("DATA C /1,2/, D /0,1/", "`2/`"),
        ("{n, n}", "`n`"),
        ("99999999999999999999", "64 bits"),
        ("1e999", "64 bits"),
        ("{0 <repeats 99999999999 times>}", "may hold"),
        ("1 [2]", "outside"),
    ];
    for (text, cause) in cases {
        let error = parse_array(text).unwrap_err();
        assert!(error.message.contains(cause), "{text}: {error}");
    }
    assert!(parse_array(&"[".repeat(100_000)).is_err());
}

#[test]
fn types_as_spelt() {
    let cases = [
        ("int", "MPI_INT"),
        ("MPI.DOUBLE", "MPI_DOUBLE"),
        ("float64", "MPI_DOUBLE"),
        ("np.int64", "MPI_INT64_T"),
        ("mpi_real8", "MPI_REAL8"),
        ("unsigned long long", "MPI_UNSIGNED_LONG_LONG"),
        ("MPI_LONG_LONG_INT", "MPI_LONG_LONG"),
        ("long int", "MPI_LONG"),
        ("MPI_LONG_INT", "MPI_LONG_INT"),
        ("double precision", "MPI_DOUBLE_PRECISION"),
        ("real(kind=8)", "MPI_REAL8"),
        ("integer*8", "MPI_INTEGER8"),
        ("complex(8)", "MPI_COMPLEX16"),
        ("complex*8", "MPI_COMPLEX8"),
        ("complex128", "MPI_C_DOUBLE_COMPLEX"),
        ("<f4", "MPI_FLOAT"),
        ("std::uint8_t", "MPI_UINT8_T"),
    ];
    for (text, name) in cases {
        assert_eq!(Datatype::named(text).unwrap().name(), name, "{text}");
    }
    for text in ["", "MPI_", "i8", "real(3)"] {
        assert!(Datatype::named(text).is_err(), "{text}");
    }
}

#[test]
fn a_form_fills_in_defaults_and_blames_each_field() {
    let form = LayoutForm {
        counts: "{1, 2, 4}".into(),
        ..LayoutForm::default()
    };
    assert_eq!(
        form.parse(),
        Ok(layout(
            json!({"collective": "gatherv", "datatype": "int", "counts": [1, 2, 4], "displs": [0, 1, 3]})
        ))
    );
    let rows = LayoutForm {
        collective: "MPI_Ialltoallv".into(),
        counts: "1 2\n3 4\n".into(),
        ..LayoutForm::default()
    };
    assert_eq!(json!(rows.parse().unwrap().displs), json!([[0, 1], [0, 3]]));
    let wrong = LayoutForm {
        datatype: r#"{"vector": {}}"#.into(),
        displs: "x".into(),
        buffer_len: "-1".into(),
        ..form
    };
    let fields: Vec<String> = wrong
        .parse()
        .unwrap_err()
        .into_iter()
        .map(|error| error.field)
        .collect();
    assert_eq!(fields, ["datatype", "displs", "buffer_len"]);
}
