//! What a file says of its own origin. None of it decides whether it runs.

use omptarget_plugin::KernelSymbol;
use omptarget_plugin::bitcode::{self, Bitcode};
use omptarget_plugin::cubin::Target;
use omptarget_plugin::elf::{Elf, Machine};

use super::binary::Binary;
use super::descriptor::Descriptor;
use super::report::{Generation, Kernel};
use super::requires;

const AMD_TRIPLE: &[u8] = b"amdgcn-amd-amdhsa--";

/// The clangs and flangs that a file's `.comment` section names.
pub fn compilers(bytes: &[u8]) -> Vec<String> {
    let comment = Elf::parse(bytes).ok().and_then(|elf| Some(elf.contents(elf.section(c".comment")?)));
    let lines = comment.unwrap_or_default().split(|&byte| byte == 0).map(String::from_utf8_lossy);
    lines
        .filter(|line| line.contains("lang version ") || line.contains("lang-new version "))
        .map(Into::into)
        .collect()
}

/// The newest interface that the file uses.
pub fn generation(binary: &Binary, descriptors: &[Descriptor]) -> Option<Generation> {
    let calls = |stem: &str, ending: &str| {
        ["", "_nowait"].iter().any(|nowait| binary.import(&format!("{stem}{nowait}{ending}")).is_some())
    };
    let launches = |ending| calls("__tgt_target", ending) || calls("__tgt_target_teams", ending);
    if descriptors.iter().any(Descriptor::has_versioned_entries) {
        Some(Generation::From20)
    } else if calls("__tgt_target_kernel", "") {
        Some(if binary.import(requires::FUNCTION).is_some() {
            Generation::From15
        } else {
            Generation::From19
        })
    } else if launches("_mapper") {
        Some(Generation::From12)
    } else {
        launches("").then_some(Generation::From8)
    }
}

/// The ELF file or the bitcode in an image, which clang 15 to 17 put after a short wrapper.
pub fn unwrapped(image: &[u8]) -> &[u8] {
    let mut starts = (0..image.len().min(4096)).step_by(8).map(|start| &image[start..]);
    starts.find(|rest| rest.starts_with(b"\x7fELF") || rest.starts_with(bitcode::MAGIC)).unwrap_or(image)
}

/// The GPU that an image was built for, as `--offload-arch` names it.
pub fn architecture(image: &[u8]) -> Option<String> {
    if let Some(bitcode) = Bitcode::parse(image) {
        return bitcode.ok()?.processor;
    }
    let elf = Elf::parse(image).ok()?;
    match elf.machine() {
        Machine::CUDA => Target::of(elf.abi_version(), elf.header.e_flags).map(|target| target.to_string()),
        // The metadata is MessagePack, in which a short string follows its length.
        Machine::AMDGPU => {
            let note = elf.contents(elf.section(c".note")?);
            let start = note.windows(AMD_TRIPLE.len()).position(|window| window == AMD_TRIPLE)?;
            let length = match note[..start] {
                [.., 0xd9, length] => length,
                [.., header] => header & 0x1f,
                [] => return None,
            };
            Some(String::from_utf8_lossy(note[start..].get(AMD_TRIPLE.len()..length.into())?).into())
        }
        _ => None,
    }
}

pub fn kernel(name: String) -> Kernel {
    let (function, line) =
        KernelSymbol::parse(&name).map(|found| (found.function.into(), found.line)).unzip();
    Kernel { name, function, line }
}
