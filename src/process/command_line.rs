//! What a process is, going by its command line.

use bstr::ByteSlice;

/// Editors and pagers keep these running for days, and they hold no lock meanwhile.
const LONG_LIVED_READERS: [&str; 6] =
    ["cat-file", "check-attr", "check-ignore", "credential-cache--daemon", "fsmonitor--daemon", "log"];

/// Programs with a name like git's that only host a terminal or a window.
const FRONT_ENDS: [&str; 3] = ["git-bash", "git-cmd", "git-gui"];

/// What git or its signer starts to serve later calls too.
#[cfg(any(windows, test))]
const DAEMONS: [&str; 7] = [
    "credential-cache--daemon",
    "dirmngr",
    "fsmonitor--daemon",
    "gpg-agent",
    "keyboxd",
    "scdaemon",
    "ssh-agent",
];

pub fn is_git(program: &[u8]) -> bool {
    (program == b"git" || program.starts_with(b"git-")) && !is_among(&FRONT_ENDS, program)
}

pub fn may_take_locks(command: &[u8]) -> bool {
    let mut words = words(command).skip_while(|word| !is_git(word));
    words.next().is_some()
        && !words.next().is_some_and(|subcommand| is_among(&LONG_LIVED_READERS, subcommand))
}

/// The program must be git, by its name or by a path, since an agent's prompt can hold the same words. Git's own
/// options, such as `-C`, can stand before the subcommand.
pub fn is_git_commit(command: &[u8]) -> bool {
    let mut fields = command.fields().enumerate();
    fields.any(|(at, field)| (at == 0 || field.contains(&b'/')) && words(field).any(is_git))
        && fields.any(|(_, field)| field == b"commit")
}

/// On Unix a daemon leaves its process group. On Windows it stays in its job, and only its name sets it apart.
#[cfg(any(windows, test))]
pub fn is_daemon(command: &[u8]) -> bool {
    words(command).take_while(|word| !word.starts_with(b"-")).any(|word| is_among(&DAEMONS, word))
}

/// The arguments in what macOS gives for `KERN_PROCARGS2`: their number, the program's path, padding, and each of
/// them with a NUL. The environment follows.
#[cfg(any(target_os = "macos", test))]
pub fn from_argument_area(area: &[u8]) -> Option<crate::text::Text> {
    let (count, strings) = area.split_first_chunk()?;
    let arguments = strings.split_str("\0").skip(1).skip_while(|padding| padding.is_empty());
    let arguments: Vec<_> = arguments.take(u32::from_ne_bytes(*count).try_into().ok()?).collect();
    Some(arguments.join(&b' ').into())
}

/// Each without any directory. A program whose path has spaces makes several words.
fn words(command: &[u8]) -> impl Iterator<Item = &[u8]> {
    command.fields().map(|word| word.rsplit_once_str("/").map_or(word, |(_, name)| name))
}

fn is_among(names: &[&str], word: &[u8]) -> bool {
    names.iter().any(|name| name.as_bytes() == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_git_that_is_no_known_reader_may_take_locks() {
        for (command, expected) in [
            ("git commit -a", true),
            ("/My Tools/bin/git -c a=b log", true),
            ("/usr/lib/git-core/git-receive-pack .", true),
            ("git commit -m log", true),
            ("git cat-file --batch", false),
            ("c:/program files/git/git-bash --cd-to-home", false),
            ("node gitkeel.js", false),
        ] {
            assert_eq!(may_take_locks(command.as_bytes()), expected, "{command}");
        }
    }

    #[test]
    fn a_git_commit_is_told_from_a_command_that_only_mentions_one() {
        for (command, expected) in [
            ("git commit", true),
            ("/My Tools/bin/git -C repo commit -a", true),
            ("git status", false),
            ("node agent.js fix it and git commit", false),
            ("/bin/sh -c git commit -a && node agent.js", false),
        ] {
            assert_eq!(is_git_commit(command.as_bytes()), expected, "{command}");
        }
    }

    #[test]
    fn the_arguments_on_macos_end_where_the_environment_starts() {
        let area = [&2_u32.to_ne_bytes()[..], b"/usr/bin/git\0\0\0\0git\0cat-file\0TOKEN=x\0"].concat();
        assert_eq!(from_argument_area(&area), Some("git cat-file".into()));
    }

    #[test]
    fn a_daemon_is_told_from_what_a_hook_leaves_running() {
        for (command, expected) in [
            ("git fsmonitor--daemon run --detach", true),
            ("c:/program files/git/usr/bin/gpg-agent --homedir c:/x --daemon", true),
            ("git commit -m fsmonitor--daemon", false),
            ("node watch.js", false),
        ] {
            assert_eq!(is_daemon(command.as_bytes()), expected, "{command}");
        }
    }
}
