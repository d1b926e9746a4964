//! An AMD GPU in use: its memory and its hardware queues.

use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use hsa_sys::hsa_agent_t;
use omptarget_gpu::vendor::Limits;
use omptarget_gpu::{Result, lock};

use crate::health::Health;
use crate::pools::{Pool, Purpose};
use crate::ring::Ring;
use crate::runtime::Runtime;

/// The machine, as HSA sees it.
pub struct Platform {
    pub hsa: &'static Runtime,
    pub gpus: Vec<hsa_agent_t>,
    pub cpus: Vec<hsa_agent_t>,
}

pub struct HsaContext {
    pub hsa: &'static Runtime,
    pub agent: hsa_agent_t,
    pub health: &'static Health,
    pub limits: Limits,
    pub device_pool: Pool,
    pub host_pool: Pool,
    pub argument_pool: Pool,
    /// The GPUs that can be given access to this one's memory, and to the host's.
    pub peers: Vec<hsa_agent_t>,
    pub host_guests: Vec<hsa_agent_t>,
    ring_size: u32,
    /// Made as streams need them, and then shared in turn.
    rings: Mutex<Vec<&'static Ring>>,
    streams: AtomicUsize,
}

impl HsaContext {
    pub fn new(
        &Platform { hsa, ref gpus, ref cpus }: &Platform,
        agent: hsa_agent_t,
        health: &'static Health,
        device_pool: Pool,
        limits: Limits,
        ring_sizes: RangeInclusive<u32>,
    ) -> Result<Self> {
        let host_pool = Pool::require(hsa, cpus, Purpose::Host)?;
        let others: Vec<_> = gpus.iter().copied().filter(|other| other.handle != agent.handle).collect();
        let with_own = |pool: Pool| [vec![agent], pool.reachers(hsa, &others)].concat();
        Ok(Self {
            hsa,
            agent,
            health,
            limits,
            device_pool,
            host_pool,
            argument_pool: Pool::require(hsa, cpus, Purpose::Arguments)?,
            peers: with_own(device_pool),
            host_guests: with_own(host_pool),
            ring_size: hsa.settings.ring_size.max(*ring_sizes.start()).min(*ring_sizes.end()),
            rings: Mutex::default(),
            streams: AtomicUsize::new(0),
        })
    }

    pub fn new_ring(&self) -> Result<Ring> {
        Ring::new(self.hsa, self.health, self.agent, self.ring_size)
    }

    pub fn next_ring(&self) -> Result<&'static Ring> {
        let mut rings = lock(&self.rings);
        if rings.len() < self.hsa.settings.rings {
            rings.push(Box::leak(Box::new(self.new_ring()?)));
        }
        Ok(rings[self.streams.fetch_add(1, Ordering::Relaxed) % rings.len()])
    }
}
