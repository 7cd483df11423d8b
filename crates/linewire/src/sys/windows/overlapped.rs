//! Reads and writes on our end of a child's pipe that can be given up halfway.

#![allow(unsafe_code)]

use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{
    ERROR_IO_PENDING, ERROR_OPERATION_ABORTED, ERROR_PIPE_NOT_CONNECTED, FALSE, HANDLE, TRUE,
};
use windows_sys::Win32::Storage::FileSystem::{ReadFile, WriteFile};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Pipes::PeekNamedPipe;
use windows_sys::Win32::System::Threading::{
    CreateEventW, INFINITE, SetEvent, WaitForMultipleObjects,
};
use windows_sys::core::BOOL;

use super::error::check;

/// An event that stays set.
pub(super) struct Event(OwnedHandle);

impl Event {
    pub(super) fn new() -> io::Result<Self> {
        // SAFETY: neither attributes nor a name are needed. The result is null or ours alone.
        let event =
            unsafe { HandleOrNull::from_raw_handle(CreateEventW(null(), TRUE, FALSE, null())) };
        let event = event.try_into().map_err(|_| io::Error::last_os_error())?;
        Ok(Self(event))
    }

    pub(super) fn set(&self) {
        // SAFETY: the handle is an open event.
        unsafe { SetEvent(self.0.as_raw_handle()) };
    }
}

/// How long a transfer is waited for, before it fails with `WouldBlock`.
#[derive(Clone, Copy)]
pub(super) enum Patience<'a> {
    None,
    Until(&'a Event),
}

/// A pipe in overlapped mode, as std makes the parent's end of each of a child's pipes.
pub(super) struct Pipe {
    handle: OwnedHandle,
    /// Tells of the end of a transfer, so only one may be under way: hence `&mut self`.
    done: Event,
}

impl Pipe {
    pub(super) fn new(handle: impl Into<OwnedHandle>) -> io::Result<Self> {
        Ok(Self {
            handle: handle.into(),
            done: Event::new()?,
        })
    }

    pub(super) fn try_clone(&self) -> io::Result<Self> {
        Self::new(self.handle.try_clone()?)
    }

    /// It fails with `BrokenPipe` if the pipe is empty and has no writer left.
    pub(super) fn is_empty(&self) -> io::Result<bool> {
        let (pipe, mut held) = (self.handle.as_raw_handle(), 0);
        // SAFETY: the handle is open, and the one pointer that is not null is to a local.
        check(unsafe { PeekNamedPipe(pipe, null_mut(), 0, null_mut(), &mut held, null_mut()) })
            .map_err(classify)?;
        Ok(held == 0)
    }

    /// With an empty buffer, it waits until there is something to read.
    pub(super) fn read(&mut self, buffer: &mut [u8], patience: Patience<'_>) -> io::Result<usize> {
        let (start, length) = (buffer.as_mut_ptr(), length_of(buffer));
        // SAFETY: `buffer` is borrowed until `transfer` returns, by when the read is over.
        self.transfer(patience, |pipe, overlapped| unsafe {
            ReadFile(pipe, start, length, null_mut(), overlapped)
        })
    }

    pub(super) fn write(&mut self, bytes: &[u8], patience: Patience<'_>) -> io::Result<usize> {
        let (start, length) = (bytes.as_ptr(), length_of(bytes));
        // SAFETY: `bytes` is borrowed until `transfer` returns, by when the write is over.
        self.transfer(patience, |pipe, overlapped| unsafe {
            WriteFile(pipe, start, length, null_mut(), overlapped)
        })
    }

    /// Returns only when the OS has let go of the transfer that `begin` starts.
    fn transfer(
        &mut self,
        patience: Patience<'_>,
        begin: impl FnOnce(HANDLE, *mut OVERLAPPED) -> BOOL,
    ) -> io::Result<usize> {
        let (pipe, done) = (self.handle.as_raw_handle(), self.done.0.as_raw_handle());
        let mut overlapped = OVERLAPPED {
            hEvent: done,
            ..OVERLAPPED::default()
        };
        let overlapped = &raw mut overlapped;
        if let Err(error) = check(begin(pipe, overlapped)) {
            if error.raw_os_error() != Some(ERROR_IO_PENDING.cast_signed()) {
                return Err(classify(error));
            }
            if let Patience::Until(stop) = patience {
                let either = [done, stop.0.as_raw_handle()];
                // SAFETY: both events are open.
                unsafe { WaitForMultipleObjects(2, either.as_ptr(), FALSE, INFINITE) };
            }
            // SAFETY: `overlapped` names this transfer. One that has ended keeps its outcome.
            unsafe { CancelIoEx(pipe, overlapped) };
        }
        let mut count = 0;
        // SAFETY: `overlapped` is alive and has not moved, and this waits for the transfer's end.
        check(unsafe { GetOverlappedResult(pipe, overlapped, &mut count, TRUE) })
            .map_err(classify)?;
        Ok(count as usize)
    }
}

fn length_of(bytes: &[u8]) -> u32 {
    bytes.len().try_into().unwrap_or(u32::MAX)
}

fn classify(error: io::Error) -> io::Error {
    match error.raw_os_error().map(i32::cast_unsigned) {
        Some(ERROR_OPERATION_ABORTED) => io::ErrorKind::WouldBlock.into(),
        Some(ERROR_PIPE_NOT_CONNECTED) => io::ErrorKind::BrokenPipe.into(),
        _ => error,
    }
}
