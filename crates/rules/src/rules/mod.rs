//! The rules: their names, how serious each is, and what each means.

mod array_length;
mod buffer_overrun;
mod count_mismatch;
mod doc;
mod gap;
mod imbalance;
mod input_rewritten;
mod int_overflow;
mod large_message;
mod negative_count;
mod overlap;
mod program_changed;
mod run_time;
mod type_mismatch;
mod usage;

use crate::limits::MAX_LISTED_RANKS;
use crate::model::{Model, Transfer};
use crate::{Check, Finding, Report, Severity};
pub use doc::{Example, RuleDoc, rules_markdown};
pub(crate) use gap::gaps;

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
        SplitMismatch "split-mismatch",
        ReadOverlap "read-overlap",
        LargeMessage "large-message",
        Gap "gap",
        Imbalance "imbalance",
        InputRewritten "input-rewritten",
        ProgramChanged "program-changed",
    }
}

impl Rule {
    pub const fn severity(self) -> Severity {
        match self {
            Self::ReadOverlap | Self::LargeMessage | Self::ProgramChanged => Severity::Warning,
            Self::Gap | Self::Imbalance | Self::InputRewritten => Severity::Note,
            _ => Severity::Error,
        }
    }

    pub const fn doc(self) -> &'static RuleDoc {
        match self {
            Self::BufferOverrun => &buffer_overrun::DOC,
            Self::WriteOverlap => &overlap::WRITE_DOC,
            Self::CountMismatch => &count_mismatch::DOC,
            Self::TypeMismatch => &type_mismatch::DOC,
            Self::NegativeCount => &negative_count::DOC,
            Self::IntOverflow => &int_overflow::DOC,
            Self::ArrayLength => &array_length::DOC,
            Self::GuardDamaged => &run_time::GUARD_DAMAGED,
            Self::ChecksumMismatch => &run_time::CHECKSUM_MISMATCH,
            Self::InvalidArgument => &usage::INVALID_ARGUMENT,
            Self::InvalidRoot => &usage::INVALID_ROOT,
            Self::RootMismatch => &run_time::ROOT_MISMATCH,
            Self::OpMismatch => &run_time::OP_MISMATCH,
            Self::SequenceMismatch => &run_time::SEQUENCE_MISMATCH,
            Self::BufferAlias => &run_time::BUFFER_ALIAS,
            Self::InPlaceMisuse => &usage::IN_PLACE_MISUSE,
            Self::InFlightReuse => &run_time::IN_FLIGHT_REUSE,
            Self::RequestLeak => &run_time::REQUEST_LEAK,
            Self::Stall => &run_time::STALL,
            Self::SplitMismatch => &run_time::SPLIT_MISMATCH,
            Self::ReadOverlap => &overlap::READ_DOC,
            Self::LargeMessage => &large_message::DOC,
            Self::Gap => &gap::DOC,
            Self::Imbalance => &imbalance::DOC,
            Self::InputRewritten => &input_rewritten::DOC,
            Self::ProgramChanged => &program_changed::DOC,
        }
    }
}

/// Findings and checks so far. A finding's `fix` holds its plain remedy, until a cause gives a better one.
#[derive(Default)]
struct Judgement {
    findings: Vec<Finding>,
    checks: Vec<Check>,
}

impl Judgement {
    /// Adds a finding about `ranks`, in any order and with repeats. Its message speaks of `named` of them.
    fn find(
        &mut self,
        rule: Rule,
        mut ranks: Vec<u32>,
        named: usize,
        message: String,
        remedy: impl Into<String>,
    ) -> &mut Finding {
        ranks.sort_unstable();
        ranks.dedup();
        let total = ranks.len();
        ranks.truncate(MAX_LISTED_RANKS);
        ranks.shrink_to_fit();
        let message = match total.saturating_sub(named) {
            0 => message,
            1 => format!("{message} One more rank has the same fault."),
            more => format!("{message} {more} more ranks have the same fault."),
        };
        self.findings.push_mut(Finding {
            rank_total: (total > MAX_LISTED_RANKS).then_some(total as u32),
            fix: Some(remedy.into()),
            ..Finding::new(rule, ranks, message)
        })
    }

    /// Records that a rule has been applied: it failed if it found anything, and is `otherwise` if not.
    fn close(&mut self, otherwise: Check) {
        let failed = self
            .findings
            .iter()
            .any(|finding| finding.rule == otherwise.rule);
        self.checks.push(if failed {
            Check::failed(otherwise.rule)
        } else {
            otherwise
        });
    }
}

/// For a message that speaks of all of a finding's ranks.
const ALL_NAMED: usize = usize::MAX;

/// Applies every rule once, naming no causes.
pub(crate) fn judge(model: &Model) -> Report {
    let mut judgement = Judgement::default();
    let out = &mut judgement;
    if model.wrong_lengths.is_empty() {
        negative_count::check(model, out);
        buffer_overrun::check(model, out);
        overlap::check(model, out);
        type_mismatch::check(model, out);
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
    usage::check(model, out);
    judgement.findings.sort_by_key(|finding| finding.severity);
    Report::new(judgement.findings, judgement.checks)
}

/// Such as `Rank 2 sends 4 × MPI_INT, but the root expects 3 × MPI_INT`.
fn exchange(model: &Model, transfer: Transfer) -> String {
    let (collective, rank) = (model.layout.collective, transfer.rank);
    let own = format!(
        "{} × {}",
        transfer.rank_count,
        model.sent_shape(rank).datatype
    );
    let roots = format!("{} × {}", transfer.root_count, model.layout.datatype);
    match collective {
        _ if collective.root_sends() => {
            format!("The root sends {roots}, but rank {rank} expects {own}")
        }
        _ if collective.has_root() => {
            format!("Rank {rank} sends {own}, but the root expects {roots}")
        }
        mpi_model::Collective::Alltoallv => format!(
            "Rank {rank} sends {own} to rank {}, which expects {roots}",
            transfer.root
        ),
        _ => format!("Rank {rank} sends {own}, but the receivers expect {roots}"),
    }
}

/// The ranks at the two ends of a transfer, leaving out a root that all share.
fn ends(model: &Model, transfer: Transfer) -> impl Iterator<Item = u32> + use<> {
    let receiver =
        model.layout.collective == mpi_model::Collective::Alltoallv && !model.layout.inter;
    [transfer.rank as u32]
        .into_iter()
        .chain(receiver.then_some(transfer.root as u32))
}
