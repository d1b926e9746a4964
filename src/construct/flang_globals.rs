//! Refuses a Fortran region that would not see the `declare target` variable that it maps.
//!
//! ```fortran
//! program main
//!   integer :: table(4)
//!   !$omp declare target(table)   ! the image gets a copy, and the runtime is not told where
//! ```

use super::Error;
use crate::abi::{ListItem, MapArrays, OffloadKind};
use crate::registry;
use crate::support::loader;

/// For a region's first launch.
pub(super) fn check(arrays: MapArrays) -> Result<(), Error> {
    // flang passes every other variable as an argument.
    let is_global = |item: &ListItem| {
        item.is_reached_by_name() && item.name.is_from_flang() && loader::module_of(item.begin).is_some()
    };
    for item in arrays.list_items().filter(is_global) {
        let (fault, way_round) = match registry::declared(item.begin) {
            None => {
                ("has not registered it", "declare it in a module, and not in a main program or procedure")
            }
            Some(OffloadKind::Reference { is_link: false, .. }) => (
                "takes its address for its value under unified_shared_memory",
                "use `declare target link`, or leave out the directive",
            ),
            Some(_) => continue,
        };
        let name = item.name.variable().map(|name| format!(" {name}")).unwrap_or_default();
        return Err(Error::new(format_args!(
            "the region cannot use the declare target variable{name}, because flang {fault}\n  {way_round}"
        )));
    }
    Ok(())
}
