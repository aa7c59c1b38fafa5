//! A running program's calls as the rules see them, and what has been found in them.

mod call;
mod drawing;
mod findings;
mod matched;
mod site;
mod view;

pub use call::{CallBuffer, TracedCall};
pub use drawing::Drawing;
pub(crate) use findings::Aspect;
pub use findings::{Findings, Found, Gaps};
pub(crate) use matched::End;
pub use matched::{Communicator, MatchedCollective, Participant, Peers};
pub use site::{Place, Site, SiteId};
pub(crate) use view::BufferView;
