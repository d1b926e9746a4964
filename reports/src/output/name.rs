//! The names under which a process may write a report.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// `%r` becomes the MPI rank, `%p` the process number and `%%` a percent sign. Gives whether either was there.
pub fn expand(pattern: &Path, rank: u32, process: u32) -> (PathBuf, bool) {
    let (mut name, mut is_personal) = (Vec::new(), false);
    let mut bytes = pattern.as_os_str().as_bytes().iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match bytes.next_if(|next| byte == b'%' && b"rp%".contains(next)) {
            Some(b'%') | None => name.push(byte),
            Some(letter) => {
                name.extend(if letter == b'r' { rank } else { process }.to_string().bytes());
                is_personal = true;
            }
        }
    }
    (OsString::from_vec(name).into(), is_personal)
}

/// `trace.json` becomes `trace.7.json`.
pub fn numbered(path: &Path, number: u32) -> PathBuf {
    let mut ending = OsString::from(number.to_string());
    path.extension().into_iter().for_each(|extension| ending.extend([".".as_ref(), extension]));
    path.with_extension(ending)
}

/// Whether each process gets a name of its own.
pub fn has_process_id(pattern: &Path) -> bool {
    expand(pattern, 0, 0) != expand(pattern, 0, 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_take_the_rank_and_the_process() {
        assert_eq!(expand("a-%r-%p.json".as_ref(), 3, 77), ("a-3-77.json".into(), true));
        assert_eq!(expand("100%%r%x%".as_ref(), 3, 77), ("100%r%x%".into(), false));
        assert_eq!(numbered("d.e/trace.json".as_ref(), 3), Path::new("d.e/trace.3.json"));
        assert_eq!(numbered("d.e/trace".as_ref(), 3), Path::new("d.e/trace.3"));
    }
}
