//! An image's use of the server: the buffer that it owns, and the kernels that may make requests.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{ptr, thread};

use omptarget_plugin::abi::MemoryKind;

use super::channel::Channel;
use super::layout::Layout;
use super::port::Ports;
use crate::device::{Buffer, Device};
use crate::vendor::Context;
use crate::{Result, driver};

/// Each image has its own buffer, because the locks of its ports are in the image.
pub struct Connection<C: Context> {
    channel: Arc<Channel<C>>,
    /// What to write at the start of the image's client.
    pub client: Vec<usize>,
    _buffer: Buffer<C>,
}

/// A kernel whose requests are served until `end`.
pub struct RunningKernel<C: Context>(Arc<Channel<C>>);

impl<C: Context> Connection<C> {
    /// `owner` is an address in the executable or library that holds the image.
    pub fn new(device: &'static Device<C>, layout: Layout, owner: usize) -> Result<Self> {
        let limits = device.enter()?.limits();
        let (count, lanes) = (limits.rpc_ports.clamp(1, layout.max_ports()), limits.warp as usize);
        let offsets = layout.offsets(count, lanes);
        let buffer = Buffer::new(device, MemoryKind::Pinned, offsets.end)?;
        // SAFETY: the buffer is host memory of that size, and is freed only when the channel is out of use.
        let ports = unsafe {
            ptr::write_bytes(buffer.address as *mut u8, 0, offsets.packets);
            Ports::new(buffer.address, &offsets, count, lanes)
        };
        let channel = Arc::new(Channel::new(device, layout, ports, owner));
        device.rpc.add(channel.clone())?;
        Ok(Self { channel, client: layout.client(buffer.address, count, &offsets), _buffer: buffer })
    }

    /// Comes before a launch.
    #[inline]
    pub fn start_kernel(&self) -> RunningKernel<C> {
        self.channel.users.fetch_add(1, SeqCst);
        self.channel.kernels.fetch_add(1, SeqCst);
        self.channel.device.rpc.note_use();
        RunningKernel(self.channel.clone())
    }
}

impl<C: Context> Drop for Connection<C> {
    fn drop(&mut self) {
        if driver::check_not_forked().is_err() {
            return;
        }
        let device = self.channel.device;
        let unused_heap = device.rpc.remove(&*self.channel);
        // A reference beyond this one and the kernels' is the server's, which may still be reading the ports.
        while Arc::strong_count(&self.channel) > 1 + self.channel.users.load(SeqCst) {
            thread::yield_now();
        }
        if let Some(heap) = unused_heap {
            // SAFETY: the last image that could use it is being unloaded.
            unsafe { heap.release(device) };
        }
    }
}

impl<C: Context> RunningKernel<C> {
    /// The kernel is done. Some requests get no answer, so they may not have been served yet.
    pub fn wait_for_requests(&self) {
        let channel = &*self.0;
        channel.kernels.fetch_sub(1, SeqCst);
        while channel.kernels.load(SeqCst) == 0 && channel.is_busy() {
            channel.device.rpc.wake();
            thread::yield_now();
        }
        // The program must not go on past a region that has called `exit`.
        while channel.is_ending_process.load(SeqCst) {
            thread::sleep(Duration::from_secs(1));
        }
    }

    /// Gives back what kernels have freed, unless that would wait for another kernel.
    pub fn end(self) {
        let Channel { device, users, .. } = &*self.0;
        if let Ok(mut heap) = device.rpc.heap.try_lock()
            && heap.has_freed_blocks()
            && device.running.is_empty()
        {
            let freed = heap.take_freed();
            drop(heap);
            // SAFETY: the kernels have freed them.
            unsafe { freed.release(device) };
        }
        users.fetch_sub(1, SeqCst);
    }
}
