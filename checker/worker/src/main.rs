//! A device that is a process of its own. It runs kernels through the host plugin, and reports what they
//! touch. It knows no map and judges nothing.
//!
//! Its arguments are the host plugin, and the libraries that images expect to find loaded.

#[cfg(target_arch = "x86_64")]
mod worker;

fn main() {
    #[cfg(target_arch = "x86_64")]
    let why = worker::serve();
    #[cfg(not(target_arch = "x86_64"))]
    let why = "it runs only on x86_64";
    eprintln!("omptarget-worker: {why}");
    std::process::exit(1)
}
