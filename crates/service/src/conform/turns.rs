//! The rules that need a turn.

use serde_json::{Value, json};

use super::{
    EXECUTE, Finding, INTERRUPT, NotPassed, RESPOND, Run, SESSION, STREAM,
    checks::{ended, in_order, numbered, paired, well_formed},
    client::{Frame, Reply},
    given, require,
};

/// Records the verdict on a block that may wait, and may leave early with `?`.
macro_rules! rule {
    ($run:ident, $route:expr, $rule:expr, $check:expr) => {{
        let finding: Finding<_> = async { $check }.await;
        $run.rule($route, $rule, finding)
    }};
}

impl Run {
    pub(super) async fn plain_turns(&mut self, agent: &Finding<String>) {
        let accepted = rule!(self, EXECUTE, "answers 202 with session_id and turn_id", {
            self.begin(Value::Null, agent, &self.options.prompt).await
        });
        let id = accepted.as_ref().ok().and_then(|accepted| accepted["session_id"].as_str()).map(str::to_owned);
        self.sessions.extend(id.clone());
        let id = &id.unwrap_or_default();

        let first = rule!(self, STREAM, "sends a turn and then closes", {
            given(&accepted)?;
            self.client.stream(id, None).await?.all().await
        });
        let ids = rule!(self, STREAM, "numbers events from 1 with no gap", numbered(given(&first)?, 1));
        let _ = rule!(self, STREAM, "gives each event its fields", well_formed(given(&first)?, given(&accepted)?));
        let _ = rule!(self, STREAM, "keeps the order of a turn, with one end", in_order(given(&first)?));
        let completed = rule!(self, STREAM, "carries the reply as text_delta", {
            let frames = given(&first)?;
            ended(frames, "completed")?;
            require(frames.iter().any(|frame| frame.name == "text_delta"), || "the turn had no text".to_owned())
        });
        let _ = rule!(self, STREAM, "replays a finished turn unchanged", self.replays(id, None, given(&first)?).await);
        let resumes = rule!(self, STREAM, "resumes after Last-Event-ID", {
            let frames = given(&ids).and(given(&first))?;
            for after in [0, 1, frames.len() / 2, frames.len()] {
                self.replays(id, Some(&after.to_string()), frames.get(after..).unwrap_or_default()).await?;
            }
            Ok(())
        });
        let _ = rule!(self, STREAM, "answers 400 for a junk or future Last-Event-ID", {
            given(&first)?;
            for junk in ["junk", "999999999"] {
                let headers = [("last-event-id", junk)];
                self.client.request("GET", &["sessions", id, "stream"], &headers, "").await?.refused(400)?;
            }
            Ok(())
        });
        let _ = rule!(self, SESSION, "reports a completed turn", {
            given(&completed)?;
            self.has_status(id, "completed").await.map(drop)
        });
        let _ = rule!(self, INTERRUPT, "answers 409 between turns", {
            given(&first)?;
            self.interrupt(id).await?.refused(409)
        });
        let _ = rule!(self, RESPOND, "answers 409 for an id that is not pending", {
            given(&first)?;
            self.deny(id, &json!("none")).await?.refused(409)
        });
        let _ = rule!(self, EXECUTE, "continues a session with a new turn", {
            let earlier = given(&resumes).and(given(&first))?.len();
            let again = self.begin(json!(id), agent, &self.options.prompt).await?;
            require(again["turn_id"] != given(&accepted)?["turn_id"], || "the turn id was used before".to_owned())?;
            let frames = self.client.stream(id, Some(&earlier.to_string())).await?.all().await?;
            numbered(&frames, earlier + 1).and(well_formed(&frames, &again)).and(in_order(&frames))
        });
    }

    pub(super) async fn interrupted_turn(&mut self, agent: &Finding<String>) {
        let id = &self.new_session(agent);
        let accepted = rule!(self, EXECUTE, "makes a session under the caller's id", {
            self.begin(json!(id), agent, &self.options.slow_prompt).await
        });
        let live = rule!(self, STREAM, "sends events while the turn runs", {
            given(&accepted)?;
            let mut frames = self.client.stream(id, None).await?;
            frames.until("user_prompt_submit").await?;
            match self.client.get(&["sessions", id]).await?.body["status"].as_str() {
                Some("completed" | "error") => {
                    Err(NotPassed::Skipped("the slow prompt's turn had already ended".to_owned()))
                }
                _ => Ok(frames),
            }
        });
        let running = live.as_ref().map(drop).map_err(NotPassed::clone);
        let _ = rule!(self, SESSION, "reports a running turn", {
            given(&running)?;
            self.has_status(id, "running").await.map(drop)
        });
        let _ = rule!(self, EXECUTE, "answers 409 during a turn", {
            let body =
                json!({"session_id": id, "agent": given(&running).and(given(agent))?, "prompt": self.options.prompt});
            self.client.post(&["execute"], &body).await?.refused(409)
        });
        let stopped = rule!(self, INTERRUPT, "ends the turn as interrupted", {
            let frames = live?;
            self.interrupt(id).await?.expect(200)?;
            let frames = frames.all().await?;
            ended(&frames, "interrupted").and(in_order(&frames))
        });
        let _ = rule!(self, SESSION, "reports an interrupted turn", {
            given(&stopped)?;
            self.has_status(id, "interrupted").await.map(drop)
        });
    }

    pub(super) async fn asking_turn(&mut self, agent: &Finding<String>) {
        let id = &self.new_session(agent);
        let asked = rule!(self, STREAM, "carries a request as input_request", {
            let accepted = self.begin(json!(id), agent, &self.options.asking_prompt).await?;
            let mut frames = self.client.stream(id, None).await?;
            let request = frames.until("input_request").await?;
            let request =
                request.ok_or_else(|| NotPassed::Skipped("the asking prompt led to no request".to_owned()))?;
            well_formed(&frames.seen, &accepted).map(|()| (request.data["request_id"].clone(), frames))
        });
        let request = asked.as_ref().map(|(request, _)| request.clone()).map_err(NotPassed::clone);
        let _ = rule!(self, SESSION, "lists a pending request", {
            let (request, session) = (given(&request)?, self.has_status(id, "running").await?);
            let mut pending = session["pending_requests"].as_array().into_iter().flatten();
            require(pending.any(|it| it["request_id"] == *request), || format!("{request} is not pending in {session}"))
        });
        let delivered = rule!(self, RESPOND, "delivers the answer to a request", {
            let (request, mut frames) = asked?;
            self.deny(id, &request).await?.expect(200)?;
            let echo = frames.until("input_request_responded").await?;
            require(echo.is_some_and(|echo| echo.data["request_id"] == request), || {
                "the stream has no input_request_responded for it".to_owned()
            })
        });
        let _ = rule!(self, RESPOND, "answers 409 for a second answer to a request", {
            self.deny(id, given(&delivered).and(given(&request))?).await?.refused(409)
        });
        let _ = rule!(self, STREAM, "ends a turn that had a request, with nothing left open", {
            let first = given(&delivered).and(given(&request))?;
            let mut frames = self.client.stream(id, None).await?;
            // A real agent may try another way.
            while let Some(next) = frames.until("input_request").await? {
                if next.data["request_id"] != *first {
                    self.deny(id, &next.data["request_id"]).await?;
                }
            }
            in_order(&frames.seen).and(paired(&frames.seen))
        });
    }

    async fn begin(&self, session: Value, agent: &Finding<String>, prompt: &str) -> Finding<Value> {
        let mut body = json!({"agent": given(agent)?, "prompt": prompt, "unknown_field": true});
        if !session.is_null() {
            body["session_id"] = session.clone();
        }
        let accepted = self.client.post(&["execute"], &body).await?.expect(202)?;
        require(accepted["session_id"].is_string() && accepted["turn_id"].is_string(), || format!("got {accepted}"))?;
        require(session.is_null() || accepted["session_id"] == session, || format!("sent {session}, got {accepted}"))?;
        Ok(accepted)
    }

    async fn replays(&self, session: &str, after: Option<&str>, expected: &[Frame]) -> Finding {
        let frames = self.client.stream(session, after).await?.all().await?;
        require(frames == expected, || {
            let (after, wanted, got) = (after.unwrap_or("0"), expected.len(), frames.len());
            format!("after {after}, expected the same {wanted} events as before, got {got} that differ")
        })
    }

    async fn has_status(&self, id: &str, status: &str) -> Finding<Value> {
        let session = self.client.get(&["sessions", id]).await?.expect(200)?;
        require(session["session_id"] == id && session["status"] == status, || {
            format!("expected its session_id and the status {status}, got {session}")
        })?;
        Ok(session)
    }

    async fn interrupt(&self, session: &str) -> Finding<Reply> {
        self.client.request("POST", &["sessions", session, "interrupt"], &[], "").await
    }

    async fn deny(&self, session: &str, request: &Value) -> Finding<Reply> {
        self.client.post(&["sessions", session, "respond"], &json!({"request_id": request, "decision": "deny"})).await
    }
}
