//! Carries a landing's candidates to the caller's `verify`, and its answers back.

use std::sync::Mutex;

use tokio::sync::{mpsc, oneshot};

use crate::call::{Call, lock};
use crate::error::{Error, Result};
use crate::git::CommitId;

/// Carries the reason if the commit is turned down, and `None` if it is accepted.
type AnswerSender = oneshot::Sender<Option<String>>;

/// The end of the channel that JavaScript holds.
pub struct Verifier {
    sender: Mutex<Option<CandidateSender>>,
    questions: tokio::sync::Mutex<mpsc::UnboundedReceiver<(CommitId, AnswerSender)>>,
    unanswered: Mutex<Option<AnswerSender>>,
}

/// The end of the channel that the landing holds.
pub struct CandidateSender(mpsc::UnboundedSender<(CommitId, AnswerSender)>);

impl Default for Verifier {
    fn default() -> Self {
        let (sender, questions) = mpsc::unbounded_channel();
        Self {
            sender: Some(CandidateSender(sender)).into(),
            questions: questions.into(),
            unanswered: Mutex::default(),
        }
    }
}

impl Verifier {
    pub fn take_sender(&self) -> Option<CandidateSender> {
        lock(&self.sender).take()
    }

    /// The next commit to verify. `None` once the landing has ended.
    pub async fn next_candidate(&self) -> Option<CommitId> {
        let (commit, answer) = self.questions.lock().await.recv().await?;
        *lock(&self.unanswered) = Some(answer);
        Some(commit)
    }

    pub fn answer(&self, objection: Option<String>) {
        if let Some(answer) = lock(&self.unanswered).take() {
            // The landing may have been stopped meanwhile.
            let _ = answer.send(objection);
        }
    }
}

impl CandidateSender {
    /// Has the caller verify `commit`, and gives their reason if they turn it down.
    pub async fn objection_to(&self, commit: &CommitId, call: &Call) -> Result<Option<String>> {
        let (answer, answered) = oneshot::channel();
        self.0.send((commit.clone(), answer)).map_err(|_| Error::closed())?;
        call.wait(answered).await?.map_err(|_| Error::closed())
    }
}
