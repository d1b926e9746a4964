//! Unprotects the buffers of system calls. On a protected page, a system call fails with EFAULT and raises no
//! signal that the checker could handle.

use std::ffi::{CStr, c_int, c_uint};
use std::{ptr, slice};

use libc::{epoll_event, iovec, msghdr, pollfd, sigset_t, sockaddr_storage, socklen_t, timespec};
use omptarget_trap::{PAGE, Span};
use smallvec::SmallVec;

use super::signals::without_reserved;
use super::{Original, Word, may_be_protected, next, wrap};
use crate::analysis::{self, Direction};

const MAX_VECTORS: usize = libc::UIO_MAXIOV as usize;
/// Older `ioctl` request numbers encode no size. Their arguments fit in this many bytes.
const OLD_IOCTL_SIZE: usize = 64;

type Buffer = (Span, Direction);

fn with_unprotected(buffers: impl IntoIterator<Item = Buffer>, call: impl FnOnce() -> Word) -> Word {
    let mut unprotected = SmallVec::<[Span; 8]>::new();
    for (bytes, direction) in buffers {
        if bytes.start >= PAGE
            && may_be_protected(bytes)
            && let Some(mut checker) = analysis::lock()
        {
            checker.begin_call(bytes, direction);
            unprotected.push(bytes);
        }
    }
    let result = call();
    if !unprotected.is_empty()
        && let Some(mut checker) = analysis::lock()
    {
        unprotected.into_iter().for_each(|bytes| checker.end_call(bytes));
    }
    result
}

fn input(start: Word, size: Word) -> Buffer {
    (Span::sized(start, size), Direction::Reads)
}

fn output(start: Word, size: Word) -> Buffer {
    (Span::sized(start, size), Direction::Writes)
}

/// Structures that the call fills in, or reads only in part.
fn array<T>(start: Word, count: Word) -> Buffer {
    output(start, size_of::<T>() * count as c_uint as usize)
}

fn one<T>(start: Word) -> Buffer {
    array::<T>(start, 1)
}

/// # Safety
/// If `start` is in memory that the checker may have protected, it points to a C string.
unsafe fn path(start: Word) -> Buffer {
    let is_of_interest = start != 0 && may_be_protected(Span::sized(start, 1));
    // SAFETY: memory that may be protected holds a C string at `start`.
    input(start, if is_of_interest { unsafe { CStr::from_ptr(start as _) }.count_bytes() + 1 } else { 0 })
}

/// Parameters that may be pointers, to a path or to a structure that is no larger.
fn any<const N: usize>(parameters: [Word; N]) -> [Buffer; N] {
    parameters.map(|start| (Span::sized(start, PAGE), Direction::Unknown))
}

/// A list of C strings that ends in null, and the strings.
///
/// # Safety
/// `list` is null or such a list.
unsafe fn strings(list: Word) -> impl Iterator<Item = Buffer> {
    let slots = (list..).step_by(size_of::<Word>()).take_while(move |_| list != 0);
    // SAFETY: the list is read up to its end.
    let texts = slots.map(|slot| unsafe { *(slot as *const Word) }).take_while(|&text| text != 0);
    let all = array::<Word>(list, texts.clone().count() + 1);
    // SAFETY: each is a C string.
    [all].into_iter().chain(texts.map(|text| unsafe { path(text) }))
}

/// # Safety
/// As for `execve`.
unsafe fn command(file: Word, arguments: Word, environment: Word) -> impl Iterator<Item = Buffer> {
    // SAFETY: the caller's promise.
    unsafe { [path(file)].into_iter().chain(strings(arguments)).chain(strings(environment)) }
}

/// # Safety
/// `list` has `count` entries.
unsafe fn messages(
    list: Word,
    count: Word,
    buffer: fn(Word, Word) -> Buffer,
) -> impl Iterator<Item = Buffer> {
    let count = if list == 0 { 0 } else { MAX_VECTORS.min(count as c_uint as usize) };
    // SAFETY: each entry starts with a `msghdr`.
    let one = move |index| unsafe { message(list + index * size_of::<libc::mmsghdr>(), buffer) };
    [array::<libc::mmsghdr>(list, count)].into_iter().chain((0..count).flat_map(one))
}

fn ioctl_argument(request: Word, start: Word) -> Buffer {
    let size = request >> 16 & 0x3fff;
    output(start, size.max(OLD_IOCTL_SIZE))
}

/// An `iovec` array, and the buffers that it points to.
///
/// # Safety
/// `list` has `count` entries, unless the OS will reject that count.
unsafe fn vectors(list: Word, count: Word, buffer: fn(Word, Word) -> Buffer) -> impl Iterator<Item = Buffer> {
    let count = Some(count as c_int as usize).filter(|&count| count <= MAX_VECTORS && list != 0);
    // SAFETY: `list` has `count` entries, since null and invalid counts are filtered out.
    let vectors =
        count.map_or(&[][..], |count| unsafe { slice::from_raw_parts(list as *const iovec, count) });
    let buffers = vectors.iter().map(move |vector| buffer(vector.iov_base as Word, vector.iov_len));
    [input(list, size_of_val(vectors))].into_iter().chain(buffers)
}

/// A `msghdr`, and all the buffers that it points to.
///
/// # Safety
/// `start` is null or points to a valid `msghdr`.
unsafe fn message(start: Word, buffer: fn(Word, Word) -> Buffer) -> impl Iterator<Item = Buffer> {
    // SAFETY: `start` is null or points to a valid `msghdr`.
    let header = unsafe { (start as *const msghdr).as_ref() };
    header.into_iter().flat_map(move |header| {
        let name = output(header.msg_name as Word, header.msg_namelen as Word);
        let control = output(header.msg_control as Word, header.msg_controllen);
        // SAFETY: the header is valid.
        let vectors = unsafe { vectors(header.msg_iov as Word, header.msg_iovlen, buffer) };
        [one::<msghdr>(start), name, control].into_iter().chain(vectors)
    })
}

wrap! { with_unprotected(a b c d e f):
    [output(b, c)] => read pread pread64 recv __read_chk __pread_chk __pread64_chk __recv_chk __recvfrom_chk;
    [input(b, c)] => write pwrite pwrite64 send;
    [output(b, c), one::<sockaddr_storage>(e), one::<socklen_t>(f)] => recvfrom;
    [input(b, c), one::<sockaddr_storage>(e)] => sendto;
    [output(a, b.saturating_mul(c))] => fread fread_unlocked;
    [output(a, c.saturating_mul(d))] => __fread_chk __fread_unlocked_chk;
    [input(a, b.saturating_mul(c))] => fwrite fwrite_unlocked;
    vectors(b, c, output) => readv preadv preadv64 preadv2 preadv64v2;
    vectors(b, c, input) => writev pwritev pwritev64 pwritev2 pwritev64v2;
    message(b, output) => recvmsg;
    message(b, input) => sendmsg;
    messages(b, c, output) => recvmmsg;
    messages(b, c, input) => sendmmsg;
    vectors(b, c, output) => vmsplice;
    vectors(b, c, output).chain(vectors(d, e, output)) => process_vm_readv process_vm_writev;
    [output(b, c)] => getdents64;
    [output(b, c.saturating_add(size_of::<Word>()))] => msgsnd msgrcv;
    command(a, b, 0) => execv execvp;
    command(a, b, c) => execve execvpe;
    command(b, e, f) => posix_spawn posix_spawnp;

    [path(a)] => open open64 __open_2 __open64_2 creat creat64 fopen fopen64 freopen freopen64;
    [path(a)] => access chdir mkdir opendir remove rmdir unlink;
    [path(b)] => openat openat64;
    [path(a), path(b)] => rename;
    [path(a), output(b, c)] => readlink;
    [path(a), one::<libc::stat>(b)] => stat stat64 lstat lstat64;
    [path(b), one::<libc::stat>(c)] => fstatat fstatat64;
    [one::<libc::stat>(b)] => fstat fstat64;

    [output(a, b)] => getcwd getentropy getrandom;
    [one::<[c_int; 2]>(a)] => pipe pipe2;
    [one::<libc::rusage>(b)] => getrusage;
    [one::<timespec>(a), one::<timespec>(b)] => nanosleep;
    [array::<pollfd>(a, b)] => poll;
    [array::<epoll_event>(b, c)] => epoll_wait;
    [ioctl_argument(b, c)] => ioctl;

    any([a]) => chmod chown lchown chroot mkfifo truncate truncate64 system popen memfd_create;
    any([a]) => uname sysinfo times wait sigpending gethostname;
    any([b]) => faccessat fchmodat fchownat mkdirat mkfifoat unlinkat futimens futimes inotify_add_watch;
    any([b]) => fstatfs fstatfs64 getrlimit getrlimit64 setrlimit setrlimit64 getitimer getgroups;
    any([b]) => clock_gettime clock_getres timer_gettime timerfd_gettime sched_getparam waitpid;
    any([b]) => bind connect semop eventfd_read;
    any([c]) => fcntl fcntl64 sched_getaffinity sched_setaffinity sendfile sendfile64 mincore waitid;
    any([d]) => epoll_ctl setsockopt socketpair;
    any([a, b]) => link symlink utime utimes statfs statfs64 sigaltstack sigwaitinfo;
    any([a, c]) => symlinkat;
    any([b, c]) => accept accept4 getsockname getpeername readlinkat utimensat setitimer;
    any([b, d]) => linkat renameat renameat2 wait4 splice copy_file_range;
    any([b, e]) => statx;
    any([c, d]) => clock_nanosleep prlimit prlimit64 timer_settime timerfd_settime;
    any([d, e]) => getsockopt;
    any([b, c, d, e]) => select prctl;
    any([a, b]).into_iter().chain([output(c, d)]) => getxattr lgetxattr setxattr lsetxattr;
    any([b]).into_iter().chain([output(c, d)]) => fgetxattr fsetxattr;
}

/// Like `wrap!`, for the wait functions that take a signal mask. The program's handlers run under that mask,
/// so it must not block the checker's signals.
macro_rules! wrap_masked {
    (($a:ident $b:ident $c:ident $d:ident $e:ident $f:ident): $($mask:ident, $buffers:expr => $name:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($a: Word, $b: Word, $c: Word, $d: Word, $e: Word, $f: Word) -> Word {
            // SAFETY: the original's contract.
            unsafe {
                let mask = ($mask as *const sigset_t).as_ref().copied().map(without_reserved);
                let $mask = mask.as_ref().map_or(0, |mask| ptr::from_ref(mask) as Word);
                with_unprotected($buffers, || next!($name: Original)($a, $b, $c, $d, $e, $f))
            }
        }
    )*};
}

wrap_masked! { (a b c d e f):
    a, [] => sigsuspend;
    d, [array::<pollfd>(a, b)] => ppoll;
    e, [array::<epoll_event>(b, c)] => epoll_pwait;
    f, any([b, c, d, e]) => pselect;
}

/// `wrap!` does not fit here, because `syscall` has seven parameters.
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(number: Word, a: Word, b: Word, c: Word, d: Word, e: Word, f: Word) -> Word {
    // SAFETY: the original's contract.
    unsafe {
        let call = || next!(syscall: unsafe extern "C" fn(Word, ...) -> Word)(number, a, b, c, d, e, f);
        match number as libc::c_long {
            libc::SYS_read | libc::SYS_pread64 | libc::SYS_recvfrom => with_unprotected([output(b, c)], call),
            libc::SYS_write | libc::SYS_pwrite64 | libc::SYS_sendto => with_unprotected([input(b, c)], call),
            libc::SYS_readv | libc::SYS_preadv => with_unprotected(vectors(b, c, output), call),
            libc::SYS_writev | libc::SYS_pwritev => with_unprotected(vectors(b, c, input), call),
            libc::SYS_getrandom => with_unprotected([output(a, b)], call),
            // Rust's locks, and so the checker's own, wait in this way.
            libc::SYS_futex => call(),
            _ => with_unprotected(any([a, b, c, d, e, f]), call),
        }
    }
}
