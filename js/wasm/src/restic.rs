//! The restic of a host that can run programs.

use async_trait::async_trait;
use purser_core::{ResticOutput, ResticProgram, ResticRun};
use serde_json::json;

use crate::host::{Host, bytes, field, finish};

#[async_trait(?Send)]
impl ResticProgram for Host {
    async fn run(&self, run: &ResticRun<'_>) -> Result<ResticOutput, String> {
        let run = json!({
            "arguments": run.arguments, "variables": run.variables, "keyFiles": run.key_files, "readsData": run.reads_data,
        });
        let ended = finish(self.restic(&run.to_string())).await;
        let ended = ended.map_err(|thrown| self.explain("the one on PATH could not be started", thrown))?;
        Ok(ResticOutput {
            status: field(&ended, "status").as_f64().map(|status| status as i32),
            output: bytes(&ended, "output"),
            errors: field(&ended, "errors").as_string().unwrap_or_default(),
        })
    }
}
