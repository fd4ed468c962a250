//! Whether a program has begun to write a file and not yet closed it. Only Linux tells.

#[cfg(not(target_os = "linux"))]
pub use elsewhere::Writers;
#[cfg(target_os = "linux")]
pub use linux::Writers;

#[cfg(target_os = "linux")]
mod linux {
    use std::{
        mem::MaybeUninit,
        os::{fd::OwnedFd, unix::ffi::OsStrExt},
        path::{Path, PathBuf},
    };

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    pub struct Writers {
        path: PathBuf,
        inotify: Option<OwnedFd>,
        is_open: bool,
    }

    impl Writers {
        pub fn of(path: &Path) -> Self {
            let inotify = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)
                .inspect_err(|error| {
                    tracing::warn!("cannot tell when {} is being written: {error}", path.display())
                })
                .ok();
            let mut writers = Self { path: path.to_owned(), inotify, is_open: false };
            writers.are_at_work();
            writers
        }

        pub fn are_at_work(&mut self) -> bool {
            let Some(inotify) = &self.inotify else { return false };
            // Each time, since the name may lead to another file by now. The directory is not
            // watched for writes, because the store may be in it.
            let naming = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::DELETE;
            let directory = self.path.with_file_name("");
            _ = inotify::add_watch(inotify, &directory, naming | WatchFlags::CLOSE_WRITE);
            let file = inotify::add_watch(
                inotify,
                &self.path,
                WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE,
            );
            let own_name = self.path.file_name().map(OsStrExt::as_bytes);
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut events = inotify::Reader::new(inotify, &mut buffer);
            while let Ok(event) = events.next() {
                let is_ours = match event.file_name() {
                    Some(name) => Some(name.to_bytes()) == own_name,
                    None => Ok(event.wd()) == file,
                };
                let what = event.events();
                if is_ours || what.contains(ReadFlags::QUEUE_OVERFLOW) {
                    self.is_open = what.contains(ReadFlags::MODIFY)
                        || (what.contains(ReadFlags::CREATE) && !self.path.is_symlink());
                }
            }
            self.is_open
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    pub struct Writers;

    impl Writers {
        pub fn of(_: &std::path::Path) -> Self {
            Self
        }

        pub fn are_at_work(&mut self) -> bool {
            false
        }
    }
}
