//! The address that opens a layout in `/check`.

use rules::Layout;

use super::check_form;
use super::frame::Frame;

/// Proxies refuse long addresses. A longer layout travels after the `#`, where a script reads it.
pub const LONGEST_QUERY: usize = 4000;
const LONGEST_LINK: usize = 64 << 10;

/// Empty if the layout is too large for an address.
pub fn link(frame: &Frame, layout: &Layout) -> String {
    // A count takes a digit and a comma at least, and spelling out so many would be slow.
    let rows = layout.counts.iter().flat_map(|counts| counts.rows());
    if rows.map(Vec::len).sum::<usize>() > LONGEST_LINK / 2 {
        return String::new();
    }
    let page = frame.url("/check");
    let query = serde_urlencoded::to_string(check_form::write(layout)).unwrap_or_default();
    match query.len() {
        _ if page.is_empty() => page,
        ..=LONGEST_QUERY => format!("{page}?{query}"),
        length if length <= LONGEST_LINK => format!("{page}?long=true#{query}"),
        _ => String::new(),
    }
}
