//! Rust before 1.95 has no stable assembly for POWER, so the build script assembles `ppc64le.S`.

unsafe extern "C" {
    /// # Safety
    /// `kernel` is a function of at most `count` word-sized parameters, and `arguments` holds `count` words.
    #[link_name = "omptarget_call_kernel"]
    pub fn call(kernel: usize, arguments: *const usize, count: usize);
}

pub const VARIADIC_REGISTERS: usize = 5;

macro_rules! variadic {
    ($function:ident) => {{
        unsafe extern "C" {
            #[link_name = concat!(stringify!($function), "_entry")]
            fn entry();
        }
        entry as *const ()
    }};
}
pub(crate) use variadic;
