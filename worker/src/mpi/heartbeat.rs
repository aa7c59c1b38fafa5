//! Notices a lost host, which MPI would wait for without end.
//!
//! Each worker pings the master with an empty message, and the master answers. Pings take the same
//! network as the data, but have their own threads, so a slow store, a busy program or a long
//! collective is not mistaken for a lost host.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ptr::{null, null_mut};
use std::sync::mpsc::RecvTimeoutError;
use std::thread;
use std::time::{Duration, Instant};

use ::mpi::ffi;
use anyhow::Result;

use super::connection::Background;
use super::{MASTER, Master, Workers, host_name};

const TAG: c_int = 1;
const TICK: Duration = Duration::from_millis(100);
const PINGS_PER_TIMEOUT: u32 = 10;
const NAMED_HOSTS: usize = 8;

/// The intercommunicator, for empty messages. Nothing else is sent on it from point to point.
/// An error in any of these calls aborts the job, so their codes tell nothing.
struct Pings(ffi::MPI_Comm);

// SAFETY: a heartbeat is started only under MPI_THREAD_MULTIPLE, and stopped before the handle is freed.
unsafe impl Send for Pings {}

impl Pings {
    fn send(&self, to: c_int) {
        // SAFETY: the message has no buffer, so its request can be let go at once.
        unsafe {
            let mut request = ffi::RSMPI_REQUEST_NULL;
            ffi::MPI_Isend(null(), 0, ffi::RSMPI_UINT8_T, to, TAG, self.0, &mut request);
            ffi::MPI_Request_free(&mut request);
        }
    }

    /// Takes a message that has arrived, and tells whose it was.
    fn receive(&self) -> Option<c_int> {
        // SAFETY: a status is plain numbers. Only this thread receives, so what it probed is there.
        unsafe {
            let (mut found, mut status) = (0, std::mem::zeroed());
            // A probe that finds nothing is also what makes MPI read its sockets.
            (0..3).find(|_| {
                ffi::MPI_Iprobe(ffi::RSMPI_ANY_SOURCE, TAG, self.0, &mut found, &mut status);
                found != 0
            })?;
            let (from, byte) = (status.MPI_SOURCE, ffi::RSMPI_UINT8_T);
            ffi::MPI_Recv(null_mut(), 0, byte, from, TAG, self.0, &mut status);
            Some(from)
        }
    }
}

/// Counts only the time in which this process ran, so a suspended job does not time out.
struct Clock {
    read: Instant,
    awake: Duration,
}

impl Clock {
    fn new() -> Self {
        Self {
            read: Instant::now(),
            awake: Duration::ZERO,
        }
    }

    fn now(&mut self) -> Duration {
        let last = std::mem::replace(&mut self.read, Instant::now());
        self.awake += (self.read - last).min(TICK * 5);
        self.awake
    }
}

impl Workers {
    /// Calls `lost`, with the hosts and a sentence that names them, once a worker is silent for `timeout`.
    pub fn start_heartbeat(
        &mut self,
        timeout: Duration,
        lost: impl FnOnce(Vec<String>, String) + Send + 'static,
    ) -> Result<()> {
        let hosts = self.gather_bytes()?;
        self.broadcast(host_name().as_bytes())?;
        let pings = Pings(self.connection.comm);
        self.connection.heartbeat = Some(Background::start(move |stopped| {
            let (mut clock, mut heard) = (Clock::new(), vec![Duration::ZERO; hosts.len()]);
            while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let now = clock.now();
                while let Some(rank) = pings.receive() {
                    heard[rank as usize] = now;
                    pings.send(rank);
                }
                if heard.iter().any(|&at| now - at > timeout) {
                    // Ranks ping at different moments, so some that were lost too have not timed out yet.
                    let silent = (0..hosts.len()).filter(|&rank| now - heard[rank] > timeout / 2);
                    let silent =
                        silent.map(|rank| (String::from_utf8_lossy(&hosts[rank]).into(), rank));
                    let names = silent.clone().map(|(host, _)| host).collect();
                    return lost(names, lost_hosts_message(silent, &host_name(), timeout));
                }
            }
        }));
        Ok(())
    }
}

impl Master {
    /// Calls `lost` once the master is silent for twice `timeout`. If a link is cut, the master
    /// thus reports first, and only it knows all the hosts that are missing.
    pub fn start_heartbeat(
        &mut self,
        timeout: Duration,
        lost: impl FnOnce(String) + Send + 'static,
    ) -> Result<()> {
        self.send_bytes(host_name().as_bytes())?;
        let host = String::from_utf8_lossy(&self.receive_broadcast()?).into_owned();
        let pings = Pings(self.connection.comm);
        self.connection.heartbeat = Some(Background::start(move |stopped| {
            let mut clock = Clock::new();
            while stopped.recv_timeout(timeout / PINGS_PER_TIMEOUT)
                == Err(RecvTimeoutError::Timeout)
            {
                pings.send(MASTER);
                let sent_at = clock.now();
                while pings.receive().is_none() {
                    if clock.now() - sent_at > timeout * 2 {
                        return lost(format!(
                            "Lost the master's host, {host}: it did not answer {} for {} s. {ADVICE}",
                            host_name(),
                            timeout.as_secs() * 2
                        ));
                    }
                    thread::sleep(TICK);
                }
            }
        }));
        Ok(())
    }
}

const ADVICE: &str = "It is down, frozen or cut off. What was stored is kept as a partial result.";

fn lost_hosts_message(
    silent: impl Iterator<Item = (String, usize)>,
    own: &str,
    timeout: Duration,
) -> String {
    let mut hosts = BTreeMap::<String, Vec<usize>>::new();
    silent.for_each(|(host, rank)| hosts.entry(host).or_default().push(rank));
    let name = |(host, ranks): (&String, &Vec<usize>)| match ranks[..] {
        [only] => format!("{host} (rank {only})"),
        [first, .., last] if last - first + 1 == ranks.len() => {
            format!("{host} (ranks {first} to {last})")
        }
        _ => format!("{host} ({} ranks, from rank {})", ranks.len(), ranks[0]),
    };
    let mut names: Vec<_> = hosts.iter().take(NAMED_HOSTS).map(name).collect();
    if hosts.len() > NAMED_HOSTS {
        names.push(format!("and {} more", hosts.len() - NAMED_HOSTS));
    }
    let (noun, advice) = match hosts.len() {
        1 => ("host", ADVICE.into()),
        _ => ("hosts", ADVICE.replacen("It is", "They are", 1)),
    };
    format!(
        "Lost {noun} {}: the master, on {own}, heard nothing for {} s. {advice}",
        names.join(", "),
        timeout.as_secs()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_names_each_host_with_its_ranks() {
        let silent = [("b", 1), ("a", 2), ("a", 3), ("c", 4), ("b", 5)];
        let silent = silent.map(|(host, rank)| (host.to_owned(), rank));
        let said = lost_hosts_message(silent.into_iter(), "head", Duration::from_secs(30));
        let expected = "Lost hosts a (ranks 2 to 3), b (2 ranks, from rank 1), c (rank 4): \
                        the master, on head, heard nothing for 30 s. They are down";
        assert!(said.starts_with(expected), "{said}");
    }
}
