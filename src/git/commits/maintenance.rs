//! Git's automatic maintenance, which follows each commit. Blocks.

use crate::call::Call;
use crate::error::Result;
use crate::git::Repo;
use crate::git::run::program::Version;

/// Git estimates the number of loose objects from this one folder of the 256. Its limit is `gc.auto`'s default.
const SAMPLE: (&str, usize) = ("objects/17", 6700_usize.div_ceil(256));
/// The default of `gc.autoPackLimit`, with a pack and an index for each.
const PACKS: (&str, usize) = ("objects/pack", 2 * 50);
/// The first git whose `maintenance` must be told to go into the background.
const FIRST_WITH_DETACH: Version = (2, 47);

impl Repo {
    /// Under the default config, git is started only once the repository is past the limits of `git gc --auto`.
    pub fn maintain_if_due(&self, call: &Call) -> Result<()> {
        let config = self.config(call)?;
        let is_tuned =
            config.keys().any(|key| key.starts_with(b"maintenance.") || key.starts_with(b"gc.auto"));
        let is_past = |(folder, limit): (&str, usize)| {
            self.common_dir.join(folder).read_dir().is_ok_and(|mut files| files.nth(limit).is_some())
        };
        if config.boolean("maintenance.auto", true) == Some(false)
            || !(is_tuned || is_past(SAMPLE) || is_past(PACKS))
        {
            return Ok(());
        }
        let key =
            if config.has("maintenance.autodetach") { "maintenance.autodetach" } else { "gc.autodetach" };
        let detaches = self.git.version >= FIRST_WITH_DETACH && config.boolean(key, true) != Some(false);
        let run = self.as_user(&["maintenance", "run", "--auto", "--quiet"], call);
        run.args(detaches.then_some("--detach").as_slice()).hook_timeout().output().map(drop)
    }
}
