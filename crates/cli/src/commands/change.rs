//! `steadypool resize` and `steadypool job`.

use anyhow::Result;
use serde_json::{Value, json};

use crate::args::{JobAction, Sizes, Target};
use crate::{output, remote};

pub fn resize(target: &Target, sizes: &Sizes) -> Result<()> {
    let (core, max) = (sizes.core.or(sizes.threads), sizes.max.or(sizes.threads));
    send(
        target,
        json!({ "command": "resize", "core": core, "max": max, "queue_capacity": sizes.queue }),
    )
}

pub fn job(action: &JobAction) -> Result<()> {
    let (action, job) = match action {
        JobAction::Pause(job) => ("pause", job),
        JobAction::Resume(job) => ("resume", job),
        JobAction::Run(job) => ("run", job),
    };
    send(&job.target, json!({ "command": "job", "action": action, "name": job.name }))
}

fn send(target: &Target, mut request: Value) -> Result<()> {
    request["pool"] = target.pool.as_deref().into();
    output::print([remote::choose(target.pid)?.change(&request)?.to_string()])
}
