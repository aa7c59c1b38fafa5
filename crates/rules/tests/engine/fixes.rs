//! The code shown as "the fix" holds the whole fix, loses no data, and reads back.

use gatherboard_rules::{Language, LayoutForm, as_code, check};
use serde_json::{Value, json};

use crate::{layout, report};

fn fix(given: &Value, language: Language) -> String {
    let given = layout(given.clone());
    as_code(&given, &check(&given).unwrap().fixed.unwrap(), language)
}

#[test]
fn a_fix_in_each_language() {
    let given = json!({"collective": "gatherv", "datatype": "int", "counts": [1, 2], "displs": [0, 1], "buffer_len": 2});
    assert_eq!(
        fix(&given, Language::C),
        "/* MPI_Gatherv of MPI_INT */\nint counts[2] = {1, 2};\nint displs[2] = {0, 1};\nsize_t buffer_len = 3;\n"
    );
    assert_eq!(
        fix(&given, Language::Fortran),
        "! MPI_Gatherv of MPI_INT\ninteger :: counts(2) = [1, 2]\ninteger :: displs(2) = [0, 1]\ninteger :: buffer_len = 3\n"
    );
    assert_eq!(
        fix(&given, Language::Python),
        "# MPI_Gatherv of MPI_INT\ncounts = [1, 2]\ndispls = [0, 1]\nbuffer_len = 3\n"
    );
}

#[test]
fn a_fix_shows_the_argument_that_changed() {
    let cases = [
        (json!({"collective": "bcast", "root": 4}), "int root = 0;"),
        (
            json!({"collective": "bcast", "in_place": true}),
            "where the program has MPI_IN_PLACE",
        ),
        (
            json!({"collective": "reduce", "reduce_op": "MPI_BXOR"}),
            "MPI_Op_create(combine, 1, &op);",
        ),
        (
            json!({"collective": "gather", "rank_datatype": "float"}),
            "MPI_Datatype datatype = MPI_FLOAT;",
        ),
        (
            json!({"collective": "scatter", "rank_datatype": "float"}),
            "Every rank passes MPI_DOUBLE",
        ),
        (
            json!({"collective": "gather", "rank_counts": [1, 2, 3, 4]}),
            "Call it in place of MPI_Gather ",
        ),
    ];
    for (mut given, line) in cases {
        (given["datatype"], given["count"], given["ranks"]) = (json!("double"), json!(2), json!(4));
        let code = fix(&given, Language::C);
        assert!(code.contains(line), "{given}\n{code}");
    }
}

#[test]
fn uneven_amounts_are_fixed_by_the_v_form_and_none_is_dropped() {
    let fixed = |collective: &str| {
        json!(report(json!({"collective": collective, "datatype": "int", "count": 2, "ranks": 2, "buffer_len": 4, "rank_counts": [2, 3]})).fixed)
    };
    for (given, answer) in [("gather", "gatherv"), ("allgather", "allgatherv")] {
        assert_eq!(
            fixed(given),
            json!({"collective": answer, "datatype": "MPI_INT", "counts": [2, 3], "displs": [0, 2], "buffer_len": 5, "rank_counts": [2, 3]})
        );
    }
    assert_eq!(
        fixed("alltoall"),
        json!({"collective": "alltoallv", "datatype": "MPI_INT", "counts": [[2, 3], [2, 3]], "displs": [[0, 2], [0, 2]], "buffer_len": 5, "rank_counts": [[2, 2], [3, 3]], "rank_displs": [[0, 2], [0, 3]]})
    );
}

#[test]
fn each_line_of_a_fix_reads_back_in_its_field() {
    let wide = 3_000_000_000i64;
    let layouts = [
        json!({"collective": "gatherv", "datatype": "int", "counts": vec![7; 40], "displs": vec![0; 40], "buffer_len": 2, "root": 40}),
        json!({"collective": "alltoallv", "datatype": "int", "counts": [[1, 2, 3], [4, 5, 6], [7, 8, 9]], "displs": vec![[0; 3]; 3], "buffer_lens": [1, 1, 1]}),
        json!({"collective": "gatherv", "datatype": "char", "counts": [wide, 1], "displs": [0, wide], "buffer_len": 1}),
        json!({"collective": "gather", "datatype": "int", "rank_datatype": "float", "count": 2, "ranks": 2, "rank_buffer_lens": [1, 1]}),
    ];
    for (given, &language) in layouts
        .iter()
        .flat_map(|given| Language::ALL.iter().map(move |language| (given, language)))
    {
        let fixed = report(given.clone()).fixed.unwrap();
        let code = fix(given, language).replace("\n    ", "\r");
        let statements: Vec<&str> = code.split('\n').filter(|line| line.contains('=')).collect();
        assert!(statements.len() >= 3, "{code}");
        let mut form = json!(LayoutForm::from(&fixed));
        for statement in statements {
            let mut words = statement.split([' ', '(', '[']);
            let field = words.find(|word| form.get(word).is_some()).unwrap();
            form[field] = json!(statement.replace('\r', "\n    "));
        }
        let form: LayoutForm = serde_json::from_value(form).unwrap();
        assert_eq!(form.parse(), Ok(fixed), "{code}");
    }
}
