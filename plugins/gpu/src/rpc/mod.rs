//! Host services for device code: the server's side of LLVM's remote procedure calls (RPC).
//!
//! An image that defines the RPC client gets a [`Connection`]: a buffer of pinned memory, divided into ports.
//! A warp takes a port, writes a request and waits. One thread for each GPU polls the ports while kernels run.
//!
//! ```c
//! #pragma omp target
//! printf("%d\n", x);   // with LLVM's GPU libc: one request, which the host formats and prints
//! ```

mod channel;
mod connection;
mod fortran;
mod fortran_runtime;
mod heap;
mod layout;
mod opcode;
mod port;
mod printf;
mod process;
mod server;
mod stdio;

pub use connection::{Connection, RunningKernel};
pub use layout::Layout;
pub use printf::format_in_place;
pub use server::{Server, remember_cores};
