//! One image's ports and the state of its services, which the server's thread shares with those that launch.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use omptarget_plugin::Fault;

use super::fortran::FortranOutput;
use super::layout::Layout;
use super::opcode::Request;
use super::port::{Port, Ports};
use super::server::Served;
use super::{printf, process, stdio};
use crate::device::Device;
use crate::vendor::Context;
use crate::{Result, lock};

pub struct Channel<C: Context> {
    pub device: &'static Device<C>,
    layout: Layout,
    ports: Ports,
    /// How many kernels of the image may be running.
    pub kernels: AtomicUsize,
    /// Those, and the ones that have ended and whose last requests may still be waiting.
    pub users: AtomicUsize,
    is_serving: AtomicBool,
    /// A kernel has called `exit` or `abort`.
    pub is_ending_process: AtomicBool,
    fortran: Mutex<FortranOutput>,
}

impl<C: Context> Channel<C> {
    /// `owner` is an address in the executable or library that holds the image.
    pub fn new(device: &'static Device<C>, layout: Layout, ports: Ports, owner: usize) -> Self {
        Self {
            device,
            layout,
            ports,
            kernels: 0.into(),
            users: 0.into(),
            is_serving: false.into(),
            is_ending_process: false.into(),
            fortran: Mutex::new(FortranOutput::new(owner)),
        }
    }

    /// Whether a request is waiting or being served.
    pub fn is_busy(&self) -> bool {
        // In this order, because the server sets the flag before it hands a port back.
        self.ports.waiting().next().is_some() || self.is_serving.load(SeqCst)
    }

    fn serve_port(&self, index: usize) -> Result<()> {
        let mut port = self.ports.open(index, &self.kernels)?;
        let opcode = self.layout.opcode(port.opcode);
        // The steps of an unknown request are unknown too, so it cannot be skipped.
        let request = Request::decode(opcode)
            .ok_or_else(|| Fault::other(format_args!("the opcode {opcode:#x} is unknown")))?;
        self.serve_request(&mut port, request)
            .map_err(|fault| Fault::other(format_args!("{request:?} (opcode {opcode:#x}): {fault}")))?;
        port.close();
        Ok(())
    }

    fn serve_request(&self, port: &mut Port, request: Request) -> Result<()> {
        if matches!(request, Request::Exit | Request::Abort) {
            self.is_ending_process.store(true, SeqCst);
        }
        let heap = &self.device.rpc.heap;
        match request {
            Request::Nothing => port.receive().map(drop),
            Request::Exit => process::exit(port),
            Request::Abort => process::abort(port),
            Request::HostCall => process::host_call(port),
            Request::System => process::system(port),
            Request::Allocate => {
                let sizes = port.receive_word()?;
                port.answer(sizes, |size| lock(heap).allocate(self.device, size))
            }
            Request::Free => port.receive_word()?.into_iter().try_for_each(|block| lock(heap).free(block)),
            Request::Stdio(function) => stdio::serve(port, function),
            Request::Printf(target, arguments) => printf::serve(port, target, arguments),
            Request::Fortran(call) => lock(&self.fortran).serve(port, call),
        }
    }
}

impl<C: Context> Served for Channel<C> {
    fn is_in_use(&self) -> bool {
        self.users.load(SeqCst) > 0
    }

    fn serve(&self) -> Result<bool> {
        let mut has_served = false;
        for index in self.ports.waiting() {
            self.is_serving.store(true, SeqCst);
            self.serve_port(index).map_err(|fault| {
                let number = self.device.number;
                self.device
                    .blame(Fault::other(format_args!("an RPC request failed on device {number}: {fault}")))
            })?;
            self.is_serving.store(false, SeqCst);
            has_served = true;
        }
        Ok(has_served)
    }
}
