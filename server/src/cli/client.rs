//! The command line's side of the REST API.

mod retry;

use std::io::{Read, Seek, Write};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use ureq::http::{Method, Request, Response};
use ureq::{AsSendBody, Body};
use wire::http::{PROXY_LIMIT, is_tls_fault};
use wire::spec::JobSpec;

use self::retry::{Failure, broke_off, with_retries};
use super::Usage;
use crate::api::types::{Job, JobPage, Upload};
use crate::data_dir::{Access, access_file, random_token};
use crate::model::JobId;

#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    pub url: String,
    token: String,
}

const START_ONE: &str =
    "Start one with `gatherboard serve`, or set GATHERBOARD_URL and GATHERBOARD_TOKEN";
const TRUST_IT: &str = "For a private certificate, name its authority's in SSL_CERT_FILE; one that signs itself needs basicConstraints=CA:FALSE";

impl Client {
    /// Finds the service by the environment, or else by the data folder's access file.
    pub fn find(data_dir: &Path) -> Result<Self> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let path = access_file(data_dir);
        let read = || -> Result<Access> {
            let json = std::fs::read(&path).map_err(|error| {
                anyhow!(
                    "no service was found ({}: {error}). {START_ONE}",
                    path.display()
                )
            })?;
            serde_json::from_slice(&json)
                .with_context(|| format!("{} is damaged; restart the service", path.display()))
        };
        let (url, token) = match (variable("GATHERBOARD_URL"), variable("GATHERBOARD_TOKEN")) {
            (Some(url), Some(token)) => (url, token),
            (None, Some(token)) => (read()?.url, token),
            // The file's token goes to the file's own address only.
            (Some(url), None) => match read() {
                Ok(access) if access.url == url.trim_end_matches('/') => (url, access.token),
                _ => {
                    return Err(Usage(
                        "GATHERBOARD_URL is set, so set GATHERBOARD_TOKEN too".into(),
                    )
                    .into());
                }
            },
            (None, None) => read().map(|access| (access.url, access.token))?,
        };
        Ok(Self {
            agent: wire::http::agent(&url, None),
            url: url.trim_end_matches('/').into(),
            token,
        })
    }

    /// One attempt. `path` is under `/api/v1`. What the service refuses as invalid is a [`Usage`] error.
    fn attempt(
        &self,
        method: &Method,
        path: &str,
        key: &str,
        body: impl AsSendBody,
    ) -> Result<Response<Body>, Failure> {
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}/api/v1{path}", self.url))
            .header("authorization", format!("Bearer {}", self.token));
        if !key.is_empty() {
            request = request.header("idempotency-key", key);
        }
        let is_upload = path.starts_with("/files");
        if is_upload {
            // Or a refusal would be lost behind a connection that breaks while we still send.
            request = request.header("expect", "100-continue");
        }
        let request = request
            .body(body)
            .map_err(|error| Failure::Final(error.into()))?;
        let mut response = self.agent.run(request).map_err(|error| {
            let silent = format!("the service at {} does not answer ({error})", self.url);
            match broke_off(&error) {
                // Over TLS, ureq loses a refusal that comes before the body is sent.
                true if is_upload => Failure::Lost(anyhow!("{silent}. {PROXY_LIMIT}")),
                true => Failure::Lost(anyhow!(silent)),
                false if is_tls_fault(&error) => Failure::Final(anyhow!(
                    "cannot set up TLS with {} ({error}). {TRUST_IT}",
                    self.url
                )),
                false => Failure::Unreached(anyhow!("{silent}. {START_ONE}")),
            }
        })?;
        let status = response.status().as_u16();
        if (200..300).contains(&status) {
            return Ok(response);
        }
        let refusal = wire::http::refusal(&mut response);
        Err(match status {
            404 => Failure::Missing(anyhow!(refusal)),
            413 | 422 => Failure::Final(Usage(refusal).into()),
            // A proxy, or the service itself, lost the answer of what is behind it.
            502..=504 => Failure::Lost(anyhow!(refusal)),
            _ => Failure::Final(anyhow!(refusal)),
        })
    }

    /// Deletes what is at `path`. An attempt whose answer was lost may have done so already.
    pub fn delete(&self, path: &str) -> Result<()> {
        with_retries(
            |is_retry| match self.attempt(&Method::DELETE, path, "", ()) {
                Err(Failure::Missing(_)) if is_retry => Ok(()),
                answer => answer.map(drop),
            },
        )
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        with_retries(|_| json(self.attempt(&Method::GET, path, "", ())?))
    }

    /// Every attempt has the same `Idempotency-Key`, so together they make one job at most.
    pub fn post<T: DeserializeOwned>(&self, path: &str, body: impl AsSendBody + Copy) -> Result<T> {
        let (key, mut was_lost) = (random_token(), false);
        let answer = with_retries(|is_retry| {
            was_lost = is_retry;
            json(self.attempt(&Method::POST, path, &key, body)?)
        });
        answer.map_err(|error| match was_lost && !error.is::<Usage>() {
            true => anyhow!("{error}\nThe request may have got through: see `gatherboard jobs` before you repeat it."),
            false => error,
        })
    }

    pub fn submit(&self, spec: &JobSpec) -> Result<Job> {
        self.post("/jobs", serde_json::to_vec(spec)?.as_slice())
    }

    /// Uploads a file, or stdin for `-`, and gives its id.
    pub fn upload(&self, path: &Path) -> Result<String> {
        self.upload_as(
            path,
            &path.file_name().unwrap_or_default().to_string_lossy(),
        )
    }

    pub fn upload_as(&self, path: &Path, name: &str) -> Result<String> {
        let unreadable =
            |why: &dyn std::fmt::Display| Usage(format!("cannot read {}: {why}", path.display()));
        let file = match path.as_os_str() == "-" {
            true => std::io::stdin().as_fd().try_clone_to_owned()?.into(),
            false if path.is_dir() => return Err(unreadable(&"it is a folder").into()),
            false => std::fs::File::open(path).map_err(|error| unreadable(&error))?,
        };
        let target = format!(
            "/files?name={}",
            utf8_percent_encode(name, NON_ALPHANUMERIC)
        );
        // A file's length lets the service refuse it at once. A pipe has none, and can be read only once.
        let upload: Upload = match path.is_file() && file.metadata()?.len() > 0 {
            true => with_retries(|_| {
                (&file)
                    .rewind()
                    .map_err(|error| Failure::Final(unreadable(&error).into()))?;
                json(self.attempt(&Method::POST, &target, "", &file)?)
            })?,
            false => {
                let body = ureq::SendBody::from_owned_reader(file);
                let answer = self.attempt(&Method::POST, &target, "", body);
                answer.and_then(json).map_err(Failure::into_error)?
            }
        };
        Ok(upload.id)
    }

    /// Copies an answer to `out`. One that breaks off is an error.
    pub fn download(&self, path: &str, out: &mut impl Write) -> Result<()> {
        let response = with_retries(|_| self.attempt(&Method::GET, path, "", ()))?;
        let mut body = response.into_body().into_reader();
        let mut buffer = vec![0; 256 << 10];
        loop {
            match body.read(&mut buffer).map_err(|error| {
                anyhow!("the download broke off, so the output is incomplete: {error}")
            })? {
                0 => return Ok(out.flush()?),
                len => out.write_all(&buffer[..len])?,
            }
        }
    }

    /// A job by its id, or the newest for `last`.
    pub fn job(&self, name: &str) -> Result<Job> {
        if name == "last" {
            // A verification is the newest only until it is deleted, and nobody submitted it.
            let newest = self
                .get::<JobPage>("/jobs")?
                .jobs
                .into_iter()
                .find(|job| job.verifies.is_none());
            return newest.context("there are no jobs yet");
        }
        let id: JobId = name
            .parse()
            .map_err(|_| Usage(format!("`{name}` is not a job; give its id, or `last`")))?;
        self.get(&format!("/jobs/{id}"))
    }

    pub fn page_of(&self, job: &Job) -> String {
        format!("{}/jobs/{}", self.url, job.id)
    }
}

fn json<T: DeserializeOwned>(response: Response<Body>) -> Result<T, Failure> {
    let reader = std::io::BufReader::new(response.into_body().into_reader());
    serde_json::from_reader(reader).map_err(|error| {
        let is_cut_short = error.is_io() || error.is_eof();
        let error = anyhow!("the service's answer cannot be read: {error}");
        match is_cut_short {
            true => Failure::Lost(error),
            false => Failure::Final(error),
        }
    })
}
