//! Reads the probe's records.
