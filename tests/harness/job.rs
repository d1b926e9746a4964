//! One case with one release of clang: built once, then run under each setup.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use xtask::toolchain::Runtime;

use crate::case::{COMPILERS, Case, TESTS};
use crate::plan::Setup;
use crate::shell::Shell;
use crate::tools::Tools;

const BUILD_LIMIT: Duration = Duration::from_secs(300);

pub struct Job {
    pub case: Arc<Case>,
    pub release: u32,
    /// How the build went. Runs hold the lock too, because they write to the same folder.
    built: Mutex<Option<Result<()>>>,
}

impl Job {
    pub fn new(case: Arc<Case>, release: u32) -> Self {
        Self { case, release, built: Mutex::new(None) }
    }

    pub fn run(&self, tools: &Tools, setup: Setup) -> Result<()> {
        let (clang, prefix) = (tools.clang(self.release), tools.prefix(setup));
        let mut shell = Shell { folder: self.folder(), variables: self.variables(tools, setup) };

        let mut built = self.built.lock().unwrap_or_else(PoisonError::into_inner);
        built.get_or_insert_with(|| self.build(&shell)).as_ref().map_err(|why| anyhow!("build: {why:#}"))?;

        let runtime =
            if setup == Setup::Preloaded { Runtime::Preloaded(prefix) } else { Runtime::Installed(prefix) };
        shell
            .variables
            .extend(clang.environment(runtime).into_iter().map(|(name, value)| (name.into(), value)));
        self.case.runs.iter().try_for_each(|command| shell.run(command, self.case.limit))
    }

    fn build(&self, shell: &Shell) -> Result<()> {
        if shell.folder.exists() {
            fs::remove_dir_all(&shell.folder)?;
        }
        fs::create_dir_all(&shell.folder)?;
        self.case.builds.iter().try_for_each(|command| shell.run(command, BUILD_LIMIT))
    }

    fn folder(&self) -> PathBuf {
        xtask::target_dir().join(format!("cases/{}-{}", self.case.name.replace("::", "/"), self.release))
    }

    fn variables(&self, tools: &Tools, setup: Setup) -> Vec<(String, OsString)> {
        let mut variables = vec![
            ("SRC".into(), self.case.source.clone().into()),
            ("TESTS".into(), TESTS.into()),
            ("PREFIX".into(), tools.prefix(setup).into()),
            ("STOCK".into(), tools.clang(self.release).stock_lib().into()),
        ];
        for (name, driver) in COMPILERS {
            variables.push((name.into(), tools.clang(self.release).driver(driver).into()));
            for release in self.case.named_releases() {
                variables.push((format!("{name}{release}"), tools.clang(release).driver(driver).into()));
            }
        }
        variables
    }
}
