//! How attributes and config convert a file's content, for diffs and patches. Everything here blocks.

use std::borrow::Cow;

use gix_hash::ObjectId;

use super::conversion::Conversion;
use super::cursor::AttributesCursor;
use super::parse::{AttributeValue, Attributes, CONVERTING};
use crate::call::Call;
use crate::engine::handle::Engine;
use crate::error::Result;
use crate::git::{Config, Direction, Repo};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text;

#[derive(Clone, Copy)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct FileAttributes {
    pub conversion: Conversion,
    /// A digest of the attributes that decide the conversion. `None` if only git knows them.
    converted_by: Option<u128>,
    /// Whether a filter may stand between it and its blob. Unlike other conversions, one can leave lines out.
    pub may_be_filtered: bool,
    /// Whether its filter may be one that is not to run.
    pub is_withheld: bool,
    /// Whether Git LFS's own filter is all that converts it.
    pub is_lfs: bool,
    /// Whether a checkout gives it CRLF, if its line endings are converted.
    pub checks_out_crlf: bool,
    /// `None` unless the `diff` attribute is set or unset.
    pub is_binary: Option<bool>,
    /// Its blob in the index, or in a conflict ours.
    pub staged_id: Option<ObjectId>,
}

impl FileAttributes {
    pub fn converts_like(self, other: Self) -> bool {
        self.converted_by.is_some() && self.converted_by == other.converted_by
    }

    /// The `bytes` of the file at `path`, as git would store them.
    pub fn to_blob<'b>(
        self,
        repo: &Repo,
        path: &RepoPath,
        bytes: &'b [u8],
        call: &Call,
    ) -> Result<Cow<'b, [u8]>> {
        if self.conversion == Conversion::Other {
            return repo.convert(path, bytes, Direction::Clean, call).map(Cow::Owned);
        }
        let staged_blob = || self.staged_id.map_or(Ok(None), |id| repo.objects(call).blob(&id));
        Ok(self.conversion.to_blob(bytes, staged_blob)?.map_or(Cow::Borrowed(bytes), Cow::Owned))
    }
}

impl Engine {
    /// Gives one result for each path. It is quickest if the paths are sorted.
    pub fn attributes_of<'p>(
        &self,
        paths: impl Iterator<Item = &'p RepoPathBuf>,
        call: &Call,
    ) -> Result<Vec<FileAttributes>> {
        let inputs = self.inputs(call)?;
        let reader = self.reader(&inputs, call)?;
        let mut cursor = AttributesCursor::new(&reader);
        let mut all = Vec::new();
        let mut for_git = Vec::new();
        for path in paths {
            call.check()?;
            let staged =
                inputs.index.entries(inputs.index.at(path)).find(|entry| matches!(entry.stage(), 0 | 2));
            let staged_id = staged.map(|entry| entry.id().to_owned());
            let Some(attributes) = cursor.of(path).filter(|_| inputs.fallback_reason.is_none()) else {
                for_git.push((all.len(), path));
                all.push(FileAttributes {
                    conversion: Conversion::Other,
                    converted_by: None,
                    may_be_filtered: true,
                    is_withheld: !inputs.withheld_filters.is_empty(),
                    is_lfs: false,
                    checks_out_crlf: false,
                    is_binary: None,
                    staged_id,
                });
                continue;
            };
            let is_binary = match attributes.get("diff") {
                AttributeValue::Set => Some(false),
                AttributeValue::Unset => Some(true),
                _ => None,
            };
            all.push(FileAttributes {
                conversion: Conversion::of(&attributes, inputs.settings, &inputs.config),
                converted_by: Some(text::digest(&CONVERTING.map(|name| attributes.get(name)))),
                may_be_filtered: *attributes.get("filter") != AttributeValue::Unspecified,
                is_withheld: reader.withheld_filter(&attributes).is_some(),
                is_lfs: reader.is_lfs(&attributes),
                checks_out_crlf: checks_out_crlf(&attributes, &inputs.config),
                is_binary,
                staged_id,
            });
        }
        let (positions, paths): (Vec<_>, Vec<_>) = for_git.into_iter().unzip();
        for (position, is_set) in positions.into_iter().zip(self.repo.is_attribute_set("diff", &paths, call)?)
        {
            all[position].is_binary = is_set.map(|is_set| !is_set);
        }
        Ok(all)
    }
}

fn checks_out_crlf(attributes: &Attributes<'_>, config: &Config) -> bool {
    let has = |name: &str, value: &str| *attributes.get(name) == AttributeValue::Is(value.into());
    let is = |key: &str, word: &str| {
        config.get(key).is_some_and(|value| value.eq_ignore_ascii_case(word.as_bytes()))
    };
    if has("eol", "crlf") || has("eol", "lf") || has("text", "input") || has("crlf", "input") {
        return has("eol", "crlf");
    }
    !is("core.autocrlf", "input")
        && (config.is_true("core.autocrlf")
            || is("core.eol", "crlf")
            || (cfg!(windows) && !is("core.eol", "lf")))
}
