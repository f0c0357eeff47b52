//! Carries a landing's candidates to the caller's `verify`, and its answers back.

use std::sync::Mutex;

use tokio::sync::{mpsc, oneshot};

use crate::call::{Call, lock};
use crate::error::{Error, Result};

/// Takes the reason, if the commit is turned down.
type Answer = oneshot::Sender<Option<String>>;

/// The caller's end.
pub struct Verifier {
    asker: Mutex<Option<Asker>>,
    questions: tokio::sync::Mutex<mpsc::UnboundedReceiver<(String, Answer)>>,
    unanswered: Mutex<Option<Answer>>,
}

/// The landing's end.
pub struct Asker(mpsc::UnboundedSender<(String, Answer)>);

impl Default for Verifier {
    fn default() -> Self {
        let (sender, questions) = mpsc::unbounded_channel();
        Self { asker: Some(Asker(sender)).into(), questions: questions.into(), unanswered: Mutex::default() }
    }
}

impl Verifier {
    pub fn take_asker(&self) -> Option<Asker> {
        lock(&self.asker).take()
    }

    /// `None` once the landing has ended.
    pub async fn next_candidate(&self) -> Option<String> {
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

impl Asker {
    /// The reason, if the commit is turned down.
    pub async fn objection_to(&self, commit: &str, call: &Call) -> Result<Option<String>> {
        let (answer, answered) = oneshot::channel();
        self.0.send((commit.into(), answer)).map_err(|_| Error::closed())?;
        call.wait(answered).await?.map_err(|_| Error::closed())
    }
}
