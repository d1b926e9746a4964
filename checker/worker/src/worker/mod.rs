//! The loop that executes the program's commands.

mod channel;
mod faults;
mod lifecycle;
mod pages;
mod plugin;
mod virtual_gpu;

use std::convert::Infallible;
use std::error::Error;
use std::{env, ptr};

use omptarget_plugin::Fault;
use omptarget_trap::{Paged, memory, module_at};
use omptarget_virtual_gpu::races;
use omptarget_wire::{Command, Outcome, Request, WorkerMessage};

use self::plugin::Plugin;

/// Returns only if it cannot go on, with the reason.
pub fn serve() -> Box<dyn Error> {
    let Err(why) = run_commands();
    why
}

fn run_commands() -> Result<Infallible, Box<dyn Error>> {
    let mut files = env::args_os().skip(1);
    let plugin = files.next().ok_or("it is started by `omptarget run --check`, and not by hand")?;
    lifecycle::begin();
    pages::reserve()?;
    let plugin = Plugin::open(&plugin, files)?;
    faults::install_handlers();
    lifecycle::forward_exit();
    // Unlock the channel only while a command runs, because only then does the program read from it.
    let mut channel = channel::lock();
    loop {
        let Command { changes, request } = channel.receive();
        pages::change(changes);
        drop(channel);
        let is_forking = matches!(request, Request::Fork);
        let outcome = execute(&plugin, request);
        // SAFETY: null means every stream.
        unsafe { libc::fflush(ptr::null_mut()) };
        channel = channel::lock();
        channel.send(&WorkerMessage::Done(
            outcome.unwrap_or_else(|fault| Outcome::Failed(fault.kind.0, fault.to_string())),
        ));
        if is_forking {
            lifecycle::fork(channel.receive_descriptors());
        }
    }
}

fn execute(plugin: &Plugin, request: Request) -> Result<Outcome, Box<Fault>> {
    let no_memory = |address: usize| Fault::other(format_args!("{address:#x} is not device memory"));
    // SAFETY: the program sends only handles that it got from this worker, and is its only client.
    unsafe {
        match request {
            Request::Open { device, number, host } => plugin.open_device(device, number, host)?,
            // A library that the image loads may install its own signal handlers, so install ours again.
            Request::Load { device, image, imports } => {
                return plugin
                    .load(device, &image, &imports)
                    .inspect(|_| faults::install_handlers())
                    .map(Outcome::Address);
            }
            Request::BindImport { image, name, address } => plugin.bind_import(image, &name, address)?,
            Request::Find { image, kind, name, occurrence } => {
                return plugin.find(image, kind, &name, occurrence).map(Outcome::Address);
            }
            Request::Label { kernel, label } => plugin.label(kernel, &label),
            Request::Construct { image, calls } => plugin.construct(image, &calls)?,
            Request::Finalize(image) => plugin.finalize(image)?,
            Request::Unload(image) => plugin.unload(image),
            Request::Run(kernel) if kernel.finds_races => {
                let (ran, races) = races::find_in(|| plugin.run(&kernel));
                return ran.map(|()| Outcome::Races(races));
            }
            Request::Run(kernel) => plugin.run(&kernel)?,
            Request::Locate(address) => {
                let module = module_at(address).ok_or_else(|| no_memory(address))?;
                return Ok(Outcome::Pages(module.data.outer_pages()));
            }
            Request::Share { pages, offset } => pages::share(pages, offset).map_err(Fault::other)?,
            Request::Fork => {}
            Request::Exit => lifecycle::exit_normally(),
            Request::Read(bytes) => {
                return memory::peek(bytes).map(Outcome::Bytes).ok_or_else(|| no_memory(bytes.start));
            }
            Request::Write { address, bytes } => {
                memory::poke(address, &bytes).then_some(()).ok_or_else(|| no_memory(address))?;
            }
        }
    }
    Ok(Outcome::Nothing)
}
