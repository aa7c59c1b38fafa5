//! Cuts the text of the Command field into a program and its arguments.

/// What a shell would act on, and a program would take for an argument.
const OPERATORS: [&str; 11] = [
    "|", "||", "&", "&&", ";", "<", "<<", ">", ">>", "2>", "2>&1",
];

/// Quotes work as in a shell, but `#` starts no comment. A NUL, which no command can hold, stands in for it.
fn split(text: &str) -> Option<Vec<String>> {
    let words = shlex::split(&text.replace('#', "\0"))?;
    Some(words.iter().map(|word| word.replace('\0', "#")).collect())
}

/// The first operator that stands alone, outside quotes.
fn operator(text: &str) -> Option<&str> {
    let mut end = 0;
    text.split_inclusive(char::is_whitespace).find_map(|piece| {
        let before = &text[..end];
        end += piece.len();
        let word = piece.trim_end();
        (OPERATORS.contains(&word) && split(before).is_some()).then_some(word)
    })
}

pub fn words(text: &str) -> Result<Vec<String>, String> {
    if text.contains('\0') {
        return Err("A program cannot be given a NUL character. Leave it out.".into());
    }
    let words = split(text).ok_or("A quote is left open. Close it.")?;
    match operator(text) {
        Some(word) => Err(format!(
            "No shell runs this, so the program would get {word} as an argument. \
             Write '{word}' if that is meant, or else put the whole command in sh -c '…'."
        )),
        None => Ok(words),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_word_is_lost() {
        assert_eq!(
            words("plot --color #ff0000 '#1' a#b -n 3").unwrap(),
            ["plot", "--color", "#ff0000", "#1", "a#b", "-n", "3"]
        );
    }

    #[test]
    fn an_operator_is_refused_unless_it_is_quoted() {
        for text in ["a > out.csv", "a 'b c' | d", "a && b", "a #1 2>&1"] {
            assert!(words(text).unwrap_err().starts_with("No shell"), "{text}");
        }
        for text in [
            "sh -c 'a | b > c'",
            "cut -d '|'",
            r"find -exec a \;",
            "awk \"1 > 0\"",
        ] {
            assert!(words(text).is_ok(), "{text}");
        }
    }
}
