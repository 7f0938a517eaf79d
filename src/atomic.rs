//! Writing a file so that it is either whole or not there.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use crate::error::{Error, Result};

/// A file that takes its name only once it is complete and on the disk. Until then, and if it is
/// dropped, whatever had that name is untouched.
#[derive(Debug)]
pub struct AtomicFile {
    path: PathBuf,
    writer: BufWriter<File>,
    temporary: TempPath,
}

impl AtomicFile {
    /// Starts a file beside `path`. If `path` is a link, it is the link's target that is replaced.
    ///
    /// # Errors
    /// If the folder is missing or cannot be written to, or `path` is not an ordinary, writable file.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let given = path.as_ref();
        let path = given.canonicalize().unwrap_or_else(|_| given.into());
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
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions()).map_err(Error::writing(given))?;
        }
        Ok(Self { path, writer: BufWriter::new(file), temporary })
    }

    pub(crate) fn folder(&self) -> &Path {
        self.temporary.parent().expect("a file is in a folder")
    }

    /// Writes a whole file.
    ///
    /// # Errors
    /// As [`AtomicFile::create`], or if the disk fails or is full.
    pub(crate) fn write_bytes(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        let mut file = Self::create(&path)?;
        file.write_all(bytes).map_err(Error::writing(path.as_ref()))?;
        file.commit()
    }

    /// Gives the file its name.
    ///
    /// # Errors
    /// If the disk fails or is full.
    pub fn commit(self) -> Result<()> {
        let failed = Error::writing(&self.path);
        let file = self.writer.into_inner().map_err(|error| failed(error.into_error()))?;
        file.sync_all().map_err(&failed)?;
        drop(file);
        self.temporary.persist(&self.path).map_err(|error| failed(error.error))
    }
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
