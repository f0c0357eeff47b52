//! The environment that a program is given.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::path;
use crate::text::Text;

/// A caller's `env` option: a value to set, or none to remove the variable.
pub type EnvChanges = BTreeMap<String, Option<Text>>;

/// An environment. It always comes from JavaScript, whose `process.env` need not be the native one.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "EnvChanges")]
pub struct Env(BTreeMap<Text, Variable>);

/// A variable's name as it was spelled, and its value.
type Variable = (Text, Text);

impl From<EnvChanges> for Env {
    fn from(variables: EnvChanges) -> Self {
        Self(
            variables
                .into_iter()
                .filter_map(|(name, value)| Some((key(&name), (name.as_str().into(), value?))))
                .collect(),
        )
    }
}

/// Windows compares names without regard to case.
fn key(name: &str) -> Text {
    if cfg!(windows) { name.to_ascii_uppercase().as_str().into() } else { name.into() }
}

impl Env {
    pub fn get(&self, name: &str) -> Option<&Text> {
        self.0.get(&key(name)).map(|(_, value)| value)
    }

    /// The variable as a path, unless it is unset or empty.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).filter(|value| !value.is_empty()).map(Text::to_path_buf)
    }

    /// The home directory as git finds it. cmd and PowerShell set no `HOME`. Blocks.
    pub fn home(&self) -> Option<PathBuf> {
        let named = self.path("HOME");
        if named.is_some() || cfg!(unix) {
            return named;
        }
        // A home on a network share may be out of reach, and a service's is the system's own folder.
        let system_folder = self.path("SystemRoot").map(|root| path::resolve(&root.join("System32")));
        let on_drive = self.get("HOMEDRIVE").zip(self.get("HOMEPATH"));
        on_drive
            .map(|(drive, rest)| Text::from([&**drive, rest].concat()).to_path_buf())
            .filter(|home| home.is_dir() && Some(path::resolve(home)) != system_folder)
            .or_else(|| self.path("USERPROFILE"))
    }

    /// Every directory that some program takes for the user's home, resolved. Blocks.
    pub fn homes(&self) -> Vec<PathBuf> {
        let homes = [self.home(), self.path("USERPROFILE"), std::env::home_dir()];
        homes.iter().flatten().map(|home| path::resolve(home)).collect()
    }

    pub fn set(&mut self, name: &str, value: impl Into<Text>) {
        self.0.insert(key(name), (name.into(), value.into()));
    }

    pub fn set_all(&mut self, variables: &[(&str, &str)]) {
        for (name, value) in variables {
            self.set(name, *value);
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(&key(name));
    }

    pub fn apply(&mut self, changes: Option<&EnvChanges>) -> Result<()> {
        for (name, value) in changes.into_iter().flatten() {
            // Windows has variables whose names start with "=".
            if name.contains('\0') || name.as_bytes().get(1..).is_none_or(|rest| rest.contains(&b'=')) {
                return Err(Error::invalid(format!(
                    "Invalid `env`: {name:?} cannot be the name of a variable."
                )));
            }
            match value {
                Some(value) => self.set(name, value.clone()),
                None => self.remove(name),
            }
        }
        Ok(())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Text, &Text)> {
        self.0.values().map(|(name, value)| (name, value))
    }
}
