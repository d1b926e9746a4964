//! Calls with any number of arguments, with no libffi in between: to a kernel, and from one.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "powerpc64", path = "ppc64le.rs")]
mod convention;

pub use convention::call;
pub(crate) use convention::variadic;

/// The `...` of a C function with three named parameters. Stable Rust cannot define one.
///
/// `variadic!(function)` gives the address of such a function, which calls `function` with this in their place.
#[repr(C)]
pub struct VariadicWords {
    from_registers: *const [usize; convention::VARIADIC_REGISTERS],
    on_stack: *const usize,
}

impl VariadicWords {
    /// # Safety
    /// The caller has passed that many words, and the call lasts as long as the iterator.
    pub unsafe fn take(self, count: usize) -> impl Iterator<Item = usize> {
        // SAFETY: the caller's promise.
        (0..count).map(move |index| unsafe {
            match index.checked_sub(convention::VARIADIC_REGISTERS) {
                None => (*self.from_registers)[index],
                Some(index) => *self.on_stack.add(index),
            }
        })
    }
}
