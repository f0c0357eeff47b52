//! The JSON that crosses to and from JavaScript.

mod arguments;
mod reply;
mod wording;

pub use arguments::{Amount, arguments, field_names, one_of, split_joined};
pub use reply::{BYTES_PER_LINE, Reply, to_json};
