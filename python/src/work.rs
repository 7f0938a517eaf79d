//! Running the library with the interpreter released, and Ctrl-C still heard.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::{PyFileExistsError, PyOSError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::reading::in_keywords;

/// The library's error as Python's. An `OSError` with a number becomes its subclass by itself.
pub fn raise(error: striate::Error) -> PyErr {
    match &error {
        striate::Error::Io { cause, .. } => {
            PyOSError::new_err((cause.raw_os_error(), error.to_string()))
        }
        striate::Error::MixedSizes { .. } => {
            PyValueError::new_err(format!("{error}; set pool or resize"))
        }
        striate::Error::OtherScale { factor, .. } => PyValueError::new_err(format!(
            "{error}; set scale to multiply it{}, or scale=1 if it is right as it is",
            factor.map(|factor| format!(" by about {factor}")).unwrap_or_default()
        )),
        striate::Error::WouldReplace(_) => {
            PyFileExistsError::new_err(format!("{error}; pass force=True to replace it"))
        }
        striate::Error::NoFfmpeg(_) => PyOSError::new_err(error.to_string()),
        striate::Error::Unreadable(_) => PyValueError::new_err(format!(
            "{}; skip_unreadable=True leaves such files out",
            in_keywords(&error.to_string())
        )),
        _ => PyValueError::new_err(in_keywords(&error.to_string())),
    }
}

/// Threads do not survive a fork, so each process makes its own pools, and none is ever dropped.
/// The lock is only taken while attached to the interpreter, and so never across a fork.
fn pool(_: Python, threads: usize) -> PyResult<&'static ThreadPool> {
    static POOLS: Mutex<Vec<((u32, usize), &ThreadPool)>> = Mutex::new(Vec::new());
    let (key, mut pools) =
        ((std::process::id(), threads), POOLS.lock().unwrap_or_else(PoisonError::into_inner));
    if let Some(&(_, pool)) = pools.iter().find(|(made_for, _)| *made_for == key) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .map_err(|error| PyOSError::new_err(error.to_string()))?;
    pools.push((key, Box::leak(Box::new(pool))));
    Ok(pools[pools.len() - 1].1)
}

/// Runs `job` on `threads` threads, or on all cores for 0. Its flag is set if a signal handler raises.
pub fn run<T: Send>(
    py: Python,
    threads: usize,
    job: impl FnOnce(&AtomicBool) -> striate::Result<T> + Send,
) -> PyResult<T> {
    let (pool, stop) = (pool(py, threads)?, &AtomicBool::new(false));
    py.detach(|| {
        pool.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::sync_channel(1);
            scope.spawn(move |_| drop(sender.send(job(stop))));
            loop {
                match receiver.recv_timeout(Duration::from_millis(50)) {
                    Ok(result) => return result.map_err(raise),
                    // The job panicked, and the scope is about to pass that on.
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(raise(striate::Error::Cancelled));
                    }
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(|py| py.check_signals())
                            .inspect_err(|_| stop.store(true, Ordering::Relaxed))?;
                    }
                }
            }
        })
    })
}
