//! `steadypool cancel`: finds the task, shows it, and cancels that very one.

use anyhow::{Result, bail, ensure};
use serde_json::json;

use crate::args::Cancel;
use crate::{output, remote};

pub fn cancel(Cancel { task, target, yes }: &Cancel) -> Result<()> {
    let (process, pool) = (remote::choose(target.pid)?, target.pool.as_deref());
    let found = process.find(pool, task)?;
    output::print(found.tasks.iter().map(|it| format!("{}  {}", it.id, it.text)))?;
    let id = match (&found.tasks[..], found.count) {
        ([only], 1) => &only.id,
        ([], _) => bail!("no running task matches {task:?}; `steadypool dump` shows what runs"),
        (_, count) => bail!("{count} running tasks match {task:?}; name one by its @ID"),
    };
    ensure!(
        *yes || id.raw() == task.trim() || output::confirm("Cancel it?")?,
        "nothing was cancelled; to do so without being asked, name it as {id} or add --yes"
    );
    let request = json!({ "command": "cancel", "pool": pool, "id": id.raw() });
    output::print([process.change(&request)?.to_string()])
}
