//! Gives a new pool the parts that sit above it: its watchdog, metrics and the control socket.

use std::sync::Arc;

use crate::inspect::Watchdog;
use crate::pool::{Core, Equipped, Patrol};
use crate::util::error::Error;
use crate::util::exit;

impl Equipped for Core {
    fn watchdog() -> Box<dyn Patrol> {
        Box::<Watchdog>::default()
    }

    fn equip(self: &Arc<Self>, control_socket: Option<bool>) -> Result<(), Error> {
        exit::register(Arc::<Self>::downgrade(self));
        #[cfg(feature = "metrics")]
        {
            self.start_timing_tasks();
            self.patrol(self.clock().now());
        }
        control::open_if_asked(self, control_socket)
    }
}

#[cfg(all(feature = "control", unix))]
mod control {
    use std::sync::Once;

    use super::{Core, Error};
    use crate::failure::{Cause, FailureKind, MayBlock};
    use crate::inspect::control::{is_open, open};

    const VARIABLE: &str = "STEADYPOOL_CONTROL";

    pub(super) fn open_if_asked(shared: &Core, asked: Option<bool>) -> Result<(), Error> {
        static ENVIRONMENT_READ: Once = Once::new();
        match asked {
            Some(true) => open().map_err(|error| {
                Error::new(format_args!("the control socket cannot be opened {error}"))
            })?,
            Some(false) => {}
            // An operator's slip must not keep a service from starting, so it is reported instead.
            None => {
                let mut outcome = Ok(());
                ENVIRONMENT_READ.call_once(|| outcome = open_by_environment());
                if let Err(why) = outcome {
                    let reporter = &shared.outcomes.reporter;
                    let failure = reporter
                        .failure(reporter.own_origin(), Cause::new(FailureKind::Errored, why));
                    reporter.report(
                        failure
                            .blaming("opening the control socket")
                            .followed_by("the pool runs without it"),
                        MayBlock::No,
                    );
                }
            }
        }
        if is_open() {
            shared.start_timing_tasks();
        }
        Ok(())
    }

    fn open_by_environment() -> Result<(), String> {
        let value = std::env::var_os(VARIABLE).unwrap_or_default();
        match value.to_string_lossy().trim().trim_matches(['"', '\'']).to_lowercase().as_str() {
            "1" | "true" | "on" | "yes" => open().map_err(|error| error.to_string()),
            "" | "0" | "false" | "off" | "no" => Ok(()),
            _ => Err(Error::setting(VARIABLE, value, "be 1 or 0").to_string()),
        }
    }
}

#[cfg(not(all(feature = "control", unix)))]
mod control {
    use super::{Core, Error};

    pub(super) fn open_if_asked(_: &Core, asked: Option<bool>) -> Result<(), Error> {
        let rule = "be false without Unix and the feature `control`";
        if asked == Some(true) { Err(Error::setting("control_socket", true, rule)) } else { Ok(()) }
    }
}
