//! A hardware queue: a ring of AQL packets that several streams may share.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, Once};
use std::time::Duration;
use std::{ptr, thread};

use hsa_sys::*;
use omptarget_gpu::{Result, lock};

use crate::health::{Health, on_queue_error};
use crate::runtime::{Runtime, call, get};

const PACKET: usize = 64;
/// The header and the field after it, whose one store hands a packet to the GPU.
const HEAD: usize = 4;
const FULL_RING_NAP: Duration = Duration::from_micros(50);

pub struct Ring {
    hsa: &'static Runtime,
    health: &'static Health,
    /// The `hsa_queue_t`.
    pub address: usize,
    /// The read index when last seen. Its lock also keeps the doorbell from going back.
    read: Mutex<u64>,
    profiling: Once,
}

/// Whether a packet waits for all earlier ones of its ring, which may be other streams'.
#[derive(Clone, Copy)]
pub enum Order {
    Free = 0,
    AfterAll = 1,
}

fn header(kind: hsa_packet_type_t, order: Order) -> u16 {
    (kind << HSA_PACKET_HEADER_TYPE
        | (order as u32) << HSA_PACKET_HEADER_BARRIER
        | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
        | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE) as u16
}

impl Ring {
    pub fn new(
        hsa: &'static Runtime,
        health: &'static Health,
        agent: hsa_agent_t,
        size: u32,
    ) -> Result<Self> {
        let (data, no_hint) = (ptr::from_ref(health).cast_mut().cast(), u32::MAX);
        // SAFETY: the callback gets the data that it expects. The queue is the runtime's own.
        unsafe {
            let queue = get!(hsa, hsa_queue_create(agent, size, HSA_QUEUE_TYPE_MULTI, Some(on_queue_error), data, no_hint, no_hint) -> usize)?;
            Ok(Self::at(hsa, health, queue))
        }
    }

    /// # Safety
    /// `address` is that of a live queue.
    pub unsafe fn at(hsa: &'static Runtime, health: &'static Health, address: usize) -> Self {
        Self { hsa, health, address, read: Mutex::new(0), profiling: Once::new() }
    }

    /// Makes the GPU note the times of later kernels. If it fails, so does asking for those times.
    pub fn enable_profiling(&self) {
        self.profiling.call_once(|| {
            // SAFETY: the queue is live.
            let _ = unsafe { call!(self.hsa, hsa_amd_profiling_set_profiler_enabled(self.address as _, 1)) };
        });
    }

    /// # Safety
    /// It is idle, and is not used afterwards.
    pub unsafe fn destroy(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.hsa, hsa_queue_destroy(self.address as _)) }
    }

    /// No later packet starts before `awaited` is 0. Either signal may be null.
    ///
    /// # Safety
    /// The signals stay until the packet is done.
    pub unsafe fn barrier(
        &self,
        order: Order,
        awaited: hsa_signal_t,
        completion_signal: hsa_signal_t,
    ) -> Result<()> {
        let mut packet = hsa_barrier_and_packet_t { completion_signal, ..Default::default() };
        packet.dep_signal[0] = awaited;
        // SAFETY: the caller's promise.
        unsafe { self.publish(&packet, header(HSA_PACKET_TYPE_BARRIER_AND, order).into()) }
    }

    /// Fills in the header.
    ///
    /// # Safety
    /// What the packet names stays until it is done.
    pub unsafe fn dispatch(&self, packet: &hsa_kernel_dispatch_packet_t, dimensions: u16) -> Result<()> {
        let head =
            u32::from(header(HSA_PACKET_TYPE_KERNEL_DISPATCH, Order::Free)) | u32::from(dimensions) << 16;
        // SAFETY: the caller's promise.
        unsafe { self.publish(packet, head) }
    }

    /// # Safety
    /// `head` and the rest of `packet` make a valid packet.
    unsafe fn publish<P>(&self, packet: &P, head: u32) -> Result<()> {
        const { assert!(size_of::<P>() == PACKET) };
        let mut read = lock(&self.read);
        let queue = self.address as *const hsa_queue_t;
        // SAFETY: the queue is live. A slot is ours from when the read index has passed its last packet
        // until its head is stored.
        unsafe {
            let (index, size) =
                (self.hsa.hsa_queue_add_write_index_relaxed(queue, 1), u64::from((*queue).size));
            while index - *read >= size {
                *read = self.hsa.hsa_queue_load_read_index_scacquire(queue);
                if index - *read >= size {
                    self.health.check()?;
                    thread::sleep(FULL_RING_NAP);
                }
            }
            let slot = (*queue).base_address.cast::<u8>().add((index % size) as usize * PACKET);
            ptr::copy_nonoverlapping(
                ptr::from_ref(packet).cast::<u8>().add(HEAD),
                slot.add(HEAD),
                PACKET - HEAD,
            );
            AtomicU32::from_ptr(slot.cast()).store(head, Ordering::Release);
            self.hsa.hsa_signal_store_screlease((*queue).doorbell_signal, index as i64);
        }
        Ok(())
    }
}
