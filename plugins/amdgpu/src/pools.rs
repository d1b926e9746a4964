//! An agent's memory pools.

use hsa_sys::*;
use omptarget_gpu::Result;
use omptarget_plugin::Fault;

use crate::runtime::{Runtime, call, get, list};

#[derive(Clone, Copy)]
pub struct Pool {
    pub handle: hsa_amd_memory_pool_t,
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A GPU's coarse-grained memory.
    Device,
    /// The host's fine-grained memory.
    Host,
    Arguments,
    /// What a team shares. Only its size matters.
    Group,
}

impl Pool {
    /// The first of these agents' pools that serves a purpose.
    pub fn find(hsa: &Runtime, agents: &[hsa_agent_t], purpose: Purpose) -> Result<Option<Self>> {
        for &agent in agents {
            // SAFETY: the agent is the runtime's own.
            let pools =
                unsafe { list!(hsa, hsa_amd_agent_iterate_memory_pools(agent) -> hsa_amd_memory_pool_t) };
            for handle in pools? {
                if serves(hsa, handle, purpose)? {
                    // SAFETY: the attribute has this type.
                    let size = unsafe {
                        get!(hsa, hsa_amd_memory_pool_get_info(handle, HSA_AMD_MEMORY_POOL_INFO_SIZE) -> usize)?
                    };
                    return Ok(Some(Self { handle, size }));
                }
            }
        }
        Ok(None)
    }

    pub fn require(hsa: &Runtime, agents: &[hsa_agent_t], purpose: Purpose) -> Result<Self> {
        Self::find(hsa, agents, purpose)?
            .ok_or_else(|| Fault::other(format_args!("HSA has no {purpose:?} pool")))
    }

    /// Those of `agents` that can be given access to it.
    pub fn reachers(self, hsa: &Runtime, agents: &[hsa_agent_t]) -> Vec<hsa_agent_t> {
        let can_reach = |&agent: &hsa_agent_t| {
            let attribute = HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS;
            // SAFETY: the attribute has this type.
            let access = unsafe {
                get!(hsa, hsa_amd_agent_memory_pool_get_info(agent, self.handle, attribute) -> hsa_amd_memory_pool_access_t)
            };
            access.is_ok_and(|access| access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED)
        };
        agents.iter().copied().filter(can_reach).collect()
    }

    /// A block that the pool's own agent and `guests` can reach.
    pub fn allocate(self, hsa: &Runtime, size: usize, guests: &[hsa_agent_t]) -> Result<usize> {
        // SAFETY: the pool allows allocation, and a block that is freed here has not been seen.
        unsafe {
            let address = get!(hsa, hsa_amd_memory_pool_allocate(self.handle, size, 0) -> usize)?;
            if !guests.is_empty() {
                admit(hsa, guests, address).inspect_err(|_| drop(free(hsa, address)))?;
            }
            Ok(address)
        }
    }
}

fn serves(hsa: &Runtime, pool: hsa_amd_memory_pool_t, purpose: Purpose) -> Result<bool> {
    // SAFETY: each attribute has its type. The flags are asked only of a global pool.
    unsafe {
        let segment = get!(hsa, hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT) -> hsa_amd_segment_t)?;
        let flag = match purpose {
            Purpose::Group => return Ok(segment == HSA_AMD_SEGMENT_GROUP),
            Purpose::Device => HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED,
            Purpose::Host => HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED,
            Purpose::Arguments => HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT,
        };
        Ok(segment == HSA_AMD_SEGMENT_GLOBAL
            && get!(hsa, hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS) -> u32)?
                & flag
                != 0
            && get!(hsa, hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED) -> bool)?)
    }
}

/// Any agent that is not named, but for the pool's own, loses its access.
///
/// # Safety
/// `address` is a live block from `allocate`.
pub unsafe fn admit(hsa: &Runtime, guests: &[hsa_agent_t], address: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        call!(
            hsa,
            hsa_amd_agents_allow_access(guests.len() as u32, guests.as_ptr(), std::ptr::null(), address as _)
        )
    }
}

/// # Safety
/// `address` came from `allocate`, and is no longer used.
pub unsafe fn free(hsa: &Runtime, address: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { call!(hsa, hsa_amd_memory_pool_free(address as _)) }
}
