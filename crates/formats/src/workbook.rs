//! One sheet of an `.xlsx` workbook as CSV. Line N of the CSV is row N of the sheet, so that what
//! is said of a line can be found there.

use std::{
    fmt::Display,
    fs::File,
    io::{BufReader, Write},
    ops::Range,
    path::Path,
};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use table::{element::Value, excerpt};

use crate::{CsvWriter, ReadError, compressed::count_bytes};

const KIND: &str = "a workbook or a zip archive";
/// The library holds all of a workbook's text in memory.
const MAX_TEXT_BYTES: u64 = 512 << 20;
/// The format's own limits.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 16_384;

type Workbook = Xlsx<BufReader<File>>;

fn damaged(cause: impl Display) -> ReadError {
    ReadError::damaged(KIND, cause)
}

/// Writes the sheet `wanted`, or else the only one with data, and gives its name.
pub fn to_csv(
    path: &Path,
    wanted: Option<&str>,
    limit: u64,
    out: impl Write,
) -> Result<String, ReadError> {
    check_archive(path, limit)?;
    let mut workbook = Xlsx::new(BufReader::new(File::open(path)?)).map_err(damaged)?;
    let sheet = choose_sheet(&mut workbook, wanted)?;
    let columns = used_columns(&mut workbook, &sheet)?;
    write_rows(&mut workbook, &sheet, columns, CsvWriter::new(out, limit))?;
    Ok(sheet)
}

/// Checks each part's size and checksum. The workbook's reader stops short of the checksums.
fn check_archive(path: &Path, mut limit: u64) -> Result<(), ReadError> {
    let mut archive = zip::ZipArchive::new(BufReader::new(File::open(path)?)).map_err(damaged)?;
    let names = archive.file_names_raw().map(<[u8]>::to_ascii_lowercase);
    let names: Vec<Vec<u8>> = names.collect();
    if !names.iter().any(|name| name.ends_with(b"workbook.xml")) {
        return Err(ReadError::Unsupported(
            "The file is a zip archive, but not an .xlsx workbook. Unpack it, or save it as .xlsx or CSV.".into(),
        ));
    }
    for (index, name) in names.iter().enumerate() {
        let part = archive.by_index(index).map_err(damaged)?;
        if part.size() > limit {
            return Err(ReadError::TooLarge);
        }
        let bytes = count_bytes(part, limit, KIND)?;
        if bytes > MAX_TEXT_BYTES && name.ends_with(b"sharedstrings.xml") {
            return Err(ReadError::Unsupported(format!(
                "The workbook holds more than {} MiB of text. Save the sheet as CSV.",
                MAX_TEXT_BYTES >> 20
            )));
        }
        limit -= bytes;
    }
    Ok(())
}

fn choose_sheet(workbook: &mut Workbook, wanted: Option<&str>) -> Result<String, ReadError> {
    let mut sheets = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ == SheetType::WorkSheet && has_data(workbook, &sheet.name)? {
            sheets.push(sheet);
        }
    }
    let listed = |sheets: &[calamine::Sheet]| {
        let quoted = |sheet: &calamine::Sheet| format!("`{}`", excerpt(sheet.name.as_bytes()));
        Vec::from_iter(sheets.iter().take(20).map(quoted)).join(", ")
    };
    if sheets.is_empty() {
        return Err(ReadError::Unsupported(
            "The workbook has no sheet with data.".into(),
        ));
    }
    if let Some(wanted) = wanted {
        // No two sheets' names differ only in case.
        let is_wanted = |name: &str| name.to_lowercase() == wanted.to_lowercase();
        let found = sheets.iter().find(|sheet| is_wanted(&sheet.name));
        return found.map(|sheet| sheet.name.clone()).ok_or_else(|| {
            ReadError::Sheet(format!(
                "The workbook has no sheet `{}` with data. Give one of {}.",
                excerpt(wanted.as_bytes()),
                listed(&sheets)
            ))
        });
    }
    let is_visible = |sheet: &calamine::Sheet| sheet.visible == SheetVisible::Visible;
    if sheets.iter().any(is_visible) {
        sheets.retain(is_visible);
    }
    match &sheets[..] {
        [only] => Ok(only.name.clone()),
        _ => Err(ReadError::Sheet(format!(
            "The workbook has {} sheets with data. Name one of {}.",
            sheets.len(),
            listed(&sheets)
        ))),
    }
}

/// A cell can be stored for its colour or border alone.
fn is_blank(value: &DataRef<'_>) -> bool {
    match value {
        DataRef::Empty | DataRef::SharedString("") => true,
        DataRef::String(text) => text.is_empty(),
        _ => false,
    }
}

fn has_data(workbook: &mut Workbook, sheet: &str) -> Result<bool, ReadError> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        if cell.formula.is_some() || !is_blank(&cell.value) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The columns from the first to the last that holds a value. What the sheet declares is often wrong.
fn used_columns(workbook: &mut Workbook, sheet: &str) -> Result<Range<u32>, ReadError> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut start, mut end, mut last) = (MAX_COLUMNS, 0, None);
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        let (row, column) = cell.pos;
        if row >= MAX_ROWS || column >= MAX_COLUMNS || last.replace(cell.pos) >= Some(cell.pos) {
            return Err(damaged("its cells are out of order, or outside the sheet"));
        }
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            return Err(ReadError::Unsupported(format!(
                "Cell {}{} of the sheet `{}` has a formula that was never calculated. Open the workbook in a spreadsheet program, and save it.",
                column_letters(column),
                u64::from(row) + 1,
                excerpt(sheet.as_bytes())
            )));
        }
        if !is_blank(&cell.value) {
            (start, end) = (start.min(column), end.max(column + 1));
        }
    }
    Ok(start..end)
}

/// `A` for 0, `AA` for 26.
fn column_letters(column: u32) -> String {
    let before = (column / 26).checked_sub(1).map(column_letters);
    let last = char::from(b'A' + (column % 26) as u8);
    format!("{}{last}", before.unwrap_or_default())
}

fn write_rows(
    workbook: &mut Workbook,
    sheet: &str,
    columns: Range<u32>,
    mut csv: CsvWriter<impl Write>,
) -> Result<(), ReadError> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut texts, mut row) = (vec![Vec::new(); columns.len()], 0);
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
        if is_blank(cell.get_value()) {
            continue;
        }
        let (cell_row, column) = cell.get_position();
        while row < cell_row {
            let is_empty = texts.iter().all(Vec::is_empty);
            csv.write(if is_empty { &[] } else { &texts })?;
            texts.iter_mut().for_each(Vec::clear);
            row += 1;
        }
        let style = cells.styles().get(style);
        let format = style.and_then(|style| style.number_format.as_ref());
        let format = format.map_or("", |format| &format.format_code);
        let text = &mut texts[(column - columns.start) as usize];
        spell(cell.get_value(), format, text)?;
    }
    csv.write(&texts)
}

/// A number keeps all of its digits, however few the sheet shows. `format` is the cell's number format.
fn spell(value: &DataRef<'_>, format: &str, out: &mut Vec<u8>) -> std::io::Result<()> {
    match value {
        DataRef::Float(number) if number.fract() == 0.0 && number.abs() < 1e18 => {
            // A format such as 00000 is how a sheet keeps the zeros of a postcode.
            let is_padded = format.bytes().all(|byte| byte == b'0');
            let width = if is_padded { format.len() } else { 0 };
            write!(out, "{:0width$}", *number as i64)
        }
        DataRef::Float(number) => {
            Value::Double(*number).write(out);
            Ok(())
        }
        DataRef::Int(number) => write!(out, "{number}"),
        DataRef::Bool(flag) => write!(out, "{}", if *flag { "TRUE" } else { "FALSE" }),
        DataRef::DateTime(time) => spell_time(time, format, out),
        DataRef::SharedString(text) => write!(out, "{text}"),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            write!(out, "{text}")
        }
        DataRef::Error(error) => write!(out, "{error}"),
        DataRef::Empty => Ok(()),
    }
}

/// A sheet stores dates, times of day and durations alike, as days.
fn spell_time(time: &ExcelDateTime, format: &str, out: &mut Vec<u8>) -> std::io::Result<()> {
    let days = time.as_f64();
    let clock = |out: &mut Vec<u8>, millis: u64| {
        let (hours, minutes, seconds) = (millis / 3_600_000, millis / 60_000, millis / 1000);
        write!(out, "{hours:02}:{:02}:{:02}", minutes % 60, seconds % 60)?;
        match millis % 1000 {
            0 => Ok(()),
            millis => write!(out, ".{millis:03}"),
        }
    };
    if time.is_duration() || days < 1.0 {
        out.extend((days < 0.0).then_some(b'-'));
        return clock(out, (days.abs() * 86_400_000.0).round() as u64);
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    write!(out, "{year:04}-{month:02}-{day:02}")?;
    let seconds = (u64::from(hour) * 60 + u64::from(minute)) * 60 + u64::from(second);
    let millis = seconds * 1000 + u64::from(milli);
    if millis > 0 || format.contains(['h', 'H']) {
        out.push(b' ');
        clock(out, millis)?;
    }
    Ok(())
}
