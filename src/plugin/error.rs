//! Why a library is not used as a plugin.

use omptarget_plugin::abi::ENTRY_POINT;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Loader(#[from] libloading::Error),
    #[error("it exports neither {} nor the functions of a classic plugin", ENTRY_POINT.to_string_lossy())]
    NoEntryPoint,
    #[error("it gave no table, or one too short for any version of the plugin interface")]
    Table,
    #[error("its table states revision 0 of the plugin interface; set `version` to Omptarget_ABI_VERSION")]
    Revision,
    #[error("its table has no {0} function")]
    Missing(&'static str),
    #[error("it is a classic plugin, but does not export {0}")]
    MissingClassic(&'static str),
    #[error(
        "it exports {0}, so it is made for LLVM 17 or later, whose plugins work only with their own release"
    )]
    TooNew(&'static str),
}
