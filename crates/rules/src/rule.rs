//! The rules' names and severities.

mpi_model::named_enum! {
    /// Worst first.
    pub enum Severity: as_str {
        Error "error",
        Warning "warning",
        Note "note",
    }
}

mpi_model::named_enum! {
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
        UnmatchedMessage "unmatched-message",
        EpochMisuse "epoch-misuse",
        RmaRace "rma-race",
        BufferingDeadlock "buffering-deadlock",
        MessageRace "message-race",
        ResourceLeak "resource-leak",
        SplitMismatch "split-mismatch",
        ReadOverlap "read-overlap",
        LargeMessage "large-message",
        Gap "gap",
        Imbalance "imbalance",
        InputRewritten "input-rewritten",
        ProgramChanged "program-changed",
        UnusedSuppression "unused-suppression",
        FilesLeftBehind "files-left-behind",
        SlowStart "slow-start",
    }
}

impl Rule {
    pub const fn severity(self) -> Severity {
        match self {
            Self::BufferingDeadlock => Severity::Warning,
            Self::MessageRace | Self::ResourceLeak => Severity::Note,
            Self::ReadOverlap | Self::LargeMessage | Self::ProgramChanged => Severity::Warning,
            Self::Gap | Self::Imbalance | Self::InputRewritten | Self::UnusedSuppression => {
                Severity::Note
            }
            Self::FilesLeftBehind => Severity::Warning,
            Self::SlowStart => Severity::Note,
            _ => Severity::Error,
        }
    }
}
