//! An AMD GPU, as far as it can be known without making anything on it.

use hsa_sys::*;
use omptarget_gpu::Result;
use omptarget_gpu::driver::Names;
use omptarget_gpu::settings::settings;
use omptarget_gpu::vendor::{Gpu, Limits};
use omptarget_plugin::Text;
use omptarget_plugin::abi::{DeviceInfo, HOST_MEMORY_REACHABLE, ZERO_COPY};
use omptarget_plugin::elf::{Elf, Machine};

use crate::architecture::Targets;
use crate::context::{HsaContext, Platform};
use crate::health::Health;
use crate::pools::{Pool, Purpose};
use crate::runtime::{NAMES, Runtime, call, get, list, text};

/// The numbers of AMD and of HSA in OpenMP's Additional Definitions.
const VENDOR: u32 = 1;
const FOREIGN_RUNTIME: u32 = 7;
const DEFAULT_HEAP: usize = 512 << 20;
/// What every GPU since GCN has, for a runtime that lists no group pool.
const USUAL_GROUP_MEMORY: usize = 64 << 10;

pub struct Agent {
    platform: &'static Platform,
    handle: hsa_agent_t,
    health: &'static Health,
    pub targets: Targets,
    memory: Pool,
    info: DeviceInfo,
}

/// # Safety
/// The attribute has this type.
unsafe fn attribute<T>(hsa: &Runtime, agent: hsa_agent_t, which: hsa_agent_info_t) -> Result<T> {
    // SAFETY: the caller's promise.
    unsafe { get!(hsa, hsa_agent_get_info(agent, which) -> T) }
}

fn targets(hsa: &Runtime, agent: hsa_agent_t) -> Result<Targets> {
    let name = |isa| {
        // SAFETY: the name has the length that is stated, with or without its terminator.
        unsafe {
            let mut name =
                vec![
                    0u8;
                    get!(hsa, hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME_LENGTH) -> u32)? as usize + 1
                ];
            call!(hsa, hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name.as_mut_ptr().cast()))
                .map(|()| text(&name))
        }
    };
    // SAFETY: the agent is the runtime's own.
    let isas = unsafe { list!(hsa, hsa_agent_iterate_isas(agent) -> hsa_isa_t)? };
    Ok(Targets::new(isas.into_iter().map(name).collect::<Result<Vec<_>>>()?.into_iter()))
}

impl Agent {
    fn new(platform: &'static Platform, index: usize, health: &'static Health) -> Result<Self> {
        let (hsa, handle) = (platform.hsa, platform.gpus[index]);
        let (targets, memory) = (targets(hsa, handle)?, Pool::require(hsa, &[handle], Purpose::Device)?);
        // SAFETY: these strings have at most 64 bytes, and the properties have 8. Older runtimes lack some.
        let (name, uuid, properties) = unsafe {
            let string = |which| {
                attribute::<[u8; 64]>(hsa, handle, which).map(|bytes| text(&bytes)).unwrap_or_default()
            };
            let properties = attribute::<u64>(hsa, handle, HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES).unwrap_or(0);
            (string(HSA_AMD_AGENT_INFO_PRODUCT_NAME), string(HSA_AMD_AGENT_INFO_UUID), properties)
        };
        // The header's constant is the flag's position, not its mask.
        let is_apu = properties >> HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU & 1 != 0;
        let capabilities = match targets.has_xnack() {
            true if is_apu || hsa.settings.prefers_zero_copy => HOST_MEMORY_REACHABLE | ZERO_COPY,
            true => HOST_MEMORY_REACHABLE,
            false => 0,
        };
        let info = DeviceInfo {
            name: Text::new(&format!(
                "{} ({})",
                if name.is_empty() { "AMD GPU" } else { &name },
                targets.own()
            )),
            uid: Text::new(&if matches!(&*uuid, "" | "GPU-XX") { format!("amdgpu-{index}") } else { uuid }),
            memory: memory.size as u64,
            group_memory: Pool::find(hsa, &[handle], Purpose::Group)?
                .map_or(USUAL_GROUP_MEMORY, |pool| pool.size) as u64,
            capabilities,
            vendor: VENDOR,
            foreign_runtime: FOREIGN_RUNTIME,
        };
        Ok(Self { platform, handle, health, targets, memory, info })
    }

    fn limits(&self) -> Result<Limits> {
        let (hsa, agent) = (self.platform.hsa, self.handle);
        // SAFETY: each attribute has its type.
        unsafe {
            let units = attribute::<u32>(hsa, agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)?;
            let max_threads =
                u32::from(attribute::<[u16; 3]>(hsa, agent, HSA_AGENT_INFO_WORKGROUP_MAX_DIM)?[0]).max(1);
            let waves = attribute::<u32>(hsa, agent, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU)?;
            let parallelism = u64::from(units) * u64::from(waves);
            Ok(Limits {
                default_threads: 256,
                default_teams: units.saturating_mul(hsa.settings.teams_per_unit).max(1),
                max_threads,
                // A grid is counted in threads.
                max_teams: attribute::<hsa_dim3_t>(hsa, agent, HSA_AGENT_INFO_GRID_MAX_DIM)?.x / max_threads,
                warp: attribute(hsa, agent, HSA_AGENT_INFO_WAVEFRONT_SIZE)?,
                group_memory: self.info.group_memory as u32,
                clock: attribute(hsa, agent, HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY).unwrap_or(0),
                parallelism,
                staged_copy: hsa.settings.staged_copy,
                heap: settings().heap.unwrap_or(DEFAULT_HEAP),
                // One for each resident wave, because a wave that waits for a port can starve the one that has it.
                rpc_ports: parallelism as usize,
            })
        }
    }
}

impl Gpu for Agent {
    type Context = HsaContext;

    const MACHINE: Machine = Machine::AMDGPU;
    const DRIVER: Option<Names> = Some(NAMES);

    fn discover() -> Result<Vec<Self>> {
        let hsa = Runtime::start()?;
        let (mut gpus, mut cpus) = (Vec::new(), Vec::new());
        // SAFETY: the runtime has started, and the attribute has this type.
        unsafe {
            for agent in list!(hsa, hsa_iterate_agents() -> hsa_agent_t)? {
                match attribute::<hsa_device_type_t>(hsa, agent, HSA_AGENT_INFO_DEVICE)? {
                    HSA_DEVICE_TYPE_GPU => gpus.push(agent),
                    HSA_DEVICE_TYPE_CPU => cpus.push(agent),
                    _ => {}
                }
            }
        }
        let platform: &Platform = Box::leak(Box::new(Platform { hsa, gpus, cpus }));
        let healths = Health::of_all(hsa, &platform.gpus).iter().enumerate();
        healths.map(|(index, health)| Self::new(platform, index, health)).collect()
    }

    fn describe(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn check(&self, image: &Elf) -> Result<()> {
        self.targets.check(image.abi_version(), image.header.e_flags)
    }

    fn open(&'static self) -> Result<HsaContext> {
        // SAFETY: the attribute has this type.
        let largest_ring =
            unsafe { attribute(self.platform.hsa, self.handle, HSA_AGENT_INFO_QUEUE_MAX_SIZE)? };
        // SAFETY: as above.
        let smallest_ring =
            unsafe { attribute(self.platform.hsa, self.handle, HSA_AGENT_INFO_QUEUE_MIN_SIZE)? };
        let sizes = smallest_ring..=largest_ring;
        HsaContext::new(self.platform, self.handle, self.health, self.memory, self.limits()?, sizes)
    }
}
