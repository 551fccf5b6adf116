//! What users see of a job's other replicas.

use super::store::Run;
use crate::failure::Failure;

/// What a shared job last heard from its store. See the example of [`Replica`](crate::Replica).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SharedStatus {
    /// The name of this replica.
    pub replica: String,
    /// The latest run on any replica. Its times are on the store's clock.
    pub last_run: Option<Run>,
    /// Why the store cannot be used at present.
    pub store_failure: Option<Failure>,
}
