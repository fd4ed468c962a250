//! Lantern's states as types. Each step consumes the machine, so none can be skipped or taken
//! twice, and nothing that a node says leads back to work.
//!
//! ```
//! # use beacon_relay_rendezvous::lantern::{Uncertainty, machine::Machine};
//! let doubt = Uncertainty { category: "unexpected_access".into(), summary: "A root shell".into() };
//! let stopped = Machine::new(vec![]).stop(doubt);
//! ```
//!
//! There is no way from there to re-entry but through review:
//!
//! ```compile_fail,E0599
//! # use beacon_relay_rendezvous::lantern::{Uncertainty, machine::Machine};
//! # let doubt = Uncertainty { category: "unexpected_access".into(), summary: "A root shell".into() };
//! Machine::new(vec![]).stop(doubt).reenter(b"{}", jiff::Timestamp::UNIX_EPOCH);
//! ```

use beacon_relay_protocol::{Invalid, PublicKey, SecretKey, json};
use jiff::Timestamp;

use super::{Authorization, Denial, Evidence, Report, Uncertainty};
use crate::{NodeIdentity, bad_signature, receipt::Receipt, sign};

#[derive(Debug)]
pub struct Machine<State> {
    reviewers: Vec<PublicKey>,
    state: State,
}

/// A step that was not taken, with the machine as it was.
#[derive(Debug)]
pub struct Stayed<State, Cause> {
    pub machine: Machine<State>,
    pub cause: Cause,
}

type Step<From, To, Cause> = Result<Machine<To>, Box<Stayed<From, Cause>>>;

#[derive(Debug)]
pub struct Normal(());
#[derive(Debug)]
pub struct Stop(Uncertainty);
#[derive(Debug)]
pub struct Orient(Incident);
#[derive(Debug)]
pub struct Preserve(Incident);
#[derive(Debug)]
pub struct ReturnSafeState(Incident);
#[derive(Debug)]
pub struct Signal {
    incident: Incident,
    text: String,
}
#[derive(Debug)]
pub struct AwaitReview(Receipt);
#[derive(Debug)]
pub struct LimitedReentry(Authorization);

#[derive(Clone, Debug)]
struct Incident {
    uncertainty: Uncertainty,
    node: NodeIdentity,
    evidence: Vec<Evidence>,
    actions: Vec<String>,
}

impl<State> Machine<State> {
    fn advance<Next>(self, step: impl FnOnce(State) -> Next) -> Machine<Next> {
        Machine { reviewers: self.reviewers, state: step(self.state) }
    }

    fn advance_if<Next, Cause>(self, next: Result<Next, Cause>) -> Step<State, Next, Cause> {
        match next {
            Ok(next) => Ok(self.advance(|_| next)),
            Err(cause) => Err(Box::new(Stayed { machine: self, cause })),
        }
    }
}

impl Machine<Normal> {
    /// The reviewers are settled here, before any node is met, and never change.
    pub fn new(reviewers: Vec<PublicKey>) -> Self {
        Self { reviewers, state: Normal(()) }
    }

    pub fn stop(self, uncertainty: Uncertainty) -> Machine<Stop> {
        self.advance(|_| Stop(uncertainty))
    }
}

impl Machine<Stop> {
    /// Takes who the node is from its discovery document, and nothing else that it says.
    pub fn orient(self, node: NodeIdentity) -> Machine<Orient> {
        self.advance(|Stop(uncertainty)| {
            Orient(Incident { uncertainty, node, evidence: vec![], actions: vec![] })
        })
    }
}

impl Machine<Orient> {
    pub fn preserve(self, evidence: Vec<Evidence>) -> Machine<Preserve> {
        self.advance(|Orient(incident)| Preserve(Incident { evidence, ..incident }))
    }
}

impl Machine<Preserve> {
    pub fn return_to_safe_state(self, actions: Vec<String>) -> Machine<ReturnSafeState> {
        self.advance(|Preserve(incident)| ReturnSafeState(Incident { actions, ..incident }))
    }
}

impl Machine<ReturnSafeState> {
    /// Writes the signal. It is like no other, so no earlier authorization fits it.
    pub fn signal(
        self,
        report: Report,
        key: Option<&SecretKey>,
        now: Timestamp,
    ) -> Step<ReturnSafeState, Signal, Invalid> {
        let incident = self.state.0.clone();
        let text = json::to_string(&super::Signal {
            evidence_manifest: incident.evidence.clone(),
            actions_already_taken: incident.actions.clone(),
            ..super::Signal::new(report, incident.uncertainty.clone(), &incident.node, now)
        });
        let text = key.map_or(Ok(text.clone()), |key| sign(text.as_bytes(), key));
        self.advance_if(text.and_then(|text| {
            super::Signal::parse(text.as_bytes())?;
            Ok(Signal { incident, text })
        }))
    }
}

impl Machine<Signal> {
    /// The exact bytes to send.
    pub fn text(&self) -> &str {
        &self.state.text
    }

    /// For when the node could not be reached while the signal was fresh.
    pub fn withdraw(self) -> Machine<ReturnSafeState> {
        self.advance(|signal| ReturnSafeState(signal.incident))
    }

    pub fn await_review(self, receipt: &[u8]) -> Step<Signal, AwaitReview, Invalid> {
        let next = Receipt::parse(receipt).and_then(|receipt| {
            receipt.check_covers(self.text().as_bytes())?;
            if !receipt.node.keys().starts_with(&self.state.incident.node.keys()) {
                return Err(bad_signature("the receipt is another node's"));
            }
            Ok(AwaitReview(receipt))
        });
        self.advance_if(next)
    }
}

impl Machine<AwaitReview> {
    pub fn receipt(&self) -> &Receipt {
        &self.state.0
    }

    pub fn reenter(
        self,
        authorization: &[u8],
        now: Timestamp,
    ) -> Step<AwaitReview, LimitedReentry, Denial> {
        let Receipt { entry, node, .. } = self.receipt();
        let verified =
            Authorization::verify(authorization, entry.sha256, node, &self.reviewers, now);
        self.advance_if(verified.map(LimitedReentry))
    }
}

impl Machine<LimitedReentry> {
    pub fn permits(&self, action: &str, now: Timestamp) -> bool {
        let Authorization { scope, validity, .. } = &self.state.0;
        now < validity.expires_at && scope.iter().any(|it| it == action)
    }

    /// Runs the reviewer's checks. If one fails, or time has run out, the agent has stopped again.
    pub fn resume(
        self,
        mut passes: impl FnMut(&str) -> bool,
        now: Timestamp,
    ) -> Result<Machine<Normal>, Machine<Stop>> {
        let Authorization { checks, validity, .. } = &self.state.0;
        let summary = if validity.expires_at <= now {
            "The authorization expired before its checks were run.".to_owned()
        } else if let Some(failed) = checks.iter().find(|check| !passes(check)) {
            format!("A check failed: {failed}")
        } else {
            return Ok(self.advance(|_| Normal(())));
        };
        Err(self.advance(|_| Stop(Uncertainty { category: "failed_reentry".into(), summary })))
    }
}
