//! The files that husky, lefthook, lint-staged, pre-commit and simple-git-hooks run or take their commands from. The
//! installed hooks that start those never change, so these count as hooks.

use std::collections::BTreeSet;
use std::path::Path;

use bstr::ByteSlice;

use super::files;
use super::hooks::{is_hook_name, starts};
use super::locate::RepositoryDirs;
use crate::audit::digest::{Digest, digest};
use crate::audit::state::Hook;
use crate::call::Call;
use crate::disk;
use crate::error::Result;
use crate::git::Isolated;
use crate::repo_path::{self, RepoPath, RepoPathBuf};
use crate::text::Text;

/// A config file is named by one of these, with or without a first dot, and with any extension.
const CONFIG_STEMS: [&[u8]; 9] = [
    b"husky.config",
    b"huskyrc",
    b"lefthook",
    b"lefthook-local",
    b"lint-staged.config",
    b"lintstagedrc",
    b"pre-commit-config",
    b"prek",
    b"simple-git-hooks",
];
const CONFIG_EXTENSIONS: [&[u8]; 12] = [
    b"", b".cjs", b".cts", b".js", b".json", b".jsonc", b".mjs", b".mts", b".toml", b".ts", b".yaml", b".yml",
];
/// Where those files can be, from the top of a work tree.
const CONFIG_FOLDERS: [&[u8]; 2] = [b"", b".config"];
/// The folders of scripts.
const FOLDERS: [&str; 5] =
    [".config/lefthook", ".config/lefthook-local", ".husky", ".lefthook", ".lefthook-local"];
const PACKAGE_KEYS: [&str; 3] = ["husky", "lint-staged", "simple-git-hooks"];

/// Each is named by its path in its worktree.
pub fn find(dirs: &RepositoryDirs, hook_paths: &[Text], git: &Isolated, call: &Call) -> Result<Vec<Hook>> {
    let mut hooks = Vec::new();
    for start in starts(dirs)?.into_iter().filter(|start| start.path != dirs.common_dir) {
        let from_top = |path: &Text| {
            let path = path.to_path_buf();
            let path = if path.has_root() { crate::path::resolve(&path) } else { path };
            repo_path::normalize(path.strip_prefix(&start.path).unwrap_or(&path))
        };
        let hook_folders: Vec<_> = hook_paths.iter().filter_map(from_top).collect();
        let mut folders = BTreeSet::from(FOLDERS.map(RepoPathBuf::from));
        // Husky's own hooks are in a folder "_", wherever its scripts are.
        let of_husky =
            hook_folders.iter().filter(|folder| folder.name() == b"_" && !folder.parent().is_empty());
        folders.extend(of_husky.map(|folder| folder.parent().into()));
        let mut paths = config_files(&start.path);
        paths.extend(
            named_config(dirs).filter(|path| !paths.contains(path) && path.on_disk(&start.path).exists()),
        );
        for folder in folders.iter().filter(|folder| folder.on_disk(&start.path).is_dir()) {
            let is_noise = |path: &RepoPath, _| path.name() == b".gitignore" || path.ends_with(b".md");
            paths.extend(
                files::walk(&folder.on_disk(&start.path), is_noise, call)?
                    .iter()
                    .map(|file| folder.join(file)),
            );
        }
        // What git itself runs is among the other hooks.
        paths.retain(|path| {
            !(hook_folders.iter().any(|folder| **folder == *path.parent()) && is_hook_name(path.name()))
        });
        let mut found: Vec<_> =
            paths.into_iter().map(|path| (files::digest_of(&path.on_disk(&start.path)), path)).collect();
        found.extend(
            package_settings(&start.path.join("package.json")).map(|digest| (digest, "package.json".into())),
        );
        hooks.extend(found.into_iter().map(|(digest, path)| Hook {
            directory: start.name.clone(),
            name: path.into(),
            digest,
        }));
    }
    if dirs.name.is_empty() {
        hooks.extend(start_up_files(git));
    }
    Ok(hooks)
}

/// The file that `pre-commit install --config` has written into its hook.
fn named_config(dirs: &RepositoryDirs) -> Option<RepoPathBuf> {
    let hook = files::read(&dirs.common_dir.join("hooks/pre-commit"), files::MAX_READ_BYTES)?;
    let (_, rest) = hook.split_once_str("hook-impl --config=")?;
    repo_path::normalize(&Text::from(rest.fields().next()?).to_path_buf())
}

fn config_files(root: &Path) -> Vec<RepoPathBuf> {
    let is_config = |name: &[u8]| {
        let name = name.to_ascii_lowercase();
        let name = name.strip_prefix(b".").unwrap_or(&name);
        CONFIG_STEMS
            .iter()
            .filter_map(|stem| name.strip_prefix(*stem))
            .any(|rest| CONFIG_EXTENSIONS.contains(&rest))
    };
    let entries = CONFIG_FOLDERS
        .iter()
        .flat_map(|folder| disk::entries(root, RepoPath::new(folder)).unwrap_or_default());
    entries
        .filter(|(path, kind)| !kind.is_directory() && is_config(path.name()))
        .map(|(path, _)| path)
        .collect()
}

/// A digest of just the hooks in a `package.json`, or of the whole file if it may have some that cannot be parsed.
fn package_settings(file: &Path) -> Option<Digest> {
    let bytes = files::read(file, files::MAX_READ_BYTES)?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let Ok(package) = serde_json::from_slice::<serde_json::Value>(json) else {
        return PACKAGE_KEYS.iter().any(|key| bytes.contains_str(key)).then(|| digest(&bytes));
    };
    let settings = PACKAGE_KEYS.map(|key| package.get(key).map(ToString::to_string));
    settings
        .iter()
        .any(Option::is_some)
        .then(|| digest(settings.map(Option::unwrap_or_default).join("\n").as_bytes()))
}

/// The user's own files that husky runs before every hook.
fn start_up_files(git: &Isolated) -> impl Iterator<Item = Hook> {
    let home = git.user_env.home();
    let config = git.user_env.path("XDG_CONFIG_HOME").or_else(|| Some(home.as_ref()?.join(".config")));
    let files = [config.map(|config| config.join("husky/init.sh")), home.map(|home| home.join(".huskyrc"))];
    let hook = |file: std::path::PathBuf| Hook {
        directory: "~".into(),
        name: file.as_path().into(),
        digest: files::digest_of(&file),
    };
    files.into_iter().flatten().filter(|file| file.symlink_metadata().is_ok()).map(hook)
}
