//! The rules: their names, how serious each is, and what each means.

use crate::Severity;

named_enum! {
    pub enum Rule: id {
        BufferOverrun "buffer-overrun",
        WriteOverlap "write-overlap",
        CountMismatch "count-mismatch",
        TypeMismatch "type-mismatch",
        NegativeCount "negative-count",
        IntOverflow "int-overflow",
        ArrayLength "array-length",
        GuardDamaged "guard-damaged",
        ChecksumMismatch "checksum-mismatch",
        InvalidArgument "invalid-argument",
        InvalidRoot "invalid-root",
        RootMismatch "root-mismatch",
        OpMismatch "op-mismatch",
        SequenceMismatch "sequence-mismatch",
        BufferAlias "buffer-alias",
        InPlaceMisuse "in-place-misuse",
        InFlightReuse "in-flight-reuse",
        RequestLeak "request-leak",
        Stall "stall",
        ReadOverlap "read-overlap",
        LargeMessage "large-message",
        Gap "gap",
        Imbalance "imbalance",
    }
}

impl Rule {
    pub const fn severity(self) -> Severity {
        match self {
            Self::ReadOverlap | Self::LargeMessage => Severity::Warning,
            Self::Gap | Self::Imbalance => Severity::Note,
            _ => Severity::Error,
        }
    }
}
