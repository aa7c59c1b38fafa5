//! Routes of `check`.

pub fn routes() -> super::Routes {
    super::Routes::new()
}
