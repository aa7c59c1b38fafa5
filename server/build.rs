//! Migrations are embedded, so a new one must rebuild the binary.

fn main() {
    println!("cargo:rerun-if-changed=../migrations");
}
