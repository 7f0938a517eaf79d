//! Writing a file so that it is either whole or not there.

mod lock;

use std::fs::{File, Metadata};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::{Builder, TempPath};

pub use self::lock::Lock;
use crate::error::{Error, Result};

/// A file that takes its name only once it is complete and on the disk. Until then, and if it is
/// dropped, whatever had that name is untouched.
///
/// It leaves links, owner and permissions as an ordinary write does. Where renaming cannot, since
/// the old file has another name or an owner that this process cannot give, it is copied over that.
#[derive(Debug)]
pub struct AtomicFile {
    path: PathBuf,
    writer: BufWriter<File>,
    temporary: TempPath,
    /// Whether the old file is to be filled, and not replaced.
    in_place: bool,
}

impl AtomicFile {
    /// Starts a file beside `path`. If `path` is a link, it is the link's target that is replaced.
    ///
    /// # Errors
    /// If the folder is missing or cannot be written to, or `path` is not an ordinary, writable file.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let given = path.as_ref();
        let path = target_of(given)?;
        let existing = path.metadata().ok();
        let names_folder = given.as_os_str().to_string_lossy().ends_with(std::path::is_separator);
        if names_folder
            || path.file_name().is_none()
            || existing.as_ref().is_some_and(|found| !found.is_file())
        {
            return Err(Error::file(given, "is a folder or a device, expected a name for a file"));
        }
        if existing.as_ref().is_some_and(|found| found.permissions().readonly()) {
            return Err(Error::file(given, "is read-only, expected a file that may be replaced"));
        }
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
        // Made by hand, because tempfile's own files are private to their owner.
        let made =
            Builder::new().prefix(".striate-").make_in(folder, |name| File::create_new(name));
        let (file, temporary) = made.map_err(Error::writing(given))?.into_parts();
        let in_place = existing.as_ref().is_some_and(|existing| !can_stand_for(&file, existing));
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions()).map_err(Error::writing(given))?;
        }
        Ok(Self { path, writer: BufWriter::new(file), temporary, in_place })
    }

    pub(crate) fn folder(&self) -> &Path {
        self.temporary.parent().expect("a file is in a folder")
    }

    /// Writes a whole file.
    ///
    /// # Errors
    /// As [`AtomicFile::create`], or if the disk fails or is full.
    pub fn write_bytes(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        let mut file = Self::create(&path)?;
        file.write_all(bytes).map_err(Error::writing(path.as_ref()))?;
        file.commit()
    }

    /// Gives the file its name.
    ///
    /// # Errors
    /// If the disk fails or is full.
    pub fn commit(self) -> Result<()> {
        self.commit_dated(None)
    }

    /// As [`AtomicFile::commit`], with the date of the `result` that it describes. A later edit then
    /// shows, as it makes this file the newer.
    ///
    /// # Errors
    /// As [`AtomicFile::commit`].
    pub fn commit_beside(self, result: &Path) -> Result<()> {
        self.commit_dated(result.metadata().and_then(|result| result.modified()).ok())
    }

    fn commit_dated(self, date: Option<SystemTime>) -> Result<()> {
        let failed = Error::writing(&self.path);
        let file = self.writer.into_inner().map_err(|error| failed(error.into_error()))?;
        // Not every file system allows it.
        let set_date = |file: &File| _ = date.map(|date| file.set_modified(date));
        set_date(&file);
        file.sync_all().map_err(&failed)?;
        drop(file);
        if !self.in_place {
            return self.temporary.persist(&self.path).map_err(|error| failed(error.error));
        }
        let mut old = File::create(&self.path).map_err(&failed)?;
        let copied = File::open(&self.temporary).and_then(|mut new| io::copy(&mut new, &mut old));
        set_date(&old);
        copied.and_then(|_| old.sync_all()).map_err(|cause| {
            let kept = self.temporary.keep().map(|kept| kept.display().to_string());
            let problem =
                format!("was cut short ({cause}); it is whole in {}", kept.unwrap_or_default());
            Error::file(&self.path, problem)
        })
    }
}

/// The file that a name leads to through any links, whether or not it is there yet.
fn target_of(given: &Path) -> Result<PathBuf> {
    let mut path = given.to_owned();
    for _ in 0..40 {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path = path.parent().unwrap_or("".as_ref()).join(target);
    }
    Err(Error::file(given, "is a link that leads round in a circle, expected a name for a file"))
}

/// Gives a new file the owner of an old one, and says whether it may then take its place.
#[cfg(unix)]
fn can_stand_for(new: &File, old: &Metadata) -> bool {
    use std::os::unix::fs::{MetadataExt, fchown};
    let owner = (old.uid(), old.gid());
    let is_same = new.metadata().is_ok_and(|new| (new.uid(), new.gid()) == owner);
    old.nlink() == 1 && (is_same || fchown(new, Some(owner.0), Some(owner.1)).is_ok())
}

#[cfg(not(unix))]
fn can_stand_for(_: &File, _: &Metadata) -> bool {
    true
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl io::Seek for AtomicFile {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.writer.seek(to)
    }
}
