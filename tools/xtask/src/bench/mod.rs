//! The benchmarks. Each prints a table in Markdown.

mod alone;
mod chart;
mod compare;
mod instructions;
mod loops;
mod null_gpu;
mod options;
mod program;
mod report;
mod virtual_gpu;

use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum)]
pub enum Benchmark {
    /// What each construct costs, beside LLVM's runtimes. Also draws target/bench/overhead.svg
    Overhead,
    /// The same for constructs that never repeat themselves
    Shapes,
    /// The same for large tables that are used in no order
    Tables,
    /// The same for the GPU plugins, on drivers that cost nothing
    NullGpu,
    /// The same for whole solvers
    Programs,
    /// C and Fortran loops on the CPU device, beside host OpenMP
    Loops,
    /// Instructions in this project's code, counted by Valgrind
    Instructions,
    /// Two threads beside one
    Threads,
    /// What the summary and the profile add
    Listeners,
    /// Size, and memory and time as a process grows old or large
    Scale,
    /// What `omptarget run --check` costs a stencil, short kernels and many mappings
    Checker,
    /// What `omptarget run --advise` costs that stencil, and solvers with short kernels
    Advice,
    /// A stencil on the virtual GPU, beside the CPU device
    VirtualGpu,
    /// `omptarget report` on 1,000 ranks and 10 million events
    Report,
}

impl Benchmark {
    pub fn run(self, prefix: &Path, rounds: usize) -> Result<()> {
        match self {
            Self::Overhead => chart::draw(&compare::with_stock("overhead", prefix, rounds)?),
            Self::Shapes => compare::with_stock("shapes", prefix, rounds).map(drop),
            Self::Tables => compare::large_tables(prefix, rounds),
            Self::NullGpu => null_gpu::compare_with_stock(prefix, rounds),
            Self::Programs => compare::with_stock("programs", prefix, rounds).map(drop),
            Self::Loops => loops::compare_with_host(prefix, rounds),
            Self::Instructions => instructions::count(prefix),
            Self::Threads => alone::threads(prefix, rounds),
            Self::Listeners => alone::listeners(prefix, rounds),
            Self::Scale => alone::scale(prefix, rounds),
            Self::Checker => options::stencil("--check", prefix, rounds)
                .and(options::short_kernels("--check", prefix, rounds)),
            Self::Advice => options::stencil("--advise", prefix, rounds).and(alone::advice(prefix, rounds)),
            Self::VirtualGpu => virtual_gpu::compare_with_cpu(prefix, rounds),
            Self::Report => report::large_jobs(prefix, rounds),
        }
    }
}
