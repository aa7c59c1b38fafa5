//! Sign-ins. Each is a random cookie, which works for as long as its file is in the data folder.
//!
//! The file is empty, and named by a hash of the cookie and of the token that was traded for it.
//! So reading the folder signs nobody in, and replacing a token ends all of its sign-ins.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::data_dir::random_token;
use crate::tokens::derived;

pub const LIFETIME: Duration = Duration::from_secs(30 * 86_400);

pub struct Sessions(PathBuf);

fn is_current(file: &Path) -> bool {
    let started = fs::metadata(file).and_then(|found| found.modified());
    started.is_ok_and(|started| started.elapsed().unwrap_or_default() < LIFETIME)
}

impl Sessions {
    pub fn of(data_dir: &Path) -> Self {
        Self(data_dir.join("sessions"))
    }

    fn file(&self, token: &str, cookie: &str) -> PathBuf {
        self.0.join(derived(cookie, token))
    }

    /// Gives the new cookie, and clears away those that have expired.
    pub fn start(&self, token: &str) -> io::Result<String> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)?;
        let files = fs::read_dir(&self.0)?.flatten().map(|entry| entry.path());
        for expired in files.filter(|file| !is_current(file)) {
            let _ = fs::remove_file(expired);
        }
        let cookie = random_token();
        fs::File::create(self.file(token, &cookie))?;
        Ok(cookie)
    }

    pub fn has(&self, token: &str, cookie: &str) -> bool {
        is_current(&self.file(token, cookie))
    }

    pub fn end(&self, token: &str, cookie: &str) -> io::Result<()> {
        match fs::remove_file(self.file(token, cookie)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_works_for_its_own_token_until_it_expires() {
        let folder = tempfile::tempdir().unwrap();
        let sessions = Sessions::of(folder.path());
        let cookie = sessions.start("token").unwrap();
        assert!(sessions.has("token", &cookie));
        assert!(!sessions.has("new token", &cookie));

        let file = sessions.file("token", &cookie);
        let long_ago = std::time::SystemTime::now() - LIFETIME;
        fs::File::open(&file)
            .unwrap()
            .set_modified(long_ago)
            .unwrap();
        assert!(!sessions.has("token", &cookie));
        sessions.start("token").unwrap();
        assert!(!file.exists());
    }
}
