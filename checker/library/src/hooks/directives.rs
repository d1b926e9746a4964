//! Stops single-stepping where a directive enters the runtime, which would use up the steps before it tells the checker.

use omptarget_trap::stepping;

use super::imports::{Hook, hook_before};
use crate::analysis;

macro_rules! hooks {
    ($($name:ident)*) => {
        pub static HOOKS: &[&Hook] = &[$(hook_before!(enter_runtime: $name)),*];
    };
}

hooks! {
    __tgt_target_kernel __tgt_target_mapper __tgt_target_teams_mapper
    __tgt_target_data_begin_mapper __tgt_target_data_end_mapper __tgt_target_data_update_mapper
}

extern "C" fn enter_runtime() {
    if stepping::stop() {
        analysis::with(|checker| checker.note_stepped_until_directive());
    }
}
