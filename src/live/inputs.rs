//! All that a status depends on outside the work tree's files. These are few, so each call looks at them itself.

use std::sync::Arc;

use crate::call::Call;
use crate::disk::Stamps;
use crate::error::Result;
use crate::git::{Config, Head, IndexStamp, Worktree};
use crate::path;
use crate::text::Text;
use crate::watch::GitFiles;

/// Taken before the scan that it vouches for.
pub struct Inputs {
    /// The files include the upstream of this head only.
    pub head: Head,
    repositories: Vec<Repository>,
}

struct Repository {
    worktree: Arc<Worktree>,
    config: Arc<Config>,
    index: Option<IndexStamp>,
    files: Stamps,
}

/// The upstream takes a process to find, and changes only with the branch or the config.
#[derive(Default)]
pub struct KnownRefs(Option<(Text, Arc<Config>, Vec<Text>)>);

impl Inputs {
    /// `worktrees` are the top one and its submodules. `None` if some file cannot be named.
    pub async fn take(
        worktrees: &[Arc<Worktree>],
        known: &mut KnownRefs,
        call: &Call,
    ) -> Result<Option<Self>> {
        let head = worktrees[0].head(call).await?;
        let mut repositories = Vec::new();
        for worktree in worktrees.iter().cloned() {
            let config = worktree.config(call).await?;
            // A status shows no submodule's upstream, and that of an unborn branch never has counts.
            let refs = match head.branch.as_ref().filter(|_| repositories.is_empty() && head.commit.is_some())
            {
                Some(branch) => known.of(&worktree, branch, &config, call).await?,
                None => Vec::new(),
            };
            let Some(attributes_files) = worktree.shared_attributes_files(&config) else { return Ok(None) };
            let ignore_files = worktree.shared_ignore_files(&config, call).await?;
            let stamp = move || {
                let git_files = GitFiles::new(&worktree, &refs);
                let files =
                    Stamps::take(git_files.files.iter().cloned().chain(attributes_files).chain(ignore_files));
                // HEAD may have moved on between naming its branch's file and stamping them.
                (GitFiles::new(&worktree, &refs).files == git_files.files).then(|| Repository {
                    index: worktree.index_stamp(),
                    worktree,
                    config,
                    files,
                })
            };
            let Some(repository) = call.blocking(stamp).await? else { return Ok(None) };
            repositories.push(repository);
        }
        Ok(Some(Self { head, repositories }))
    }

    /// Blocks.
    pub fn hold(&self) -> bool {
        self.repositories.iter().all(|Repository { worktree, config, index, files }| {
            worktree.index_stamp() == *index && files.hold() && config.is_current() && worktree.exists()
        })
    }

    pub fn covers(&self, worktrees: &[Arc<Worktree>]) -> bool {
        self.repositories
            .iter()
            .map(|known| &known.worktree.git_dir)
            .eq(worktrees.iter().map(|worktree| &worktree.git_dir))
    }
}

impl KnownRefs {
    async fn of(
        &mut self,
        worktree: &Worktree,
        branch: &Text,
        config: &Arc<Config>,
        call: &Call,
    ) -> Result<Vec<Text>> {
        if let Some((_, _, refs)) =
            self.0.as_ref().filter(|known| known.0 == *branch && Arc::ptr_eq(&known.1, config))
        {
            return Ok(refs.clone());
        }
        let mut refs = worktree.branch_refs(branch, call).await?;
        // Git shows more of the upstream's name once another ref has the same short one.
        if let [upstream, _] = refs.as_slice()
            && let Some(short) = upstream.splitn(3, |byte| *byte == b'/').nth(2).map(Text::from)
        {
            refs.extend(
                ["refs/tags", "refs/heads", "refs/remotes"].map(|kind| path::join(kind.as_bytes(), &short)),
            );
        }
        self.0 = Some((branch.clone(), config.clone(), refs.clone()));
        Ok(refs)
    }
}
