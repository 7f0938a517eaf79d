//! Any other video, decoded by the user's ffmpeg.

use std::ffi::OsString;
use std::io::{BufReader, ErrorKind, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use super::stored::StoredArray;
use super::y4m;
use crate::error::{Error, Result};

/// The first video stream, in the form that [`y4m::read`] assumes, with no frame added or dropped
/// to even out its rate. Damage is an error, and no playlist may lead anywhere but to files.
const BEFORE_INPUT: &str = "-nostdin -loglevel error -xerror -protocol_whitelist file -i";
const AFTER_INPUT: &str = "-map 0:v:0 -vf scale=out_color_matrix=bt601:out_range=full,format=yuv444p|gray -color_range pc \
    -fps_mode passthrough -f yuv4mpegpipe pipe:1";

/// Hands each frame to `take`.
pub(super) fn read(path: &Path, take: impl FnMut(StoredArray) -> Result<()>) -> Result<()> {
    // With this prefix no name is taken for an option or a protocol, and no shell is involved.
    let mut input = OsString::from("file:");
    input.push(path);
    let mut command = Command::new("ffmpeg");
    command.args(BEFORE_INPUT.split_whitespace()).arg(input).args(AFTER_INPUT.split_whitespace());
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => Error::NoFfmpeg(path.into()),
            _ => Error::reading("ffmpeg".as_ref())(cause),
        })?;
    let (frames, mut messages) =
        (child.stdout.take().expect("it is piped"), child.stderr.take().expect("it is piped"));
    let (read, said) = std::thread::scope(|scope| {
        let listener = scope.spawn(move || {
            let mut said = Vec::new();
            let _ = messages.read_to_end(&mut said);
            said
        });
        // The pipe closes when this returns, which ends ffmpeg if it has not finished.
        (
            y4m::read(BufReader::with_capacity(1 << 20, frames), take),
            listener.join().unwrap_or_default(),
        )
    });
    let succeeded = child.wait().map_err(Error::reading("ffmpeg".as_ref()))?.success();
    let said = String::from_utf8_lossy(&said);
    match said.lines().find(|line| !line.trim().is_empty()) {
        // If we hung up on it, the reason is ours.
        Some(line) if !succeeded && !said.contains("Broken pipe") => {
            Err(Error::file(path, format!("ffmpeg cannot decode it: {}", line.trim())))
        }
        _ if !succeeded && read.is_ok() => Err(Error::file(path, "ffmpeg stopped before its end")),
        _ => read,
    }
}
