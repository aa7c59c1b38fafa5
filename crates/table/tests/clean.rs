//! Every way of saving a table gives the clean file's bytes, or a refusal that says why.

mod common;

use std::io::Cursor;

use gatherboard_table::{
    Format, MAX_ROW_BYTES,
    clean::{CleanError, Cleaned, clean},
    dialect::Overrides,
    records,
};
use proptest::prelude::*;

fn run(bytes: &[u8], format: Format, dialect: &str) -> Result<Cleaned<Vec<u8>>, CleanError> {
    let overrides: Overrides = serde_json::from_str(&format!("{{{dialect}}}")).unwrap();
    clean(&mut Cursor::new(bytes), format, &overrides, || {
        Ok(Vec::new())
    })
}

/// The clean text, or the refusal.
fn outcome(bytes: &[u8], dialect: &str) -> String {
    match run(bytes, Format::Csv, dialect) {
        Ok(cleaned) => String::from_utf8(cleaned.copy.unwrap_or(bytes.to_vec())).unwrap(),
        Err(error) => error.to_string(),
    }
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn clean_files_are_not_copied() {
    for text in [
        "id,name\n007, Zoë \n\"8\",\"a, \"\"b\"\"\r\nc\"\n9,5\" disk\n",
        "a,b\n",
        "value\n1\n2\n",
        ",x,y\n0,1,\n1,2,\n",
        "a,b,\n1,2,3\n4,5,6\n",
        "name,\nbob,x\nal,y\n",
        "name,,\nbob,n/a,\"\"\nal,1,2\ncy,3,4\ndi,5,x\n",
        "a,b\n\"1,5\",\"2,5\"\n",
        "value\n\"1,5\"\n\"\"\n",
        "id,tags\n1,a;b;c\n2,d;e;f\n",
        "command\nls|wc\ncat|sort\n",
        "a|b,c\n1|2,3\n",
        "note\nplain\nx;y\n",
        "1,2\n3,4\n",
        "# x,y\n1,2\n3,4\n",
        "id,code\n1,\"a;b\n1;2\n3;4\n5;6\"\n",
        "год,城市\n2024,北京\n",
    ] {
        let cleaned = run(text.as_bytes(), Format::Csv, "")
            .unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert!(
            cleaned.copy.is_none() && cleaned.detected.is_clean(),
            "{text:?}: {cleaned:?}"
        );
    }
}

#[test]
fn saved_forms_give_the_clean_bytes() {
    let table = "id,x\n007,1.5\n8,2\n";
    for (saved, expected) in [
        ("id,x\r007,1.5\r8,2\r", table),
        ("id,x\r\r\n007,1.5\r\r\n8,2\r\r\n", table),
        ("\n\nid,x\n007,1.5\n  \n,\n8,2\n,\n\x1a", table),
        ("sep=;\r\nid;x\r\n007;1,5\r\n8;2", table),
        ("\"sep=,\"\nid,x\n007,1.5\n8,2\n", table),
        ("id|x\n007|1.5\n8|2\n", table),
        ("Results\nid,x\n007,1.5\n8,2\n", table),
        ("Results;\n;\nid;x\n007;1,5\n8;2\n", table),
        ("Results, run 3, final\nid,x\n007,1.5\n8,2\n", table),
        ("Results, final\n\nid;x\n007;1,5\n8;2\n", table),
        ("# one\n# two\n# three\n# four\nid,x\n007,1.5\n8,2\n", table),
        (
            "Exported,today,\nBy,me,\n,,\na,b,c\n1,2,3\n",
            "a,b,c\n1,2,3\n",
        ),
        ("People\nname,city\nAl,Rome\n", "name,city\nAl,Rome\n"),
        (
            "Output\n\nland,2019,2020\nDE,1,2\n",
            "land,2019,2020\nDE,1,2\n",
        ),
        ("Readings\n\"\"\nvalue\n1\n2\n", "value\n1\n2\n"),
        ("# By: me\n# On: Monday\nvalue\n1\n2\n", "value\n1\n2\n"),
        ("# Monday, 9:00\nid,x\n007,1.5\n8,2\n", table),
        ("Readings\n\nvalue\n1\n2\n", "value\n1\n2\n"),
        ("Readings, May\n\nvalue\n1\n2\n", "value\n1\n2\n"),
        ("value\n1,5\n2\n-0,25\n", "value\n1.5\n2\n-0.25\n"),
        ("Readings\n\nvalue\n1,5\n2,5\n", "value\n1.5\n2.5\n"),
        (
            "a;b\n\"x;y\";p, q\n\"kept\";5\" a,b\n",
            "a,b\nx;y,\"p, q\"\n\"kept\",\"5\"\" a,b\"\n",
        ),
        (
            "a;b\n1.234,5;1\u{a0}234,5\n12.000;1,5E-3\n",
            "a,b\n1234.5,1234.5\n12000,1.5E-3\n",
        ),
        ("x;y\n1,234;n/a\n2,345;0,5\n", "x,y\n1.234,n/a\n2.345,0.5\n"),
        ("x\ty\n1,234\t0.5\n", "x,y\n\"1,234\",0.5\n"),
        (
            "x;list;note;host\n0,5;1,2;1,5;192.168.100.200\n1;3,4,5;hi;192.168.100.201\n",
            "x,list,note,host\n0.5,\"1,2\",\"1,5\",192.168.100.200\n1,\"3,4,5\",hi,192.168.100.201\n",
        ),
    ] {
        assert_eq!(outcome(saved.as_bytes(), ""), expected, "{saved:?}");
    }
}

#[test]
fn a_doubt_names_its_line_and_the_option_that_settles_it() {
    let rare = format!("id\tn\n{}x\t1,2\n", "x\t7\n".repeat(5000));
    for (saved, says, dialect, settled) in [
        (
            &b"a;b\nx;5\ny;1,234\n"[..],
            "Line 3 has `1,234`",
            r#""decimal": ",""#,
            "a,b\nx,5\ny,1.234\n",
        ),
        (
            b"a;b\nx;1,234\n",
            "Line 2 has `1,234`",
            r#""decimal": ".""#,
            "a,b\nx,\"1,234\"\n",
        ),
        (
            b"a;b\n0,5;12.000\n",
            "Line 2 has `12.000`",
            r#""decimal": ",""#,
            "a,b\n0.5,12000\n",
        ),
        (
            b"a;b\nx;1,5\ny;2.5\n",
            "Line 3 has `2.5`",
            r#""decimal": ",""#,
            "a,b\nx,1.5\ny,2.5\n",
        ),
        (
            b"l, m;b\n1,5;2\n",
            "Line 1 could have commas or semicolons",
            r#""delimiter": ";""#,
            "\"l, m\",b\n1.5,2\n",
        ),
        (
            b"My run\nx\n1\n2\n",
            "Line 1 could be the header",
            r#""skip_lines": 1"#,
            "x\n1\n2\n",
        ),
        (
            b"tags\na;b\nc;d\n",
            "Line 1 could be the header",
            r#""skip_lines": 0"#,
            "tags\na;b\nc;d\n",
        ),
        (
            b"tags\na;b\nc;d\n",
            "Line 1 could be the header",
            r#""skip_lines": 1"#,
            "a,b\nc,d\n",
        ),
        (
            b"a,b\n1,2,3\n4,5,6\n",
            "Line 2 has 3 fields, but the header has 2",
            r#""skip_lines": 1"#,
            "1,2,3\n4,5,6\n",
        ),
        (
            b"pos\tAF\tAD\n100\t0.5\t12,10\n",
            "Line 2 has `0.5` with a decimal point, but line 2 has `12,10`",
            r#""decimal": ".""#,
            "pos,AF,AD\n100,0.5,\"12,10\"\n",
        ),
        (
            b"x;version\n0,5;1.10\n1;2.0\n",
            "Line 2 has `1.10` with a decimal point",
            r#""decimal": ",""#,
            "x,version\n0.5,1.10\n1,2.0\n",
        ),
        (
            rare.as_bytes(),
            "Line 5002 has `1,2` in a column of mostly whole numbers",
            r#""decimal": ".""#,
            &rare.replace("1,2", "\"1,2\"").replace('\t', ","),
        ),
        (
            b"name,,\nbob,x,y\nal,z,w\n",
            "Line 1 could be the header",
            r#""skip_lines": 0"#,
            "name,,\nbob,x,y\nal,z,w\n",
        ),
        (
            b"id\tsite\n1\tRome\n2\t\"\n3\t\"\n",
            "Line 3 has a `\"` that could be text",
            r#""quotes": false"#,
            "id,site\n1,Rome\n2,\"\"\"\"\n3,\"\"\"\"\n",
        ),
        (
            b"id;site\r\n1;Rome\r\n2;\"\r\n3;\"\r\n",
            "Line 3 has a `\"` that could be text",
            r#""quotes": true"#,
            "id,site\n1,Rome\n2,\"\n3;\"\n",
        ),
        (
            b"a\tb\tc\n1\tx\ty\n2\t\"\t\"\n",
            "Line 3 has a `\"` that could be text",
            r#""quotes": false"#,
            "a,b,c\n1,x,y\n2,\"\"\"\",\"\"\"\"\n",
        ),
        (
            b"id,site\n1,Rome\n2,\"\n",
            "Line 3 opens a quote",
            r#""quotes": false"#,
            "id,site\n1,Rome\n2,\"\"\"\"\n",
        ),
        (
            b"\x74\x5e,\0x\0\n\0\xe9\0,\0y\0\n\0",
            "Line 1 holds a zero byte",
            r#""encoding": "utf-16le""#,
            "年,x\né,y\n",
        ),
        (
            b"a\n\xc3\xa9\n\xe9\n",
            "Line 3 is not UTF-8",
            r#""encoding": "latin-1""#,
            "a\nÃ©\né\n",
        ),
    ] {
        let (refusal, option) = (outcome(saved, ""), dialect.split('"').nth(1).unwrap());
        assert!(
            refusal.starts_with(says) && refusal.contains(&format!("input.dialect.{option}")),
            "{refusal}"
        );
        assert_eq!(outcome(saved, dialect), settled);
    }
}

#[test]
fn broken_files_are_refused_with_the_cause() {
    let long = format!("a\n1\n{}\n", "x".repeat(MAX_ROW_BYTES));
    let late = format!("a,b\n{}1\n", "\"x\ny\",2\n".repeat(100_000));
    for (saved, says) in [
        (&b""[..], "The file has no header"),
        (b"\n ,\n", "The file has no header"),
        (b"a,b\n1,2\n3,\"4\n5,6\n", "Line 3 opens a quote"),
        (b"\"a,b\n1,2\n", "Line 1 opens a quote"),
        (b"name\nSmith, J\nDoe, K\n", "Line 2 has 2 fields"),
        (
            b"a;b\n1\n2\n3\n",
            "Line 2 has 1 field, but the header has 2 (with semicolons",
        ),
        (b"\xD0\xCF\x11\xE0....", "The file is an .xls workbook"),
        (b"\xff\xfea\0\n\0\0\xd8\n\0", "Line 2 is not valid UTF-16LE"),
        (
            long.as_bytes(),
            "Line 3 starts a row longer than the limit of 16 MiB",
        ),
        (late.as_bytes(), "Line 200002 has 1 field"),
    ] {
        let refusal = outcome(saved, "");
        assert!(refusal.starts_with(says), "{says}: {refusal:.200}");
    }
}

#[test]
fn the_sentence_says_what_was_found() {
    let cleaned = run(b"Titel\r\n\r\na;b\r\n\r\n\xe4;1,5\r\n", Format::Csv, "").unwrap();
    assert_eq!(
        cleaned.detected.sentence(),
        "Read as windows-1252 with semicolons between cells, decimal commas and CRLF or CR line ends; skipped 2 lines at the top and 1 empty row."
    );
}

/// The messages of a table's changes, each after `warning: ` if it is in doubt.
fn changes(saved: &[u8], dialect: &str) -> String {
    let changes = run(saved, Format::Csv, dialect).unwrap().changes;
    let messages = changes.iter().map(|change| {
        let lead = if change.is_doubtful { "warning: " } else { "" };
        format!("{lead}{}\n", change.message)
    });
    messages.collect()
}

#[test]
fn each_change_is_told_with_its_first_place() {
    assert_eq!(
        changes(b"Titel\r\n\r\na;b\r\nx;2\r\n;\r\nK\xe4se;1,5", ""),
        "It was converted from windows-1252 to UTF-8: on line 6, the first cell affected reads `Käse`. If that is wrong, name the file's encoding with `--encoding`.
Skipped 2 lines at the top: line 1 was `Titel`. `--skip-lines` sets how many.
Commas replaced the semicolons between cells: on line 3, `a;b` became `a,b`.
Decimal commas became points: on line 6, `1,5` became `1.5`. `--decimal .` leaves them.
Dropped 1 empty row, first line 5, `;`.
CRLF or CR line ends became LF, first on line 3.
A newline was added to end line 6.
"
    );
}

#[test]
fn a_change_that_could_be_wrong_is_a_warning_until_an_option_settles_it() {
    let saved_as = |encoding: &'static encoding_rs::Encoding, text| encoding.encode(text).0;
    let polish = saved_as(
        encoding_rs::WINDOWS_1250,
        "id,miasto\n1,Łódź\n2,Białystok\n3,Częstochowa\n",
    );
    let turkish = saved_as(
        encoding_rs::WINDOWS_1254,
        "id,il\n1,Eskişehir\n2,Diyarbakır\n3,Muğla\n",
    );
    let russian = saved_as(encoding_rs::WINDOWS_1251, "id,text\n1,Привет всем\n");
    for (saved, says, dialect, holds) in [
        (
            &polish[..],
            "`£ódŸ` on line 2 reads `Łódź`",
            r#""encoding": "windows-1250""#,
            "Łódź",
        ),
        (
            &turkish,
            "`--encoding windows-1254`",
            r#""encoding": "windows-1254""#,
            "Muğla",
        ),
        (
            &russian,
            "`--encoding windows-1251`",
            r#""encoding": "cp1251""#,
            "Привет",
        ),
        (
            b"pos\tAD\n100\t12,10\n",
            "`12,10` became `12.10`",
            r#""decimal": ".""#,
            "\"12,10\"",
        ),
        (
            b"a\tb\n1\t\"Hi, you\" she said\n",
            "could be text",
            r#""quotes": false"#,
            r#""""Hi, you"" she said""#,
        ),
        (
            b"name,,\nbob,x,y\nal,3,4\n",
            "line 1 was `name,,`",
            r#""skip_lines": 0"#,
            "name,,\n",
        ),
        (
            b"1,2,3\nx,y\n4,5\n",
            "line 1 was `1,2,3`",
            r#""skip_lines": 1"#,
            "x,y\n",
        ),
        (
            b"xy\n1,2\n3,4\n",
            "`1,2` became `1.2`",
            r#""decimal": ",""#,
            "3.4\n",
        ),
        (
            b"tags\na,b\nc,d\n",
            "line 1 was `tags`",
            r#""skip_lines": 1"#,
            "a,b\nc,d\n",
        ),
        (
            b"##v4\n#CHROM\tPOS\ns1\t130\n",
            "line 1 was `##v4`",
            r#""skip_lines": 1"#,
            "s1,130",
        ),
        (
            b"id\tsize\n1\t\"big\n2\t5\"\n",
            "On line 2, `1\\t\"big",
            r#""quotes": false"#,
            "\n2,5\"\n",
        ),
    ] {
        let told = changes(saved, "");
        let first = told.lines().next().unwrap();
        assert!(
            first.starts_with("warning: ") && first.contains(says),
            "{told}"
        );
        assert!(!changes(saved, dialect).contains("warning: "), "{says}");
        assert!(outcome(saved, dialect).contains(holds), "{says}");
    }
}

#[test]
fn western_text_is_never_decoded_by_a_guess() {
    for text in ["item,price\ntea,£5\n", "size\n5 µm\n", "name\nZoë\nJosé\n"] {
        assert_eq!(outcome(&encoding_rs::WINDOWS_1252.encode(text).0, ""), text);
    }
    for sure in [
        &b"name\nZo\xeb\nJos\xe9\n"[..],
        b"a\tb\n1\t0,05\n",
        b"Title\na,b\n1,2\n",
    ] {
        assert!(
            !changes(sure, "").contains("warning: "),
            "{}",
            changes(sure, "")
        );
    }
}

#[test]
fn verbatim_lines_are_the_files_own_bytes() {
    let saved = b"\xef\xbb\xbfa\tb\r\n\r\n\xe9\t1,5";
    let cleaned = run(saved, Format::Lines, r#""verbatim": true"#).unwrap();
    assert!(cleaned.copy.is_none() && cleaned.changes.is_empty());
    let offsets = cleaned
        .index
        .offsets(&mut Cursor::new(saved), &[0, 1, 2, 3]);
    assert_eq!(offsets.unwrap(), [0, 8, 10, 15]);
}

#[test]
fn lines_keep_their_blanks_quotes_and_unknown_bytes() {
    let lines = |bytes: &[u8]| run(bytes, Format::Lines, "").unwrap();
    let cleaned = lines(b"\xef\xbb\xbfsep=;\r\n\r\n\"1,5;\r\nlast");
    assert_eq!(
        (cleaned.copy.unwrap(), cleaned.index.rows),
        (b"sep=;\n\n\"1,5;\nlast\n".to_vec(), 4)
    );
    assert!(lines(b"\xc3\xa9\n\xcf\xf0\n10%\r20%\n").copy.is_none());
    let told = run(
        b"\xcf\xf0\xe8\xe2\n",
        Format::Lines,
        r#""encoding": "utf-8""#,
    );
    assert!(told.unwrap().copy.is_none());
    assert_eq!(lines(b"").index.rows, 0);
}

#[test]
fn the_index_finds_every_row_of_a_file_of_many_windows() {
    let rows: Vec<String> = (0..60_000)
        .map(|row| format!("{row},\"é\n{}\"\n", "€".repeat(row % 9)))
        .collect();
    let text = format!("n,text\n{}", rows.concat());
    let latin = encoding_rs::WINDOWS_1252
        .encode(&text.replace('€', "€ "))
        .0
        .into_owned();
    assert_eq!(outcome(&latin, ""), text.replace('€', "€ "));
    for saved in [
        text.clone().into_bytes(),
        utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
    ] {
        let cleaned = run(&saved, Format::Csv, "").unwrap();
        assert!(cleaned.copy.unwrap_or(saved) == text.as_bytes());
        let wanted: Vec<u64> = (0..=60_000).rev().collect();
        let offsets = cleaned
            .index
            .offsets(&mut Cursor::new(&text), &wanted)
            .unwrap();
        let lengths = offsets
            .windows(2)
            .rev()
            .map(|pair| (pair[0] - pair[1]) as usize);
        assert!(lengths.eq(rows.iter().map(String::len)));
        assert_eq!((offsets[60_000], cleaned.index.header_bytes), (7, 7));
    }
}

/// Over 4 MiB, with `middle` after the first 40,000 of its 80,000 rows.
fn large_table(middle: &str) -> String {
    let half = String::from_iter((10_000..50_000).map(|row| format!("{row},{}\n", "é".repeat(25))));
    format!("n,text\n{half}{middle}{half}")
}

#[test]
fn a_large_file_has_the_same_rows_wherever_its_halves_meet() {
    // Cut inside it, each half of this cell would pass for rows of the table.
    let quoted = format!("0,\"{}0,\"\"x\"\n", "1,a\n".repeat(500));
    for middle in ["", "0,é\n", &quoted] {
        let text = large_table(middle);
        for format in [Format::Csv, Format::Lines] {
            let cleaned = run(text.as_bytes(), format, "").unwrap();
            let ends = records::iter(format, text.as_bytes()).scan(0, |end, record| {
                *end += record.len() as u64;
                Some(*end)
            });
            let header = usize::from(format == Format::Csv);
            let starts = Vec::from_iter([0].into_iter().chain(ends).skip(header));
            let all = Vec::from_iter(0..=cleaned.index.rows);
            let found = cleaned.index.offsets(&mut Cursor::new(&text), &all);
            assert!(cleaned.copy.is_none() && found.unwrap() == starts);
        }
    }
}

#[test]
fn either_half_of_a_large_file_is_cleaned_or_refused_at_its_line() {
    let table = large_table("");
    let with = |row: &str, line: usize| {
        let mut lines = Vec::from_iter(table.split_inclusive('\n'));
        lines.insert(line - 1, row);
        outcome(lines.concat().as_bytes(), "")
    };
    for line in [30_000, 70_000] {
        assert!(with("\n", line) == table);
        let refusal = with("1,2,3\n", line);
        assert!(refusal.contains(&format!("ine {line} ")), "{refusal}");
    }
}

proptest! {
    #![proptest_config(common::seeded(600))]

    #[test]
    fn any_mix_of_forms_gives_the_clean_bytes(
        rows in prop::collection::vec((0u32..999, "[a-c]([a-c,;\t\"\n ]{1,3}[é€]?){0,3}", -9999i32..9999), 1..8),
        delimiter in prop::sample::select(vec![",", ";", "\t"]),
        top in 0..4,
        encoding in 0..5,
        [decimal_commas, crlf, empty_rows, cut] in any::<[bool; 4]>(),
    ) {
        let save = |delimiter: &str, decimal: &str, between: &str| {
            let mut text = ["id", "note", "mass\n"].join(delimiter);
            for (id, note, mass) in &rows {
                let quoted = note.contains(delimiter) || note.contains(['"', '\n']);
                let note = if quoted { format!("\"{}\"", note.replace('"', "\"\"")) } else { note.clone() };
                text += between;
                text += &[format!("{id:03}"), note, format!("{mass}{decimal}25\n")].join(delimiter);
            }
            text
        };
        let padding = format!("{delimiter}{delimiter}\n");
        let top = match top {
            0 => String::new(),
            1 => format!("sep={delimiter}\n"),
            2 => "Masses\n".into(),
            _ => format!("Masses in May{padding}{padding}"),
        };
        let decimal = if decimal_commas && delimiter != "," { "," } else { "." };
        let mut text = top + &save(delimiter, decimal, if empty_rows { &padding } else { "" });
        if cut {
            text.pop();
        }
        if crlf {
            text = text.replace('\n', "\r\n");
        }
        let saved = match encoding {
            0 => text.clone().into_bytes(),
            1 => format!("\u{feff}{text}").into_bytes(),
            2 => utf16(&format!("\u{feff}{text}"), u16::to_le_bytes),
            3 => utf16(&text, u16::to_be_bytes),
            _ => encoding_rs::WINDOWS_1252.encode(&text).0.into_owned(),
        };
        prop_assert_eq!(outcome(&saved, ""), save(",", ".", ""), "{:?}", text);
    }

    /// Whatever is accepted must be a table by the worker's reading too, with the rows counted.
    #[test]
    fn any_text_is_refused_or_becomes_a_regular_table(text in "([a1,;\t\"\n\r .#]|1,5|sep=;\n|\n){0,16}") {
        if let Ok(cleaned) = run(text.as_bytes(), Format::Csv, "") {
            let bytes = cleaned.copy.unwrap_or(text.clone().into_bytes());
            prop_assert_eq!(cleaned.changes.is_empty(), bytes == text.as_bytes(), "{:?}", cleaned.changes);
            let scanned = records::Splitter::new(Format::Csv).scan(&bytes, u64::MAX, false).unwrap();
            prop_assert_eq!((scanned.bytes as u64, scanned.rows), (cleaned.index.bytes, cleaned.index.rows + 1));
        }
    }
}
