//! The rules. Each has a file with its docs, check, wording and fix, for layouts and traces alike.
//!
//! [`judge`] applies them to a layout, `collective` to a running program's matched calls, and
//! `argument` words what the probe found in one process's arguments.

mod argument;
mod array_length;
mod buffer_alias;
mod buffer_overrun;
mod buffering_deadlock;
mod checksum_mismatch;
mod collective;
mod count_mismatch;
mod doc;
mod epoch_misuse;
mod exchange;
mod files_left_behind;
mod gap;
mod guard_damaged;
mod imbalance;
mod in_flight_reuse;
mod in_place_misuse;
mod input_rewritten;
mod int_overflow;
mod invalid_argument;
mod invalid_root;
mod judgement;
mod large_message;
mod likelier_end;
mod markdown;
mod message;
mod message_race;
mod negative_count;
mod neighborhood;
mod op_mismatch;
mod overlap;
mod parameter;
mod positions;
mod program_changed;
mod request_leak;
mod resource_leak;
mod rma_race;
mod root_mismatch;
mod sequence_mismatch;
mod signature;
mod slow_start;
mod split_mismatch;
mod stall;
mod type_mismatch;
mod unmatched_message;
mod unused_suppression;

use crate::Rule;
use crate::model::Model;
use crate::{Check, Report};
pub use argument::WrongArgument;
pub use buffer_overrun::WindowOverrun;
pub use buffering_deadlock::BufferingDeadlock;
pub use checksum_mismatch::AlteredBlock;
pub use checksum_mismatch::{AlteredData, AlteredValues, Checksums};
pub use collective::Judged;
pub use doc::{Example, RuleDoc};
pub use files_left_behind::LeftBehind;
pub(crate) use gap::gaps;
pub use guard_damaged::{DamagedGuard, GuardBytes, GuardWrite};
pub use in_flight_reuse::{InFlightReuse, Reuse};
pub use input_rewritten::RewrittenInput;
pub use invalid_argument::{FreedHandle, RefusedCall};
use judgement::{Judgement, THE_CALL};
pub use markdown::rules_markdown;
pub use message_race::MessageRace;
pub use positions::Positions;
pub use program_changed::{ChangedProgram, EarlierRows};
pub use request_leak::{FreedReceive, RequestLeak};
pub use resource_leak::ResourceLeak;
pub use rma_race::RmaRace;
pub use sequence_mismatch::SkippedCollective;
pub use slow_start::Starts;
pub use split_mismatch::{DifferingRow, SplitSign, TwoResults};
pub use stall::{Awaited, Stall, Wait};
pub use type_mismatch::PrintedNumbers;
pub use unmatched_message::UnmatchedMessage;

impl Rule {
    pub const fn doc(self) -> &'static RuleDoc {
        match self {
            Self::BufferOverrun => &buffer_overrun::DOC,
            Self::WriteOverlap => &overlap::WRITE_DOC,
            Self::CountMismatch => &count_mismatch::DOC,
            Self::TypeMismatch => &type_mismatch::DOC,
            Self::NegativeCount => &negative_count::DOC,
            Self::IntOverflow => &int_overflow::DOC,
            Self::ArrayLength => &array_length::DOC,
            Self::GuardDamaged => &guard_damaged::DOC,
            Self::ChecksumMismatch => &checksum_mismatch::DOC,
            Self::InvalidArgument => &invalid_argument::DOC,
            Self::InvalidRoot => &invalid_root::DOC,
            Self::RootMismatch => &root_mismatch::DOC,
            Self::OpMismatch => &op_mismatch::DOC,
            Self::SequenceMismatch => &sequence_mismatch::DOC,
            Self::BufferAlias => &buffer_alias::DOC,
            Self::InPlaceMisuse => &in_place_misuse::DOC,
            Self::InFlightReuse => &in_flight_reuse::DOC,
            Self::RequestLeak => &request_leak::DOC,
            Self::Stall => &stall::DOC,
            Self::UnmatchedMessage => &unmatched_message::DOC,
            Self::EpochMisuse => &epoch_misuse::DOC,
            Self::RmaRace => &rma_race::DOC,
            Self::BufferingDeadlock => &buffering_deadlock::DOC,
            Self::MessageRace => &message_race::DOC,
            Self::ResourceLeak => &resource_leak::DOC,
            Self::SplitMismatch => &split_mismatch::DOC,
            Self::ReadOverlap => &overlap::READ_DOC,
            Self::LargeMessage => &large_message::DOC,
            Self::Gap => &gap::DOC,
            Self::Imbalance => &imbalance::DOC,
            Self::InputRewritten => &input_rewritten::DOC,
            Self::ProgramChanged => &program_changed::DOC,
            Self::UnusedSuppression => &unused_suppression::DOC,
            Self::FilesLeftBehind => &files_left_behind::DOC,
            Self::SlowStart => &slow_start::DOC,
        }
    }
}

/// Applies every rule once, naming no causes.
pub(crate) fn judge(model: &Model) -> Report {
    let mut judgement = Judgement::default();
    let out = &mut judgement;
    if model.wrong_lengths.is_empty() {
        negative_count::check(model, out);
        buffer_overrun::check(model, out);
        overlap::check(model, out);
        signature::check(model, out);
        int_overflow::check(model, out);
        large_message::check(model, out);
        gap::check(model, out);
        imbalance::check(model, out);
    } else {
        use Rule::*;
        let skipped = [
            NegativeCount,
            BufferOverrun,
            WriteOverlap,
            TypeMismatch,
            CountMismatch,
            IntOverflow,
            LargeMessage,
        ];
        out.checks
            .extend(skipped.map(|rule| {
                Check::unchecked(rule, "The arrays' lengths differ. Mend that first.")
            }));
    }
    array_length::check(model, out);
    invalid_root::check(model, out);
    in_place_misuse::check(model, out);
    invalid_argument::check(model, out);
    judgement.findings.sort_by_key(|finding| finding.severity);
    Report::new(judgement.findings, judgement.checks)
}
