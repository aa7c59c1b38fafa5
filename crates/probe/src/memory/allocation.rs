//! One heap block or variable.

use std::sync::Arc;

use mpi_model::ByteRange;
use mpi_model::memory::{DeclaredType, Variable};

use super::stack::Callers;

#[derive(Clone)]
pub struct Allocation {
    pub span: ByteRange,
    pub kind: Kind,
}

#[derive(Clone)]
pub enum Kind {
    /// With the calls that allocated it.
    Heap(Callers),
    Stack(Arc<Variable>),
    Static(Arc<Variable>),
}

impl Allocation {
    pub fn new(start: usize, bytes: usize, kind: Kind) -> Self {
        Self {
            span: start as i128..start as i128 + bytes as i128,
            kind,
        }
    }

    pub fn bytes(&self) -> i128 {
        self.span.end - self.span.start
    }

    pub fn holds(&self, span: &ByteRange) -> bool {
        self.span.start <= span.start && span.end <= self.span.end
    }

    pub fn is_static(&self) -> bool {
        matches!(self.kind, Kind::Static(_))
    }

    pub fn variable(&self) -> Option<&Variable> {
        match &self.kind {
            Kind::Heap(_) => None,
            Kind::Stack(variable) | Kind::Static(variable) => Some(variable),
        }
    }

    pub fn element(&self) -> Option<&DeclaredType> {
        self.variable()
            .filter(|variable| !variable.is_shared)?
            .element
            .as_ref()
    }

    /// Notes whether one of the variables that share its bytes has another type.
    pub fn shared_with<'a>(&self, mut others: impl Iterator<Item = &'a Self>) -> Self {
        let mut own = self.clone();
        if let Kind::Stack(variable) | Kind::Static(variable) = &mut own.kind
            && others.any(|other| !std::ptr::eq(other, self) && other.element() != self.element())
        {
            Arc::make_mut(variable).is_shared = true;
        }
        own
    }
}
