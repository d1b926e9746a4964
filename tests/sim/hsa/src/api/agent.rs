//! Agents and their instruction sets. A GPU has the properties of one half of an MI250.

use sim_core::ffi::OutBytes;
use sim_core::handles::Handle;
use sim_core::memory::MEMORY;
use sim_core::report::violation;

use super::Answer::{self, Bytes, Flag, U16, U32, U64};
use super::{Visitor, answer, call, visit};
use crate::status::Status;
use crate::topology::{Agent, GPUS, MAX_WORKGROUP_SIZE, QUEUE_SIZES};

const NAME_BYTES: usize = 64;
/// `hsa_flag_isset64` takes the header's `1 << 0` as the number of a bit.
const AGENT_IS_APU: u64 = 1 << 1;

#[unsafe(no_mangle)]
extern "C" fn hsa_iterate_agents(visitor: Visitor, data: usize) -> Status {
    call("hsa_iterate_agents", || visit(Agent::all().map(Agent::handle), visitor, data))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_get_info(agent: Handle, attribute: u32, value: OutBytes) -> Status {
    call("hsa_agent_get_info", || answer(value, agent_info(Agent::from_handle(agent), attribute)))
}

fn agent_info(agent: Agent, attribute: u32) -> Option<Answer> {
    let is_gpu = agent != Agent::Cpu;
    Some(match (attribute, agent) {
        (0 | 0xA009, Agent::Cpu) => Answer::padded("Simulated CPU", NAME_BYTES), // NAME, PRODUCT_NAME
        (1, _) => Answer::padded(if is_gpu { "AMD" } else { "CPU" }, NAME_BYTES), // VENDOR_NAME
        (2 | 17, _) => U32(is_gpu.into()),                                       // FEATURE, DEVICE
        (3, _) => U32(1),                                                        // MACHINE_MODEL
        (4, _) => U32((!is_gpu).into()),                                         // PROFILE
        (16 | 0xA004, _) => U32(agent.node()),                                   // NODE, DRIVER_NODE_ID
        (21 | 22, _) => U16(1), // VERSION_MAJOR, VERSION_MINOR
        (_, Agent::Gpu(gpu)) => return gpu_info(gpu, attribute),
        _ => return None,
    })
}

fn gpu_info(index: usize, attribute: u32) -> Option<Answer> {
    let (gpu, agent) = (&GPUS[index], Agent::Gpu(index));
    let processor = gpu.target.processor();
    Some(match attribute {
        0 => Answer::padded(processor, NAME_BYTES),
        6 => U32(if processor.starts_with("gfx1") { 32 } else { 64 }), // WAVEFRONT_SIZE
        7 => Bytes((MAX_WORKGROUP_SIZE as u16).to_le_bytes().repeat(3)), // WORKGROUP_MAX_DIM
        8 => U32(MAX_WORKGROUP_SIZE),
        9 => Bytes(u32::MAX.to_le_bytes().repeat(3)), // GRID_MAX_DIM
        10 => U32(u32::MAX),                          // GRID_MAX_SIZE
        11 => U32(32),                                // FBARRIER_MAX_SIZE
        12 => U32(128),                               // QUEUES_MAX
        13 => U32(*QUEUE_SIZES.start()),
        14 => U32(*QUEUE_SIZES.end()),
        15 => U32(0),                                                             // QUEUE_TYPE
        18 => Bytes([16u32 << 10, 8 << 20, 0, 0].map(u32::to_le_bytes).concat()), // CACHE_SIZE
        19 => U64(agent.isa()),
        24 => Flag(true), // FAST_F16_OPERATION
        // CHIP_ID, whose low bit tells an MI300A from an MI300X.
        0xA000 => U32(if gpu.is_apu { 0x74a0 } else { 0x74a1 }),
        0xA001 => U32(64),                // CACHELINE_SIZE
        0xA002 => U32(104),               // COMPUTE_UNIT_COUNT
        0xA003 => U32(1700),              // MAX_CLOCK_FREQUENCY
        0xA006 => U32(agent.node() << 8), // BDFID
        0xA009 => Answer::padded(&format!("Simulated AMD {processor}"), NAME_BYTES), // PRODUCT_NAME
        0xA00A => U32(32),                // MAX_WAVES_PER_CU
        0xA00B => U32(4),                 // NUM_SIMDS_PER_CU
        0xA011 => Answer::padded(&format!("GPU-{:016x}", agent.handle()), 21), // UUID
        0xA015 => U64(MEMORY.available(index)), // MEMORY_AVAIL
        0xA016 => U64(25_000_000),        // TIMESTAMP_FREQUENCY
        0xA10A => U32(2),                 // NUM_SDMA_ENG
        0xA113 => U64(Agent::Cpu.handle()), // NEAREST_CPU
        0xA114 => U64(if gpu.is_apu { AGENT_IS_APU } else { 0 }), // MEMORY_PROPERTIES
        _ => return None,
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_iterate_isas(agent: Handle, visitor: Visitor, data: usize) -> Status {
    call("hsa_agent_iterate_isas", || {
        let agent = Agent::from_handle(agent);
        visit(agent.gpu().map(|_| agent.isa()).into_iter(), visitor, data)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_isa_get_info_alt(isa: Handle, attribute: u32, value: OutBytes) -> Status {
    call("hsa_isa_get_info_alt", || {
        let gpu = Agent::all().find(|agent| agent.isa() == isa).and_then(Agent::gpu);
        let gpu = gpu.unwrap_or_else(|| violation(format!("{isa:#x} is no ISA")));
        // The header leaves the terminator out of the length, but ROCm counts it, so callers must bear both.
        let name = format!("amdgcn-amd-amdhsa--{}\0", GPUS[gpu].target.0);
        let info = match attribute {
            0 => Some(U32(name.len() as u32)),
            1 => Some(Bytes(name.into_bytes())),
            _ => None,
        };
        answer(value, info)
    })
}
