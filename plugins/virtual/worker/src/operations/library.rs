//! The functions that NVIDIA's driver supplies, and the sites that are not instructions.

use std::ffi::CStr;

use omptarget_plugin::timing;

use super::{pure, threads};
use crate::execute::races::{Access, Order};
use crate::execute::scheduler::Wait;
use crate::execute::team::current;
use crate::execute::{heap, report};
use crate::site::{FENCE, Operation, POLL, READ, Site, WRITE, WRITE_WORD, Words};

pub fn find(name: &str) -> Option<Operation> {
    Some(match name {
        POLL => Box::new(|site, words| current().poll(Some(words[0] as usize), site)),
        READ => access(|_| Access::Read),
        WRITE => access(|_| Access::Write(None)),
        WRITE_WORD => access(|value| Access::Write(Some(value))),
        FENCE => Box::new(threads::fence),
        "llvm.trap" | "llvm.debugtrap" | "llvm.ubsantrap" => {
            Box::new(|site, _| current().fail("a trap", site.place()))
        }
        "llvm.readsteadycounter" | "llvm.readcyclecounter" => return pure(|_| timing::now()),
        "__nvvm_reflect" => return pure(threads::reflect),
        "vprintf" | "printf" => slow(print),
        "malloc" => slow(allocate),
        "free" => slow(free),
        "__assertfail" => Box::new(fail_assertion),
        _ => return None,
    })
}

fn access(kind: impl Fn(u64) -> Access + Send + Sync + 'static) -> Operation {
    Box::new(move |site, &mut [address, size, value, ..]| {
        current().note_access(address as usize..address.saturating_add(size) as usize, kind(value), site);
    })
}

/// On a GPU these calls take so long that the team's other threads go on meanwhile. LLVM's device runtime relies on
/// that: for `schedule(dynamic)`, all threads must see a pointer null before thread 0 stores malloc's result in it.
fn slow(call: fn(&Site, &mut Words)) -> Operation {
    Box::new(move |site, words| {
        current().wait(Wait::Poll, site);
        call(site, words);
    })
}

fn print(site: &Site, words: &mut Words) {
    // SAFETY: these are its arguments. If they are not the kernel's own memory, the fault is reported.
    let text = unsafe { omptarget_gpu::format_in_place(CStr::from_ptr(words[0] as _), words[1] as _) };
    let text =
        text.unwrap_or_else(|why| current().fail(&format!("a bad call of printf ({why})"), site.place()));
    report::print(&text);
    words[0] = text.len() as u64;
}

fn allocate(_: &Site, words: &mut Words) {
    current().note_order(Order::Allocation);
    words[0] = heap::allocate(words[0] as usize, current().settings.heap_size) as u64;
}

fn free(site: &Site, &mut [block, ..]: &mut Words) {
    if block != 0 && !heap::free(block as usize) {
        current()
            .fail(&format!("a free of {block:#x}, which is already free or not from malloc"), site.place());
    }
}

fn fail_assertion(_: &Site, &mut [condition, file, line, ..]: &mut Words) {
    // SAFETY: the compiler passes constant strings.
    let [condition, file] =
        [condition, file].map(|text| unsafe { CStr::from_ptr(text as _) }.to_string_lossy());
    current().fail(&format!("the failed assertion `{condition}`"), Some(format!("{file}:{line}")))
}
