//! The bytes of one rank's window that the one-sided calls of one epoch touch.

use std::collections::BTreeMap;
use std::rc::Rc;

use mpi_model::ByteRange;
use mpi_model::function::Effect;

use super::operations::NumberedCall;

/// Stretches that do not overlap, by their start. Each has its end, and the first call that touched it.
type Stretches = BTreeMap<i128, (i128, Rc<NumberedCall>)>;

const EFFECTS: [Effect; 3] = [Effect::Put, Effect::Get, Effect::Accumulate];

#[derive(Default)]
pub struct Touched([Stretches; 3]);

impl Touched {
    pub fn stretches(&self) -> usize {
        self.0.iter().map(BTreeMap::len).sum()
    }

    pub fn forget_reads(&mut self) {
        self.0[Effect::Get as usize].clear();
    }

    /// An earlier call that conflicts with an access to these bytes, and the bytes that both touch.
    pub fn conflict(
        &self,
        effect: Effect,
        bytes: &ByteRange,
    ) -> Option<(&Rc<NumberedCall>, ByteRange)> {
        let mut rivals = EFFECTS
            .into_iter()
            .filter(|&other| other != effect || effect == Effect::Put);
        rivals.find_map(|other| {
            let (&start, (end, call)) = self.0[other as usize].range(..bytes.end).next_back()?;
            (*end > bytes.start).then(|| (call, start.max(bytes.start)..bytes.end.min(*end)))
        })
    }

    pub fn add(
        &mut self,
        effect: Effect,
        ByteRange { mut start, end }: ByteRange,
        call: &Rc<NumberedCall>,
    ) {
        let stretches = &mut self.0[effect as usize];
        while start < end {
            let next = stretches
                .range(start + 1..)
                .next()
                .map_or(end, |(&next, _)| next.min(end));
            match stretches.range_mut(..=start).next_back() {
                Some((_, (taken, _))) if *taken > start => start = *taken,
                Some((_, (before, own))) if *before == start && own.number == call.number => {
                    (*before, start) = (next, next)
                }
                _ => {
                    stretches.insert(start, (next, call.clone()));
                    start = next;
                }
            }
        }
    }

    pub fn into_accesses(self) -> impl Iterator<Item = (Effect, ByteRange, Rc<NumberedCall>)> {
        let each = EFFECTS.into_iter().zip(self.0);
        each.flat_map(|(effect, stretches)| {
            stretches
                .into_iter()
                .map(move |(start, (end, call))| (effect, start..end, call))
        })
    }
}
