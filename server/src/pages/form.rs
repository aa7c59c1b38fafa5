//! Form fields that keep what was typed and show a mistake beside it.

use std::collections::HashMap;

use askama::Template;

/// Longer text is not sent back in a brief form.
const ECHO_LIMIT: usize = 32 << 10;

#[derive(Clone, Copy)]
pub enum Control {
    Text,
    Code,
    Area,
    Tick,
    File,
    Files,
    /// `(value, label)`; the first is the default.
    Select(&'static [(&'static str, &'static str)]),
}

/// What a field is, whatever it holds.
#[derive(Clone, Copy)]
pub struct Spec {
    pub name: &'static str,
    pub label: &'static str,
    pub control: Control,
    pub example: &'static str,
    pub hint: &'static str,
    /// `half` or `third` of a row; empty for all of it.
    pub width: &'static str,
}

impl Spec {
    pub const fn new(name: &'static str, label: &'static str, control: Control) -> Self {
        Self {
            name,
            label,
            control,
            example: "",
            hint: "",
            width: "",
        }
    }

    pub const fn example(self, example: &'static str) -> Self {
        Self { example, ..self }
    }

    pub const fn hint(self, hint: &'static str) -> Self {
        Self { hint, ..self }
    }

    pub const fn half(self) -> Self {
        Self {
            width: "half",
            ..self
        }
    }

    pub const fn third(self) -> Self {
        Self {
            width: "third",
            ..self
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mistake {
    pub field: String,
    pub message: String,
}

impl Mistake {
    pub fn new(field: &str, message: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            message: message.into(),
        }
    }

    /// Also true of a part of the field: `counts[2]` and `counts.x` belong to `counts`.
    pub fn is_in(&self, name: &str) -> bool {
        let rest = self.field.strip_prefix(name);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }
}

/// What was typed, and what is wrong with it.
#[derive(Default)]
pub struct Filled {
    pub values: HashMap<String, String>,
    pub mistakes: Vec<Mistake>,
    /// Whether very long values are left out of the page, to keep it small.
    pub brief: bool,
}

#[derive(Template)]
#[template(path = "parts/field.html")]
pub struct Field<'a> {
    spec: Spec,
    value: &'a str,
    mistake: &'a str,
    too_long: bool,
}

impl Field<'_> {
    pub fn name(&self) -> &'static str {
        self.spec.name
    }

    pub fn takes_files(&self) -> bool {
        matches!(self.spec.control, Control::File | Control::Files)
    }
}

impl Filled {
    pub fn text(&self, name: &str) -> &str {
        self.values.get(name).map_or("", |value| value.trim())
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.values.insert(name.into(), value.into());
    }

    pub fn mistake(&self, name: &str) -> &str {
        let found = self.mistakes.iter().find(|mistake| mistake.is_in(name));
        found.map_or("", |mistake| &mistake.message)
    }

    pub fn fields(&self, specs: &[Spec]) -> Vec<Field<'_>> {
        let field = |&spec: &Spec| {
            let value = self.values.get(spec.name).map_or("", String::as_str);
            let too_long = self.brief && value.len() > ECHO_LIMIT;
            Field {
                spec,
                value: if too_long { "" } else { value },
                mistake: self.mistake(spec.name),
                too_long,
            }
        };
        specs.iter().map(field).collect()
    }

    /// Whether the form on the page holds all that was sent.
    pub fn is_whole(&self) -> bool {
        !self.brief || self.values.values().all(|value| value.len() <= ECHO_LIMIT)
    }

    /// Whether a folded group of fields has something to show.
    pub fn touches(&self, specs: &[Spec]) -> bool {
        let used =
            |spec: &Spec| !self.text(spec.name).is_empty() || !self.mistake(spec.name).is_empty();
        specs.iter().any(used)
    }
}
