//! Gatherboard: the service and its command line.

mod api;
mod app;
mod auth;
mod cli;
mod collector;
mod config;
mod data_dir;
mod diff;
mod error;
mod examples;
mod imports;
mod input;
mod jobs;
mod launch;
mod metrics;
mod model;
mod pages;
mod postgres;
mod results;
mod retention;
mod router;
mod running;
mod scheduler;
mod serve;
mod size;
mod store;
mod supervise;
mod suppressions;
mod tokens;
mod uploads;
mod words;

fn main() -> std::process::ExitCode {
    cli::main()
}
