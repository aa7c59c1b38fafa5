//! Enums whose variants have one public name, shared by JSON, the API's description and text.

/// Adds an item to the API's description, if this crate has the feature for that.
#[cfg(feature = "schema")]
#[macro_export]
macro_rules! with_schema {
    ($($item:tt)*) => { #[derive(utoipa::ToSchema)] $($item)* };
}

#[cfg(not(feature = "schema"))]
#[macro_export]
macro_rules! with_schema {
    ($($item:tt)*) => { $($item)* };
}

/// Declares such an enum, with `ALL`, `Display`, `FromStr` and a method that gives the name.
// `$text` is a `tt` because utoipa silently ignores a `rename` that is a `literal` fragment.
#[macro_export]
macro_rules! named_enum {
    ($(#[$meta:meta])* pub enum $name:ident: $method:ident {
        $($(#[$variant_meta:meta])* $variant:ident $text:tt,)*
    }) => {
        $crate::with_schema! {
            $(#[$meta])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
            #[derive(serde::Serialize, serde::Deserialize)]
            pub enum $name {
                $($(#[$variant_meta])* #[serde(rename = $text)] $variant,)*
            }
        }

        impl $name {
            pub const ALL: &[$name] = &[$(Self::$variant,)*];

            pub const fn $method(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.$method())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::LayoutError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                Self::ALL.iter().copied().find(|known| known.$method() == text).ok_or_else(|| {
                    let (text, known) = ($crate::quoted(text), [$($text,)*].join(", "));
                    $crate::LayoutError::invalid("", format!("{text} is not known. Use one of {known}."))
                })
            }
        }
    };
}
