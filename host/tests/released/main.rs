//! What the first release made public, used as a dependent would use it.
//!
//! These tests pass against that release too. One that stops compiling or passing means that a user's program or
//! script has broken, so mend the product and not the test.

/// Compiles only if the type has all of these traits.
macro_rules! implements {
    ($type:ty: $($traits:path),+) => {{
        fn check<T: $($traits +)+>() {}
        check::<$type>();
    }};
}

mod builder;
mod device;
mod flags;
mod library;
mod results;

use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Every auto trait.
trait Auto: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}
impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> Auto for T {}

/// What every type of the saved format has.
trait Saved: Auto + Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + 'static {}
impl<T: Auto + Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema + 'static> Saved for T {}
