//! Which hooks a task runs under a relative `core.hooksPath`, which names another folder in each worktree.

use std::path::{Path, PathBuf};

use crate::git::Config;
use crate::text::Text;
use crate::workspace::project::folder::Project;
use crate::workspace::task::context::TaskContext;

fn relative_path(config: &Config) -> Option<PathBuf> {
    let value = config.get("core.hookspath").filter(|value| !matches!(***value, [] | [b'~' | b'%', ..]));
    value.map(Text::to_path_buf).filter(|path| !path.has_root())
}

pub fn in_linked_folder(project: &Project, config: &Config) -> Option<PathBuf> {
    Some(project.linked.as_ref()?.root.join(relative_path(config)?))
}

/// The user's own folder of hooks, if the task's lacks anything of it. Husky's, for one, is ignored and so in no
/// checkout.
pub fn to_borrow(project: &Project, config: &Config, task_dir: &Path) -> Option<PathBuf> {
    let (users, own) = (in_linked_folder(project, config)?, task_dir.join(relative_path(config)?));
    let mut entries = users.read_dir().ok()?.flatten();
    entries.any(|entry| !own.join(entry.file_name()).exists()).then_some(users)
}

/// A warning if there is no linked folder to take the hooks from, and the task lacks them.
pub fn missing_hooks(task: &TaskContext<'_>) -> Option<String> {
    let path = relative_path(&task.config).filter(|_| task.project.linked.is_none())?;
    (!task.dir().join(&path).exists()).then(|| {
        let path = Text::from(path.as_path());
        format!(
            "warning: hooks did not run: the task lacks those of core.hooksPath, {path}. Install them there."
        )
    })
}
