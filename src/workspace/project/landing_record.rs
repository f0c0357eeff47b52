//! What a task's record says of each landing. A change here is a change to its format: see `docs/formats.md`.

use serde::{Deserialize, Serialize};

use crate::git::CommitId;
use crate::text::Text;

/// A landing that was tried. If the base contains `commit`, the work up to `tip` has landed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", from = "StoredLanding")]
pub struct Landing {
    pub tip: CommitId,
    /// `None` for a merged pull request whose commit is not known.
    pub commit: Option<CommitId>,
    /// Set if the landing was deferred, so that asking again gives the same commit.
    pub deferred: Option<Recipe>,
    /// Whether `commit` is known to have `tip` as a parent, so that the history itself shows what has landed.
    pub is_merge: bool,
}

/// What a landing's commit is made from, besides the task's tip.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    /// `None` if the base has no commit.
    pub onto: Option<CommitId>,
    pub method: LandingMethod,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LandingMethod {
    pub strategy: Strategy,
    /// `None` for the strategy's default message.
    pub message: Option<Text>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    #[default]
    Merge,
    Squash,
    Rebase,
}

/// A landing in a record of any version.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredLanding {
    tip: CommitId,
    commit: Option<CommitId>,
    deferred: Option<Recipe>,
    /// What version 1 has in place of `deferred`.
    recipe: Option<String>,
    #[serde(default)]
    is_merge: bool,
}

impl From<StoredLanding> for Landing {
    fn from(StoredLanding { tip, commit, deferred, recipe, is_merge }: StoredLanding) -> Self {
        // A recipe that cannot be read still marks the landing as deferred.
        let migrated = recipe.map(|text| parse_version_1(&text).unwrap_or_default());
        Self { tip, commit, deferred: deferred.or(migrated), is_merge }
    }
}

/// Reads a text such as `Some("<id>") Merge None`.
fn parse_version_1(text: &str) -> Option<Recipe> {
    let optional = |field: &str| -> Option<Text> {
        serde_json::from_str(field.strip_prefix("Some(")?.strip_suffix(')')?).ok()
    };
    let (onto, rest) = text.split_once(' ')?;
    let (strategy, message) = rest.split_once(' ')?;
    let strategy = serde_json::from_value(strategy.to_lowercase().into()).ok()?;
    let message = if message == "None" { None } else { Some(optional(message)?) };
    let onto = optional(onto).and_then(|id| CommitId::from_git(&*id).ok());
    Some(Recipe { onto, method: LandingMethod { strategy, message } })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recipe_of_version_1_is_read_whole() {
        let id = "1e1b4eff040d1051bbad1bc49c213c8aacc0b1aa";
        let recipe = |onto: Option<&str>, strategy, message: Option<&str>| Recipe {
            onto: onto.map(|id| CommitId::from_git(id).unwrap()),
            method: LandingMethod { strategy, message: message.map(Text::from) },
        };
        for (text, expected) in [
            (format!(r#"Some("{id}") Merge None"#), Some(recipe(Some(id), Strategy::Merge, None))),
            (
                r#"None Squash Some("a \"b\" (c)\n")"#.into(),
                Some(recipe(None, Strategy::Squash, Some("a \"b\" (c)\n"))),
            ),
            (r#"None Rebase Some("None")"#.into(), Some(recipe(None, Strategy::Rebase, Some("None")))),
            ("None Merge Some(".into(), None),
        ] {
            assert_eq!(parse_version_1(&text), expected, "{text}");
        }
    }
}
