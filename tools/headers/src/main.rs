//! Writes the headers in `include/`, or with `--check` fails if they have drifted from the source.

use std::path::Path;
use std::{env, fs};

use anyhow::{Result, anyhow, ensure};

/// Each header, which has a configuration of its name here, and the crate that it describes.
const HEADERS: [(&str, &str); 2] =
    [("omptarget", "src/lib.rs"), ("omptarget_plugin", "plugins/api/src/lib.rs")];

fn main() -> Result<()> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let root = here.join("../..");
    for (name, source) in HEADERS {
        let config =
            cbindgen::Config::from_file(here.join(format!("{name}.toml"))).map_err(|why| anyhow!(why))?;
        let mut text = Vec::new();
        cbindgen::Builder::new().with_config(config).with_src(root.join(source)).generate()?.write(&mut text);
        let header = format!("include/{name}.h");
        if env::args().any(|argument| argument == "--check") {
            ensure!(
                fs::read(root.join(&header))? == text,
                "{header} is out of date: run `cargo xtask headers`"
            );
        } else {
            fs::write(root.join(header), text)?;
        }
    }
    Ok(())
}
