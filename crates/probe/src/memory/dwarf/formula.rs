//! DWARF expressions, reduced once to a form that is quick to evaluate at every call.

use gimli::{Encoding, Expression, Operation};
use trace_format::elf::DwarfReader;

use crate::abi::Readable;
use crate::memory::stack::{FRAME_POINTER, Frame, STACK_POINTER};

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Number(usize),
    Register(u16),
    FrameTop,
    /// Reads this many bytes.
    Load(u8),
    Add,
    Subtract,
    Multiply,
    And,
    ShiftLeft,
    /// Keeps the sign.
    ShiftRight,
}

/// Steps for a stack machine.
#[derive(Clone, Default)]
pub struct Formula {
    pub steps: Vec<Step>,
    /// It gives the variable's value, which is not in memory, rather than its address.
    pub is_value: bool,
}

impl Formula {
    pub fn number(value: usize) -> Self {
        Self {
            steps: vec![Step::Number(value)],
            is_value: true,
        }
    }

    pub fn combine(mut self, step: Step, other: Self) -> Self {
        self.steps.extend(other.steps);
        self.steps.push(step);
        self.constant().map_or(self, Self::number)
    }

    /// `None` for an expression with any operation beyond the few that place arrays.
    pub fn compile(
        expression: Expression<DwarfReader>,
        encoding: Encoding,
        frame_base: Option<&Formula>,
        address: &dyn Fn(Operation<DwarfReader>) -> Option<usize>,
    ) -> Option<Self> {
        use Step::*;
        let mut formula = Self::default();
        let mut operations = expression.operations(encoding);
        while let Some(operation) = operations.next().ok()? {
            let steps = &mut formula.steps;
            match operation {
                Operation::UnsignedConstant { value } => steps.push(Number(value as usize)),
                Operation::SignedConstant { value } => steps.push(Number(value as usize)),
                Operation::PlusConstant { value } => steps.extend([Number(value as usize), Add]),
                Operation::Plus => steps.push(Add),
                Operation::Minus => steps.push(Subtract),
                Operation::And => steps.push(And),
                Operation::Shl => steps.push(ShiftLeft),
                Operation::Shra => steps.push(ShiftRight),
                Operation::Mul => steps.push(Multiply),
                Operation::Deref {
                    size: size @ 1..=8,
                    space: false,
                    ..
                } => steps.push(Load(size)),
                Operation::CallFrameCFA => steps.push(FrameTop),
                Operation::FrameOffset { offset } => {
                    steps.extend(&frame_base?.steps);
                    steps.extend([Number(offset as usize), Add]);
                }
                Operation::RegisterOffset {
                    register, offset, ..
                } => {
                    steps.extend([Register(register.0), Number(offset as usize), Add]);
                }
                Operation::Register { register } => {
                    steps.push(Register(register.0));
                    formula.is_value = true;
                }
                Operation::StackValue => formula.is_value = true,
                other => steps.push(Number(address(other)?)),
            }
        }
        Some(formula)
    }

    pub fn constant(&self) -> Option<usize> {
        self.evaluate(None, &[])
    }

    pub fn loads(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Load(_)))
    }

    pub fn is_fixed_in_frame(&self) -> bool {
        self.steps.iter().all(|step| match step {
            Step::Register(number) => [STACK_POINTER, FRAME_POINTER].contains(number),
            step => !matches!(step, Step::Load(_)),
        })
    }

    /// Loads are made only within `readable`, since a variable may not have been set yet.
    pub fn evaluate(&self, frame: Option<&Frame>, readable: &[Readable]) -> Option<usize> {
        let (mut values, mut depth) = ([0usize; 8], 0usize);
        for step in &self.steps {
            let mut pop = || {
                depth = depth.checked_sub(1)?;
                Some(values[depth])
            };
            let value = match *step {
                Step::Number(value) => value,
                Step::Register(number) => frame?.register(number)?,
                Step::FrameTop => Some(frame?.top).filter(|&top| top != 0)?,
                Step::Load(bytes) => Readable::load(readable, pop()?, bytes.into())?,
                Step::Add => pop()?.wrapping_add(pop()?),
                Step::Subtract => pop()?.wrapping_neg().wrapping_add(pop()?),
                Step::And => pop()? & pop()?,
                Step::ShiftLeft => pop()
                    .zip(pop())
                    .and_then(|(by, value)| value.checked_shl(by as u32))?,
                Step::ShiftRight => pop()
                    .zip(pop())
                    .and_then(|(by, value)| (value as isize).checked_shr(by as u32))?
                    as usize,
                Step::Multiply => pop()?.wrapping_mul(pop()?),
            };
            *values.get_mut(depth)? = value;
            depth += 1;
        }
        Some(values[depth.checked_sub(1)?])
    }
}
