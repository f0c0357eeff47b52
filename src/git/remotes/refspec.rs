//! How a refspec maps a name. Pure.

use bstr::ByteSlice;

/// The source and the destination, if the refspec has both.
pub fn sides(refspec: &[u8]) -> Option<(&[u8], &[u8])> {
    refspec.strip_prefix(b"+").unwrap_or(refspec).rsplit_once_str(":")
}

/// What `name` becomes, if it matches `source`.
pub fn map(name: &[u8], source: &[u8], destination: &[u8]) -> Option<Vec<u8>> {
    let Some((start, end)) = source.split_once_str("*") else {
        return (source == name).then(|| destination.to_vec());
    };
    Some(destination.replacen("*", name.strip_prefix(start)?.strip_suffix(end)?, 1))
}
