//! What compilers emit, and what libomp offers. Differences between generations end here.

mod arrays;
mod decode;
mod decode_error;
mod descriptor;
mod image;
mod kernel_args;
pub mod libomp;
mod listed;
mod map_type;
mod maps;
mod source;
mod strided;

pub use arrays::{Columns, MapArrays};
pub use decode::{Decoder, Phase};
pub use descriptor::{BinaryDescriptor, Item, ItemKind, Module, Requirements};
pub use image::{Compiler, Image};
pub use kernel_args::{Ending, KernelArgs, KernelCall};
pub use listed::Listed;
pub use map_type::Modifiers;
pub use maps::{Arguments, Attach, Attaching, Claim, Maps, Pointee, Section};
pub use source::{Ident, Place, SourceString, Variable};
