//! Reads a code object's target and what it says of its kernels.

use std::collections::BTreeMap;

use goblin::elf::Elf;
use goblin::elf::header::EI_ABIVERSION;
use rmpv::Value;
use sim_core::image::{self, Image, field};

use crate::topology::Target;

const EM_AMDGPU: u16 = 224;
const NT_AMDGPU_METADATA: u32 = 32;
/// In the kernel descriptor's code properties.
const USES_DYNAMIC_STACK: u64 = 1 << 11;

/// The layout of the implicit arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V4,
    /// Also that of version 6.
    V5,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub version: Version,
    pub group_bytes: u32,
    pub private_bytes: u32,
    /// The explicit arguments and whatever implicit ones the kernel counts.
    pub argument_bytes: u32,
    pub explicit_bytes: u32,
    pub max_workgroup_size: u32,
    pub dynamic_stack: bool,
}

pub struct CodeObject {
    pub target: Target,
    pub image: Image,
    pub signatures: BTreeMap<String, Signature>,
}

impl CodeObject {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let elf = Elf::parse(bytes).ok().filter(|elf| elf.header.e_machine == EM_AMDGPU)?;
        let version = match elf.header.e_ident[EI_ABIVERSION] {
            2 => Version::V4,
            3 | 4 => Version::V5,
            _ => return None,
        };
        let note = elf
            .iter_note_headers(bytes)?
            .map_while(Result::ok)
            .find(|note| note.n_type == NT_AMDGPU_METADATA)?;
        let metadata = rmpv::decode::read_value(&mut &*note.desc).ok()?;
        let target = Target(metadata["amdhsa.target"].as_str()?.split_once("--")?.1.into());

        let mut variables = image::variables(&elf, bytes);
        let mut signatures = BTreeMap::new();
        for kernel in metadata["amdhsa.kernels"].as_array()? {
            let symbol = kernel[".symbol"].as_str()?;
            let descriptor = variables.remove(symbol)?.initial;
            signatures
                .insert(symbol.strip_suffix(".kd")?.to_owned(), signature(version, kernel, &descriptor)?);
        }
        Some(Self {
            target,
            image: Image { kernels: signatures.keys().cloned().collect(), variables },
            signatures,
        })
    }
}

fn signature(version: Version, metadata: &Value, descriptor: &[u8]) -> Option<Signature> {
    let mut explicit_bytes = 0;
    for argument in metadata[".args"].as_array().into_iter().flatten() {
        if !argument[".value_kind"].as_str()?.starts_with("hidden_") {
            explicit_bytes =
                (argument[".offset"].as_u64()? + argument[".size"].as_u64()?).next_multiple_of(8) as u32;
        }
    }
    let size = |offset| field(descriptor, offset, 4).map(|size| size as u32);
    Some(Signature {
        version,
        group_bytes: size(0)?,
        private_bytes: size(4)?,
        argument_bytes: size(8)?.max(explicit_bytes),
        explicit_bytes,
        max_workgroup_size: metadata[".max_flat_workgroup_size"].as_u64()? as u32,
        dynamic_stack: field(descriptor, 56, 2)? & USES_DYNAMIC_STACK != 0,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map<const N: usize>(pairs: [(&str, Value); N]) -> Value {
        Value::Map(pairs.map(|(key, value)| (key.into(), value)).into())
    }

    #[test]
    fn hidden_arguments_are_not_explicit() {
        let argument = |offset: u32, kind: &str| {
            map([(".offset", offset.into()), (".size", 8.into()), (".value_kind", kind.into())])
        };
        let arguments =
            vec![argument(0, "global_buffer"), argument(8, "by_value"), argument(16, "hidden_heap_v1")];
        let metadata = map([(".args", arguments.into()), (".max_flat_workgroup_size", 256.into())]);
        let mut descriptor = [0u32; 16];
        descriptor[..3].copy_from_slice(&[40, 24, 272]);
        descriptor[14] = 1 << 11;
        let expected = Signature {
            version: Version::V5,
            group_bytes: 40,
            private_bytes: 24,
            argument_bytes: 272,
            explicit_bytes: 16,
            max_workgroup_size: 256,
            dynamic_stack: true,
        };
        assert_eq!(
            signature(Version::V5, &metadata, descriptor.map(u32::to_le_bytes).as_flattened()),
            Some(expected)
        );
        assert_eq!(signature(Version::V5, &metadata, &[0; 12]), None);
    }
}
