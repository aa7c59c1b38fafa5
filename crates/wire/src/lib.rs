//! What Gatherboard's processes say to each other.
