//! The stdio guard.
//!
//! A process has two sets of standard streams: the handles that Rust and subprocesses use, and
//! the C runtime's descriptors 0 to 2, which keep the handles that they found at the start.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::mem::ManuallyDrop;
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, IntoRawHandle};

use windows_sys::Wdk::Storage::FileSystem::{
    FILE_PIPE_CLOSING_STATE, FILE_PIPE_LOCAL_INFORMATION, FilePipeLocalInformation,
    NtQueryInformationFile,
};
use windows_sys::Win32::Foundation::{
    CompareObjectHandles, HANDLE_FLAG_INHERIT, HANDLE_FLAG_PROTECT_FROM_CLOSE, SetHandleInformation,
};
use windows_sys::Win32::System::Console::{
    GetConsoleMode, STD_ERROR_HANDLE, STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
};

use super::error::check;
use crate::sys::bridge;
use crate::sys::end::{WireReader, WireWriter};

pub(crate) fn take_stdio() -> io::Result<(WireReader, WireWriter)> {
    let null = File::options().read(true).write(true).open(r"\\.\NUL")?;
    let input = private_copy(&io::stdin(), &null)?;
    let output = private_copy(&io::stdout(), &null)?;
    let errors = private_copy(&io::stderr(), &null)?;
    let is_merged =
        !errors.is_terminal() && (is_same(&errors, &output) || is_same(&errors, &input));
    retire_originals();
    if is_merged {
        redirect(2, STD_ERROR_HANDLE, &null)?;
    }
    redirect(0, STD_INPUT_HANDLE, &null)?;
    let prints = if is_merged { &null } else { &errors };
    redirect(1, STD_OUTPUT_HANDLE, prints)?;
    Ok((bridge::reader(input, has_hung_up)?, bridge::writer(output)?))
}

/// Whether it is a pipe that still holds input, but has no writer left.
fn has_hung_up(input: &File) -> bool {
    pipe_state(input).is_some_and(|pipe| pipe.NamedPipeState == FILE_PIPE_CLOSING_STATE)
}

pub(crate) fn stderr_room() -> usize {
    pipe_state(&io::stderr()).map_or(usize::MAX, |pipe| pipe.WriteQuotaAvailable as usize)
}

/// It gives `None` for anything but a pipe.
fn pipe_state(stream: &impl AsRawHandle) -> Option<FILE_PIPE_LOCAL_INFORMATION> {
    let mut pipe = FILE_PIPE_LOCAL_INFORMATION::default();
    // SAFETY: the handle is open or null, `pipe` has the type and the size that the class needs, and this
    // call is complete when it returns, whatever the handle's mode.
    let status = unsafe {
        NtQueryInformationFile(
            stream.as_raw_handle(),
            &mut Default::default(),
            (&raw mut pipe).cast(),
            size_of_val(&pipe) as u32,
            FilePipeLocalInformation,
        )
    };
    (status == 0).then_some(pipe)
}

/// A handle that is not inherited. A program without a console may lack a stream altogether.
fn private_copy(stream: &impl AsHandle, null: &File) -> io::Result<File> {
    let handle = stream.as_handle();
    if handle.as_raw_handle().is_null() {
        return null.try_clone();
    }
    Ok(handle.try_clone_to_owned()?.into())
}

fn is_same(one: &File, other: &File) -> bool {
    // SAFETY: both handles are open.
    unsafe { CompareObjectHandles(one.as_raw_handle(), other.as_raw_handle()) != 0 }
}

/// Keeps the wire's first handles from subprocesses, in case they stay open. One that serves as
/// two streams has to: the C runtime would close it once for each.
fn retire_originals() {
    const FLAGS: u32 = HANDLE_FLAG_INHERIT | HANDLE_FLAG_PROTECT_FROM_CLOSE;
    let streams = [
        io::stdin().as_raw_handle(),
        io::stdout().as_raw_handle(),
        io::stderr().as_raw_handle(),
    ];
    for &handle in streams[..2].iter().filter(|handle| !handle.is_null()) {
        let flags = match streams.iter().filter(|&&other| other == handle).count() {
            1 => 0,
            _ => HANDLE_FLAG_PROTECT_FROM_CLOSE,
        };
        // SAFETY: it changes only the flags of a standard handle, which is open.
        unsafe { SetHandleInformation(handle, FLAGS, flags) };
    }
}

/// Points a descriptor and its standard handle at `target`, and closes what the descriptor held.
fn redirect(descriptor: c_int, stream: STD_HANDLE, target: &File) -> io::Result<()> {
    let refused = || io::Error::other("the C runtime cannot redirect a standard stream");
    // `dup2` closes the old handle, so the standard handle has to name another one before that.
    // SAFETY: the handle is open, and is never closed, since somebody may borrow it meanwhile.
    check(unsafe { SetStdHandle(stream, target.try_clone()?.into_raw_handle()) })?;
    let handle = target.try_clone()?.into_raw_handle();
    // SAFETY: the new descriptor takes over a handle that nothing else owns.
    let source = unsafe { libc::open_osfhandle(handle as libc::intptr_t, libc::O_TEXT) };
    if source == -1 {
        return Err(refused());
    }
    // It is the very descriptor if the program had closed that.
    if source != descriptor {
        // SAFETY: `source` is open and ours. Users of the other one find it open again.
        let (outcome, _) = unsafe { (libc::dup2(source, descriptor), libc::close(source)) };
        if outcome == -1 {
            return Err(refused());
        }
    }
    // The runtime does this by itself only in console programs.
    // SAFETY: the descriptor is open, and holds its handle for the life of the process.
    check(unsafe { SetStdHandle(stream, libc::get_osfhandle(descriptor) as _) })
}

/// Unlike `is_terminal`, it does not count the pipes of MSYS terminals.
pub(super) fn is_stderr_a_console() -> bool {
    // SAFETY: the mode is written to a temporary. A null handle makes the call fail.
    unsafe { GetConsoleMode(io::stderr().as_raw_handle(), &mut 0) != 0 }
}

pub(crate) fn write_stderr(bytes: &[u8]) {
    let handle = io::stderr().as_raw_handle();
    if is_stderr_a_console() {
        // A console needs std's conversion from UTF-8, and has no reader that could stall.
        let _ = io::stderr().write_all(bytes);
    } else if !handle.is_null() {
        // SAFETY: the handle is open, and the file is never dropped, so it stays so.
        let mut file = ManuallyDrop::new(unsafe { File::from_raw_handle(handle) });
        let _ = file.write_all(bytes);
    }
}
