//! Finds the allocation that a buffer lies in: a stack variable, a heap block or a static variable.

use std::ops::ControlFlow;
use std::sync::Arc;

use record::{Memory, Region, Storage, Unknown, Variable};

use crate::access::{Access, Items, Span};
use crate::heap::{self, Origin};
use crate::intercept::Context;
use crate::probe::{Caller, Probe};

/// An allocation.
#[derive(Clone)]
pub struct Home {
    pub storage: Storage,
    pub span: Span,
    pub variable: Option<Arc<Variable>>,
    pub origin: Option<Origin>,
}

impl Home {
    pub fn named(storage: Storage, start: usize, bytes: usize, variable: Arc<Variable>) -> Self {
        let start = start as i128;
        Self {
            storage,
            span: start..start + bytes as i128,
            variable: Some(variable),
            origin: None,
        }
    }

    pub fn holds(&self, span: &Span) -> bool {
        self.span.start <= span.start && span.end <= self.span.end
    }

    /// The same bytes, where it is not certain what type they have.
    pub fn untyped(self) -> Self {
        let variable = self.variable.map(|variable| {
            Arc::new(Variable {
                name: variable.name.clone(),
                element: None,
            })
        });
        Self { variable, ..self }
    }
}

impl Probe {
    /// The allocation at `address`. Where several variables share it, one that holds `span` is preferred.
    pub fn find(
        &mut self,
        context: &Context,
        address: usize,
        span: &Span,
    ) -> Result<Home, Unknown> {
        if context.stack.in_use.contains(&address) {
            return self.objects.on_stack(&context.stack, address, span);
        }
        let Some(block) = heap::find(address, false) else {
            return self.objects.static_at(address, span);
        };
        let span = block.start as i128..(block.start + block.bytes) as i128;
        Ok(Home {
            storage: Storage::Heap,
            span,
            variable: None,
            origin: Some(block.origin),
        })
    }

    fn holder(&mut self, context: &Context, span: &Span) -> Option<Home> {
        let home = self.find(context, span.start.try_into().ok()?, span).ok()?;
        home.holds(span).then_some(home)
    }

    /// With `per_peer`, the blocks were placed by offsets in bytes.
    pub fn locate(&mut self, context: &Context, access: &Access, per_peer: bool) -> Memory {
        let mut found = self.find(context, access.pointer, &access.span);
        // The pointer may be MPI_BOTTOM, or shifted out of its array so that global displacements land inside.
        let starts_at_home = found
            .as_ref()
            .is_ok_and(|home| home.span.contains(&access.span.start));
        if !starts_at_home
            && access.span.start != access.pointer as i128
            && let Some(home) = self.holder(context, &access.span)
        {
            found = Ok(home);
        }
        let home = match found {
            Ok(home) => home,
            Err(_) if access.pointer == 0 => {
                return Memory::Unknown {
                    why: Unknown::Scattered,
                };
            }
            Err(why) => return Memory::Unknown { why },
        };
        let overrun = !home.holds(&access.span);
        if overrun
            && access
                .blocks
                .iter()
                .all(|items| self.excused(context, access, items, &home, per_peer))
        {
            return Memory::Unknown {
                why: Unknown::Scattered,
            };
        }
        let callers = |origin: Origin| {
            origin
                .into_iter()
                .take_while(|&at| at != 0)
                .map(Caller::Code)
                .collect()
        };
        let region = Region {
            storage: home.storage,
            bytes: (home.span.end - home.span.start) as i64,
            offset: (access.pointer as i128 - home.span.start) as i64,
            overrun,
            variables: home
                .variable
                .iter()
                .map(|variable| self.variable(variable))
                .collect(),
            used: Vec::new(),
            allocated: home.origin.map(|origin| self.place(callers(origin))),
        };
        Memory::Known { region }
    }

    /// Whether these items stay at home, or leave it on purpose: offsets in bytes may be the distances to other
    /// variables, as in a struct type built with MPI_Get_address.
    fn excused(
        &mut self,
        context: &Context,
        access: &Access,
        items: &Items,
        home: &Home,
        per_peer: bool,
    ) -> bool {
        let span = items.span();
        if home.holds(&span) || (per_peer && self.holder(context, &span).is_some()) {
            return true;
        }
        let first = Items {
            address: access.pointer as i128,
            count: 1,
            datatype: items.datatype.clone(),
        };
        if !items.datatype.is_addressed() || home.holds(&first.span()) {
            return false;
        }
        let mut straddles = false;
        let _ = items.datatype.walk(first.address as i64, 1, &mut |run, _| {
            straddles =
                home.span.contains(&run.offset.into()) && i128::from(run.end()) > home.span.end;
            if straddles {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        !straddles
    }

    /// Adds to a heap block the caller's variables that point to it, which have a name and a type.
    pub fn name_pointers(&mut self, context: &Context, pointer: usize, memory: &mut Memory) {
        if let Memory::Known { region } = memory
            && region.storage == Storage::Heap
        {
            let start = pointer.wrapping_sub(region.offset as usize);
            let pointers = self.objects.pointers_to(&context.stack, start);
            (region.variables, region.used) = pointers
                .iter()
                .map(|(variable, used)| {
                    (
                        self.variable(variable),
                        used.map_or(region.bytes, |used| used as i64),
                    )
                })
                .unzip();
        }
    }
}
