//! Where the remotes lead, after git's `insteadOf` and SSH's host aliases.

use bstr::ByteSlice;

use crate::call::{Call, QUICK_TIMEOUT};
use crate::error::Result;
use crate::git::Repo;
use crate::process::{self, Capture, Command, Lasting, Stop};
use crate::text::Text;

impl Repo {
    /// The remote's URL as it is configured, and then as git rewrites it, if that differs. A remote can also be a URL.
    pub fn urls_of(&self, remote: &str, for_push: bool, call: &Call) -> Result<Vec<String>> {
        let config = self.config(call)?;
        let setting = |name: &str| config.get(format!("remote.{remote}.{name}"));
        let configured = setting("pushurl").filter(|_| for_push).or(setting("url"));
        let rewrite: &[&str] = match configured {
            None => &["ls-remote", "--get-url", "--"],
            Some(_) if for_push => &["remote", "get-url", "--push", "--"],
            Some(_) => &["remote", "get-url", "--"],
        };
        let configured = configured.map_or(remote.into(), |url| url.to_str_lossy().into_owned());
        let mut urls = vec![configured, self.without_hooks(rewrite, call)?.args(&[remote]).text()?];
        urls.dedup();
        Ok(urls)
    }

    /// The host that the user's SSH would connect to for `alias`. `ssh -G` only reads its config, and connects nowhere.
    pub fn ssh_host_name(&self, alias: &str, call: &Call) -> Result<Option<String>> {
        if alias.starts_with('-') {
            return Ok(None);
        }
        let config = self.config(call)?;
        let own_command = self.env.get("GIT_SSH_COMMAND").or(config.get("core.sshcommand"));
        let (program, mut args): (Text, Vec<Text>) = match (own_command, self.env.get("GIT_SSH")) {
            (Some(command), _) => {
                ("sh".into(), vec!["-c".into(), [command, &b" \"$@\""[..]].concat().into(), "ssh".into()])
            }
            (None, Some(program)) => (program.clone(), Vec::new()),
            (None, None) => {
                // OpenSSH goes by the account's home, and not by `HOME` as git does.
                let config =
                    self.env.home().map(|home| home.join(".ssh/config")).filter(|file| file.is_file());
                ("ssh".into(), config.iter().flat_map(|file| ["-F".into(), file.as_path().into()]).collect())
            }
        };
        args.extend(["-G", alias].map(Text::from));
        let command = Command {
            program,
            args,
            cwd: self.root.clone(),
            env: self.env.clone(),
            lasting: Lasting::Nothing,
            stop: Stop::Terminating,
        };
        let output = process::run_blocking(command, Capture::default(), &call.or_timeout(QUICK_TIMEOUT));
        call.check()?;
        let listing = output.map(|output| output.streams.stdout).unwrap_or_default();
        Ok(listing.lines().find_map(|line| Some(line.strip_prefix(b"hostname ")?.to_str_lossy().into())))
    }
}
