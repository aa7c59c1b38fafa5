//! Judges Python arrays in Fortran's order, which mpi4py accepts just as it does those in C's.

use std::collections::HashSet;

use mpi_model::memory::ArrayOrder as Order;
use rules::{Finding, Rule, Severity};

use super::findings::{Aspect, Findings};
use super::meeting::Meeting;
use super::model::{Buffer, Made, capital};

/// What the other end of a transfer takes an array in Fortran order for.
enum Taken {
    Columns,
    Rows,
    Unclear,
}

/// `rows` and `columns` are that array's first and last axes.
fn taken(rows: i64, columns: i64, other: Order) -> Taken {
    match other {
        Order::Columns { first_axis, .. } if first_axis == rows => Taken::Columns,
        Order::Columns { last_axis, .. } if last_axis == columns => Taken::Rows,
        Order::Rows {
            first_axis,
            last_axis,
        } if (first_axis, last_axis) == (rows, columns) => Taken::Rows,
        // A part of a square has the shape of some rows, and of some columns transposed.
        _ if rows == columns => Taken::Unclear,
        Order::Rows {
            last_axis: length, ..
        }
        | Order::Flat { items: length }
            if length == rows =>
        {
            Taken::Columns
        }
        Order::Flat { items } if items == columns && items % rows != 0 => Taken::Rows,
        Order::Rows { last_axis, .. } if last_axis == columns => Taken::Rows,
        _ => Taken::Unclear,
    }
}

pub fn judge(meeting: &Meeting, findings: &mut Findings) {
    let mut seen = HashSet::new();
    let arrays: Vec<(&Made, &Buffer, Order)> = (meeting.sound())
        .flat_map(|attendee| {
            let made = &**attendee.made;
            made.buffers()
                .filter_map(move |buffer| Some((made, buffer, buffer.array_order()?)))
        })
        .filter(|&(_, buffer, order)| seen.insert((order, buffer.writes, buffer.is_solid())))
        .collect();
    for &(made, buffer, order) in &arrays {
        let Order::Columns {
            first_axis,
            last_axis,
        } = order
        else {
            continue;
        };
        for &(other_made, other, other_order) in &arrays {
            if buffer.writes == other.writes && !made.call.in_place && !other_made.call.in_place {
                continue;
            }
            let is_solid = buffer.is_solid() && other.is_solid();
            match taken(first_axis, last_axis, other_order) {
                Taken::Columns if is_solid => {}
                Taken::Rows if is_solid => {
                    let finding = warning([(made, buffer), (other_made, other)]);
                    findings.add(
                        &made.site,
                        Aspect::Call,
                        [made.who, other_made.who],
                        finding,
                    );
                }
                _ => {
                    let reason = "An array of {} is in Fortran order, and the call does not show whether its columns or its rows are meant.";
                    findings.skip(&[Rule::TypeMismatch], &made.site, reason);
                }
            }
        }
    }
}

/// No error, since the array may be symmetric, or the program may undo the mix later.
fn warning(ends: [(&Made, &Buffer); 2]) -> Finding {
    let [one, other] = ends.map(|(made, buffer)| {
        format!(
            "{} {}",
            made.who,
            if buffer.writes {
                "receives into"
            } else {
                "sends"
            }
        )
    });
    let message = format!(
        "{} an array in Fortran order, such as a transpose, whose columns lie one after another. But {other} an array \
         shaped for its rows, so values change places. Create both in C order; numpy.ascontiguousarray gives such a copy.",
        capital(one)
    );
    Finding {
        severity: Severity::Warning,
        ..Finding::new(Rule::TypeMismatch, Vec::new(), message)
    }
}
