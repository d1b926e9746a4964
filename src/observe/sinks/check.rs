//! The way to the checker, a library that `omptarget run --check` preloads. It is also the plugin.

use std::path::PathBuf;
use std::sync::{Once, OnceLock};

use omptarget_notice::{Cause, ENTRY_POINT, Hear, Item, List, Notice, Role};
use omptarget_plugin::KernelSymbol;
use omptarget_plugin::elf::Machine;

use crate::abi::{Image, ListItem, Phase, SourceLocation, Variable, Wait};
use crate::observe::event::{Backing, Change, Construct, Event, Kind, RefcountChange};
use crate::observe::listeners::Listeners;
use crate::observe::origin::{ON_NEW, Source};
use crate::observe::{Origin, report, site};
use crate::support::{Span, loader};

static HEAR: OnceLock<Hear> = OnceLock::new();

fn tell(notice: Notice) {
    HEAR.get().inspect(|hear| hear(&notice));
}

fn number(origin: Origin) -> omptarget_notice::Origin {
    omptarget_notice::Origin(origin.number() as u32)
}

/// `None` unless the checker is preloaded.
fn find_checker() -> Option<Hear> {
    // SAFETY: the name is a C string. The checker's function has this type, and a preloaded library stays.
    unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, ENTRY_POINT.as_ptr())) }
}

/// No lock may be held.
pub fn registered<'i>(mut images: impl Iterator<Item = &'i Image<'static>>) {
    if let Some(hear) = find_checker() {
        let has_gpu_bitcode = images.any(|image| image.is_bitcode && image.machine == Machine::CUDA);
        hear(&Notice::Registered { has_gpu_bitcode });
    }
}

/// Starts the checker, once, and gives its file. No lock may be held.
pub fn start() -> PathBuf {
    static START: Once = Once::new();
    let Some((hear, file)) = find_checker().and_then(|hear| Some((hear, loader::file_of(hear as usize)?)))
    else {
        report::fatal(
            "LIBOMPTARGET_CHECK is set, but the checker is not preloaded; use `omptarget run --check`",
        )
    };
    START.call_once(|| {
        HEAR.get_or_init(|| hear);
        ON_NEW.get_or_init(|| name);
        tell(Notice::Start);
    });
    file
}

/// Whether the checker's devices are used. They cannot share the host's memory, but once chosen they stay.
pub fn has_the_devices(is_unified: bool) -> bool {
    static CHOICE: OnceLock<bool> = OnceLock::new();
    if is_unified {
        tell(Notice::Unified);
    }
    *CHOICE.get_or_init(|| {
        Listeners::CHECK.switch(!is_unified);
        !is_unified
    })
}

fn name(origin: Origin, Source { place, variable, .. }: &Source) {
    let (file, line) =
        place.as_ref().map_or(("", 0), |place| (site::file_of(place).unwrap_or(""), place.line));
    let variable = List::new(variable.as_ref().map_or("", |variable| &variable.0).as_bytes());
    tell(Notice::Source { origin: number(origin), file: List::new(file.as_bytes()), line, variable });
}

/// Makes up for what compilers leave out. flang has a region's line only in its kernel's name.
fn completed(
    origin: Origin,
    kernel: Origin,
    variable: impl FnOnce() -> Option<Variable>,
) -> omptarget_notice::Origin {
    let mut source = origin.source();
    let line = || Some(KernelSymbol::parse(&kernel.name())?.line);
    source.place =
        source.place.or_else(|| Some(SourceLocation { line: line()?, ..SourceLocation::default() }));
    source.variable = source.variable.or_else(variable);
    number(Origin::of(source))
}

/// `s` for `s.cells[0:n]`.
fn structure_of(Variable(member): Variable) -> Option<Variable> {
    let path = member.split('[').next()?;
    Some(Variable(path[..path.rfind('.').max(path.rfind("->"))?].into()))
}

/// flang lists a descriptor, then the pointer at its start, then the data.
fn is_fortran_data(listed: &[ListItem], index: usize) -> bool {
    let [.., descriptor, pointer] = &listed[..index] else { return false };
    let is_at_start =
        [pointer.begin, pointer.begin.wrapping_add(size_of::<usize>())].contains(&descriptor.begin);
    descriptor.name.is_from_flang() && pointer.size == size_of::<usize>() as i64 && is_at_start
}

fn begin(construct: &Construct, phase: Phase, items: &[(ListItem, Origin)]) {
    let (listed, origins): (Vec<_>, Vec<_>) = items.iter().copied().unzip();
    let name = |index: usize| origins.get(index)?.source().variable;
    let describe = |(index, item): (usize, &ListItem)| {
        let member = listed.get(index + 1).filter(|next| next.parent() == Some(index));
        let role = match item {
            _ if item.is_value() => Role::Value,
            _ if item.is_input() => Role::Input,
            _ if member.is_some() => Role::Structure,
            _ => Role::Other,
        };
        // flang does not name an array's data, nor clang the item that spans a structure's members.
        let relative = || {
            let of_descriptor =
                || index.checked_sub(2).filter(|_| is_fortran_data(&listed, index)).and_then(name);
            of_descriptor()
                .or_else(|| item.parent().and_then(name))
                .or_else(|| structure_of(member.and(name(index + 1))?))
        };
        let origin = completed(origins[index], construct.kernel, relative);
        Item { origin, role, begin: item.begin, size: item.size as usize }
    };
    let items: Vec<_> = listed.iter().enumerate().map(describe).collect();
    let (site, is_deferred) =
        (completed(construct.site, construct.kernel, || None), construct.wait == Wait::Nowait);
    let phase = match phase {
        Phase::Region => omptarget_notice::Phase::Region,
        Phase::Enter => omptarget_notice::Phase::Enter,
        Phase::Exit => omptarget_notice::Phase::Exit,
        Phase::Update => omptarget_notice::Phase::Update,
    };
    tell(Notice::Begin { site, phase, is_deferred, items: List::new(&items) });
}

fn copied(cause: Cause, origin: Origin, host: Span, address: usize) {
    tell(Notice::Copied { cause, origin: number(origin), host: host.start, address, size: host.size() });
}

pub fn declared(origin: Origin, host: Span, address: usize) {
    if Listeners::current().contains(Listeners::CHECK) {
        copied(Cause::Declared, origin, host, address);
    }
}

pub fn on_event(construct: &Construct, event: Event) {
    let Kind::Directive(phase) = construct.kind else { return };
    match event {
        Event::Begin(items) => begin(construct, phase, items),
        Event::Changed(Change { mapping, refcount: RefcountChange::Created, .. }) => match mapping.backing {
            Backing::Allocated => copied(Cause::Map, mapping.origin, mapping.host, mapping.address),
            Backing::Private => copied(Cause::Private, mapping.origin, mapping.host, mapping.address),
            Backing::Host | Backing::Fixed => {}
        },
        Event::Launch => tell(Notice::Launch),
        Event::End => tell(Notice::End),
        _ => {}
    }
}
