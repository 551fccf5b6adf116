//! Whether building a pool opens the process's control socket.

use crate::pool::Core;
use crate::util::Error;

#[cfg(all(feature = "control", unix))]
pub(super) fn open_if_asked(core: &Core, asked: Option<bool>) -> Result<(), Error> {
    use std::sync::OnceLock;

    use crate::failure::{Cause, FailureKind};
    use crate::inspect::control::{is_open, open};
    use crate::util::PerProcess;

    const VARIABLE: &str = "STEADYPOOL_CONTROL";
    static ENVIRONMENT_READ: PerProcess<OnceLock<()>> = PerProcess::new();

    let open_by_environment = || {
        let value = std::env::var_os(VARIABLE).unwrap_or_default();
        match value.to_string_lossy().trim().trim_matches(['"', '\'']).to_lowercase().as_str() {
            "1" | "true" | "on" | "yes" => open().map_err(|error| error.to_string()),
            "" | "0" | "false" | "off" | "no" => Ok(()),
            _ => Err(Error::setting(VARIABLE, value, "be 1 or 0").to_string()),
        }
    };
    let mut outcome = Ok(());
    match asked {
        Some(true) => open().map_err(|it| {
            Error::new(
                crate::util::ErrorKind::System,
                format_args!("the control socket cannot be opened {it}"),
            )
        })?,
        Some(false) => {}
        None => *ENVIRONMENT_READ.get_or_init(|| outcome = open_by_environment()),
    }
    // An operator's slip must not keep a service from starting, so it is reported instead.
    if let Err(why) = outcome {
        let cause = Cause::new(FailureKind::Errored, why);
        let failure = core.reporter().own_failure("opening the control socket", cause);
        core.reporter().report(failure.followed_by("the pool runs without it"));
    }
    if is_open() {
        core.sampler.start();
    }
    Ok(())
}

#[cfg(not(all(feature = "control", unix)))]
pub(super) fn open_if_asked(_: &Core, asked: Option<bool>) -> Result<(), Error> {
    let rule = "be false without Unix and the feature `control`";
    if asked == Some(true) { Err(Error::setting("control_socket", true, rule)) } else { Ok(()) }
}
