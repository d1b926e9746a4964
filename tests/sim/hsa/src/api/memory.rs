//! Memory pools, access and locking.

use std::collections::BTreeMap;
use std::sync::Mutex;

use sim_core::arena::{ADDRESSES, PAGE};
use sim_core::ffi::{Array, Out, OutBytes};
use sim_core::handles::Handle;
use sim_core::memory::{Gpus, Kind, MEMORY, Request};
use sim_core::report::violation;
use sim_core::require;
use sim_core::settings::SETTINGS;

use super::Answer::{self, Flag, U32, U64};
use super::{Visitor, answer, call, valid, visit};
use crate::status::{Result, Status};
use crate::topology::{Agent, GROUP_SEGMENT_BYTES, Pool, PoolKind};

const HOST_POOL_BYTES: u64 = 256 << 30;
const ACCESS_NEVER: u32 = 0;
const ACCESS_BY_DEFAULT: u32 = 1;
const ACCESS_ON_REQUEST: u32 = 2;

/// Memory may be locked many times. It stays so until as many unlocks.
#[derive(Default)]
struct Locks {
    count: usize,
    /// The address that each lock returned, and its size.
    aliases: Vec<(u64, u64)>,
}

/// By host address.
static LOCKS: Mutex<BTreeMap<u64, Locks>> = Mutex::new(BTreeMap::new());

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agent_iterate_memory_pools(agent: Handle, visitor: Visitor, data: usize) -> Status {
    call("hsa_amd_agent_iterate_memory_pools", || {
        visit(Agent::from_handle(agent).pools().map(Pool::handle), visitor, data)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_get_info(pool: Handle, attribute: u32, value: OutBytes) -> Status {
    call("hsa_amd_memory_pool_get_info", || answer(value, pool_info(Pool::from_handle(pool), attribute)))
}

fn pool_info(pool: Pool, attribute: u32) -> Option<Answer> {
    let (is_global, on_host) = (pool.kind != PoolKind::Group, pool.agent == Agent::Cpu);
    let size = match pool.kind {
        PoolKind::Group => GROUP_SEGMENT_BYTES.into(),
        _ if on_host => HOST_POOL_BYTES,
        _ => SETTINGS.memory,
    };
    Some(match attribute {
        0 => U32(if is_global { 0 } else { 3 }), // SEGMENT
        // GLOBAL_FLAGS
        1 => U32(match pool.kind {
            PoolKind::Fine => 2,
            PoolKind::Arguments => 1 | 2,
            PoolKind::Coarse => 4,
            PoolKind::Group => 0,
        }),
        2 | 16 => U64(size),  // SIZE, ALLOC_MAX_SIZE
        5 => Flag(is_global), // RUNTIME_ALLOC_ALLOWED
        // RUNTIME_ALLOC_GRANULE, _ALIGNMENT, _REC_GRANULE
        6 | 7 | 18 => U64(if is_global { PAGE } else { 0 }),
        15 => Flag(on_host),          // ACCESSIBLE_BY_ALL
        17 => U32((!on_host).into()), // LOCATION
        _ => return None,
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agent_memory_pool_get_info(
    agent: Handle,
    pool: Handle,
    attribute: u32,
    value: OutBytes,
) -> Status {
    call("hsa_amd_agent_memory_pool_get_info", || {
        let (agent, pool) = (Agent::from_handle(agent), Pool::from_handle(pool));
        let access = match agent {
            _ if agent == pool.agent => ACCESS_BY_DEFAULT,
            Agent::Gpu(_) if pool.kind != PoolKind::Group => ACCESS_ON_REQUEST,
            _ => ACCESS_NEVER,
        };
        let info = match attribute {
            0 => Some(access),
            1 => Some((access == ACCESS_ON_REQUEST).into()), // NUM_LINK_HOPS
            _ => None,
        };
        answer(value, info.map(U32))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_allocate(pool: Handle, size: u64, flags: u32, address: Out<u64>) -> Status {
    call("hsa_amd_memory_pool_allocate", || {
        let pool = Pool::from_handle(pool);
        valid(size > 0 && flags == 0)?;
        let kind = match (pool.agent, pool.kind) {
            (_, PoolKind::Group) => return Err(Status::INVALID_ALLOCATION),
            (_, PoolKind::Arguments) => Kind::Arguments,
            (Agent::Cpu, _) => Kind::Pinned,
            (Agent::Gpu(_), _) => Kind::Device,
        };
        let owner = pool.agent.gpu();
        let request = Request { kind, size, alignment: PAGE, owner, gpus: owner.into_iter().collect() };
        Ok(address.put(MEMORY.allocate(request).ok_or(Status::OUT_OF_RESOURCES)?)?)
    })
}

fn is_from_pool(kind: Kind) -> bool {
    kind == Kind::Device || kind.is_on_host()
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_free(address: u64) -> Status {
    call("hsa_amd_memory_pool_free", || {
        let freed = address == 0 || MEMORY.free(address, |block| is_from_pool(block.kind)).is_some();
        require!(freed, "{address:#x} is freed, but no allocation from a pool begins there");
        Ok(())
    })
}

fn agents(handles: &Array<Handle>, count: u32) -> Result<Vec<Agent>> {
    Ok(handles.get(count as usize)?.iter().copied().map(Agent::from_handle).collect())
}

/// Agents that are not listed lose their access, as the header says.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agents_allow_access(
    count: u32,
    handles: Array<Handle>,
    flags: usize,
    address: u64,
) -> Status {
    call("hsa_amd_agents_allow_access", || {
        let (agents, block) = (agents(&handles, count)?, MEMORY.require("memory to be shared", address, 1));
        valid(count > 0 && flags == 0 && is_from_pool(block.kind))?;
        valid(block.kind.is_on_host() || !agents.contains(&Agent::Cpu))?;
        MEMORY.share(block.start, agents.into_iter().filter_map(Agent::gpu).chain(block.owner).collect());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_lock(
    host: u64,
    size: u64,
    handles: Array<Handle>,
    count: u32,
    alias: Out<u64>,
) -> Status {
    call("hsa_amd_memory_lock", || {
        valid(host != 0 && size > 0 && handles.is_null() == (count == 0))?;
        if ADDRESSES.contains(&host) {
            valid(MEMORY.require("memory to be locked", host, size).kind.is_on_host())?;
        }
        let gpus = match count {
            0 => Gpus::ALL,
            _ => agents(&handles, count)?.into_iter().filter_map(Agent::gpu).collect(),
        };
        let offset = host % PAGE;
        let kind = Kind::Locked { host: host - offset };
        let request = Request { kind, size: size.saturating_add(offset), alignment: PAGE, owner: None, gpus };
        let address = MEMORY.allocate(request).ok_or(Status::OUT_OF_RESOURCES)? + offset;
        let mut locks = LOCKS.lock().unwrap();
        let locks = locks.entry(host).or_default();
        locks.count += 1;
        locks.aliases.push((address, size));
        Ok(alias.put(address)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_unlock(host: u64) -> Status {
    call("hsa_amd_memory_unlock", || {
        let mut all = LOCKS.lock().unwrap();
        let locks = all
            .get_mut(&host)
            .unwrap_or_else(|| violation(format!("{host:#x} is unlocked, but no lock begins there")));
        locks.count -= 1;
        if locks.count == 0 {
            for &(alias, _) in &locks.aliases {
                MEMORY.free(alias - host % PAGE, |_| true);
            }
            all.remove(&host);
        }
        Ok(())
    })
}

/// The part of `hsa_amd_pointer_info_t` that every release has.
#[repr(C)]
struct PointerInfo {
    own_size: u32,
    kind: u32,
    agent_base: u64,
    host_base: u64,
    size: u64,
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_pointer_info(
    address: u64,
    info: Option<&mut PointerInfo>,
    _: usize,
    _: usize,
    _: usize,
) -> Status {
    const UNKNOWN: u32 = 0;
    const FROM_POOL: u32 = 1;
    const LOCKED: u32 = 2;
    call("hsa_amd_pointer_info", || {
        let info = info.filter(|info| info.own_size as usize >= size_of::<PointerInfo>());
        let info = info.ok_or(Status::INVALID_ARGUMENT)?;
        let pooled = MEMORY.find(address, 1).filter(|block| is_from_pool(block.kind));
        let locked = LOCKS.lock().unwrap().range(..=address).find_map(|(&host, locks)| {
            let &(alias, size) = locks.aliases.iter().find(|&&(_, size)| address - host < size)?;
            Some((LOCKED, alias, host, size))
        });
        let found = pooled.map(|block| (FROM_POOL, block.start, block.start, block.size)).or(locked);
        (info.kind, info.agent_base, info.host_base, info.size) = found.unwrap_or((UNKNOWN, 0, 0, 0));
        info.own_size = size_of::<PointerInfo>() as u32;
        Ok(())
    })
}
