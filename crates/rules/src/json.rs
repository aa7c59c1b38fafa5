//! Reads users' JSON descriptions.

use mpi_model::LayoutError;

/// Reads JSON, with errors in users' terms rather than Rust's.
pub(crate) fn from_json<T: serde::de::DeserializeOwned>(json: &[u8]) -> Result<T, LayoutError> {
    let mut reader = serde_json::Deserializer::from_slice(json);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let path = error.path().to_string();
        explained(path.trim_matches(['.', '?']), error.inner())
    })?;
    reader.end().map_err(|error| explained("", &error))?;
    Ok(value)
}

fn explained(field: &str, error: &serde_json::Error) -> LayoutError {
    const LONGEST: usize = 600;
    let place = format!(" at line {} column {}", error.line(), error.column());
    let text = error.to_string();
    let text = text.strip_suffix(&place).unwrap_or(&text);
    if text.starts_with("recursion limit") {
        let message = format!(
            "Constructors may nest {} deep. Merge some of them.",
            mpi_model::limits::MAX_DEPTH
        );
        return LayoutError::invalid(field.split('.').next().unwrap_or(field), message);
    }
    if !error.is_data() {
        return LayoutError::invalid(
            field,
            format!("This is not valid JSON: {text}{place}. Correct it there."),
        );
    }
    if let Some(name) = text.strip_prefix("missing field `") {
        let missing = LayoutError::invalid(name.trim_end_matches('`'), "It is missing. Add it.");
        return if field.is_empty() {
            missing
        } else {
            missing.within(field)
        };
    }
    let plain = [
        ("expected i64", "expected a whole number that fits 64 bits"),
        (
            "expected u64",
            "expected a whole number from 0 that fits 64 bits",
        ),
        (
            "expected u32",
            "expected a whole number from 0 that fits 32 bits",
        ),
        ("expected a sequence", "expected an array"),
        ("unknown variant", "unknown name"),
    ];
    let text = plain.iter().fold(
        text.chars().take(LONGEST).collect::<String>(),
        |text, (rust, words)| text.replace(rust, words),
    );
    let mut message: String = text
        .chars()
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect();
    if let Some(first) = message.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    let field: String = field
        .chars()
        .filter(|c| !c.is_control())
        .take(LONGEST)
        .collect();
    LayoutError::invalid(field, format!("{}.", message.trim_end_matches('.')))
}
