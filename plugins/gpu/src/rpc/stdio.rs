//! C's streams and files. A kernel uses the host's own streams, so its output is in order with the host's.

use std::ffi::{CString, c_int, c_void};
use std::{iter, ptr};

use libc::FILE;
use omptarget_plugin::Fault;

use super::opcode::{Stdio, Target};
use super::port::{Packet, Port, bytes_of, checked_length};
use crate::Result;

unsafe extern "C" {
    static stdin: *mut FILE;
    static stdout: *mut FILE;
    static stderr: *mut FILE;

    // glibc's list of open streams.
    fn _IO_list_lock();
    fn _IO_list_unlock();
    fn _IO_iter_begin() -> *mut c_void;
    fn _IO_iter_next(position: *mut c_void) -> *mut c_void;
    fn _IO_iter_file(position: *mut c_void) -> *mut FILE;
}

/// A stream that was open when the request named it.
#[derive(Clone, Copy)]
pub struct Stream(*mut FILE);

impl Stream {
    /// The device tags the standard streams in the two low bits. Any other stream is the host's pointer.
    fn decode(word: u64) -> Result<Self> {
        // SAFETY: libc's own variables.
        unsafe {
            match word & 3 {
                1 => Ok(Self(stdin)),
                2 => Ok(Self(stdout)),
                3 => Ok(Self(stderr)),
                _ if is_open(word as _) => Ok(Self(word as _)),
                _ => Err(Fault::other(format_args!("{word:#x} is not an open stream"))),
            }
        }
    }

    /// The stream of each lane.
    pub fn receive(port: &mut Port, target: Target) -> Result<Vec<Self>> {
        let words = match target {
            Target::Stdout => vec![2; port.lane_count()],
            Target::Stderr => vec![3; port.lane_count()],
            Target::Stream => port.receive_word()?,
        };
        words.into_iter().map(Self::decode).collect()
    }

    /// Writes in one piece, and gives the number of bytes written.
    pub fn write(self, bytes: &[u8]) -> usize {
        // SAFETY: the stream is open.
        unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), self.0) }
    }

    /// As `fread`.
    fn read(self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        // SAFETY: the stream is open, and the buffer has that length.
        let count = unsafe { libc::fread(bytes.as_mut_ptr().cast(), 1, length, self.0) };
        bytes.truncate(count);
        bytes
    }

    /// As `fgets`, with the final NUL. Empty at the end of the file.
    fn read_line(self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        // SAFETY: the stream is open, and the buffer has that length.
        let is_at_end = unsafe { libc::fgets(bytes.as_mut_ptr().cast(), length as c_int, self.0) }.is_null();
        if is_at_end { Vec::new() } else { c_string(bytes).into_bytes_with_nul() }
    }
}

fn is_open(stream: *mut FILE) -> bool {
    // SAFETY: the list is walked under its lock, and ends in null.
    unsafe {
        _IO_list_lock();
        let next = |&position: &*mut c_void| (!position.is_null()).then(|| _IO_iter_next(position));
        let mut positions = iter::successors(Some(_IO_iter_begin()), next).take_while(|at| !at.is_null());
        let is_found = positions.any(|position| _IO_iter_file(position) == stream);
        _IO_list_unlock();
        is_found
    }
}

/// The bytes up to the first NUL.
pub fn c_string(mut bytes: Vec<u8>) -> CString {
    bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
    CString::new(bytes).expect("it ends before the first NUL")
}

pub fn receive_strings(port: &mut Port) -> Result<Vec<CString>> {
    Ok(port.receive_bytes()?.into_iter().map(c_string).collect())
}

pub fn serve(port: &mut Port, function: Stdio) -> Result<()> {
    match function {
        Stdio::Fwrite(target) => write(port, target, b""),
        Stdio::Puts => write(port, Target::Stdout, b"\n"),
        Stdio::Fread => {
            let lanes = read(port, Stream::read)?;
            port.answer(lanes, |bytes| Ok(bytes.len() as u64))
        }
        Stdio::Fgets => read(port, Stream::read_line).map(drop),
        Stdio::Fopen => {
            let paths = receive_strings(port)?;
            let modes = port.receive()?.into_iter().map(|packet| c_string(bytes_of(&packet).into()));
            let open = |(path, mode): (CString, CString)| {
                // SAFETY: both are C strings.
                Ok(unsafe { libc::fopen(path.as_ptr(), mode.as_ptr()) } as u64)
            };
            port.answer(paths.into_iter().zip(modes).collect(), open)
        }
        Stdio::Remove => {
            let paths = receive_strings(port)?;
            // SAFETY: it is a C string.
            port.answer(paths, |path| Ok(unsafe { libc::remove(path.as_ptr()) } as u64))
        }
        Stdio::Rename => {
            let paths = receive_strings(port)?.into_iter().zip(receive_strings(port)?).collect();
            // SAFETY: both are C strings.
            port.answer(paths, |(old, new)| Ok(unsafe { libc::rename(old.as_ptr(), new.as_ptr()) } as u64))
        }
        _ => {
            let packets = port.receive()?;
            port.answer(packets, |[first, second, third, ..]| call(function, [first, second, third]))
        }
    }
}

fn write(port: &mut Port, target: Target, ending: &[u8]) -> Result<()> {
    let lanes = Stream::receive(port, target)?.into_iter().zip(port.receive_bytes()?).collect();
    port.answer(lanes, |(stream, mut bytes)| {
        bytes.extend(ending);
        Ok(stream.write(&bytes) as u64)
    })
}

/// Reads for each lane, and sends it the bytes.
fn read(port: &mut Port, read: fn(Stream, usize) -> Vec<u8>) -> Result<Vec<Vec<u8>>> {
    let serve = |[length, stream, ..]: Packet| Ok(read(Stream::decode(stream)?, checked_length(length)?));
    let lanes = port.receive()?.into_iter().map(serve).collect::<Result<Vec<_>>>()?;
    port.send_bytes(&lanes).map(|()| lanes)
}

/// The functions whose arguments and result each fit in a word.
fn call(function: Stdio, [first, second, third]: [u64; 3]) -> Result<u64> {
    let stream = |word| Stream::decode(word).map(|stream| stream.0);
    // SAFETY: each stream is open, and `fflush` takes null for all of them.
    let result: i64 = unsafe {
        match function {
            Stdio::Fclose => libc::fclose(stream(first)?).into(),
            Stdio::Feof => libc::feof(stream(first)?).into(),
            Stdio::Ferror => libc::ferror(stream(first)?).into(),
            Stdio::Clearerr => {
                libc::clearerr(stream(first)?);
                0
            }
            Stdio::Fseek => libc::fseek(stream(first)?, second as i64, third as c_int).into(),
            Stdio::Ftell => libc::ftell(stream(first)?),
            Stdio::Fflush => libc::fflush(if first == 0 { ptr::null_mut() } else { stream(first)? }).into(),
            Stdio::Ungetc => libc::ungetc(first as c_int, stream(second)?).into(),
            _ => unreachable!("{function:?} moves bytes"),
        }
    };
    Ok(result as u64)
}
