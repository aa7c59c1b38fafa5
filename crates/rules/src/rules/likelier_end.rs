//! Which end of a message is the likelier mistake, when its send and its receive disagree.
//!
//! Neighbours mostly exchange like for like. So if the sender's own receive from that rank, on a third line, agrees
//! with the receive, then the send is the odd one out.

use crate::traced::{Found, TracedCall};
use crate::words;

/// Lays `found` at the send, if the sender's `reverse` receive, which agrees with `receive`, is on a line of its own.
pub(super) fn lay_at_send(found: &mut Found, [send, receive, reverse]: [&TracedCall; 3]) {
    if [send, receive]
        .iter()
        .any(|call| call.site.id == reverse.site.id)
    {
        return;
    }
    found.move_to(&send.site);
    found.relate_call("received", receive);
    found.postscript = Some(format!(
        "{}'s own receive from {}, at {}, agrees with that rank's, so the send is the likelier mistake.",
        send.subject(),
        words::process(receive.process),
        reverse.site.place.text
    ));
}
