//! Opens the buffers of system calls. On a protected page the kernel would fail with EFAULT, and not fault.

use std::ffi::c_int;
use std::slice;

use omptarget_trap::{Paged, Span};

use super::{forget, next};
use crate::judge::{self, Direction};
use crate::model::host;

/// Every parameter and result here travels as one integer register, so one type serves for all.
type Word = usize;
type Function = unsafe extern "C" fn(Word, Word, Word, Word, Word, Word) -> Word;

const MAX_VECTORS: usize = libc::UIO_MAXIOV as usize;

fn with_open(
    buffers: impl Iterator<Item = Span> + Clone,
    direction: Direction,
    call: impl FnOnce() -> Word,
) -> Word {
    let mut opened = 0u128;
    for (index, buffer) in buffers.clone().enumerate().filter(|&(_, buffer)| host::may_be_mapped(buffer)) {
        if let Some(mut checker) = judge::hold() {
            checker.begin_call(buffer, direction);
            opened |= 1 << (index % u128::BITS as usize);
        }
    }
    let result = call();
    if opened != 0 {
        let buffers =
            buffers.enumerate().filter(|(index, _)| opened >> (index % u128::BITS as usize) & 1 != 0);
        judge::hold()
            .into_iter()
            .for_each(|mut checker| buffers.clone().for_each(|(_, buffer)| checker.end_call(buffer)));
    }
    result
}

fn plain(start: Word, size: Word) -> impl Iterator<Item = Span> + Clone {
    [Span::sized(start, size)].into_iter()
}

/// # Safety
/// There are that many `iovec`s, unless the kernel is going to refuse the count.
unsafe fn vectors(list: Word, count: Word) -> impl Iterator<Item = Span> + Clone {
    let count = Some(count as c_int as usize).filter(|&count| count <= MAX_VECTORS && list != 0);
    // SAFETY: the caller's promise.
    let list =
        count.map_or(&[][..], |count| unsafe { slice::from_raw_parts(list as *const libc::iovec, count) });
    list.iter().map(|vector| Span::sized(vector.iov_base as usize, vector.iov_len))
}

/// # Safety
/// `header` is null or valid.
unsafe fn message(header: Word) -> impl Iterator<Item = Span> + Clone {
    // SAFETY: the caller's promise.
    unsafe {
        let header = (header as *const libc::msghdr).as_ref();
        vectors(
            header.map_or(0, |header| header.msg_iov as Word),
            header.map_or(0, |header| header.msg_iovlen),
        )
    }
}

macro_rules! open_buffers {
    ($a:ident $b:ident $c:ident $d:ident: $($direction:ident $buffers:expr => $($name:ident)*;)*) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($a: Word, $b: Word, $c: Word, $d: Word, e: Word, f: Word) -> Word {
            // SAFETY: the original's contract.
            unsafe { with_open($buffers, Direction::$direction, || next!($name: Function)($a, $b, $c, $d, e, f)) }
        }
    )*)*};
}

open_buffers! { a b c d:
    Writes plain(b, c) => read pread pread64 recv recvfrom __read_chk __pread_chk __pread64_chk __recv_chk __recvfrom_chk;
    Reads plain(b, c) => write pwrite pwrite64 send sendto;
    Writes plain(a, b) => getrandom getentropy;
    Writes plain(a, b.saturating_mul(c)) => fread fread_unlocked;
    Writes plain(a, c.saturating_mul(d)) => __fread_chk __fread_unlocked_chk;
    Reads plain(a, b.saturating_mul(c)) => fwrite fwrite_unlocked;
    Writes vectors(b, c) => readv preadv preadv64 preadv2 preadv64v2;
    Reads vectors(b, c) => writev pwritev pwritev64 pwritev2 pwritev64v2;
    Writes message(b) => recvmsg;
    Reads message(b) => sendmsg;
}

/// It has one parameter more than the others.
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(number: Word, a: Word, b: Word, c: Word, d: Word, e: Word, f: Word) -> Word {
    // SAFETY: the original's contract.
    unsafe {
        let call = || next!(syscall: unsafe extern "C" fn(Word, ...) -> Word)(number, a, b, c, d, e, f);
        match number as libc::c_long {
            libc::SYS_read | libc::SYS_pread64 | libc::SYS_recvfrom => {
                with_open(plain(b, c), Direction::Writes, call)
            }
            libc::SYS_write | libc::SYS_pwrite64 | libc::SYS_sendto => {
                with_open(plain(b, c), Direction::Reads, call)
            }
            libc::SYS_readv | libc::SYS_preadv => with_open(vectors(b, c), Direction::Writes, call),
            libc::SYS_writev | libc::SYS_pwritev => with_open(vectors(b, c), Direction::Reads, call),
            libc::SYS_getrandom => with_open(plain(a, b), Direction::Writes, call),
            _ => call(),
        }
    }
}

/// Never protects these bytes again, until they are freed.
fn leave_alone(bytes: Span) {
    // The checker's own calls come with the lock held.
    if judge::is_held() {
        return;
    }
    host::memory().bar(bytes);
    forget(bytes.outer_pages());
}

/// # Safety
/// `request` is null or valid.
unsafe fn asynchronous(request: Word) -> Span {
    // SAFETY: the caller's promise.
    let request = unsafe { (request as *const libc::aiocb).as_ref() };
    request.map(|request| Span::sized(request.aio_buf as usize, request.aio_nbytes)).unwrap_or_default()
}

macro_rules! leave_alone {
    ($a:ident $b:ident $c:ident $d:ident: $($bytes:expr => $($name:ident)*;)*) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($a: Word, $b: Word, $c: Word, $d: Word, e: Word, f: Word) -> Word {
            // SAFETY: the original's contract.
            unsafe {
                leave_alone($bytes);
                next!($name: Function)($a, $b, $c, $d, e, f)
            }
        }
    )*)*};
}

leave_alone! { a b c d:
    Span::sized(a, b) => mprotect pkey_mprotect mlock mlock2;
    Span::sized(b, if b == 0 { 0 } else { d }) => setvbuf;
    asynchronous(a) => aio_read aio_read64 aio_write aio_write64;
}
