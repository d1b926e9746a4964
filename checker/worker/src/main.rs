//! A device that runs as a separate process. It runs kernels through the host plugin or the virtual GPU's, and
//! reports their faults. It knows nothing about mappings, and does not decide what is a mistake.
//!
//! Its arguments are the plugin, and the libraries that images expect to find loaded.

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
