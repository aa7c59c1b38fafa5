//! Routes of `trace`.

pub fn routes() -> super::Routes {
    super::Routes::new()
}
