//! Warns of `LIBOMPTARGET_` variables that have no effect.

use std::env;

use crate::observe::report;

const PREFIX: &str = "LIBOMPTARGET_";

/// What the runtime and its plugins read.
const READ: &[&str] = &[
    "ADVISE",
    "ADVISE_JSON",
    "AMDGPU_HSA_QUEUE_SIZE",
    "AMDGPU_MAX_ASYNC_COPY_BYTES",
    "AMDGPU_NUM_HSA_QUEUES",
    "AMDGPU_NUM_INITIAL_HSA_SIGNALS",
    "AMDGPU_STREAM_BUSYWAIT",
    "AMDGPU_TEAMS_PER_CU",
    "CACHE_LIMIT",
    "CHECK",
    "CHECK_JOB",
    "CHECK_JSON",
    "CHECK_SARIF",
    "CHECK_SUPPRESSIONS",
    "CHECK_WRITE_SUPPRESSIONS",
    "DEBUG",
    "DEVICE_PER_RANK",
    "DEVICE_RTL_DEBUG",
    "HEAP_SIZE",
    "HOST_DEVICES",
    "IMAGE_DIR",
    "INFO",
    "JIT_CACHE",
    "JIT_CACHE_SIZE",
    "JIT_COMPILER",
    "JIT_OPT_LEVEL",
    "JIT_POST_OPT_IR_MODULE",
    "JIT_PRE_OPT_IR_MODULE",
    "JIT_REPLACEMENT_MODULE",
    "JIT_REPLACEMENT_OBJECT",
    "JIT_SAVE_IMAGE_FILENAME",
    "JIT_SKIP_OPT",
    "MEMORY_MANAGER_THRESHOLD",
    "MIN_THREADS_FOR_LOW_TRIP_COUNT",
    "PLUGIN_PATH",
    "PROFILE",
    "REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT",
    "SHARED_MEMORY_SIZE",
    "STACK_SIZE",
    "SUMMARY",
    "SUMMARY_JSON",
    "TREAT_ATTACH_AUTO_AS_ALWAYS",
    "VIRTUAL_GPU",
    "VIRTUAL_GPU_CORES",
    "VIRTUAL_GPU_PATIENCE",
    "VIRTUAL_GPU_SEED",
];

/// What only LLVM's runtime reads.
const IGNORED: &[&str] = &[
    "AMDGPU_HSA_QUEUE_BUSY_TRACKING",
    "AMDGPU_USE_MULTIPLE_SDMA_ENGINES",
    "KERNEL_TRACE",
    "LOCK_MAPPED_HOST_BUFFERS",
    "MAP_FORCE_ATOMIC",
    "NUM_INITIAL_EVENTS",
    "NUM_INITIAL_STREAMS",
    "PROFILE_GRANULARITY",
    "RECORD",
    "RR_SAVE_OUTPUT",
];

pub fn warn_of_unread() {
    let names = env::vars_os().filter(|(_, value)| !value.is_empty()).map(|(name, _)| name);
    names.filter_map(|name| complaint(&name.to_string_lossy())).for_each(|text| report::warn(&text));
}

fn complaint(name: &str) -> Option<String> {
    let in_capitals = name.to_ascii_uppercase();
    let (start, rest) = in_capitals.split_once('_')?;
    let is_meant_for_us = strsim::osa_distance(start, PREFIX.trim_end_matches('_')) <= 1;
    if !is_meant_for_us || name.strip_prefix(PREFIX).is_some_and(|rest| READ.contains(&rest)) {
        return None;
    }
    if IGNORED.contains(&rest) {
        return Some(format!("ignoring {name}: only LLVM's runtime has that setting"));
    }
    let nearest = READ.iter().max_by_key(|known| (1e6 * strsim::jaro_winkler(known, rest)) as u32)?;
    Some(format!("ignoring {name}: there is no such variable. The nearest is {PREFIX}{nearest}"))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_misspelt_name_gets_the_nearest() {
        for (name, nearest) in [
            ("LIBOMPTARGET_SUMARY", "_SUMMARY"),
            ("LIBOMPTARGET_INF0", "_INFO"),
            ("libomptarget_debug", "_DEBUG"),
            ("LIBOMPTAGRET_PROFILE", "_PROFILE"),
        ] {
            assert!(complaint(name).unwrap().ends_with(nearest), "{name}");
        }
        assert_eq!(
            ["LIBOMPTARGET_INFO", "LIBOMP_NUM_HIDDEN_HELPER_THREADS", "PATH"].map(complaint),
            [const { None }; 3]
        );
    }

    #[test]
    fn the_manual_has_the_same_names() {
        fn names(text: &str) -> BTreeSet<&str> {
            text.split('`')
                .filter_map(|word| word.strip_prefix(PREFIX))
                .filter(|name| !name.is_empty() && !name.contains(['=', '*']))
                .collect()
        }
        let (read, ignored) =
            include_str!("../../docs/variables.md").split_once("that have no effect").unwrap();
        assert_eq!(names(read), READ.iter().copied().collect());
        assert_eq!(names(ignored), IGNORED.iter().copied().collect());
    }
}
