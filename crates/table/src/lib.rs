//! Users' tables and arrays.
