//! Python arrays in Fortran's order, which mpi4py accepts just as it does those in C's.

use std::collections::HashSet;

use mpi_model::memory::ArrayOrder;

use crate::traced::{CallBuffer, Findings, Found, MatchedCollective, Participant};
use crate::{Rule, Severity, words};

/// What the other end of a transfer is shaped for, of an array in Fortran order.
enum ShapedFor {
    Columns,
    Rows,
    Unclear,
}

/// `rows` and `columns` are that array's first and last axes.
fn shaped_for(rows: i64, columns: i64, other: ArrayOrder) -> ShapedFor {
    use ArrayOrder::*;
    match other {
        Columns { first_axis, .. } if first_axis == rows => ShapedFor::Columns,
        Columns { last_axis, .. } if last_axis == columns => ShapedFor::Rows,
        Rows {
            first_axis,
            last_axis,
        } if (first_axis, last_axis) == (rows, columns) => ShapedFor::Rows,
        // Some rows of a square array have the shape of as many columns, transposed.
        _ if rows == columns => ShapedFor::Unclear,
        Rows {
            last_axis: length, ..
        }
        | Flat { items: length }
            if length == rows =>
        {
            ShapedFor::Columns
        }
        Flat { items } if items == columns && items % rows != 0 => ShapedFor::Rows,
        Rows { last_axis, .. } if last_axis == columns => ShapedFor::Rows,
        _ => ShapedFor::Unclear,
    }
}

pub fn check_array_orders(matched: &MatchedCollective, findings: &mut Findings) -> Vec<Found> {
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    let arrays: Vec<(Participant, &CallBuffer, ArrayOrder)> = (matched.complete())
        .flat_map(|one| {
            (one.call.buffers())
                .filter_map(move |buffer| Some((one, buffer, buffer.python_array()?.order)))
        })
        .filter(|&(_, buffer, order)| {
            seen.insert((order, buffer.side, buffer.has_contiguous_datatypes()))
        })
        .collect();
    for &(one, buffer, order) in &arrays {
        let ArrayOrder::Columns {
            first_axis,
            last_axis,
        } = order
        else {
            continue;
        };
        for &(other, their_buffer, their_order) in &arrays {
            let in_place = one.call.arguments.in_place || other.call.arguments.in_place;
            if buffer.side == their_buffer.side && !in_place {
                continue;
            }
            // A datatype with gaps may step across an array's rows on purpose.
            let is_plain =
                buffer.has_contiguous_datatypes() && their_buffer.has_contiguous_datatypes();
            match shaped_for(first_axis, last_axis, their_order) {
                ShapedFor::Columns if is_plain => {}
                ShapedFor::Rows if is_plain => {
                    let message = format!(
                        "{} {} an array in Fortran order, such as a transpose, whose columns lie one after another. \
                         But {} {} an array shaped for its rows, so values change places.",
                        one.call.subject(),
                        buffer.verb(),
                        words::process(other.call.process),
                        their_buffer.verb()
                    );
                    let fix = "Create both in C order; numpy.ascontiguousarray gives such a copy.";
                    // No error, since the array may be symmetric, or the program may undo the mix later.
                    let finding = Rule::TypeMismatch
                        .finding(message, fix)
                        .with_severity(Severity::Warning);
                    found.push(Found::between(one, &[one, other], finding));
                }
                _ => {
                    let reason = "An array of {} is in Fortran order, and the call does not show whether its columns or its rows are meant.";
                    findings.skip(&[Rule::TypeMismatch], &one.call.site, reason);
                }
            }
        }
    }
    found
}
